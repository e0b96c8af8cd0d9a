"""Warnings before a certificate expires, and certificates that pass the strict checks of Python 3.13."""

import ssl
import subprocess
import time
from contextlib import suppress
from unittest.mock import patch

import pytest

from senod.settings.fields import ClientTls, ServerTls
from senod.tls import client_context, pinned_context, server_context
from support.daemon import get, operate, write_settings
from support.needs import ROOT, program


def test_health_warns_while_a_certificate_runs_out_and_turns_red_when_it_has(coordinate, certificates, new_pacs):
    destination = new_pacs().destination | {"tls": {"ca": certificates.ca} | certificates.client}
    daemon = coordinate(receiver={"tls": certificates.short_lived}, destinations=[destination])
    (warning,) = get(daemon.settings, "/health").raise_for_status().json()["warnings"]
    assert warning["explanation"].startswith("receiver.tls.certificate expires on 20")
    assert (
        'senod_certificate_left_seconds{setting="destinations.pacs.tls.ca"} 7.' in get(daemon.settings, "/metrics").text
    )
    daemon.clock.now += 3 * 86_400
    assert daemon.alerts() == ["certificate_expired"]


def test_check_warns_without_failing_and_fails_once_the_certificate_has_expired(tmp_path, certificates):
    config = write_settings(tmp_path, receiver={"tls": certificates.short_lived})
    done = operate(config, "check")
    assert done.exit_code == 0 and "warn  certificates: receiver.tls.certificate expires on" in done.output
    with patch("senod.operations.check.time", **{"time.return_value": time.time() + 3 * 86_400}):
        done = operate(config, "check")
    assert done.exit_code == 1 and "FAIL  certificates: receiver.tls.certificate expired on" in done.output


def shake_hands(client, server, name):
    """Return the certificate that a client sees under the flags that Python 3.13 sets by default."""
    client.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(back, there, server_hostname=name), server.wrap_bio(there, back, server_side=True)
    for end in ends * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends[0].getpeercert()


@pytest.mark.parametrize("maker", ["compose", "tests"])
def test_the_certificates_that_we_make_pass_strict_checks(tmp_path, certificates, maker):
    own, ca = ServerTls(**certificates.server), certificates.ca
    if maker == "compose":
        program("openssl")
        own = ServerTls(certificate=tmp_path / "public/senod.pem", key=tmp_path / "private/senod.key")
        for file in (own.certificate, own.key):
            file.parent.mkdir()
        subprocess.run(["sh", ROOT / "deploy/compose/certificate.sh", tmp_path], check=True, capture_output=True)
        ca = own.certificate
    for client in (client_context(ClientTls(ca=ca), "tls"), pinned_context(own)):
        assert ("IP Address", "127.0.0.1") in shake_hands(client, server_context(own, "tls"), "127.0.0.1")[
            "subjectAltName"
        ]
