"""What a command loads before it does anything."""

import subprocess
import sys

import pytest
from pydicom import uid

from senod_workers.constants import uids


@pytest.mark.parametrize(
    ("module", "spared"),
    [
        ("senod.cli", {"numpy", "pydicom", "structlog"}),
        ("senod.commands.status_output", {"pydicom", "cv2", "cryptography"}),
        ("senod.commands.analyze", {"celery", "fastapi", "sklearn"}),
    ],
)
def test_a_command_loads_no_large_library_that_it_does_not_need(module, spared):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert module in loaded.split() and not spared & set(loaded.split())


def test_the_copied_uids_are_those_of_pydicom():
    copied = {name: value for name, value in vars(uids).items() if not name.startswith("_")}
    assert len(copied) > 20 and copied == {name: getattr(uid, name) for name in copied}
