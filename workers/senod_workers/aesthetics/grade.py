"""From landmarks or measures to the Harris grade. NumPy and pydantic only."""

import math
from collections.abc import Mapping

import numpy as np

from senod_workers.aesthetics.measuring.asymmetry import asymmetry
from senod_workers.aesthetics.model import GradeModel, shipped_model
from senod_workers.aesthetics.plausibility import check_landmarks
from senod_workers.contract.grade import Driver, Grade, Grading
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.measures import COLOUR, DIMENSIONLESS, SCALED, SCAR, describe

_LEAST_SHARE = 0.05
"""The least share of the score at which a measure is named as driving the grade."""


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
    sets_the_floor = (floors > fit.scores(values)[0]) & (floors == floors.max())
    return Grading(
        grade=list(Grade)[fit.grades(values)[0]],
        probabilities=tuple(probabilities.tolist()),
        drivers=tuple(Driver(used[at], float(shares[at])) for at in np.argsort(-shares) if shares[at] >= _LEAST_SHARE),
        held_back_by=tuple(used[at] for at in np.flatnonzero(sets_the_floor)),
        beyond_training=tuple(each for each, term in zip(used, fit.terms, strict=True) if each.value > term.limit),
        uses_colour=not set(fit.measures) <= {*SCALED, *DIMENSIONLESS},
        model_version=model.version,
    )
