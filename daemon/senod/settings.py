"""Settings, from a TOML file overridden by `SENOD_*` variables. docs/settings.md describes each."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from senod.endpoints import AeTitle, AnyCase, Broker, DaemonUrl, Destination, Http, Receiver, Section
from senod.errors import SetupError
from senod_workers.aesthetics import model as grade_model
from senod_workers.contract import MAX_OBJECT_MB, SPACING_RANGE_MM, Point
from senod_workers.mammography.model import Detector, load_model
from senod_workers.model_files import ModelError

CONFIG_VARIABLE = "SENOD_CONFIG"

_FILE_KEYS = ("model", "certificate", "key", "ca", "client_ca", "daemon_ca")


SpacingMm = Annotated[float, Field(ge=SPACING_RANGE_MM[0], le=SPACING_RANGE_MM[1])]


class Limits(Section):
    object_mb: float = Field(MAX_OBJECT_MB, gt=0, le=10_000)
    megapixels: float = Field(100, gt=0, le=100)
    images_a_study: int = Field(200, ge=1, le=999)
    study_age_days: int | None = Field(None, ge=0, le=36_500)
    associations: int = Field(32, ge=1, le=256)
    reserve_mb: float | None = Field(None, ge=0)


class Retention(Section):
    days: float = Field(30, ge=0, le=36_500)


class Alerts(Section):
    job_seconds: float = Field(300, gt=0)
    delivery_seconds: float = Field(900, gt=0)
    case_hours: float = Field(24, gt=0)
    review_days: float = Field(30, gt=0)


class Workers(Section):
    processes: int = Field(default_factory=lambda: min(4, os.cpu_count() or 1), ge=0, le=256)
    lease_seconds: float = Field(30, ge=1)
    daemon_url: DaemonUrl | None = None
    daemon_ca: Path | None = None


class Calcifications(Section):
    model: Path | None = None
    operating_point: Annotated[Point, AnyCase] = Point.BALANCED
    assumed_spacing_mm: dict[AeTitle, SpacingMm] = Field(default_factory=dict)

    def load(self) -> Detector:
        try:
            return Detector(load_model(self.model), self.operating_point)
        except ModelError as error:
            raise _bad("calcifications.model", str(error)) from error


class Aesthetics(Section):
    model: Path | None = None
    senders: list[AeTitle] | None = None
    called_titles: list[AeTitle] | None = None

    def load(self) -> grade_model.GradeModel:
        try:
            return grade_model.load_model(self.model) if self.model else grade_model.shipped_model()
        except ModelError as error:
            raise _bad("aesthetics.model", str(error)) from error


class Console(Section):
    organization: str = Field("Breast unit", min_length=1, max_length=64, pattern=r"^[^\\\x00-\x1f]+$")
    idle_minutes: float = Field(30, gt=0, le=720)


class Log(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SENOD_", env_nested_delimiter="__", extra="forbid", frozen=True)

    data_dir: Path = Path("senod-data")
    receiver: Receiver = Receiver()
    http: Http = Http()
    broker: Broker = Broker()
    workers: Workers = Workers()
    limits: Limits = Limits()
    retention: Retention = Retention()
    alerts: Alerts = Alerts()
    calcifications: Calcifications = Calcifications()
    aesthetics: Aesthetics = Aesthetics()
    console: Console = Console()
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
    _anchor_files(written, file.parent.absolute())
    return written


def _anchor_files(value: object, folder: Path) -> None:
    if isinstance(value, list):
        for item in value:
            _anchor_files(item, folder)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _FILE_KEYS and isinstance(item, str):
                value[key] = folder / os.path.expanduser(item)  # noqa: PTH111 - never raises
            _anchor_files(item, folder)


def _refuse_unknown_variables() -> None:
    for name in os.environ:
        section, nested, _ = name.lower().removeprefix("senod_").partition("__")
        is_known = section in Settings.model_fields and not (nested and section in ("data_dir", "destinations"))
        if name.upper().startswith("SENOD_") and name != CONFIG_VARIABLE and not is_known:
            raise _bad(name, "unknown key (variables look like SENOD_RECEIVER__PORT)")
