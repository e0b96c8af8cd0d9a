"""Turn the doubts of a history into one question: which patient is kept?"""

from collections.abc import Sequence
from dataclasses import dataclass

from senod.identity.decide import Exposure, Standing
from senod.identity.history import Claim, Decision
from senod_workers.contract import Filing
from senod_workers.images.same_person import is_same_person
from senod_workers.reasons import Explained


class Doubt(Explained):
    """Why a case waits for an operator. The ledger stores these."""

    CONFLICT = "conflict", "the same image has come under another patient or study, or its UID with other pixels"
    TWO_PEOPLE = "two_people", "the images of the study share a Patient ID, and name different people"
    LEFT_BEHIND = (
        "left_behind",
        "part of the study has turned out to be another patient's, and the rest may be hers too",
    )


@dataclass(frozen=True)
class PatientChoice:
    """One patient whom an operator can keep, and what that does."""

    patient: Claim
    """The latest claim that names her."""
    keeps: list[Claim]
    refuses: list[Claim]
    sets_aside: list[Claim]
    """Those of `refuses` whose exposures are then in no study, since they never came under this patient."""

    @property
    def decision(self) -> Decision:
        """The event that records this choice."""
        keeps, refuses = ({claim.number for claim in claims} for claims in (self.keeps, self.refuses))
        return Decision(self.patient.case_id, keeps, refuses)


@dataclass(frozen=True)
class Question:
    """What an operator must settle in a history."""

    doubts: dict[str, Doubt]
    """By case. Nothing is reported for these cases meanwhile."""
    exposures: list[Exposure]
    """Those that are in doubt."""
    candidates: list[PatientChoice]
    """The patients to choose from, from the old to the new. One who disputes comes after the one who holds."""


def question_of(standing: Standing) -> Question | None:
    """Return the question that a history raises, or None if nothing is in doubt."""
    doubts = _doubts(standing)
    if not doubts:
        return None
    unsure = {case_id for case_id in doubts if _doubt_of_members(standing, case_id)}
    exposures = [each for each in standing.exposures if each.holder and (each.rivals or each.holder.case_id in unsure)]
    candidates = [_candidate(standing, exposures, claims[-1], claims) for claims in _alternatives(standing, exposures)]
    # The images that a decision left behind may belong to the patient whom it kept, though none of them names her.
    last_kept = standing.last_kept
    if last_kept and all(each.patient.case_id != last_kept.case_id for each in candidates):
        candidates.append(_candidate(standing, exposures, last_kept, []))
    rivals = {claim for exposure in exposures for claim in exposure.rivals.values()}

    def newness(candidate: PatientChoice) -> tuple[int, bool, int]:
        latest_dispute = max((claim.number for claim in candidate.keeps if claim in rivals), default=0)
        return latest_dispute, not candidate.keeps, min((claim.number for claim in candidate.keeps), default=0)

    with_effect = [each for each in candidates if each.keeps or each.refuses]
    return Question(doubts, exposures, sorted(with_effect, key=newness))


def _doubts(standing: Standing) -> dict[str, Doubt]:
    """Return the doubt of each case that has one. A disputed exposure puts the cases of all its claims in doubt."""
    cases = {exposure.holder.case_id for exposure in standing.exposures if exposure.holder}
    doubts = {case_id: doubt for case_id in sorted(cases) if (doubt := _doubt_of_members(standing, case_id))}
    disputed = (exposure for exposure in standing.exposures if exposure.rivals)
    return doubts | {claim.case_id: Doubt.CONFLICT for exposure in disputed for claim in exposure.in_force}


def _doubt_of_members(standing: Standing, case_id: str) -> Doubt | None:
    """Return why it is unclear whose a case's images are, even if no claim disputes any of them."""
    if not (members := standing.members(case_id)):
        return None
    if len(_people(standing, members)) > 1:
        return Doubt.TWO_PEOPLE
    return Doubt.LEFT_BEHIND if case_id in standing.ruled_against else None


def _alternatives(standing: Standing, exposures: Sequence[Exposure]) -> list[list[Claim]]:
    """Group the holders and rivals of these exposures into the sets that an operator could keep.

    Each set names one person, and has at most one claim of each exposure. So a person who has two different pictures
    under one UID has two sets.
    """
    exposure_of = {claim: exposure for exposure in exposures for claim in exposure.in_force}
    alternatives: list[list[Claim]] = []
    for person in _people(standing, list(exposure_of)):
        pictures: dict[Exposure, dict[str, Claim]] = {}
        holders_first = sorted(person, key=lambda each: (each is not exposure_of[each].holder, each.number))
        for claim in holders_first:
            pictures.setdefault(exposure_of[claim], {})[claim.pixels or claim.digest] = claim
        versions = [list(by_pixels.values()) for by_pixels in pictures.values()]
        for rank in range(max(map(len, versions))):
            chosen = (claims[min(rank, len(claims) - 1)] for claims in versions)
            alternatives.append(sorted(chosen, key=lambda claim: claim.number))
    return alternatives


def _candidate(standing: Standing, exposures: Sequence[Exposure], patient: Claim, keeps: list[Claim]) -> PatientChoice:
    """Return the choice of keeping these claims, with all that it refuses.

    An undisputed image of the patient's case that is not kept names someone else, and is set aside. A dispute in which
    the patient has no part stays open.
    """
    was_kept_last = standing.last_kept is not None and standing.last_kept.case_id == patient.case_id
    refuses, sets_aside = [], []
    for exposure in exposures:
        first, *rivals = claims = exposure.in_force
        is_left_behind = was_kept_last and first.case_id in standing.ruled_against
        if any(claim in keeps for claim in claims):
            refuses += [claim for claim in claims if claim not in keeps]
        elif not rivals and (first.case_id == patient.case_id or is_left_behind):
            sets_aside.append(first)
    return PatientChoice(patient, keeps, refuses + sets_aside, sets_aside)


def _people(standing: Standing, claims: Sequence[Claim]) -> list[list[Claim]]:
    """Group claims by the person whom they name."""
    by_header: dict[tuple[str, Filing], list[Claim]] = {}
    for claim in sorted(claims, key=lambda each: each.number):
        by_header.setdefault((claim.case_id, claim.filing), []).append(claim)
    people: list[list[Claim]] = []
    for alike in by_header.values():
        for person in people:
            if all(_is_one_person(standing, alike[0], other) for other in person):
                person.extend(alike)
                break
        else:
            people.append(alike)
    return people


def _is_one_person(standing: Standing, first: Claim, second: Claim) -> bool:
    """Return whether two claims name one person in one case.

    They do if their details agree, or if only the name or only the birth date differs, and a correction of another
    image has already turned the one value into the other.
    """
    if first.case_id != second.case_id:
        return False
    if is_same_person(first.filing, second.filing):
        return True
    one, other = vars(first.filing), vars(second.filing)
    names = ("patient_name", "birth_date")
    differing = [(name, {one[name], other[name]}) for name in names if one[name] and other[name] not in ("", one[name])]
    corrected = [(change.field, {change.old, change.new}) for each in standing.corrections for change in each.changes]
    return len(differing) == 1 and differing[0] in corrected
