"""An exam as a radiologist reports it: each cluster with its place, and those of two views joined into one finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from senod_workers.mammography.calcifications.answer import Search
from senod_workers.mammography.calcifications.findings import Cluster
from senod_workers.mammography.calcifications.scores import breast_score, exam_score
from senod_workers.mammography.location import SIDE_VIEWS, Depth, Location, nipple_line
from senod_workers.mammography.pairing import TOLERANCE_MM, Region, mismatch_mm, pair, region


@dataclass(frozen=True, eq=False)
class Group:
    """One cluster on one image."""

    search: Search
    number: int
    """Its rank on its image, from 1. Those that need attention come first."""
    cluster: Cluster
    location: Location | None
    """None if the image shows no nipple."""


@dataclass(frozen=True)
class Feature:
    """One finding that needs attention: a group, or two that show the same thing from two directions."""

    groups: tuple[Group, ...]
    """The CC view's comes first."""
    region: Region | None = None
    why_unpaired: str | None = None
    """What kept a single group from being matched, if more than the lack of a mark at its depth."""

    @property
    def score(self) -> float:
        """The highest score of its groups, by which features are ranked."""
        return max(group.cluster.score or 0.0 for group in self.groups)

    @property
    def distance_mm(self) -> float | None:
        """From the nipple. A view can only shorten a distance, so the longer one counts."""
        return max((group.location.distance_mm for group in self.groups if group.location), default=None)

    @property
    def depth(self) -> Depth | None:
        """The third of the breast, in the view that has the higher score."""
        location = max(self.groups, key=lambda group: group.cluster.score or 0.0).location
        return location.depth if location else None


def located_groups(search: Search) -> list[Group]:
    """Return every cluster of an image, in order, with its location."""
    findings, header, line = search.findings, search.header, None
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
        Group(search, number, cluster, line.locate(cluster.centre) if line else None)
        for number, cluster in enumerate(findings.clusters, start=1)
    ]


class Exam:
    """The searches of one study, read together."""

    def __init__(self, searches: Sequence[Search]) -> None:
        self._searched = [search for search in searches if search.findings]
        self.groups = [group for search in self._searched for group in located_groups(search)]

    @cached_property
    def breast_scores(self) -> dict[str | None, float]:
        """The score of each side that has one. Images of unknown side count as a breast of their own, under None."""
        scores = {
            side: breast_score(each.findings for each in self._searched if each.findings and _side(each) == side)
            for side in ("R", "L", None)
        }
        return {side: score for side, score in scores.items() if score is not None}

    def breast_score_of(self, search: Search) -> float | None:
        """Return the score of the breast that an image shows."""
        return self.breast_scores.get(_side(search))

    @property
    def score(self) -> float | None:
        """The exam's score, for sorting a worklist. None if no image has one."""
        return exam_score(self.breast_scores.values())

    @cached_property
    def features(self) -> list[Feature]:
        """All that needs attention, the highest score first."""
        unpaired, features = [group for group in self.groups if group.cluster.needs_attention], []
        for cc, other in product(self._searched, repeat=2):
            if _view(cc) == "CC" and _complements(cc, other):
                for feature in _pairs(*([g for g in unpaired if g.search is each] for each in (cc, other))):
                    features.append(feature)
                    unpaired = [group for group in unpaired if group not in feature.groups]
        features += [Feature((group,), why_unpaired=self._why_unpaired(group, unpaired)) for group in unpaired]
        return sorted(features, key=lambda feature: -feature.score)

    def features_on(self, search: Search) -> list[tuple[Group, Feature]]:
        """Return an image's attention marks, in order, each with its feature."""
        found = [(group, each) for each in self.features for group in each.groups if group.search is search]
        return sorted(found, key=lambda entry: entry[0].number)

    def _why_unpaired(self, group: Group, unpaired: Sequence[Group]) -> str | None:
        if not any(_complements(group.search, other) for other in self._searched):
            return "no second view to compare"
        places = [other.location for other in unpaired if _complements(group.search, other.search)]
        if places and (group.location is None or None in places):
            return "no nipple to measure from"
        if any(place and group.location and mismatch_mm(group.location, place) <= TOLERANCE_MM for place in places):
            return "several marks could match"
        return None


def _side(search: Search) -> str | None:
    return search.header.side if search.header and search.header.side in ("R", "L") else None


def _view(search: Search) -> str:
    return (search.header and search.header.view) or ""


def _complements(one: Search, other: Search) -> bool:
    """Return whether two images are a CC view and a side view of one breast."""
    views = {_view(one), _view(other)}
    return _side(one) is not None and _side(one) == _side(other) and "CC" in views and bool(views & SIDE_VIEWS.keys())


def _pairs(in_cc: Sequence[Group], in_side_view: Sequence[Group]) -> list[Feature]:
    """An image has a location for all of its groups or for none."""
    first, second = ([group.location for group in groups if group.location] for groups in (in_cc, in_side_view))
    return [
        Feature((in_cc[i], in_side_view[j]), region(first[i], second[j], _view(in_side_view[j].search)))
        for i, j in pair(first, second)
    ]
