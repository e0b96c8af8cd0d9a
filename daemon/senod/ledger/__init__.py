"""The SQLite ledger: the truth about every case, job and delivery.

The modules here are functions on an open transaction. Each takes the time as an argument.
"""
