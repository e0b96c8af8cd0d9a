"""All of `senod analyze` but its arguments and its printing. `run.py` is the place to start."""
