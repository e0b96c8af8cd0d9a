"""The long-running side of senod: receive, ledger, dispatch, deliver and the command line."""
