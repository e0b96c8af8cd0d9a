"""The folder through which a daemon hands images to a command that another user runs."""

import os
from pathlib import Path

import pytest

from senod.archives.handover import Handover

DAEMONS_USER = 65534


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_the_daemon_sees_what_root_has_saved_whatever_roots_umask(tmp_path, monkeypatch, stack):
    os.chown(tmp_path, DAEMONS_USER, DAEMONS_USER)
    monkeypatch.chdir(tmp_path)  # the folders above it are root's alone
    stack.callback(os.umask, os.umask(0o077))
    handover = Handover(Path("fetch"))
    with handover.opened(lambda: ["saved-before"]):
        os.seteuid(DAEMONS_USER)
        try:
            assert handover.wants("new") and not handover.wants("saved-before")
        finally:
            os.seteuid(0)
