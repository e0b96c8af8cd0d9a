"""What the files of the calcification model and the grade model have in common."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict


class ModelError(Exception):
    """The message names the file and the cause."""


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class NamedModel(Part):
    if TYPE_CHECKING:  # Each format declares this field itself, since the order of fields enters the digest.
        name: str

    @cached_property
    def digest(self) -> str:
        """A hash of every coefficient."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def version(self) -> str:
        return f"{self.name} {self.digest[:8]}"
