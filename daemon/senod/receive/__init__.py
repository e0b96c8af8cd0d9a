"""The storage SCP: from the network to the spool and the ledger."""
