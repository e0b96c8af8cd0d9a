"""SIGHUP reads the settings again, with nothing dropped."""

import shutil
import signal
import socket
import ssl
import tomllib

import pytest
import tomli_w

from senod.errors import SetupError
from senod.settings.loading import Settings
from senod.settings.reloading import merge
from support.images import miniature, stamp
from support.needs import HOST
from support.peers import associate


def reload(daemon, event="settings_reloaded", **sections):
    written = tomllib.loads(daemon.config.read_text())
    written |= {name: written[name] | new if isinstance(new, dict) else new for name, new in sections.items()}
    daemon.config.write_text(tomli_w.dumps(written))
    count = len(daemon.events(event))
    daemon.process.send_signal(signal.SIGHUP)
    return daemon.wait_for(event, count + 1)[-1]


def test_destinations_and_senders_change_while_an_association_stays_open(serve, new_pacs):
    old, new, image = new_pacs("old").start(), new_pacs("new").start(), miniature()
    daemon = serve(destinations=[old.destination], limits={"images_a_study": 9})
    association, coordinator = associate(daemon.port, [image]), daemon.child("coordinator")

    reload(daemon, destinations=[new.destination], receiver={"allowed_senders": [{"ae_title": "NEW"}]})
    assert associate(daemon.port, [stamp()]).is_rejected

    broken = new.destination | {"name": "broken", "tls": {"ca": "missing.pem"}}
    assert "missing.pem" in reload(daemon, "reload_failed", destinations=[broken])["cause"]
    assert "destinations[1].port" in reload(daemon, "reload_failed", destinations=[broken | {"port": 0}])["cause"]
    unchanged = reload(daemon, "restart_needed", destinations=[new.destination], limits={"images_a_study": 8})
    assert unchanged["settings"] == ["limits.images_a_study"]

    assert association.send_c_store(image).Status == 0
    association.release()
    daemon.wait_for("case_finished")
    assert (len(new.stored), old.offered, daemon.child("coordinator")) == (2, [], coordinator)

    coordinator.kill()
    assert daemon.wait_for("daemon_started", 2)[-1]["destinations"] == ["new"]


def test_both_ports_present_a_renewed_certificate(serve, certificates, tmp_path):
    own = {name: str(tmp_path / name) for name in ("certificate", "key")}

    def install(pair):
        for name, file in own.items():
            shutil.copy(pair[name], file)

    def presented():
        context, names = ssl.create_default_context(cafile=certificates.ca), []
        for port in (daemon.port, daemon.settings.http.port):
            with context.wrap_socket(socket.create_connection((HOST, port)), server_hostname=HOST) as connection:
                names.append(connection.getpeercert()["subject"][0][0][1])
        return names

    install(certificates.short_lived)
    daemon = serve(receiver={"tls": own}, http={"tls": own}, workers={"processes": 0})
    install({"certificate": certificates.server["certificate"], "key": certificates.client["key"]})
    reload(daemon, "reload_failed")
    assert presented() == ["short-lived"] * 2
    install(certificates.server)
    reload(daemon)
    assert presented() == ["server"] * 2


def test_a_reload_cannot_leave_an_open_port_without_its_list_of_senders():
    running = Settings(receiver={"host": "192.0.2.1", "allowed_senders": [{"ae_title": "PACS"}]})
    with pytest.raises(SetupError, match="needs a restart"):
        merge(running, Settings())
