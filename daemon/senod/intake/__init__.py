"""The one way in: every received object passes here on its way to the spool and the ledger.

`incoming` writes an object to a file while it arrives, with `hashing` beside it. `accept` then keeps, drops or refuses
that file, and answers with one of the `receipts`. `rejections` reads a PACS's rejection notes.
"""

__all__ = ["accept", "incoming", "receipts"]
