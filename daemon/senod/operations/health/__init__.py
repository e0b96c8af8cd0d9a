"""What needs an administrator.

`alerts` checks all of it and puts it into words. It asks `silence` which senders have stopped sending, and
`certificates` which certificates have expired.
"""

__all__ = ["alerts", "certificates"]
