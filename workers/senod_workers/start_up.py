"""Make the imports of one of senod's own processes cheaper. Call this before them."""

import atexit
import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Python's default of 700 has it search all that has been imported so far, again and again."""


def start_lightly(*, uses_threads: bool = False) -> None:
    """Collect garbage less often and not at exit, and keep NumPy from starting a spinning thread for each core."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if not uses_threads:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
