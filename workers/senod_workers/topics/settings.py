"""The section of the settings that belongs to one topic, and the kinds of value that all sections share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from senod_workers.model_files import NamedModel


def _ae_title(value: str) -> str:
    title = value.strip()
    if not (1 <= len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title


AeTitle = Annotated[str, AfterValidator(_ae_title)]

AnyCase = BeforeValidator(lambda word: str(word).strip().lower())


class Section(BaseModel):
    """A table of the settings file. It refuses a key that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TopicSettings(Section):
    """The section that is named after a topic. Workers get all of it but `model`, the path of a model's file."""

    def load_model(self) -> NamedModel | None:
        """Return the model that these settings choose, if the topic has one. Raise `ModelError` if it is unusable."""
        return None

    def version(self, model: NamedModel) -> str:
        """Return the model's version, with any setting that changes its answers."""
        return model.version
