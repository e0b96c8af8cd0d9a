"""What the files of the calcification model and the grade model have in common."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict


class ModelError(Exception):
    """A model file cannot be used. The message names the file and the cause."""


class Part(BaseModel):
    """A part of a model file. It is read-only, and refuses unknown fields and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NamedModel(Part):
    """A whole model, which is known by its name and a hash of its content."""

    if TYPE_CHECKING:  # Each format declares this field itself, since the order of fields enters the digest.
        name: str

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the model as JSON, which changes with any coefficient."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def version(self) -> str:
        """The name and the start of the digest, as results state them."""
        return f"{self.name} {self.digest[:8]}"
