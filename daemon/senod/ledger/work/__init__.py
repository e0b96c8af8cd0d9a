"""The jobs that workers do.

`jobs` hands them out and takes in their outcomes. Most are ordered where the need arises, in `studies/` and `results/`.
`previews` orders the console's pictures, and `reanalysis` a second analysis. `timers` mends leases and waits after the
clock has been set back.
"""

__all__ = ["jobs", "previews", "reanalysis", "timers"]
