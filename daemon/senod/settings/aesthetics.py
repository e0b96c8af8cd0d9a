"""`[aesthetics]`: the grade's model, and whose photographs are graded."""

from pathlib import Path

from senod.settings.errors import bad_setting
from senod.settings.fields import AeTitle, Section
from senod_workers.aesthetics import model as grade_model
from senod_workers.model_files import ModelError


class Aesthetics(Section):
    """The `[aesthetics]` section."""

    model: Path | None = None
    senders: list[AeTitle] | None = None
    called_titles: list[AeTitle] | None = None

    def load(self) -> grade_model.GradeModel:
        """Return the site's grade model, or else the shipped one. Raise `SetupError` if the file is not a model."""
        try:
            return grade_model.load_model(self.model) if self.model else grade_model.shipped_model()
        except ModelError as error:
            raise bad_setting("aesthetics.model", str(error)) from error
