"""The landmark editor's page. `signing` answers what its script asks."""

from collections.abc import Sequence
from dataclasses import asdict
from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Response

from senod.console.grading import blindness, photographs
from senod.console.grading.landmark_template import template
from senod.console.grading.photographs import VisitPhotograph
from senod.console.rendering import person
from senod.console.user_request import Clinician, RowId, find_case
from senod.ledger.access import audit
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry
from senod.ledger.review import reviews
from senod.ledger.review.reviews import Signed
from senod.ledger.studies import patients
from senod.ledger.work import previews
from senod_workers.contract import PreviewOutcome
from senod_workers.contract.grade import Grade
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.measures import COLOUR, SCAR, describe
from senod_workers.contract.review import MAX_TILT_DEGREES, Opinion, Pose

router = APIRouter()


@router.get("/cases/{case_id}/review")
def first_photograph(user: Clinician, case_id: str, blind: bool = False) -> Response:
    """Lead to the editor, on the photograph that most needs review."""
    with user.read() as db:
        case = find_case(db, case_id)
        views = photographs.of_case(db, case_id)
    photograph = photographs.representative([each for each in views if each.image.needs_review] or views)
    if photograph is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "The case has no photograph, or its analysis has not finished.")
    return user.redirect(f"/cases/{case.id}/review/{photograph.image.id}{'?blind=1' if blind else ''}")


@router.get("/cases/{case_id}/review/{image_id}")
def editor(user: Clinician, case_id: str, image_id: RowId, blind: bool = False) -> Response:
    """Show the editor for one photograph, and have a worker draw the visit's pictures."""
    now = user.context.clock()
    with user.context.ledger.transaction() as db:
        case, views = find_case(db, case_id), photographs.of_case(db, case_id)
        photograph = next((each for each in views if each.image.id == image_id), None)
        if photograph is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, "The case has no such photograph.")
        preview = previews.ask_for(db, photograph.image, now)
        for other in views:
            previews.ask_for(db, other.image, now)
        signatures = reviews.history(db, case_id)
        carried_from = None if signatures else _last_signed_visit(db, case)
        last = reviews.latest(db, (carried_from or case).id)
        why_not_blind = blindness.why_not_blind(db, user.account.name, case)
        others = audit.recent_accounts(db, case_id, "viewed_photographs", now) - {user.account.name}
    user.record_view("viewed_blind" if blind else "viewed", case_id)
    outcome, measured = preview.outcome if preview else None, photograph.measured
    own_grade = None if blind else photograph.own_grade_of(user.account.name)
    start = {
        "version": len(signatures),
        "last_image_id": views[-1].image.id,
        "is_blind": blind,
        "signed_version": photograph.signed.review.version if photograph.signed else 0,
        "opinion": starting_opinion(last, own_grade).model_dump(mode="json"),
        "views": [f"/cases/{case.id}/review/{each.image.id}" for each in views],
        "study_date": case.study_date,
        "most_tilt": MAX_TILT_DEGREES,
    }
    return user.page(
        "grading/editor",
        case=case,
        photograph=photograph,
        views=views,
        preview=outcome,
        is_awaited=outcome is None and previews.can_be_drawn(photograph.image),
        start=start | _geometry(photograph, outcome),
        signatures=signatures,
        others=sorted(others),
        blind=blind,
        has_colour_terms=photograph.colours_for(user.context.grade_model) is not None,
        why_not_blind=why_not_blind,
        carried_from=carried_from,
        measured_view=_measured_view(views, photograph),
        blind_grade=None if blind else photograph.blind_grade_of(user.account.name),
        colours=[describe(*item) for item in measured.measures.items() if item[0] in COLOUR + SCAR] if measured else [],
    )


def _measured_view(views: Sequence[VisitPhotograph], photograph: VisitPhotograph) -> int | None:
    """Return the number of the other view whose landmarks give the visit's grade, if this one is signed without any."""
    main_view = photographs.representative([each for each in views if each is not photograph])
    return views.index(main_view) + 1 if main_view and main_view.signed and main_view.signed.review.landmarks else None


def _geometry(photograph: VisitPhotograph, preview: PreviewOutcome | None) -> dict[str, object]:
    """Return the picture's pose and landmarks: as they were last signed, else levelled by the trunk's axis."""
    if preview is None or preview.shape is None:
        return {}
    review, (rows, columns) = photograph.signed.review if photograph.signed else None, preview.shape
    level = Pose(tilt_degrees=-preview.tilt_degrees)
    automatic = preview.landmarks and preview.landmarks.levelled(about=((rows - 1) / 2, (columns - 1) / 2))
    return {
        "shape": preview.shape,
        "pose": (review.pose if review else level).model_dump(),
        "level_pose": level.model_dump(),
        "landmarks": _points(review.landmarks if review else automatic),
        "is_unplaceable": review is not None and review.landmarks is None,
        "automatic": _points(automatic),
        "templates": [_points(template(shape)) for shape in ((rows, columns), (columns, rows))],
    }


def _points(landmarks: Landmarks | None) -> dict[str, object] | None:
    """Return the landmarks without their tilt, which the editor keeps in the pose."""
    return {name: value for name, value in asdict(landmarks).items() if name != "tilt_degrees"} if landmarks else None


def _last_signed_visit(db: Db, case: CaseEntry) -> CaseEntry | None:
    """Return the patient's last signed visit before this one. An ID alone could be a slip, so the name must agree."""
    earlier = [
        other
        for other in patients.visits(db, case)
        if "" < other.study_date <= case.study_date
        and person(other.patient_name).casefold() == person(case.patient_name).casefold()
        and reviews.latest(db, other.id)
    ]
    return earlier[-1] if earlier else None


def starting_opinion(last: Signed | None, own_grade: Grade | None) -> Opinion:
    """Return what the form starts with: the treatment of the `last` review, and the reviewer's own grade."""
    opinion = last.review.opinion if last else Opinion()
    return opinion.model_copy(update={"own_grade": own_grade, "was_blind": False})
