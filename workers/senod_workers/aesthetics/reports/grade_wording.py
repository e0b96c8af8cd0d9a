"""The sentences that the results of photographs share. All are ASCII."""

from collections.abc import Sequence

from senod_workers.aesthetics.answer import GradedPhotograph, PhotographAnswer
from senod_workers.contract.review import Pose, Review
from senod_workers.reasons import AWAITS_LANDMARKS

NOTICE = "Research use only."
ASSUMPTION = "The grade assumes that one breast was treated and that the other is the reference."
AWAITING = "It can be graded from landmarks placed by a person."
NO_MACHINE_GRADE = "There is no machine grade: the reviewer could not place the landmarks."

_TILT_TO_MENTION_DEGREES = 3
"""The least lean that earns a caveat, in an analysis file from before the measures were levelled."""


def origin(graded: GradedPhotograph | None, review: Review | None) -> str:
    """Say who placed the landmarks."""
    if review:
        signed = f"Signed by {_signer(review)}"
        return f"{signed}, who checked the landmarks." if graded else f"{signed}."
    if graded and graded.is_automatic:
        return "Preliminary: the landmarks are automatic, and no person has checked them."
    return "The landmarks were supplied by a person. The grade is not signed."


def _signer(review: Review) -> str:
    """Return the name under which a signature is shown.

    A reviewer whose name a picture's lettering cannot spell goes by the account.
    """
    return review.reviewer if review.reviewer.isascii() else review.account


def other_view(answer: PhotographAnswer) -> str:
    """Give the grade of a view that was signed without landmarks, beside the one that gives the visit's grade."""
    review = answer.review
    assert review is not None and review.opinion.own_grade is not None
    grade = review.opinion.own_grade.lower()
    return f"Another view, signed without landmarks by {_signer(review)}: own grade {grade}. {label(answer)}."


def scope(graded: GradedPhotograph) -> str:
    """Say which measures the grade rests on."""
    if graded.assessment.uses_colour:
        return "It rests on shape, colour and scar."
    return "It rests on shape alone, and leaves colour and scar out."


def levelling(graded: GradedPhotograph) -> list[str]:
    """Return the sentence on how far the body leans, if the measures were levelled."""
    tilt = graded.landmarks.tilt_degrees
    if not tilt:
        return []
    way = "clockwise" if tilt > 0 else "anticlockwise"
    return [f"Measured along the body's axis, which leans {abs(tilt):.1f} degrees {way}."]


def own_grade(review: Review) -> list[str]:
    """Return the sentence on the reviewer's own grade, if they gave one."""
    opinion = review.opinion
    if opinion.own_grade is None:
        return []
    when = ", given before seeing the machine's" if opinion.was_blind and review.grading else ""
    return [f"Reviewer's own grade: {opinion.own_grade.lower()}{when}."]


def caveats(graded: GradedPhotograph, review: Review | None = None) -> list[str]:
    """Return what should make a reader look twice."""
    tilt = 0 if graded.landmarks.tilt_degrees else abs(graded.tilt_degrees)
    pose = review.pose if review else Pose()
    notes = {
        "The reviewer mirrored the picture, which exchanges its sides.": pose.turn.mirrors,
        f"The reviewer levelled the picture by {abs(pose.tilt_degrees):g} degrees.": pose.tilt_degrees,
        "Both breasts were treated, so neither is a reference.": review and review.opinion.treated_side == "both",
        "A difference is larger than in any training case: check the landmarks.": graded.assessment.beyond_training,
        "The arms are raised, which changes the shape of the breasts.": not graded.arms_down,
        f"The body leans by {tilt:.0f} degrees, which reads as asymmetry.": tilt >= _TILT_TO_MENTION_DEGREES,
    }
    return [note for note, applies in notes.items() if applies]


def statement(graded: GradedPhotograph | None, review: Review | None = None) -> list[str]:
    """Return all that a result says in words of a photograph that is graded or signed."""
    own = own_grade(review) if review else []
    if graded is None:
        return [*own, NO_MACHINE_GRADE, origin(graded, review)]
    assessment = graded.assessment
    return [
        f"Harris grade by the machine: {assessment.words}. {'. '.join(assessment.explanation)}.",
        *own,
        origin(graded, review),
        *levelling(graded),
        *caveats(graded, review),
        f"{ASSUMPTION} {scope(graded)}",
    ]


def refusal(answers: Sequence[PhotographAnswer]) -> str:
    """Say that the study has no grade, and whether a person could still give it one."""
    awaits = any(answer.reason in AWAITS_LANDMARKS for answer in answers)
    return "This study has no aesthetic grade." + (f" {AWAITING}" if awaits else "")


def not_graded(answers: Sequence[PhotographAnswer]) -> list[str]:
    """Return a line for each photograph that gave no grade."""
    return [f"{label(each)} not graded: {each.reason.sentence}." for each in answers if each.reason and not each.review]


def label(answer: PhotographAnswer) -> str:
    """Name a photograph as a viewer does."""
    header = answer.header
    if header is None or header.instance_number is None:
        return "Photograph"
    return f"Series {header.series_number}, image {header.instance_number}"
