"""The daemon's side of the workers' jobs. The jobs themselves are in `ledger.work`.

`dispatch` wakes workers through the broker, and `api` serves the HTTP routes by which they then claim a job and hand in
its results. `worker_access` gives a worker, or a command, a client for those routes.
"""

__all__ = ["api", "dispatch", "worker_access"]
