"""`[log]`: how much is logged."""

from typing import Annotated, Literal

from senod.settings.fields import AnyCase, Section


class Log(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
