"""`[calcifications]`: the detector's model and operating point."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from senod.settings.errors import bad_setting
from senod.settings.fields import AeTitle, AnyCase, Section
from senod_workers.contract import SPACING_RANGE_MM, OperatingPoint
from senod_workers.mammography.calcifications.model import Detector, load_model
from senod_workers.model_files import ModelError

SpacingMm = Annotated[float, Field(ge=SPACING_RANGE_MM[0], le=SPACING_RANGE_MM[1])]


class Calcifications(Section):
    """The `[calcifications]` section."""

    model: Path | None = None
    operating_point: Annotated[OperatingPoint, AnyCase] = OperatingPoint.BALANCED
    assumed_spacing_mm: dict[AeTitle, SpacingMm] = Field(default_factory=dict)

    def load(self) -> Detector:
        """Return the detector with the chosen model and operating point. Raise `SetupError` for a bad model file."""
        try:
            return Detector(load_model(self.model), self.operating_point)
        except ModelError as error:
            raise bad_setting("calcifications.model", str(error)) from error
