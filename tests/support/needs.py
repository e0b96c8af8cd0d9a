"""What a test needs from outside the project, and waiting for it."""

import os
import random
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HOST = "127.0.0.1"

_taken = set()


def program(name):
    """Return the program's path. Without it a test skips, or fails in CI."""
    # pynetdicom installs scripts that have the names of DCMTK's programs.
    path = shutil.which(name, path=os.pathsep.join([os.defpath, "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"]))
    return path or _lack(name)


def installed(file):
    """Return a file of a system package. Without it a test skips, or fails in CI."""
    return file if Path(file).exists() else _lack(file)


def _lack(name):
    end = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    end(f"{name} is not installed")


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not here")
    return path


def free_port():
    """Each test process has its own ports, below those that the system gives to outgoing connections."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12
    while True:
        port = 20_000 + 1000 * worker + random.SystemRandom().randrange(1000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _taken:
            _taken.add(port)
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def until(condition, seconds=120):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return value
