"""`[calcifications]`: the detector's model and operating point."""

from senod.settings.errors import bad_setting
from senod_workers.mammography.calcifications.model import Detector, load_model
from senod_workers.mammography.calcifications.spec import CalcificationSettings
from senod_workers.model_files import ModelError


class Calcifications(CalcificationSettings):
    """The `[calcifications]` section."""

    def load(self) -> Detector:
        """Return the detector with the chosen model and operating point. Raise `SetupError` for a bad model file."""
        try:
            return Detector(load_model(self.model), self.operating_point)
        except ModelError as error:
            raise bad_setting("calcifications.model", str(error)) from error
