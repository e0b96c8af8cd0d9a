import pytest

from support.console import add_user, chromium, window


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
