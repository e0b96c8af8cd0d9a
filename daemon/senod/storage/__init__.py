"""The data directory's files: the spool, its lock, erasure and backups."""
