import hashlib

import pytest
from argon2 import PasswordHasher

from senod.console.auth import passwords
from senod.console.upload import pending
from senod_workers.aesthetics.finding import search
from senod_workers.images.photographs.upload import write_as_dicom
from support.console import add_user, chromium, window

_found = {}


@pytest.fixture(autouse=True)
def cheap_passwords(monkeypatch):
    monkeypatch.setattr(passwords, "_HASHER", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))


@pytest.fixture(autouse=True)
def each_picture_searched_once(monkeypatch):
    """Most of these tests send the same photograph, whose landmarks take longer to find than the rest of a test."""
    find = search.find_landmarks

    def remembered(rgb):
        key = rgb.shape, hashlib.sha256(rgb.tobytes()).digest()
        if key not in _found:
            _found[key] = find(rgb)
        return _found[key]

    monkeypatch.setattr(search, "find_landmarks", remembered)


@pytest.fixture
def quick_uploads(monkeypatch):
    """Convert in this process. A child takes a second to start, and test_console_upload.py tries real ones."""

    def convert(original, converted, _name):
        assert write_as_dicom(original, converted.upload, converted.dicom, converted.preview) is None

    monkeypatch.setattr(pending, "_convert", convert)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_console(browser, stack):
    """Add an account to a daemon, and return a browser's page that is logged in with it."""

    def open_window(daemon, name="surgeon", roles=("clinician",), **options):
        add_user(daemon.config, name, *roles, full_name=f"{name.title()}, Test")
        return stack.enter_context(window(browser, daemon.settings.http.url, name, **options))

    return open_window
