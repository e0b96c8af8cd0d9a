"""The measurement report of one image: the clusters that ask for attention, for a viewer to draw on the original."""

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from senod_workers.images.headers import Header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Cluster, Outline
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.exam import Exam
from senod_workers.reports.common import Placement, file_with_source, graphic_data
from senod_workers.reports.measurement_report import measurement_report, outline_group, own_code
from senod_workers.reports.sr_items import CONTAINS

_OUT_OF_ONE = Code("/1", "UCUM", "out of 1")
"""A unit that reads well after a score, since OHIF prints a unit's code."""


def measurements(
    answer: MammogramAnswer, header: Header, exam: Exam, partial_exam: str | None, placement: Placement
) -> Dataset:
    """Return the report of an image that has such clusters. Rings around single calcifications would drown them."""
    groups = [
        outline_group(
            f"Cluster {finding.number}",
            graphic_data(_shape(mark.cluster), closed=True),
            header,
            placement,
            _label(mark.cluster, finding.number),
            finding=codes.SCT.CalcificationCluster,
        )
        for mark, finding in exam.marks_on(answer)
    ]
    comments = [
        hd.sr.TextContentItem(codes.DCM.Comment, line, CONTAINS)
        for line in wording.statement(answer, exam, partial_exam)
    ]
    report = measurement_report(
        [header], placement, None, algorithm=answer.algorithm, groups=groups, evaluations=comments
    )
    return file_with_source(report, header)


def _shape(mark: Cluster) -> Outline:
    """Return a strong mark's outline, or the box around a faint one. The report has no way to ask for dashes."""
    if mark.is_strong:
        return mark.outline
    (top, left), (bottom, right) = np.min(mark.outline, axis=0), np.max(mark.outline, axis=0)
    return (top, left), (top, right), (bottom, right), (bottom, left)


def _label(mark: Cluster, number: int) -> list[hd.sr.Measurement]:
    """Return the measurements that OHIF writes beside a mark.

    It shows only numbers with their names, always with two decimals. So the mark's number and strength are in the name
    of its score, and the count of its specks is left to the comments.
    """
    length = hd.sr.Measurement(codes.SCT.LongAxis, round(mark.long_axis_mm, 1), codes.UCUM.Millimeter)
    if mark.score is None:
        return [length]
    strength = wording.strength(mark)
    name = own_code(f"{strength.upper()}_{number}", f"Finding {number}, {strength}, score")
    return [hd.sr.Measurement(name, round(mark.score, 4), _OUT_OF_ONE), length]
