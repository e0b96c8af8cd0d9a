"""From landmarks or measures to the Harris grade. NumPy and pydantic only."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from senod_workers.aesthetics.asymmetry import asymmetry
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.measures import COLOUR, DIMENSIONLESS, SCALED, SCAR, Measure, describe
from senod_workers.aesthetics.model import GradeModel, shipped_model
from senod_workers.aesthetics.plausibility import check_landmarks

_LEAST_SHARE = 0.05
"""Of the score. A measure with less is not named as driving the grade."""
_BOUNDARY_RATIO = 0.6
"""A neighbouring grade's probability over the given one's. Above it, one standard deviation of noise can swap them."""


class Grade(StrEnum):
    """Harris's four grades of the aesthetic result, from best to worst."""

    EXCELLENT = "EXCELLENT"
    GOOD = "GOOD"
    FAIR = "FAIR"
    POOR = "POOR"

    @property
    def number(self) -> int:
        """From 1, excellent, to 4, poor."""
        return list(Grade).index(self) + 1


@dataclass(frozen=True)
class Driver:
    """A measure that made the grade worse than perfect symmetry would."""

    measure: Measure
    share: float
    """Its part of the score's distance from perfect symmetry."""


@dataclass(frozen=True)
class Grading:
    """A grade, how probable it is, and which measures led to it."""

    grade: Grade
    """The most probable of the four, or an SVM's verdict."""
    probabilities: tuple[float, float, float, float]
    """From excellent to poor."""
    drivers: tuple[Driver, ...]
    """The largest first."""
    held_back_by: tuple[Measure, ...]
    """Too large for the grade that the drivers alone would give."""
    beyond_training: tuple[Measure, ...]
    """Larger than in any training case. If there is one, the grade is fair at best and the landmarks need a look."""
    uses_colour: bool
    """False if the grade leaves colour and scar out."""
    model_version: str

    @property
    def words(self) -> str:
        """The grade as a reader sees it: "good", or on a boundary "good to fair"."""
        return grade_in_words(self.probabilities, self.grade)

    @property
    def explanation(self) -> tuple[str, ...]:
        """Up to three lines of ASCII on what drove the grade, for an overlay."""
        measures = dict.fromkeys([*self.beyond_training, *self.held_back_by, *(each.measure for each in self.drivers)])
        lines = [
            each.text + (": beyond the training cases" if each in self.beyond_training else "") for each in measures
        ]
        return tuple(lines[:3]) or ("No difference in the measures that the grade weighs",)


def grade_in_words(probabilities: Sequence[float], grade: Grade | None = None) -> str:
    """Name `grade`, or else the most probable one, together with a neighbour that is nearly as probable."""
    given = grade.number - 1 if grade else int(np.argmax(probabilities))
    rival = max((at for at in (given - 1, given + 1) if 0 <= at < len(Grade)), key=lambda at: probabilities[at])
    named = {given, rival} if probabilities[rival] > _BOUNDARY_RATIO * probabilities[given] else {given}
    return " to ".join(list(Grade)[at].lower() for at in sorted(named))


def grade_landmarks(
    landmarks: Landmarks, model: GradeModel | None = None, *, colours: Mapping[str, float] | None = None
) -> Grading:
    """Grade by geometry, with the shipped model unless one is given. Impossible landmarks raise `LandmarkError`.

    `colours` holds the photograph's colour and scar measures, for a model that weighs them. Other keys are ignored.
    """
    check_landmarks(landmarks)
    known = {name: value for name, value in (colours or {}).items() if name in COLOUR + SCAR}
    return grade_measures(asymmetry(landmarks) | known, model or shipped_model())


def grade_measures(measures: Mapping[str, float], model: GradeModel) -> Grading:
    """Grade measures given by name, with the first of the model's fits that they can feed."""
    fit = model.fit_for(measures)
    for name in fit.measures:
        if not 0 <= measures.get(name, math.nan) < math.inf:
            raise ValueError(f"{name} is missing, negative or not finite")
    used = [describe(name, float(measures[name])) for name in fit.measures]
    values = np.array([[measure.value for measure in used]])
    probabilities = fit.probabilities(values)[0]
    parts = fit.contributions(values)[0]
    shares = parts / max(parts.sum(), 1e-3)  # rounding errors in a symmetric torso drive nothing
    floors = fit.floors(values)[0]
    return Grading(
        grade=list(Grade)[fit.grades(values)[0]],
        probabilities=tuple(probabilities.tolist()),
        drivers=tuple(Driver(used[at], float(shares[at])) for at in np.argsort(-shares) if shares[at] >= _LEAST_SHARE),
        held_back_by=tuple(
            used[at] for at in np.flatnonzero((floors > fit.scores(values)[0]) & (floors == floors.max()))
        ),
        beyond_training=tuple(each for each, term in zip(used, fit.terms, strict=True) if each.value > term.limit),
        uses_colour=not set(fit.measures) <= {*SCALED, *DIMENSIONLESS},
        model_version=model.version,
    )
