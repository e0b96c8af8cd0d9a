"""An exam as a radiologist reports it: numbered findings, each with its place and its marks in one or two views."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Cluster, breast_score, exam_score
from senod_workers.mammography.location import SIDE_VIEWS, Location, nipple_line
from senod_workers.mammography.pairing import Region, Sighting, pair, region


@dataclass(frozen=True, eq=False)
class PlacedCluster:
    """One cluster on one image. It is a mark if it needs attention."""

    answer: MammogramAnswer
    cluster: Cluster
    location: Location | None
    """None if the image shows no nipple."""


@dataclass(frozen=True)
class ExamFinding:
    """One thing that needs attention: a mark, or two that show the same cluster from two directions."""

    marks: tuple[PlacedCluster, ...]
    """The CC view's comes first."""
    region: Region | None = None
    why_unpaired: str | None = None
    """What kept a single mark from being matched, if more than the lack of a mark in the other view."""
    number: int = 0
    """Its rank in the exam, from 1. Each of its marks has this number, in every result."""

    @property
    def best(self) -> PlacedCluster:
        """The mark with the higher score, which gives the finding its strength, score, size and depth."""
        return min(self.marks, key=_rank)

    @property
    def score(self) -> float | None:
        """None in an analysis from before marks had scores."""
        return self.best.cluster.score

    @property
    def side(self) -> str | None:
        """`R`, `L`, or None if it is unknown."""
        return _side(self.best.answer)

    @property
    def is_strong(self) -> bool:
        """Whether either of its marks is strong."""
        return self.best.cluster.is_strong


def sighting_of(mark: Cluster, location: Location) -> Sighting:
    """Return what a mark is compared by with those of another view."""
    speck_mm = fmean(speck.long_axis_mm for speck in mark.members)
    return Sighting(location, mark.long_axis_mm, len(mark.members), speck_mm, mark.score or 0.0, mark.is_strong)


def placed_clusters(answer: MammogramAnswer) -> list[PlacedCluster]:
    """Return every cluster of an image, in order, with its location."""
    findings, header, line = answer.findings, answer.header, None
    if findings is None:
        return []
    if findings.nipple and findings.upright and header and header.spacing_mm:
        line = nipple_line(
            findings.nipple,
            findings.breast,
            findings.pectoral,
            upright=findings.upright,
            spacing_mm=header.spacing_mm,
            view=header.view,
            side=header.side,
            axes=header.orientation,
        )
    return [
        PlacedCluster(answer, cluster, line.locate(cluster.centre) if line else None) for cluster in findings.clusters
    ]


class Exam:
    """The answers for the mammograms of one study, read together. Their order does not matter."""

    def __init__(self, answers: Sequence[MammogramAnswer]) -> None:
        # Marks with equal scores get their numbers in this order.
        self._searched = sorted((answer for answer in answers if answer.findings), key=_image_order)
        self._clusters = [placed for answer in self._searched for placed in placed_clusters(answer)]
        self.marks = [placed for placed in self._clusters if placed.cluster.needs_attention]

    @cached_property
    def breast_scores(self) -> dict[str | None, float]:
        """The score of each side that has one. Images of unknown side count as a breast of their own, under None."""
        scores = {
            side: breast_score(each.findings for each in self._searched if each.findings and _side(each) == side)
            for side in ("R", "L", None)
        }
        return {side: score for side, score in scores.items() if score is not None}

    def breast_score_of(self, answer: MammogramAnswer) -> float | None:
        """Return the score of the breast that an image shows."""
        return self.breast_scores.get(_side(answer))

    @property
    def score(self) -> float | None:
        """The exam's score, for sorting a worklist. None if no image has one."""
        return exam_score(self.breast_scores.values())

    @property
    def has_strong_mark(self) -> bool:
        """Whether a worklist flags the exam by default."""
        return any(mark.cluster.is_strong for mark in self.marks)

    @cached_property
    def findings(self) -> list[ExamFinding]:
        """All that needs attention, in the order of its numbers: the highest score first."""
        pairs = [*self._pairs("R"), *self._pairs("L")]
        single = [mark for mark in self.marks if not any(mark in finding.marks for finding in pairs)]
        found = pairs + [ExamFinding((mark,), why_unpaired=self._why_unpaired(mark, single)) for mark in single]
        ranked = sorted(found, key=lambda finding: _rank(finding.best))
        return [replace(finding, number=number) for number, finding in enumerate(ranked, start=1)]

    @property
    def other_groups(self) -> dict[int, PlacedCluster]:
        """The clusters that need no attention, by numbers that follow those of the findings."""
        others = (placed for placed in self._clusters if not placed.cluster.needs_attention)
        return dict(enumerate(others, start=len(self.findings) + 1))

    def marks_on(self, answer: MammogramAnswer) -> list[tuple[PlacedCluster, ExamFinding]]:
        """Return an image's marks, in the order of its `attention_marks`, each with its finding."""
        finding_of = {mark: finding for finding in self.findings for mark in finding.marks}
        return [(mark, finding_of[mark]) for mark in self.marks if mark.answer is answer]

    def numbers_on(self, answer: MammogramAnswer) -> list[int]:
        """Return the numbers of an image's marks, in the order of its `attention_marks`."""
        return [finding.number for _, finding in self.marks_on(answer)]

    def _pairs(self, side: str) -> list[ExamFinding]:
        """Match all of a breast's marks at once. One without a location could be any mark's partner, so none is."""
        own = [mark for mark in self.marks if _side(mark.answer) == side]
        in_cc = [mark for mark in own if _view(mark.answer) == "CC"]
        in_side_view = [mark for mark in own if _view(mark.answer) in SIDE_VIEWS]
        if any(mark.location is None for mark in in_cc + in_side_view):
            return []
        first = [sighting_of(mark.cluster, mark.location) for mark in in_cc if mark.location]
        second = [sighting_of(mark.cluster, mark.location) for mark in in_side_view if mark.location]
        return [
            ExamFinding(
                (in_cc[i], in_side_view[j]),
                region(first[i].location, second[j].location, _view(in_side_view[j].answer)),
            )
            for i, j in pair(first, second)
        ]

    def _why_unpaired(self, mark: PlacedCluster, single: Sequence[PlacedCluster]) -> str | None:
        if not any(_complements(mark.answer, other) for other in self._searched):
            return "no second view to compare"
        candidates = [other for other in single if _complements(mark.answer, other.answer)]
        if not candidates:
            return None
        if any(each.location is None for each in (mark, *candidates)):
            return "no nipple to match it by"
        return "no sure match in the other view"


def _rank(mark: PlacedCluster) -> tuple[bool, float]:
    return not mark.cluster.is_strong, -(mark.cluster.score or 0.0)


def _image_order(answer: MammogramAnswer) -> tuple[str, str, str]:
    return _side(answer) or "", _view(answer), answer.header.sop_instance_uid if answer.header else ""


def _side(answer: MammogramAnswer) -> str | None:
    return answer.header.side if answer.header and answer.header.side in ("R", "L") else None


def _view(answer: MammogramAnswer) -> str:
    return (answer.header and answer.header.view) or ""


def _complements(one: MammogramAnswer, other: MammogramAnswer) -> bool:
    """Return whether two images are a CC view and a side view of one breast."""
    views = {_view(one), _view(other)}
    return _side(one) is not None and _side(one) == _side(other) and "CC" in views and bool(views & SIDE_VIEWS.keys())
