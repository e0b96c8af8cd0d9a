"""Settings, from a TOML file overridden by `SENOD_*` variables. docs/settings.md describes each."""

import os
import tomllib
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from senod.errors import SetupError
from senod_workers.aesthetics import model as grade_model
from senod_workers.contract import Kind, Point
from senod_workers.mammography.model import Detector, ModelError, load_model

CONFIG_VARIABLE = "SENOD_CONFIG"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _ae_title(value: str) -> str:
    title = value.strip()
    if not (1 <= len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title


AnyCase = BeforeValidator(lambda word: str(word).strip().lower())
AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w.:%-]+$")]
Port = Annotated[int, Field(ge=1, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Sender(Section):
    ae_title: AeTitle | None = None
    address: IPvAnyNetwork | None = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.ae_title is None and self.address is None:
            raise ValueError("give an ae_title, an address or both")
        return self

    def matches(self, ae_title: str, address: str) -> bool:
        peer = ip_address(address)
        peer = getattr(peer, "ipv4_mapped", None) or peer
        return self.ae_title in (None, ae_title) and (self.address is None or peer in ip_network(self.address))


class Receiver(Section):
    ae_title: AeTitle = "SENOD"
    host: Host = "127.0.0.1"
    port: Port = 11112
    quiet_seconds: float = Field(60, ge=0)
    allowed_senders: list[Sender] = []

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not is_loopback(self.host) and not self.allowed_senders:
            raise ValueError("receiver.host is not a loopback address, so receiver.allowed_senders is needed")
        return self


class Http(Section):
    host: Host = "127.0.0.1"
    port: Port = 8112
    token: Annotated[str, StringConstraints(min_length=16, pattern=r"^[!-~]+$")] | None = Field(None, repr=False)

    @field_validator("host")
    @classmethod
    def _stays_local(cls, host: str) -> str:
        if not is_loopback(host):
            raise ValueError("must be a loopback address, because the job API is not encrypted")
        return host

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"


class Broker(Section):
    url: str | None = Field(None, repr=False)

    @field_validator("url")
    @classmethod
    def _is_redis(cls, url: str | None) -> str | None:
        try:
            parts = urlsplit(url)
            if url is None or (parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0):
                return url
        except ValueError:  # its message could quote part of a password
            pass
        raise ValueError("must look like redis://HOST:PORT/0, or be left out for the embedded broker")


class Workers(Section):
    processes: int = Field(default_factory=lambda: min(4, os.cpu_count() or 1), ge=0, le=256)
    lease_seconds: float = Field(30, ge=1)


class Calcifications(Section):
    model: Path | None = None
    operating_point: Annotated[Point, AnyCase] = Point.BALANCED

    def load(self) -> Detector:
        try:
            return Detector(load_model(self.model), self.operating_point)
        except ModelError as error:
            raise _bad("calcifications.model", str(error)) from error


class Aesthetics(Section):
    model: Path | None = None

    def load(self) -> grade_model.GradeModel:
        try:
            return grade_model.load_model(self.model) if self.model else grade_model.shipped_model()
        except grade_model.ModelError as error:
            raise _bad("aesthetics.model", str(error)) from error


class Log(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"


class Destination(Section):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    ae_title: AeTitle
    host: Host
    port: Port
    results: list[Annotated[Kind, AnyCase]] = Field([Kind.REPORT, Kind.OVERLAY], min_length=1)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SENOD_", env_nested_delimiter="__", extra="forbid", frozen=True)

    data_dir: Path = Path("senod-data")
    receiver: Receiver = Receiver()
    http: Http = Http()
    broker: Broker = Broker()
    workers: Workers = Workers()
    calcifications: Calcifications = Calcifications()
    aesthetics: Aesthetics = Aesthetics()
    log: Log = Log()
    destinations: list[Destination] = []

    @field_validator("destinations")
    @classmethod
    def _have_their_own_names(cls, destinations: list[Destination]) -> list[Destination]:
        if len({destination.name for destination in destinations}) < len(destinations):
            raise ValueError("two destinations have the same name")
        return destinations

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(file: Path | None) -> Settings:
    """Raise `SetupError`, with the key or the line, for anything that is wrong."""
    _refuse_unknown_variables()
    written = _read(file) if file else {}
    try:
        settings = Settings(**written)
    except ValidationError as error:
        problem = error.errors()[0]
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise _bad(key[1:], message.removeprefix("Value error, ")) from error
    except SettingsError as error:
        raise SetupError(f"bad setting: {error}") from error
    return settings.model_copy(update={"data_dir": settings.data_dir.expanduser().absolute()})


def _bad(key: str, problem: str) -> SetupError:
    """A quoted key can hold a line break, and the message must stay one line."""
    return SetupError(f"bad setting {repr(key)[1:-1]}: {problem}")


def _read(file: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise SetupError(f"{file} is not valid UTF-8 TOML: {error}") from error
    for key in written.keys() - Settings.model_fields.keys():
        raise _bad(key, "unknown key")
    # Relative to the file, so that every command finds the same data from any working directory.
    data_dir = written.setdefault("data_dir", Settings.model_fields["data_dir"].default)
    if isinstance(data_dir, str | Path):
        written["data_dir"] = file.parent / Path(data_dir).expanduser()
    section = written.get("calcifications")
    if isinstance(section, dict) and isinstance(section.get("model"), str):
        section["model"] = file.parent.absolute() / os.path.expanduser(section["model"])  # noqa: PTH111 - never raises
    return written


def _refuse_unknown_variables() -> None:
    for name in os.environ:
        section, nested, _ = name.lower().removeprefix("senod_").partition("__")
        is_known = section in Settings.model_fields and not (nested and section in ("data_dir", "destinations"))
        if name.upper().startswith("SENOD_") and name != CONFIG_VARIABLE and not is_known:
            raise _bad(name, "unknown key (variables look like SENOD_RECEIVER__PORT)")
