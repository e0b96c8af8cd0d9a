"""`[log]`: how much is logged."""

from typing import Annotated, Literal

from senod.settings.fields import AnyCase, Section


class Log(Section):
    """The `[log]` section."""

    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
