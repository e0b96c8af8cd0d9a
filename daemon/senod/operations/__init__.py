"""What an operator can see and do. The commands and the console share it.

- `status` describes the daemon and its cases, `health/` its alerts, and `tables` writes its findings as tables.
- `orders` carries out an order, through `case_actions`, `conflicts` and `fetch_orders`. `control` is how a command gets
  an order there, whether or not the daemon runs.
- `check` is `senod check`, and `archive_check` its trial of an archive.
- `links` chooses the code that speaks to each peer in the settings.
"""

__all__ = ["archive_check", "check", "control", "fetch_orders", "links", "orders", "status", "tables"]
