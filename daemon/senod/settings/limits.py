"""`[limits]`: the most that senod takes in."""

from pydantic import Field

from senod.settings.fields import Section
from senod_workers.contract import MAX_OBJECT_MB


class Limits(Section):
    """The `[limits]` section."""

    object_mb: float = Field(MAX_OBJECT_MB, gt=0, le=10_000)
    megapixels: float = Field(100, gt=0, le=100)
    images_a_study: int = Field(200, ge=1, le=999)
    study_age_days: int | None = Field(None, ge=0, le=36_500)
    associations: int = Field(32, ge=1, le=256)
    reserve_mb: float | None = Field(None, ge=0)
