"""Workers that have only Redis, the daemon's URL and a token."""

import os
import subprocess

import pytest

from senod_workers import tasks
from senod_workers.jobs import steps
from senod_workers.jobs.client import claim_next
from senod_workers.mammography.calcifications.model import shipped_model
from support.cable import Cable
from support.daemon import SENOD, operate, write_settings
from support.images import mammogram, miniature
from support.needs import HOST, program, until
from support.peers import send

TOKEN = "a-token-for-the-tests"


def hiding(folder):
    """Return the start of a command for which `folder` is empty."""
    command = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"']
    if subprocess.run([*command, folder, "test", "!", "-e", folder / "ledger.sqlite"], check=False).returncode:
        pytest.skip("this user may not make a mount namespace")
    return [*command, folder]


@pytest.fixture
def start_worker(stack, tmp_path):
    def start(variables, prefix=()):
        machine, log = tmp_path / "machine", tmp_path / "worker.log"
        machine.mkdir()
        environment = os.environ | variables | {"TMPDIR": str(machine), "SENOD_WORKERS__PROCESSES": "1"}
        output = stack.enter_context(log.open("w"))
        process = subprocess.Popen([*prefix, *SENOD, "worker"], cwd=machine, env=environment, stderr=output)
        stack.callback(process.wait)
        stack.callback(process.kill)
        return machine, log

    return start


def test_a_worker_that_cannot_see_the_data_directory_works_over_tls_with_the_daemons_model(
    coordinate, redis, pacs, certificates, start_worker, tmp_path
):
    model = shipped_model().model_copy(update={"name": "site-own"})
    (tmp_path / "model.json").write_text(model.model_dump_json())
    daemon = coordinate(
        http={"token": TOKEN, "tls": certificates.server},
        broker={"url": redis.url},
        receiver={"quiet_seconds": 0},
        calcifications={"model": str(tmp_path / "model.json")},
        destinations=[pacs.destination],
    )
    variables = {
        "SENOD_BROKER__URL": redis.url,
        "SENOD_HTTP__TOKEN": TOKEN,
        "SENOD_WORKERS__DAEMON_URL": daemon.settings.http.url,
        "SENOD_WORKERS__DAEMON_CA": certificates.ca,
    }
    machine, _ = start_worker(variables, hiding(daemon.data_dir))
    send(daemon.port, miniature())
    until(lambda: daemon.events("case_finished"))
    assert daemon.context.topics["calcifications"].model.digest != shipped_model().digest
    assert daemon.context.topics["calcifications"].model.version in str(pacs.of("SR")[0].to_json())
    until(lambda: not [path for path in machine.rglob("*") if path.is_file()], 10)


def test_a_worker_that_is_cut_off_in_mid_job_loses_it_and_changes_nothing_when_it_is_back(
    coordinate, redis, pacs, start_worker, stack
):
    daemon = coordinate(http={"token": TOKEN}, broker={"url": redis.url}, destinations=[pacs.destination])
    cable = Cable(daemon.settings.http.port)
    stack.callback(cable.stop)
    url = f"http://{HOST}:{cable.port}"
    machine, log = start_worker(
        {"SENOD_BROKER__URL": redis.url, "SENOD_HTTP__TOKEN": TOKEN, "SENOD_WORKERS__DAEMON_URL": url}
    )
    send(daemon.port, mammogram())
    until(lambda: list(machine.rglob("input")))
    cable.whole.clear()
    daemon.clock.now += 31
    until(lambda: daemon.events("job_retried"))
    daemon.deliver()

    cable.whole.set()
    until(lambda: "job_taken" in log.read_text() or "daemon_unreachable" in log.read_text())
    assert [event["attempt"] for event in daemon.events("image_analysed")] == [2]
    assert len(pacs.offered) == 2 and len(daemon.files("analyses")) == 1 and daemon.files("incoming") == []


def test_a_model_that_does_not_match_its_hash_is_not_used(coordinate, monkeypatch):
    daemon = coordinate()
    send(daemon.port, miniature())
    with daemon.job_api() as http:
        job = claim_next(http)
        monkeypatch.setattr(steps, "_models", {})
        monkeypatch.setattr(job, "model", lambda _: shipped_model().model_copy(update={"name": "x"}).model_dump_json())
        tasks.run(job)
    assert daemon.events("job_retried") and not daemon.events("image_analysed")


def test_a_worker_of_another_version_gets_no_job(coordinate):
    daemon = coordinate()
    send(daemon.port, miniature())
    with daemon.job_api() as http:
        assert http.post("/jobs/claim", params={"version": "0.0.1"}).status_code == 412
    assert daemon.status()["jobs"]["waiting"] == 1


@pytest.mark.parametrize(("token", "status"), [(TOKEN, 0), ("another-long-token", 1)])
def test_check_on_a_workers_machine_tries_redis_and_the_token(token, status, coordinate, redis, tmp_path):
    remote = {"daemon_url": coordinate(http={"token": TOKEN}).settings.http.url}
    config = write_settings(tmp_path / "remote", workers=remote, http={"token": token}, broker={"url": redis.url})
    assert operate(config, "check").exit_code == status
