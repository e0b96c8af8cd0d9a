"""Settings, from a TOML file overridden by `SENOD_*` variables. docs/settings.md describes each."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError, ValidationInfo, create_model, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from senod.errors import SetupError
from senod.settings import CONFIG_VARIABLE
from senod.settings.archives import Archive, ModalityWorklist
from senod.settings.destinations import Destination
from senod.settings.fields import ServerTls, bad_setting
from senod.settings.operating import Alerts, Broker, Console, Http, Log, Reading, Retention, Workers
from senod.settings.peers import Peer
from senod.settings.receiver import Limits, Receiver
from senod_workers import analyses
from senod_workers.aesthetics.spec import AestheticSettings
from senod_workers.mammography.calcifications.spec import CalcificationSettings
from senod_workers.model_files import ModelError
from senod_workers.topics.settings import TopicSettings
from senod_workers.topics.spec import Configuration

PEER_SECTIONS = ("destinations", "archives", "modality_worklists")

_FILE_KEYS = ("model", "shadow_model", "certificate", "key", "ca", "client_ca", "daemon_ca", "token_file")


class Settings(BaseSettings):
    """All the settings."""

    model_config = SettingsConfigDict(env_prefix="SENOD_", env_nested_delimiter="__", extra="forbid", frozen=True)

    data_dir: Path = Path("senod-data")
    receiver: Receiver = Receiver()
    http: Http = Http()
    broker: Broker = Broker()
    workers: Workers = Workers()
    limits: Limits = Limits()
    retention: Retention = Retention()
    alerts: Alerts = Alerts()
    calcifications: CalcificationSettings = CalcificationSettings()
    aesthetics: AestheticSettings = AestheticSettings()
    reading: Reading = Reading()
    console: Console = Console()
    log: Log = Log()
    destinations: list[Destination] = []
    archives: list[Archive] = []
    modality_worklists: list[ModalityWorklist] = []

    @field_validator(*PEER_SECTIONS)
    @classmethod
    def _have_their_own_names(cls, peers: list[Peer], info: ValidationInfo) -> list[Peer]:
        if len({peer.name for peer in peers}) < len(peers):
            raise ValueError(f"two {info.field_name} have the same name")
        return peers

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Let variables override the file."""
        return env_settings, init_settings

    @property
    def peers(self) -> list[Peer]:
        """Every system that senod calls."""
        return [*self.destinations, *self.archives, *self.modality_worklists]

    @property
    def served_tls(self) -> dict[str, ServerTls]:
        """The `tls` table of each listening port that has one, by its key."""
        tables = {"receiver.tls": self.receiver.tls, "http.tls": self.http.tls}
        return {key: tls for key, tls in tables.items() if tls}

    def load_topics(self) -> dict[str, Configuration]:
        """Return each topic's settings with its model. Raise `SetupError` if a model cannot be used."""
        found = {}
        for topic, spec in analyses.specs().items():
            section: TopicSettings = getattr(self, topic, None) or spec.settings()
            try:
                found[topic] = Configuration(spec, section, section.load_model())
            except ModelError as error:
                raise bad_setting(f"{topic}.model", str(error)) from error
        return found


def settings_type() -> type[Settings]:
    """Return `Settings` with a section for each registered topic that it does not declare itself."""
    sections: dict[str, Any] = {
        topic: (spec.settings, spec.settings())
        for topic, spec in analyses.specs().items()
        if topic not in Settings.model_fields
    }
    return create_model("Settings", __base__=Settings, **sections) if sections else Settings


def load_settings(file: Path | None) -> Settings:
    """Return the settings, or raise `SetupError` with the key or the line that is wrong."""
    _refuse_unknown_variables()
    written = _read(file) if file else {}
    try:
        settings = settings_type()(**written)
    except ValidationError as error:
        problem = error.errors()[0]
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise bad_setting(key[1:], message.removeprefix("Value error, ")) from error
    except SettingsError as error:
        raise SetupError(f"bad setting: {error}") from error
    return settings.model_copy(update={"data_dir": settings.data_dir.expanduser().absolute()})


def _read(file: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise SetupError(f"{file} is not valid UTF-8 TOML: {error}") from error
    for key in written.keys() - settings_type().model_fields.keys():
        raise bad_setting(key, "unknown key")
    # Relative to the file, so that every command finds the same data from any working directory.
    data_dir = written.setdefault("data_dir", Settings.model_fields["data_dir"].default)
    if isinstance(data_dir, str | Path):
        written["data_dir"] = file.parent / Path(data_dir).expanduser()
    _anchor_files(written, file.parent.absolute())
    return written


def _anchor_files(value: object, folder: Path) -> None:
    """Make each relative path in the tables of a settings file start from `folder`."""
    if isinstance(value, list):
        for item in value:
            _anchor_files(item, folder)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _FILE_KEYS and isinstance(item, str):
                value[key] = folder / os.path.expanduser(item)  # noqa: PTH111 - never raises
            _anchor_files(item, folder)


def _refuse_unknown_variables() -> None:
    sections = settings_type().model_fields
    for name in os.environ:
        section, nested, _ = name.lower().removeprefix("senod_").partition("__")
        is_known = section in sections and not (nested and section in ("data_dir", *PEER_SECTIONS))
        if name.upper().startswith("SENOD_") and name != CONFIG_VARIABLE and not is_known:
            raise bad_setting(name, "unknown key (variables look like SENOD_RECEIVER__PORT)")
