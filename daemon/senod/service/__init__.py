"""The processes of a running daemon.

`supervisor` is `senod serve`. It starts two processes through `child`, and restarts either if it dies:

- The `coordinator` receives, hands out jobs and delivers. `pacing` runs the steps that follow changes in the ledger,
  and `housekeeping` has those that delete and tidy.
- The `worker` analyses. `senod worker` runs one by itself, on any machine.

`signals` is how a process learns that it is to stop or reload.
"""

__all__ = ["signals", "supervisor", "worker"]
