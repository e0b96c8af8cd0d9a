"""The files of the data directory. The ledger says which of them are kept, and what they are.

`spool` has the layout, and writes files so that they survive a power cut. `erasure` deletes what the ledger has given
up, and `backup` copies the rest. `lock` keeps a second daemon out, and `ballast` keeps a little room for a full disk.
`csv_text` writes the tables that the console and the commands export.
"""

__all__ = ["backup", "ballast", "csv_text", "erasure", "lock", "spool"]
