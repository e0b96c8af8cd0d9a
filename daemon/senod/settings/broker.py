"""`[broker]`: the Redis that wakes workers, if the embedded broker is not used."""

from pathlib import Path

from pydantic import (
    Field,
    field_validator,
)

from senod.settings.fields import Section, is_loopback, split_url


class Broker(Section):
    """The `[broker]` section."""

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
