"""What is known of each photograph of a case: the machine's grade, its signatures, and each reviewer's own grade."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus

from fastapi import HTTPException

from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry
from senod.ledger.queries import case_lists
from senod.ledger.review import blind_grades, reviews
from senod.ledger.review.blind_grades import BlindGrade
from senod.ledger.review.reviews import Signed
from senod_workers.aesthetics.measuring.asymmetry import asymmetry
from senod_workers.aesthetics.model import GradeModel
from senod_workers.contract import Measured
from senod_workers.contract.grade import Grade
from senod_workers.contract.measures import COLOUR, SCAR


@dataclass(frozen=True)
class OwnGrade:
    """What one reviewer thinks of one photograph."""

    account: str
    reviewer: str
    grade: Grade
    given_at: datetime
    blind_grade: Grade | None
    """What they said before they saw the machine's grade, if they did."""
    signed: Signed | None
    """The signature that gives this grade. A blind grade counts without one."""

    @property
    def was_blind(self) -> bool:
        """Whether the grade is the one that was given blind."""
        return self.grade is self.blind_grade


@dataclass(frozen=True)
class VisitPhotograph:
    """One photograph of a visit, with its automatic and signed grades."""

    image: ImageEntry
    signatures: Sequence[Signed]
    """Those of this photograph, the latest first."""
    given_blind: Sequence[BlindGrade]

    @property
    def signed(self) -> Signed | None:
        """The latest signature of this photograph. The case may have a later one, of another view."""
        return next(iter(self.signatures), None)

    @cached_property
    def automatic(self) -> Measured | None:
        """The grade and measures from the automatic landmarks, if any were found."""
        return Measured.model_validate_json(self.image.measured) if self.image.measured else None

    @cached_property
    def measured(self) -> Measured | None:
        """The signed grade and measures, else the automatic ones.

        Signed ones lack colour and scar until a worker has measured them.
        """
        return _measured(self.signed) if self.signed else self.automatic

    @cached_property
    def last_coloured(self) -> Measured | None:
        """The latest measurement that has colour and scar: that of a signature, else the automatic one."""
        return next((each.measured for each in self.signatures if each.measured), self.automatic)

    @cached_property
    def own_grades(self) -> list[OwnGrade]:
        """Each reviewer's present grade, by name: that of their last signature, else the one that they gave blind.

        Signing with no grade takes an earlier one back, but never a blind one: they have seen the answer by then.
        """
        grades = {own.account: own for own in self._blind_votes}
        last_signatures = {each.review.account: each for each in reversed(self.signatures)}
        for account, signed in last_signatures.items():
            if signed.review.opinion.own_grade:
                grades[account] = _as_signed(signed, self.blind_grade_of(account))
        return sorted(grades.values(), key=lambda each: (each.reviewer, each.account))

    @cached_property
    def _blind_votes(self) -> list[OwnGrade]:
        """The blind grades, the latest last. In a ledger of format 1 only the signature held one."""
        signed_blind = [each for each in reversed(self.signatures) if each.review.opinion.was_blind]
        return [
            *(_as_signed(each, each.review.opinion.own_grade) for each in signed_blind),
            *map(_as_given_blind, self.given_blind),
        ]

    @property
    def consensus(self) -> Grade | None:
        """The grade on which its reviewers agree."""
        return consensus([each.grade for each in self.own_grades])

    def colours_for(self, model: GradeModel) -> dict[str, float] | None:
        """Return the last measures with colour and scar, if the model weighs those and was trained on their kind."""
        last = self.last_coloured
        return last.measures if model.uses_colour and last and last.extractor == model.extractor else None

    def own_grade_of(self, account: str) -> Grade | None:
        """Return the grade in the account's last signature of this photograph, else its blind one."""
        opinions = (each.review.opinion for each in self.signatures if each.review.account == account)
        return next((opinion.own_grade for opinion in opinions), self.blind_grade_of(account))

    def blind_grade_of(self, account: str) -> Grade | None:
        """Return the grade that the account gave blind."""
        return {own.account: own.grade for own in self._blind_votes}.get(account)

    def measured_for(self, own: OwnGrade) -> Measured | None:
        """Return all the measures that go with a reviewer's grade, from their own landmarks if they signed any.

        A signature that was overtaken at once never had colour and scar measured, so it borrows the photograph's.
        """
        signed = own.signed or self.signed
        if signed is None:
            return None
        if signed.measured:
            return signed.measured
        shape, coloured = _measured(signed), self.last_coloured
        if shape is None or coloured is None:
            return None
        colours = {name: value for name, value in coloured.measures.items() if name in COLOUR + SCAR}
        return shape.model_copy(update={"measures": shape.measures | colours, "extractor": coloured.extractor})


def of_case(db: Db, case_id: str) -> list[VisitPhotograph]:
    """Return a case's photographs, in the order of arrival."""
    history, blind = reviews.history(db, case_id), blind_grades.of_case(db, case_id)
    return [
        VisitPhotograph(
            image,
            [each for each in history if each.image_id == image.id],
            [each for each in blind if each.image_id == image.id],
        )
        for image in case_lists.photographs(db, case_id)
    ]


def find_photograph(db: Db, case_id: str, image_id: int) -> VisitPhotograph:
    """Return the case's photograph, or answer 404."""
    for photograph in of_case(db, case_id):
        if photograph.image.id == image_id:
            return photograph
    raise HTTPException(HTTPStatus.NOT_FOUND, "The case has no such photograph. It may have been withdrawn.")


def representative(views: Sequence[VisitPhotograph]) -> VisitPhotograph | None:
    """Return the photograph that gives its visit's grade: a signed one, else the graded one, else one to review."""
    if in_force := reviews.in_force([each.signed for each in views if each.signed]):
        return next(each for each in views if each.signed is in_force[0])
    return min(views, key=lambda each: (each.image.state != "analysed", not each.image.needs_review), default=None)


def last_signed(views: Sequence[VisitPhotograph]) -> Signed | None:
    """Return the latest signature of any of a visit's photographs. It holds the visit's treatment."""
    return max((each.signed for each in views if each.signed), key=lambda each: each.review.version, default=None)


def consensus(grades: Sequence[Grade]) -> Grade | None:
    """Return the grade that more than half of two or more reviewers gave, as in Cardoso and Cardoso's first panel."""
    if len(grades) < 2:
        return None
    ((grade, votes),) = Counter(grades).most_common(1)
    return grade if 2 * votes > len(grades) else None


def _as_given_blind(blind: BlindGrade) -> OwnGrade:
    given_at = datetime.fromtimestamp(blind.given_at, UTC)
    return OwnGrade(blind.account, blind.reviewer, blind.grade, given_at, blind_grade=blind.grade, signed=None)


def _as_signed(signed: Signed, blind_grade: Grade | None) -> OwnGrade:
    review = signed.review
    assert review.opinion.own_grade is not None
    return OwnGrade(review.account, review.reviewer, review.opinion.own_grade, review.signed_at, blind_grade, signed)


def _measured(signed: Signed) -> Measured | None:
    """Return what a worker has measured for a signature, or until then what its landmarks alone give."""
    landmarks, grading = signed.review.landmarks, signed.review.grading
    if signed.measured or landmarks is None or grading is None:
        return signed.measured
    return Measured(
        grade=grading.grade,
        probabilities=grading.probabilities,
        model=grading.model_version,
        measures=asymmetry(landmarks),
        extractor="",
    )
