"""senod's own marks on labelled images, as a sweep to set beside other methods."""

from collections.abc import Iterable

import numpy as np

from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.scoring import Marks, Sweep
from senod_workers.mammography.calcifications.detect import choose_marks, find_groups
from senod_workers.mammography.calcifications.model import Limits, Model
from senod_workers.mammography.calcifications.rating import rate

NAME = "senod"

_CERTAINTIES = (
    0.999,
    0.995,
    0.98,
    0.95,
    0.9,
    0.8,
    0.7,
    0.6,
    0.5,
    0.4,
    0.3,
    0.2,
    0.15,
    0.1,
    0.07,
    0.04,
    0.02,
    0.01,
    0.003,
)


def own_sweep(judged: Iterable[tuple[Example, Model]]) -> Sweep:
    """Mark each example with its model: at the operating points, then at a range of certainties."""
    marks = {example.image.row.image_id: _marks(example, model) for example, model in judged}
    return Sweep(NAME, marks, {str(point): index for index, point in enumerate(OperatingPoint)})


def _marks(example: Example, model: Model) -> list[Marks]:
    specks, named = rate(example.candidates, model), [model.operating_points[point] for point in OperatingPoint]
    member = model.operating_points[OperatingPoint.BALANCED].member
    marks = []
    for limits in (*named, *(Limits(single=least, member=member, cluster=least) for least in _CERTAINTIES)):
        groups = find_groups(specks, spacing_mm=example.candidates.spacing_mm, least=limits.member)
        clusters, singles = choose_marks(specks, groups, model.calibration, limits)
        marked = np.concatenate([singles, *(group.members for group, _ in clusters)])
        centres = np.array([group.centre for group, _ in clusters])
        marks.append(Marks(example.in_mm(specks.points[marked]), example.in_mm(centres)))
    return marks
