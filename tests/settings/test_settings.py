"""A bad setting stops start-up with one line that names the key."""

import re

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from senod.errors import SetupError
from senod.settings.archives import Archive
from senod.settings.destinations import Destination
from senod.settings.loading import Settings, load_settings
from senod.settings.peers import Peer
from support.daemon import senod
from support.needs import ROOT

DESTINATION = '[[destinations]]\nname = "pacs"\nae_title = "PACS"\nhost = "localhost"\nport = 104\n'
WEB = '[[destinations]]\nname = "cloud"\nurl = "https://pacs.example/dicom-web"\n'
KEYS = [
    (section, key)
    for section, field in Settings.model_fields.items()
    if isinstance(field.default, BaseModel)
    for key in type(field.default).model_fields
]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "senod.toml").write_text(text, encoding="utf-8")
        return load_settings(tmp_path / "senod.toml")

    return load


def test_by_default_senod_listens_on_loopback_and_sends_nothing():
    defaults = load_settings(None)
    assert (defaults.receiver.host, defaults.http.host, defaults.destinations) == ("127.0.0.1", "127.0.0.1", [])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("datadir = 'x'", "datadir: unknown key"),
        ("[receiver]\nprot = 104", "receiver.prot: unknown key"),
        ("[receiver]\nport = 70000", "receiver.port"),
        ("[receiver]\nquiet_seconds = -1", "receiver.quiet_seconds"),
        ("[receiver]\nae_title = 'SEVENTEEN_LETTERS'", "receiver.ae_title"),
        ("[receiver]\nhost = '0.0.0.0'", "receiver.allowed_senders"),
        ("[receiver]\nallowed_senders = [{}]", "receiver.allowed_senders[1]"),
        ("[http]\nhost = '0.0.0.0'", "http.host"),
        ("[workers]\ndaemon_url = 'http://senod.example:8112'", "workers.daemon_url: must start with https"),
        ("[broker]\nurl = 'redis://redis.example'", "broker.url: a Redis on the network needs a password"),
        (DESTINATION + "tls = { key = 'k.pem' }", "destinations[1].tls: give both"),
        ("[http]\ntoken = 'hunter2'", "http.token"),
        ("[broker]\nurl = 'amqp://user:hunter2@localhost'", "broker.url"),
        (DESTINATION + "results = ['pdf']", "destinations[1].results[1]"),
        (DESTINATION.replace("port = 104", ""), "destinations[1].port"),
        (DESTINATION + "url = 'https://pacs.example'", "destinations[1].host: leave it out"),
        (DESTINATION.replace('ae_title = "PACS"', ""), "destinations[1]: ae_title is needed"),
        (DESTINATION + "token = 'abc'", "need a url"),
        (WEB.replace("https", "http") + "token = 'abc'", "only to a url that starts with https://"),
        (WEB.replace("//", "//user:secret@"), "destinations[1].url: must hold no password"),
        (WEB + "commitment = true", "commitment is only for a destination with an ae_title"),
        (WEB + "protocol = 'hl7'", "an HL7 receiver has a host and a port"),
        (WEB.replace("destinations", "archives") + "hours = '8pm-6am'", "archives[1].hours: must look like"),
        (DESTINATION * 2, "destinations: two destinations have the same name"),
        ("[receiver]\nport = ", "not valid UTF-8 TOML"),
    ],
)
def test_a_bad_setting_is_named(text, named, load):
    with pytest.raises(SetupError, match=re.escape(named)) as error:
        load(text)
    assert "hunter2" not in str(error.value)


def test_the_command_prints_one_line_and_creates_nothing(tmp_path):
    (tmp_path / "senod.toml").write_text("[receiver]\nprot = 104")
    done = senod("serve", "--config", "senod.toml", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (2, "senod: bad setting receiver.prot: unknown key\n")
    assert [path.name for path in tmp_path.iterdir()] == ["senod.toml"]


def test_a_variable_overrides_one_key_and_leaves_the_rest_of_its_section(load, monkeypatch):
    monkeypatch.setenv("SENOD_RECEIVER__PORT", "11113")
    receiver = load("[receiver]\nport = 104\nae_title = 'CAD'").receiver
    assert (receiver.port, receiver.ae_title) == (11113, "CAD")


@pytest.mark.parametrize(("name", "named"), [("SENOD_RECEIVER_PORT",) * 2, ("SENOD_RECEIVER__PROT", "receiver.prot")])
def test_a_misspelt_variable_is_named(name, named, load, monkeypatch):
    monkeypatch.setenv(name, "104")
    with pytest.raises(SetupError, match=named):
        load("")


def test_a_file_from_notepad_loads_and_its_data_dir_is_beside_it(load, tmp_path):
    assert load("\ufeffdata_dir = 'data'\r\n").data_dir == tmp_path / "data"


values = st.recursive(
    st.booleans() | st.integers(-1, 2**63 - 1) | st.floats() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=9), inner, max_size=2),
    max_leaves=4,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.sampled_from(KEYS), values)
def test_any_value_loads_or_gets_one_line_that_names_its_key(load, where, value):
    section, key = where
    try:
        loaded = load(tomli_w.dumps({section: {key: value}}))
    except SetupError as error:
        message = str(error)
    else:
        assert Settings.model_validate_json(loaded.model_dump_json()) == loaded
        return
    assert f"{section}.{key}" in message and message.isprintable()


def test_the_example_shows_the_defaults_and_also_loads_with_its_comments_switched_on(load):
    example = (ROOT / "config/senod.toml").read_text(encoding="utf-8")
    own = {"data_dir", "destinations"}
    assert load(example).model_dump(exclude=own) == load("").model_dump(exclude=own)
    assert load(re.sub(r"^# (?=\w+ = )", "", example, flags=re.M)).destinations[0].tls


def test_the_manual_lists_every_key_and_no_other():
    keys = {"data_dir", *map(".".join, KEYS), *(f"destinations.{key}" for key in Destination.model_fields)}
    keys |= {f"archives.{key}" for key in Archive.model_fields.keys() - Peer.model_fields.keys()}
    assert set(re.findall(r"^\| `([\w.]+)` \|", (ROOT / "docs/settings.md").read_text(encoding="utf-8"), re.M)) == keys
