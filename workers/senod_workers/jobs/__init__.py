"""A worker's links to its daemon: the broker and the job API."""
