"""`[aesthetics]`: the grade's model, and whose photographs are graded."""

from senod.settings.errors import bad_setting
from senod_workers.aesthetics import model as grade_model
from senod_workers.aesthetics.spec import AestheticSettings
from senod_workers.model_files import ModelError


class Aesthetics(AestheticSettings):
    """The `[aesthetics]` section."""

    def load(self) -> grade_model.GradeModel:
        """Return the site's grade model, or else the shipped one. Raise `SetupError` if the file is not a model."""
        try:
            return grade_model.load_model(self.model) if self.model else grade_model.shipped_model()
        except ModelError as error:
            raise bad_setting("aesthetics.model", str(error)) from error
