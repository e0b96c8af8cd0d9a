"""The queue of results for each destination. Transports do the networking."""
