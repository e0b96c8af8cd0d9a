"""A worker's side of the jobs. `senod_workers.tasks` joins these into the one Celery task.

The `broker` wakes a process of the `pool`. That claims a job from the daemon with the `client`, and does its `steps`.
"""

__all__ = ["broker", "client", "pool", "steps"]
