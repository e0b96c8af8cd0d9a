"""The sections for the daemon itself: what it serves, how its workers run, what it keeps, and what it reports."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from senod.settings.fields import AnyCase, Host, OwnToken, Port, Section, ServerTls, bad_setting, is_loopback, split_url
from senod_workers.mammography.calcifications.model import Model, load_model
from senod_workers.model_files import ModelError


class Http(Section):
    """The `[http]` section: where the console, the job API and monitoring are served."""

    host: Host = "127.0.0.1"
    port: Port = 8112
    token: OwnToken | None = Field(None, repr=False)
    tls: ServerTls | None = None
    timeout_seconds: float = Field(30, gt=0, le=3600)

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not is_loopback(self.host) and self.tls is None:
            raise ValueError("http.host is not a loopback address, so http.tls is needed")
        return self

    @property
    def url(self) -> str:
        """Where the daemon's own machine finds it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        scheme = "https" if self.tls else "http"
        return f"{scheme}://[{host}]:{self.port}" if ":" in host else f"{scheme}://{host}:{self.port}"


class Console(Section):
    """The `[console]` section: the organisation that signs, how long a session lasts, and the pages of the menu."""

    organization: str = Field("Breast unit", min_length=1, max_length=64, pattern=r"^[^\\\x00-\x1f]+$")
    idle_minutes: float = Field(30, gt=0, le=720)
    photograph_pages: bool = True


class Workers(Section):
    """The `[workers]` section: how many processes analyse, and how they find their daemon."""

    processes: int = Field(default_factory=lambda: min(4, os.cpu_count() or 1), ge=0, le=256)
    lease_seconds: float = Field(30, ge=1)
    daemon_url: str | None = None
    daemon_ca: Path | None = None

    @field_validator("daemon_url")
    @classmethod
    def _is_private(cls, url: str | None) -> str | None:
        if url is not None:
            parts = split_url(url, ("http", "https"), "must look like https://HOST:PORT")
            if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
                raise ValueError("must start with https://, because it is not a loopback address")
        return url


class Broker(Section):
    """The `[broker]` section: the Redis that wakes workers, in place of the embedded broker."""

    url: str | None = Field(None, repr=False)
    ca: Path | None = None

    @field_validator("url")
    @classmethod
    def _is_redis(cls, url: str | None) -> str | None:
        if url is not None:
            problem = "must look like redis://HOST:PORT/0, or be left out for the embedded broker"
            parts = split_url(url, ("redis", "rediss"), problem)
            if not parts.password and not is_loopback(parts.hostname or ""):
                raise ValueError("a Redis on the network needs a password: redis://:PASSWORD@HOST:PORT/0")
        return url


class Reading(Section):
    """The `[reading]` section: how many judged images are kept, and the model that runs in shadow."""

    quota_gb: float = Field(20, ge=0, le=1_000_000)
    shadow_model: Path | None = None

    def load_shadow(self) -> Model | None:
        """Return the model that is to run in shadow, if there is one. Raise `SetupError` if it cannot be used."""
        try:
            return load_model(self.shadow_model) if self.shadow_model else None
        except ModelError as error:
            raise bad_setting("reading.shadow_model", str(error)) from error

    @property
    def quota_bytes(self) -> float:
        """The most that judged images may take up past retention."""
        return self.quota_gb * 10**9


class Alerts(Section):
    """The `[alerts]` section: how long anything may wait before `/health` turns red."""

    job_seconds: float = Field(300, gt=0)
    delivery_seconds: float = Field(900, gt=0)
    case_hours: float = Field(24, gt=0)
    review_days: float = Field(30, gt=0)
    retired_senders: list[str] = Field(default_factory=list)


class Retention(Section):
    """The `[retention]` section: how long finished cases keep their pixels."""

    days: float = Field(30, ge=0, le=36_500)


class Log(Section):
    """The `[log]` section."""

    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
