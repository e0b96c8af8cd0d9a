"""TLS on every link, against DCMTK and Redis, and a data directory that only its owner can enter."""

import socket
import ssl
import subprocess

import httpx
import pytest

from senod.errors import SetupError
from senod.storage.spool import Spool
from support.daemon import operate, write_settings
from support.images import miniature, save, stamp
from support.needs import HOST, program, until
from support.peers import associate, send
from support.servers import Redis, StoreScp


def storescu(port, file, certificates, pair):
    identity = ["--enable-tls", pair["key"], pair["certificate"]] if pair else ["--anonymous-tls"]
    command = [program("storescu"), *identity, "--add-cert-file", certificates.ca, HOST, str(port), file]
    return subprocess.run(command, capture_output=True, check=False, timeout=60).returncode == 0


def test_dcmtk_stores_over_tls_only_with_a_trusted_certificate_and_past_a_silent_client(
    coordinate, certificates, tmp_path, stack
):
    daemon = coordinate(receiver={"tls": certificates.server | {"client_ca": certificates.ca}})
    file = save(miniature(), tmp_path)
    for first_words in (b"", b"\x16\x03\x01"):
        stack.enter_context(socket.create_connection((HOST, daemon.port))).sendall(first_words)
    assert not storescu(daemon.port, file, certificates, certificates.stranger)
    assert not storescu(daemon.port, file, certificates, None)
    assert not associate(daemon.port, [stamp()]).is_established
    assert daemon.files("inputs") == []
    assert storescu(daemon.port, file, certificates, certificates.client) and len(daemon.files("inputs")) == 1
    assert [event["reason"] for event in daemon.events("sender_rejected")] == ["tls_failed"] * 3


def test_results_go_over_tls_only_to_a_destination_that_proves_its_name_and_trusts_ours(
    coordinate, certificates, tmp_path, stack
):
    own = certificates.named_server
    pacs = StoreScp(
        tmp_path / "pacs", "--enable-tls", own["key"], own["certificate"], "--add-cert-file", certificates.ca
    )
    stack.callback(pacs.start().kill)
    right = certificates.client | {"ca": certificates.ca, "server_name": "senod.example"}
    settings = {
        "right": right,
        "other authority": right | {"ca": certificates.other_ca},
        "other name": right | {"server_name": "other.example"},
        "untrusted client": right | certificates.stranger,
    }
    daemon = coordinate(destinations=[pacs.destination | {"name": name, "tls": tls} for name, tls in settings.items()])
    send(daemon.port, miniature())
    daemon.work()
    until(lambda: len(daemon.events("result_delivered")) == 2 and len(daemon.status()["failures"]) == 3)
    assert {event["destination"] for event in daemon.events("result_delivered")} == {"right"}
    assert {failure["reason"] for failure in daemon.status()["failures"]} == {"tls_failed"}
    assert len(list(pacs.folder.iterdir())) == 2


def test_with_tls_the_daemons_own_machine_needs_no_name_and_others_check_it(coordinate, certificates, stack):
    daemon = coordinate(http={"tls": certificates.named_server})
    stack.enter_context(socket.create_connection((HOST, daemon.settings.http.port)))
    send(daemon.port, miniature())
    assert daemon.work().run("withdraw", daemon.case()["id"], "--yes").exit_code == 0
    with pytest.raises(httpx.ConnectError, match="mismatch"):
        httpx.get(daemon.settings.http.url, verify=ssl.create_default_context(cafile=certificates.ca), trust_env=False)


def test_the_certificate_of_redis_is_checked(certificates, tmp_path, stack):
    redis = Redis(tmp_path, tls=certificates.server)
    redis.start()
    stack.callback(redis.kill)
    for ca, verdict in ({"ca": certificates.ca}, "ok  "), ({"ca": certificates.other_ca}, "FAIL"), ({}, "FAIL"):
        assert f"{verdict}  broker" in operate(write_settings(tmp_path, broker={"url": redis.url} | ca), "check").stdout


def test_a_key_that_does_not_fit_its_certificate_stops_the_start(coordinate, certificates):
    with pytest.raises(SetupError, match=r"receiver\.tls: cannot load .* not a pair"):
        coordinate(receiver={"tls": certificates.server | {"key": certificates.client["key"]}})


def test_a_data_directory_that_was_made_open_is_closed_unless_it_is_someone_elses(tmp_path):
    tmp_path.chmod(0o755)
    Spool(tmp_path).make_private()
    assert tmp_path.stat().st_mode & 0o777 == 0o700
    tmp_path.chmod(0o755)
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(SetupError, match="its own folder"):
        Spool(tmp_path).make_private()
    assert tmp_path.stat().st_mode & 0o777 == 0o755
