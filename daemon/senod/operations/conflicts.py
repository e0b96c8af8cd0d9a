"""Describe a doubt about whose images a case has, in an operator's terms, and record the operator's decision."""

from dataclasses import dataclass
from typing import Literal

from senod.errors import SetupError
from senod.identity import (
    Claim,
    Decision,
    Difference,
    Doubt,
    Fate,
    PatientChoice,
    Question,
    has_same_pixels,
    question_of,
    shown_differences,
)
from senod.ledger.database import Db
from senod.ledger.entries import ClaimEntry
from senod.ledger.queries import case_lists
from senod.ledger.studies import histories
from senod.ledger.studies.reconcile import reconcile

Keep = Literal["old", "new"] | int
"""The patient who came first, the one who came last, or the one with this `Choice.number`."""


@dataclass(frozen=True)
class Choice:
    """One patient whom an operator can keep, and what that does to each view."""

    number: int
    """Names this choice in an order."""
    case_id: str
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: str
    accession: str
    sender: str
    received_at: float
    keeps: list[str]
    """The views that are then reported under her."""
    sets_aside: list[str]
    """The views that are then in no study."""
    leaves: list[str]
    """The views that never came under her, and are asked about next."""
    differences: list[Difference]
    """From the first choice."""

    @property
    def patient(self) -> str:
        """Her name and her ID."""
        return f"{self.patient_name or 'No name'}, ID {self.patient_id or 'none'}"

    @property
    def outcome(self) -> str:
        """What keeping her does, in sentences."""
        fates = (
            (self.keeps, "reported under her"),
            (self.sets_aside, "set aside, and reported under nobody"),
            (self.leaves, "asked about next"),
        )
        return " ".join(f"{', '.join(views)}: {fate}." for views, fate in fates if views)


@dataclass(frozen=True)
class Conflict:
    """What an operator must settle before anything is reported for a case."""

    doubt: Doubt
    views: list[str]
    choices: list[Choice]
    """From the old to the new."""
    is_comparing: bool
    """Another copy has come, and may add a choice."""

    def choice(self, keep: Keep) -> Choice | None:
        """Return the choice that `keep` names, if there is one."""
        if isinstance(keep, int):
            return next((each for each in self.choices if each.number == keep), None)
        return self.choices[0 if keep == "old" else -1]


@dataclass(frozen=True)
class CorrectedDetail:
    """One change of one detail, with the images that it applied to."""

    field: str
    old: str
    new: str
    views: list[str]
    time: float


@dataclass(frozen=True)
class Provenance:
    """What a case's history shows: the cases that share its images, an open conflict, and past corrections."""

    other_cases: list[str]
    conflict: Conflict | None
    corrections: list[CorrectedDetail]
    returned: list[int]
    """The numbers of the claims whose header was corrected and has since been sent again."""


def of_case(db: Db, case_id: str) -> Provenance:
    """Return a case's conflict and corrections."""
    standing, rows = histories.standing_of(db, case_id)
    question = question_of(standing)
    conflict = None
    if question and case_id in question.doubts:
        views = [_view(rows, exposure.in_force[0]) for exposure in question.exposures]
        members = [each.holder for each in standing.exposures if each.holder]
        choices = [_choice(db, rows, question, candidate, members) for candidate in question.candidates]
        conflict = Conflict(question.doubts[case_id], views, choices, Fate.WAITS in standing.fates.values())
    corrections: dict[Difference, CorrectedDetail] = {}
    for correction in (each for each in standing.corrections if each.claim.case_id == case_id):
        time = rows[correction.claim.number].received_at
        for change in correction.changes:
            detail = corrections.setdefault(change, CorrectedDetail(change.field, change.old, change.new, [], time))
            detail.views.append(_view(rows, correction.claim))
    returned = [each.returned for each in standing.exposures if each.returned and each.returned.case_id == case_id]
    with_files = [claim.number for claim in returned if rows[claim.number].file]
    return Provenance(histories.cases_of(db, case_id)[1:], conflict, list(corrections.values()), with_files)


def keep(db: Db, case_id: str, number: int, now: float) -> None:
    """Settle a case's conflict for the choice with this number."""
    standing, rows = histories.standing_of(db, case_id)
    question = question_of(standing)
    assert question is not None
    candidate = next(each for each in question.candidates if each.patient.number == number)
    if any(standing.fates[claim] is Fate.DISPUTES and not rows[claim.number].file for claim in candidate.keeps):
        raise SetupError("the new image was dismissed and has expired: keep the old, or withdraw it and send again")
    histories.add_decision(db, candidate.decision)
    reconcile(db, case_id, now)


def bring_back(db: Db, case_id: str, returned: list[int], now: float) -> None:
    """Undo the corrections of these claims."""
    histories.add_decision(db, Decision(case_id, set(returned), set()))
    reconcile(db, case_id, now)


def _choice(
    db: Db, rows: dict[int, ClaimEntry], question: Question, candidate: PatientChoice, members: list[Claim]
) -> Choice:
    """Describe one patient of a question. `members` are the claims that hold in all the cases of its history."""
    claim, first = candidate.patient, question.candidates[0]
    case = case_lists.case_of(db, claim.case_id)
    settled = {*candidate.keeps, *candidate.refuses}
    losers = {each.case_id for each in candidate.refuses if any(has_same_pixels(each, k) for k in candidate.keeps)}
    still_open = [each.in_force[0] for each in question.exposures if each.rivals]
    left = [each for each in members if each in still_open or each.case_id in losers - {claim.case_id}]
    return Choice(
        number=claim.number,
        case_id=claim.case_id,
        patient_id=case.patient_id,
        issuer=case.issuer,
        patient_name=claim.filing.patient_name,
        birth_date=claim.filing.birth_date,
        accession=claim.filing.accession,
        sender=claim.sender,
        received_at=rows[claim.number].received_at,
        keeps=[_view(rows, each) for each in candidate.keeps],
        sets_aside=[_view(rows, each) for each in candidate.sets_aside],
        leaves=[_view(rows, each) for each in left if each not in settled],
        differences=_differences(db, question, first, candidate),
    )


def _differences(db: Db, question: Question, old: PatientChoice, new: PatientChoice) -> list[Difference]:
    """Return how two patients of a question differ: in their IDs, their study, their details and their images."""
    first, second = (case_lists.case_of(db, each.patient.case_id) for each in (old, new))
    found = [
        Difference("patient_id", first.patient_id, second.patient_id),
        Difference("issuer", first.issuer, second.issuer),
    ]
    if first.study_key and second.study_key:
        is_other_study = first.study_key != second.study_key
    else:  # an earlier release did not always record it, but two cases of one patient are two studies
        is_other_study = all(each.old == each.new for each in found)
    if first.id != second.id and is_other_study:
        found.append(Difference("study", f"that of case {first.id}", f"that of case {second.id}"))
    before, after = vars(old.patient.filing), vars(new.patient.filing)
    found += [Difference(name, before[name], value) for name, value in after.items()]
    for exposure in question.exposures:
        one, other = (next((c for c in each.keeps if c in exposure.claims), None) for each in (old, new))
        if one and other:
            found += shown_differences(one, other)
            if not has_same_pixels(one, other):
                was = "as first received" if one.pixels else "unreadable"
                found.append(Difference("pixels", was, "other pixels" if other.pixels else "unreadable"))
    return [difference for difference in dict.fromkeys(found) if difference.old != difference.new]


def _view(rows: dict[int, ClaimEntry], claim: Claim) -> str:
    return str(rows[claim.number].view or "An image")
