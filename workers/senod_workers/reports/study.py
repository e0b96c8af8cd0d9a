"""The results of a study: one set for its mammograms and one for its photographs, each with its own history."""

from collections.abc import Iterator, Mapping, Sequence

from senod_workers.aesthetics.reports.results import choose_view, photograph_results
from senod_workers.contract import Reference, Topic
from senod_workers.mammography.calcifications.reports.results import mammogram_results, resolve_twins
from senod_workers.reports.members import Member, Result

__all__ = ["Member", "Result", "set_aside", "study_results"]


def set_aside(members: Sequence[Member]) -> list[Member]:
    """Give a reason to each image for which another stands."""
    return choose_view(resolve_twins(members))


def study_results(
    members: Sequence[Member],
    *,
    revision: int,
    predecessors: Mapping[Topic, Reference],
    with_states: bool = True,
    stale_topics: Sequence[Topic] = (),
) -> Iterator[Result]:
    if len({member.analysis.header.case_key for member in members if member.analysis.header}) > 1:
        raise ValueError("images of different patients or studies cannot share a result")
    yield from mammogram_results(
        members,
        revision=revision,
        predecessor=predecessors.get(Topic.CALCIFICATIONS),
        with_states=with_states,
        is_stale=Topic.CALCIFICATIONS in stale_topics,
    )
    yield from photograph_results(
        members,
        revision=revision,
        predecessor=predecessors.get(Topic.AESTHETICS),
        is_stale=Topic.AESTHETICS in stale_topics,
    )
