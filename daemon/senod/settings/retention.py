"""`[retention]`: how long finished cases keep their pixels."""

from pydantic import Field

from senod.settings.fields import Section


class Retention(Section):
    """The `[retention]` section."""

    days: float = Field(30, ge=0, le=36_500)
