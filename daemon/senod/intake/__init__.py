"""The one way in: every received object passes here on its way to the spool and the ledger."""

__all__ = ["accept", "incoming", "receipts"]
