"""The landmark editor's page. `signing` answers what its script asks."""

from dataclasses import asdict
from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Response

from senod.console import readings
from senod.console.readings import Reading
from senod.console.starting_points import template
from senod.console.visit import Clinician, ImageId, Visit, find_case
from senod.ledger import audit, patients, previews, reviews
from senod.ledger.database import Db, Row
from senod_workers.aesthetics.measures import COLOUR, SCAR, describe
from senod_workers.aesthetics.review import MAX_TILT_DEGREES, Opinion, Pose
from senod_workers.contract import PreviewOutcome

router = APIRouter()


@router.get("/cases/{case_id}/review")
def first_photograph(visit: Clinician, case_id: str, blind: bool = False) -> Response:
    with visit.read() as db:
        case = find_case(db, case_id)
        reading = readings.standing(readings.of_case(db, case_id))
    if reading is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "The case has no photograph, or its analysis has not finished.")
    return visit.go(f"/cases/{case['id']}/review/{reading.image['id']}{'?blind=1' if blind else ''}")


@router.get("/cases/{case_id}/review/{image_id}")
def editor(visit: Clinician, case_id: str, image_id: ImageId, blind: bool = False) -> Response:
    now = visit.context.clock()
    with visit.context.ledger.transaction() as db:
        case, photographs = find_case(db, case_id), readings.of_case(db, case_id)
        reading = next((each for each in photographs if each.image["id"] == image_id), None)
        if reading is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, "The case has no such photograph.")
        preview = previews.ask_for(db, reading.image, now)
        for other in photographs:
            previews.ask_for(db, other.image, now)
        signatures, opinion = reviews.history(db, case_id), _opinion(db, case, visit, is_blind=blind)
        others = audit.recent_accounts(db, case_id, "viewed_photographs", now) - {visit.account.name}
    visit.record_view("viewed_blind" if blind else "viewed", case_id)
    outcome, measured = preview.outcome if preview else None, reading.measured
    start = {
        "version": len(signatures),
        "last_image_id": photographs[-1].image["id"],
        "is_blind": blind,
        "opinion": opinion.model_dump(mode="json"),
        "account": visit.account.name,
        "most_tilt": MAX_TILT_DEGREES,
    }
    return visit.page(
        "editor",
        case=case,
        reading=reading,
        photographs=photographs,
        preview=outcome,
        is_awaited=outcome is None and previews.can_be_drawn(reading.image),
        start=start | _geometry(reading, outcome),
        signatures=signatures,
        others=sorted(others),
        blind=blind,
        colours=[describe(*item) for item in measured.measures.items() if item[0] in COLOUR + SCAR] if measured else [],
    )


def _geometry(reading: Reading, preview: PreviewOutcome | None) -> dict[str, object]:
    if preview is None or preview.shape is None:
        return {}
    review, (rows, columns) = reading.signed.review if reading.signed else None, preview.shape
    landmarks = review.landmarks if review else preview.landmarks
    return {
        "shape": preview.shape,
        "pose": (review.pose if review else Pose()).model_dump(),
        "landmarks": asdict(landmarks) if landmarks else None,
        "is_unplaceable": review is not None and landmarks is None,
        "automatic": asdict(preview.landmarks) if preview.landmarks else None,
        "templates": [asdict(template(shape)) for shape in ((rows, columns), (columns, rows))],
    }


def _opinion(db: Db, case: Row, visit: Visit, *, is_blind: bool) -> Opinion:
    """The treatment carries over from the patient's last review. A grade is only ever the reviewer's own."""
    own = reviews.latest(db, case["id"])
    earlier = (reviews.latest(db, other["id"]) for other in reversed(patients.visits(db, case)))
    last = own or next(filter(None, earlier), None)
    grade = own.review.opinion.own_grade if own and own.review.account == visit.account.name else None
    grade = None if is_blind else visit.session.blind_grades.get(case["id"], grade)
    return (last.review.opinion if last else Opinion()).model_copy(update={"own_grade": grade, "was_blind": False})
