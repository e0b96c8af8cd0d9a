"""The fitted grade model and its file format: plain JSON, so loading runs no code. NumPy and pydantic only."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, ValidationError, field_validator, model_validator

from senod_workers.aesthetics.measures import ALL, COLOUR, DIMENSIONLESS, EXTRACTOR, FOREIGN, SCAR
from senod_workers.arrays import Values
from senod_workers.model_files import ModelError, NamedModel, Part

_KNOWN = {*ALL, *(FOREIGN + name for name in COLOUR + SCAR)}


class Term(Part):
    """One measure's weight in a fit, and how large it was in the training cases."""

    measure: str
    weight: float = Field(ge=0, le=1e12)
    """Never negative, so a larger difference cannot earn a better grade."""
    excellent_limit: PositiveFloat
    """No excellent training case exceeds this."""
    good_limit: PositiveFloat
    """No good or excellent one does."""
    limit: PositiveFloat
    """None at all does."""

    @field_validator("measure")
    @classmethod
    def _is_known(cls, measure: str) -> str:
        if measure not in _KNOWN:
            raise ValueError("is not one of the 30 measures")
        return measure


class Fit(Part):
    """Proportional odds: P(grade > k) = logistic(sum(weight * measure ** power) - thresholds[k])."""

    terms: tuple[Term, ...] = Field(min_length=1)
    power: float = Field(gt=0, le=2)
    thresholds: tuple[float, float, float]

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if not self.thresholds[0] < self.thresholds[1] < self.thresholds[2]:
            raise ValueError("thresholds must rise")
        if len(set(self.measures)) < len(self.terms):
            raise ValueError("a measure has two terms")
        return self

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the terms' measures, in order."""
        return tuple(term.measure for term in self.terms)

    def contributions(self, values: Values) -> Values:
        """Return each term's part of the score, for (n, terms) values."""
        parts: Values = values**self.power * [term.weight for term in self.terms]
        return parts

    def floors(self, values: Values) -> Values:
        """Return the least score that each of (n, terms) values allows, whatever its weight.

        A difference beyond every excellent case scores at least as a typical good one, and one beyond every good
        case as a typical fair one. Otherwise a nipple far to one side, on even contours, would be excellent.
        """
        beyond_excellent = values > [term.excellent_limit for term in self.terms]
        beyond_good = values > [min(term.good_limit, term.limit) for term in self.terms]
        typical_good, typical_fair = sum(self.thresholds[:2]) / 2, sum(self.thresholds[1:]) / 2
        floors: Values = np.select([beyond_good, beyond_excellent], [typical_fair, typical_good])
        return floors

    def probabilities(self, values: Values) -> Values:
        """Return (n, 4) probabilities, from excellent to poor."""
        scores = np.maximum(self.contributions(values).sum(axis=1), self.floors(values).max(axis=1))
        at_most = (1 + np.tanh((self.thresholds - scores[:, None]) / 2)) / 2
        probabilities: Values = np.diff(at_most, axis=1, prepend=0, append=1)
        return probabilities


class GradeModel(NamedModel):
    """The content of a model file: one fit for each set of measures that a photograph may give."""

    format: Literal[1]
    kind: Literal["aesthetics"]
    name: str
    extractor: str | None = None
    """What measured the colour and scar of the training photographs, if senod did."""
    fits: tuple[Fit, ...] = Field(min_length=1)
    """The first whose measures are all at hand gives the grade. The last needs only landmarks, with no scale."""

    @model_validator(mode="after")
    def _can_be_fed(self) -> Self:
        if not set(self.fits[-1].measures) <= set(DIMENSIONLESS):
            raise ValueError("the last of the fits must use dimensionless geometry only")
        if self.extractor != EXTRACTOR and any(name in COLOUR + SCAR for fit in self.fits for name in fit.measures):
            raise ValueError(f"its colour and scar were not measured by {EXTRACTOR}; train it again on photographs")
        return self

    def fit_for(self, measures: Mapping[str, float]) -> Fit:
        """Return the first fit that these measures can feed, or else the last."""
        return next((fit for fit in self.fits if measures.keys() >= set(fit.measures)), self.fits[-1])


def load_model(path: Path) -> GradeModel:
    """Read a model file, or raise `ModelError` with the cause."""
    try:
        return GradeModel.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        faults = {".".join(map(str, fault["loc"])): fault["msg"] for fault in error.errors()}
        # A file of another kind or version is wrong everywhere; say that first.
        field = next((key for key in ("kind", "format") if key in faults), next(iter(faults)))
        cause = f"{field}: {faults[field]}" if field else faults[field]
        raise ModelError(f"{path}: not a grade model: {cause.replace('Value error, ', '')}") from error


@cache
def shipped_model() -> GradeModel:
    """Return the model that comes with senod."""
    return GradeModel.model_validate_json((files("senod_workers") / "models/aesthetics.json").read_bytes())
