"""The kinds of value that several sections of the settings share."""

from ipaddress import ip_address
from typing import Annotated
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)


def is_loopback(host: str) -> bool:
    """Return whether a name or address means this machine only."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _ae_title(value: str) -> str:
    title = value.strip()
    if not (1 <= len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title


def split_url(url: str, schemes: tuple[str, ...], problem: str) -> SplitResult:
    """Return the parts of a URL, or raise `ValueError(problem)` unless it has one of the schemes and a host."""
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    except ValueError:  # its message could quote part of a password
        pass
    raise ValueError(problem)


AnyCase = BeforeValidator(lambda word: str(word).strip().lower())


AeTitle = Annotated[str, AfterValidator(_ae_title)]


Host = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w.:%-]+$")]


Port = Annotated[int, Field(ge=1, le=65535)]


class Section(BaseModel):
    """A table of the settings. It is read-only, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
