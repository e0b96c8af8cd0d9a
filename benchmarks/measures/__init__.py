"""The daemon's benchmarks. They start the same servers as the tests, from tests/support."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

# A developer's own variables must not point a benchmark at a real PACS.
for name in [name for name in os.environ if name.upper().startswith("SENOD_")]:
    del os.environ[name]
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as senod's own processes have it
