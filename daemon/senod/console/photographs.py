"""What is known of each photograph of a case: the automatic grade, and the signed one that takes its place."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from senod.ledger import case_lists, reviews
from senod.ledger.database import Db, Row
from senod.ledger.reviews import Signed
from senod_workers.aesthetics.asymmetry import asymmetry
from senod_workers.aesthetics.grade import Grade
from senod_workers.contract import Measured


@dataclass(frozen=True)
class Photograph:
    """One photograph of a visit, with its automatic and signed grades."""

    image: Row
    signed: Signed | None
    """The case's latest review, if it is of this photograph."""
    last_own_grade: Grade | None
    """The latest that any reviewer gave the case."""

    @cached_property
    def automatic(self) -> Measured | None:
        """The grade and measures from the automatic landmarks, if any were found."""
        return Measured.model_validate_json(self.image["measured"]) if self.image["measured"] else None

    @cached_property
    def measured(self) -> Measured | None:
        """The signed grade and measures, else the automatic ones.

        Signed ones lack colour and scar until a worker has measured them.
        """
        if self.signed is None:
            return self.automatic
        landmarks, grading = self.signed.review.landmarks, self.signed.review.grading
        if self.signed.measured or landmarks is None or grading is None:
            return self.signed.measured
        return Measured(
            grade=grading.grade,
            probabilities=grading.probabilities,
            model=grading.model_version,
            measures=asymmetry(landmarks),
            extractor="",
        )


def of_case(db: Db, case_id: str) -> list[Photograph]:
    """Return a case's photographs, in the order of arrival."""
    history = reviews.history(db, case_id)
    signed, own = (
        next(iter(history), None),
        next(filter(None, (each.review.opinion.own_grade for each in history)), None),
    )
    return [
        Photograph(image, signed if signed and signed.image_id == image["id"] else None, own)
        for image in case_lists.photographs(db, case_id)
    ]


def representative(views: Sequence[Photograph]) -> Photograph | None:
    """Return the photograph that speaks for its case: the signed one, else the graded one, else one to review."""
    return min(
        views,
        key=lambda each: (not each.signed, each.image["state"] != "analysed", not each.image["needs_review"]),
        default=None,
    )
