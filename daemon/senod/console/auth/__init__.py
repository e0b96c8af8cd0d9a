"""Who may use the console.

`login` checks `passwords`, as fast as the `throttle` allows, and starts one of the `sessions`. The `guard` checks every
request before any page sees it. Nothing is exported here, so that `senod user` can hash a password without FastAPI.
"""

__all__ = ["guard", "login", "passwords", "sessions", "throttle"]
