"""Fit the shape prior to a table of keypoints."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOUR_POINTS, NOTCH, POINTS, ShapePrior
from senod_workers.aesthetics.measuring.asymmetry import SCALE_CM
from senod_workers.arrays import Points, Values
from senod_workers.learning import DatasetError
from senod_workers.learning.tables import read_table

MODES = 20
MIN_GROUPS = 48

_NAMES = (
    *(f"{side}_c{index:02d}" for side in ("imgleft", "imgright") for index in range(CONTOUR_POINTS)),
    *("imgleft_nipple", "imgright_nipple", "notch", "scale_mark"),
)
_MIRRORED = [*range(17, 34), *range(17), 35, 34, 36]
"""For each point of a shape, the one that takes its place in a mirror."""


@dataclass(frozen=True)
class KeypointCase:
    """One photograph's keypoints, as each annotator placed them."""

    group: str
    annotations_cm: Values
    """(annotators, 38, 2): a shape and then its scale mark, from the notch."""

    @property
    def shape_cm(self) -> Points:
        """The annotators' median, turned so that the scale mark is straight below the notch."""
        median = np.median(self.annotations_cm, axis=0)
        down = median[POINTS] / np.linalg.norm(median[POINTS])
        upright: Points = median[:POINTS] @ np.array([down, (-down[1], down[0])]).T
        return upright


@dataclass(frozen=True)
class PatientSplit:
    """Cases divided by patient: to fit the prior, to set thresholds, and to report figures."""

    prior: list[KeypointCase]
    tuning: list[KeypointCase]
    held_out: list[KeypointCase]


def read_cases(data: Path) -> list[KeypointCase]:
    """Read `keypoints.csv` in the folder `data`."""
    columns = [f"{name}_{axis}" for name in _NAMES for axis in "yx"]
    cases: dict[tuple[str, str], list[Points]] = defaultdict(list)
    for row in read_table(data / "keypoints.csv", ("case_id", "cv_group", *columns), numeric=columns):
        points = np.reshape([row.number(column) for column in columns], (-1, 2))
        points = points - points[NOTCH]
        if points[POINTS, 0] <= 0 or points[ARMPITS[1], 1] <= points[ARMPITS[0], 1]:
            raise row.error("the points are not those of an upright torso")
        cases[row.text("cv_group"), row.text("case_id")].append(points * SCALE_CM / points[POINTS, 0])
    return [KeypointCase(group, np.array(annotations)) for (group, _), annotations in cases.items()]


def split_cases(cases: list[KeypointCase], *, seed: int) -> PatientSplit:
    """Give half of the patients to the prior, a sixth to tuning, and a third to the reported figures."""
    groups = sorted({case.group for case in cases})
    if len(groups) < MIN_GROUPS:
        raise DatasetError(f"keypoints.csv has {len(groups)} patients, and a shape prior needs {MIN_GROUPS}")
    sixth = dict(zip(groups, np.random.default_rng(seed).permutation(len(groups)) % 6, strict=True))
    return PatientSplit(*([case for case in cases if sixth[case.group] in part] for part in ((0, 1, 2), (3,), (4, 5))))


def fit_prior(cases: list[KeypointCase], *, seed: int) -> ShapePrior:
    """Return the mean and principal components of the cases' shapes.

    Each shape also counts mirrored, so that neither side is expected to be the treated one.
    """
    shapes = np.concatenate([case.annotations_cm[:, :POINTS] for case in cases])
    widths = np.linalg.norm(shapes[:, ARMPITS[1]] - shapes[:, ARMPITS[0]], axis=1)
    shapes = shapes / widths[:, None, None]
    rows = np.concatenate([shapes, shapes[:, _MIRRORED] * (1, -1)]).reshape(-1, 2 * POINTS)
    _, lengths, directions = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    modes = directions[:MODES] * lengths[:MODES, None] / np.sqrt(len(rows) - 1)
    modes *= np.sign(modes[:, :1])  # the sign of a component depends on the linear algebra library
    return ShapePrior(
        format=1,
        seed=seed,
        cases=len(cases),
        width_cm=round(float(widths.mean()), 1),
        mean=(rows.mean(axis=0).round(4) + 0.0).tolist(),
        modes=(modes.round(4) + 0.0).tolist(),
    )


def train_shape_prior(data: Path, out: Path, *, seed: int) -> str:
    """Write `torso-shape.json` into the folder `out`, and return a line that says what was fitted."""
    prior = fit_prior(split_cases(read_cases(data), seed=seed).prior, seed=seed)
    out.mkdir(parents=True, exist_ok=True)
    (out / "torso-shape.json").write_text(prior.model_dump_json() + "\n")
    return f"Fitted {MODES} modes of shape to {prior.cases} cases: {out / 'torso-shape.json'}"
