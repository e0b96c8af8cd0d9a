"""Answer the editor's script: measure its landmarks, store a blind grade, and sign. The pipeline's functions grade."""

import re
from datetime import UTC, date, datetime
from http import HTTPStatus

import structlog
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from senod.console.grading import blindness, landmark_template
from senod.console.grading.editor import starting_opinion
from senod.console.grading.photographs import VisitPhotograph, find_photograph
from senod.console.rendering import moment, words
from senod.console.user_request import LAST_ID, Clinician, RowId, UserRequest, find_case, find_image
from senod.ledger.access import audit
from senod.ledger.database import Db
from senod.ledger.review import blind_grades, reviews
from senod.ledger.review.reviews import Signed
from senod.ledger.work import previews
from senod_workers.aesthetics.grade import grade_landmarks
from senod_workers.aesthetics.measuring.asymmetry import asymmetry
from senod_workers.aesthetics.plausibility import LandmarkError, check_landmarks
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.contract.grade import Grade
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.review import Opinion, Pose, Review

log = structlog.get_logger()
router = APIRouter(prefix="/cases/{case_id}/review/{image_id}")

_EARLIEST_SURGERY = date(1930, 1, 1)
_NAMES = {"notch": "the sternal notch", "scale_mark": "the scale mark"}


class PlacedLandmarks(BaseModel, extra="forbid"):
    """The landmarks as they lie in the editor, on the picture as it is posed there."""

    pose: Pose
    landmarks: Landmarks


class GivenGrade(BaseModel, extra="forbid"):
    """A reviewer's own grade, given while the machine's is hidden."""

    own_grade: Grade


class Signature(BaseModel, extra="forbid"):
    """All that the editor sends when the reviewer signs."""

    version: int = Field(ge=0, le=LAST_ID)
    """The latest signed version that the reviewer knows of."""
    last_image_id: int = Field(ge=0, le=LAST_ID)
    pose: Pose
    landmarks: Landmarks | None
    opinion: Opinion

    def is_stored_as(self, review: Review, account: str) -> bool:
        """Return whether `review` already stores this signature, as after a double click."""
        opinion = self.opinion.model_copy(update={"was_blind": review.opinion.was_blind})
        sent = self.version + 1, account, self.pose, self.landmarks, opinion
        return sent == (review.version, review.account, review.pose, review.landmarks, review.opinion)


@router.post("/measure")
def measure(
    user: Clinician, case_id: str, image_id: RowId, placement: PlacedLandmarks, blind: bool = False
) -> Response:
    """Return the landmarks' grade and measures, or what is wrong with them. A blind review gets only the latter."""
    model = user.context.grade_model
    with user.read() as db:
        shape = _posed_shape(db, case_id, image_id, placement.pose)
        colours = find_photograph(db, case_id, image_id).colours_for(model)
    try:
        _check(placement.landmarks, shape)
    except LandmarkError as error:
        return JSONResponse({"problem": _in_words(error), "point": error.point})
    if blind:
        return JSONResponse({})
    grading = grade_landmarks(placement.landmarks, model, colours=colours)
    answer = {name: getattr(grading, name) for name in ("grade", "words", "probabilities", "explanation")}
    return JSONResponse(answer | {"measures": asymmetry(placement.landmarks)})


@router.post("/reveal")
def reveal(user: Clinician, case_id: str, image_id: RowId, given: GivenGrade) -> None:
    """Store a blind grade. If the machine's grade has reached this account, have the next page say that it is not."""
    now, account = user.context.clock(), user.account.name
    with user.context.ledger.transaction() as db:
        earlier = find_photograph(db, case_id, image_id).blind_grade_of(account)
        why_not_blind = blindness.why_not_blind(db, account, find_case(db, case_id))
        if given.own_grade is earlier:
            return
        if why_not_blind is None:
            blind_grades.give(db, image_id, user.account, given.own_grade, now)
            audit.record(db, account, "graded_blind", now, case_id=case_id)
            return
    user.session.notice = "warn", f"Your grade does not count as blind: {why_not_blind}. It is stored only if you sign."


@router.post("/sign")
def sign(user: Clinician, case_id: str, image_id: RowId, signature: Signature) -> Response:
    """Store the review as the case's next version, unless someone else has signed meanwhile.

    A signature that comes again, because its answer was lost, gets that answer again.
    """
    context, landmarks, now = user.context, signature.landmarks, user.context.clock()
    signed_at, opinion = datetime.fromtimestamp(int(now), UTC).astimezone(), signature.opinion
    _check_opinion(signature, signed_at.date())
    with context.ledger.transaction() as db:
        history, photograph = reviews.history(db, case_id), find_photograph(db, case_id, image_id)
        for signed in photograph.signatures:
            if signature.is_stored_as(signed.review, user.account.name):
                return _answer_signed(user, signature, signed.review)
        if (version := history[0].review.version if history else 0) != signature.version:
            return _answer_overtaken(user, photograph, history[0] if history else None)
        shape = _posed_shape(db, case_id, image_id, signature.pose)
        try:
            if landmarks:
                _check(landmarks, shape)
        except LandmarkError as error:
            raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, _in_words(error)) from error
        was_blind = opinion.own_grade is not None and opinion.own_grade is photograph.blind_grade_of(user.account.name)
        colours = photograph.colours_for(context.grade_model)
        review = Review(
            version=version + 1,
            account=user.account.name,
            reviewer=user.account.full_name,
            organization=context.settings.console.organization,
            signed_at=signed_at,
            opinion=opinion.model_copy(update={"was_blind": was_blind}),
            pose=signature.pose,
            landmarks=landmarks,
            grading=grade_landmarks(landmarks, context.grade_model, colours=colours) if landmarks else None,
        )
        reviews.sign(db, photograph.image, review, now, last_seen_image_id=signature.last_image_id)
        audit.record(db, user.account.name, "signed", now, case_id=case_id)
    log.info("grade_signed", case_id=case_id, image_id=image_id, version=review.version)
    return _answer_signed(user, signature, review)


def _answer_signed(user: UserRequest, signature: Signature, review: Review) -> Response:
    user.session.notice = "good", f"Signed as version {review.version}."
    if signature.opinion.was_blind and not review.opinion.was_blind:
        lapse = "Your grade does not count as blind: the machine's grade had reached you before."
        user.session.notice = "warn", f"Signed as version {review.version}. {lapse}"
    return JSONResponse({"version": review.version})


def _posed_shape(db: Db, case_id: str, image_id: int, pose: Pose) -> tuple[int, int]:
    """Return the rows and columns of the editor's picture as it is turned, or answer 410 if it has none."""
    image, preview = find_image(db, case_id, image_id), previews.find(db, image_id)
    if image.topic != AESTHETICS or not previews.can_be_drawn(image):
        raise HTTPException(HTTPStatus.GONE, "The photograph has been replaced or deleted.")
    if preview is None or preview.outcome.shape is None:
        raise HTTPException(HTTPStatus.GONE, "The picture is not ready. Reload the page: your points are kept.")
    rows, columns = preview.outcome.shape
    return (columns, rows) if pose.turn.swaps_axes else (rows, columns)


def _check(landmarks: Landmarks, shape: tuple[int, int]) -> None:
    if landmarks.tilt_degrees:
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, "The tilt belongs in the pose, not in the landmarks.")
    for part in landmark_template.unplaced(landmarks, shape):
        raise LandmarkError(part, "has not been placed yet")
    check_landmarks(landmarks, shape)


def _check_opinion(signature: Signature, today: date) -> None:
    if signature.landmarks is None and signature.opinion.own_grade is None:
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, "Without landmarks, your own grade is needed.")
    if not _EARLIEST_SURGERY <= (signature.opinion.surgery_date or today) <= today:
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, "The date of surgery must lie between 1930 and today.")


def _answer_overtaken(user: UserRequest, photograph: VisitPhotograph, last: Signed | None) -> Response:
    """Refuse a signature that was begun before the latest one. The answer holds what the form would start with now."""
    account, detail = user.account.name, "The case has changed since you opened it. Nothing of yours is signed yet."
    if last:
        version = f"version {last.review.version} at {moment(last.review.signed_at)}"
        detail = f"{last.review.reviewer} signed {version}, after you opened it. What you see here is not signed yet."
        if last.review.account == account:
            detail = f"You signed {version}. What you see here differs from that, and is not signed yet."
    opinion = starting_opinion(last, photograph.own_grade_of(account)).model_dump(mode="json")
    answer = {"detail": detail, "version": last.review.version if last else 0, "opinion": opinion}
    return JSONResponse(answer, HTTPStatus.CONFLICT)


def _in_words(error: LandmarkError) -> str:
    """Return the error as a sentence for a reviewer. Its own message names points as a landmark file does."""
    text = re.sub(r"(right|left)\.contour\[\d+\]", r"a point of the \1 contour", str(error))
    text = re.sub(r"(right|left)\.(nipple|contour)", r"the \1 \2", text)
    text = re.sub(r"^(notch|scale_mark)", lambda found: _NAMES[found[0]], text)
    text = re.sub(r" starts a stretch that crosses.*", " makes it cross itself", text)
    return f"{words(text)}."
