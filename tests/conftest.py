import os
import signal
from contextlib import ExitStack

import pytest
from hypothesis import settings as hypothesis
from structlog.testing import capture_logs

from senod.service.coordinator import running
from senod.settings.loading import load_settings
from support.certificates import Certificates
from support.console import Client, add_user
from support.daemon import Clock, Coordinator, Daemon, write_settings
from support.peers import Pacs
from support.servers import Redis, orthanc_in

hypothesis.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and would hand that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    """A developer's own variables must not point a test at a real PACS."""
    for name in [name for name in os.environ if name.upper().startswith("SENOD_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack, tmp_path):
    """Start `senod serve` with these sections in its settings."""

    def start(**sections):
        daemon = Daemon(tmp_path / "daemon", **sections)
        stack.callback(daemon.kill)
        return daemon.start()

    return start


@pytest.fixture
def new_pacs(stack):
    def make(*arguments, **options):
        pacs = Pacs(*arguments, **options)
        stack.callback(pacs.stop)
        return pacs

    return make


@pytest.fixture
def pacs(new_pacs):
    return new_pacs().start()


@pytest.fixture
def orthanc(tmp_path):
    with orthanc_in(tmp_path) as orthanc:
        yield orthanc


@pytest.fixture
def redis(stack, tmp_path):
    server = Redis(tmp_path)
    server.start()
    stack.callback(server.kill)
    return server


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(params=["embedded", "redis"])
def broker(request):
    """The `broker` section for each of the two brokers."""
    return {"url": request.getfixturevalue("redis").url} if request.param == "redis" else {}


@pytest.fixture
def coordinate(stack, tmp_path):
    """Run the daemon's coordinator in this process, with no worker, on a clock that the test moves."""

    def start(**sections):
        logs = stack.enter_context(capture_logs())
        config, clock = write_settings(tmp_path / "daemon", **sections), Clock()
        return Coordinator(stack.enter_context(running(load_settings(config), clock)), config, logs)

    return start


@pytest.fixture
def log_in(stack):
    """Add an account to a daemon, and return a client that is logged in with it."""

    def start(daemon, name="surgeon", roles=("clinician",), **options):
        add_user(daemon.config, name, *roles, **options)
        client = stack.enter_context(Client(daemon))
        assert client.log_in(name).status_code == 303
        return client

    return start
