"""The tables of photographs that a clinician downloads: their columns, and their rows from the visits."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response
from fastapi.responses import StreamingResponse

from senod.console.grading import blindness, photographs
from senod.console.grading.blindness import Scope
from senod.console.grading.photographs import VisitPhotograph
from senod.console.user_request import Clinician, UserRequest
from senod.ledger.entries import CaseEntry
from senod.ledger.queries import case_lists
from senod.storage.csv_text import as_csv
from senod_workers.contract.grade import Grade
from senod_workers.contract.measures import ALL
from senod_workers.reasons import Reason

router = APIRouter()

_CHUNK = 200
"""Cases that are read at a time."""

Cells = dict[str, object]
Visits = Iterable[tuple[CaseEntry, list[VisitPhotograph]]]
TableName = Literal["measures", "grades", "training"]

_CASE = ("patient_id", "issuer", "patient_name", "accession", "study_date")
_PHOTOGRAPH = ("case_id", *_CASE, "sop_instance_uid")
_PROBABILITIES = tuple(f"p_{grade.lower()}" for grade in Grade)
_OPINION = ("own_grade", "was_blind", "treated_side", "surgery_date", "radiotherapy")


@dataclass(frozen=True)
class ExportTable:
    """One export. A new column goes at the end, so that the others keep their places."""

    columns: tuple[str, ...]
    rows: Callable[[Visits], Iterator[Cells]]


@router.get("/export")
def export_page(user: Clinician) -> Response:
    """Offer the tables for download, and say which blind reviews each would end."""
    with user.read() as db:
        still_blind = blindness.count_still_blind(db, user.account.name)
    return user.page("grading/export", still_blind=still_blind)


@router.post("/export/{table}.csv")
def export(user: Clinician, table: TableName, visits: Annotated[Scope, Form()] = "all") -> Response:
    """Stream one table as CSV: of all visits, or of the signed ones."""
    user.record(blindness.export_action(table, visits))
    rows = _TABLES[table].rows(_visits(user, visits))
    headers = {"Content-Disposition": f'attachment; filename="senod-{table}.csv"'}
    return StreamingResponse(as_csv(_TABLES[table].columns, rows), media_type="text/csv", headers=headers)


def _visits(user: UserRequest, scope: Scope) -> Visits:
    """Yield each case with its photographs. Each chunk has its own connection, since the response changes threads."""
    after = 0
    while True:
        with user.read() as db:
            cases = case_lists.with_photographs(db, after=after, limit=_CHUNK)
            chunk = [(case, photographs.of_case(db, case.id)) for case in cases]
        if not chunk:
            return
        yield from ((case, views) for case, views in chunk if scope == "all" or any(each.signed for each in views))
        after = cases[-1].place


def _measures(visits: Visits) -> Iterator[Cells]:
    for case, views in visits:
        main_view = photographs.representative(views)
        for photograph in views:
            image, automatic, signed = photograph.image, photograph.automatic, photograph.signed
            unsigned = "automatic" if automatic else "failed" if image.state == "failed" else "declined"
            cells = _identify(case, photograph) | {
                "status": "signed" if signed else unsigned,
                "speaks_for_case": photograph is main_view,
                "reason": None if signed and image.reason == Reason.OTHER_VIEW else image.reason,
                "automatic_grade": automatic.grade if automatic else None,
                "own_grades": "; ".join(f"{own.reviewer}: {own.grade.lower()}" for own in photograph.own_grades),
                "consensus": photograph.consensus,
            }
            if measured := photograph.measured:
                cells |= {"machine_grade": measured.grade, "model": measured.model, "extractor": measured.extractor}
                cells |= dict(zip(_PROBABILITIES, measured.probabilities, strict=True)) | measured.measures
            if signed:
                review = signed.review
                cells |= review.opinion.model_dump() | {
                    "was_blind": any(own.was_blind for own in photograph.own_grades if own.signed is signed),
                    "reviewer": review.reviewer,
                    "signed_at": review.signed_at.isoformat(),
                    "version": review.version,
                }
            yield cells


def _grades(visits: Visits) -> Iterator[Cells]:
    for case, views in visits:
        for photograph in views:
            for own in photograph.own_grades:
                yield _identify(case, photograph) | {
                    "account": own.account,
                    "reviewer": own.reviewer,
                    "own_grade": own.grade,
                    "was_blind": own.was_blind,
                    "blind_grade": own.blind_grade,
                    "given_at": own.given_at.astimezone().isoformat(timespec="seconds"),
                    "version": own.signed.review.version if own.signed else None,
                    "consensus": photograph.consensus,
                    "machine_grade": photograph.measured.grade if photograph.measured else None,
                }


def _training(visits: Visits) -> Iterator[Cells]:
    """Yield a row for each own grade, never the machine's. Patients, photographs and reviewers are only numbered."""
    patient, picture, reviewer = _numbering(), _numbering(), _numbering()
    for case, views in visits:
        for photograph in views:
            for own in photograph.own_grades:
                if measured := photograph.measured_for(own):
                    yield {
                        "patient": patient(case_lists.patient_key(case)),
                        "grade": own.grade,
                        "extractor": measured.extractor,
                        "photograph": picture(photograph.image.id),
                        "reviewer": reviewer(own.account),
                        "consensus": photograph.consensus,
                    } | measured.measures


def _identify(case: CaseEntry, photograph: VisitPhotograph) -> Cells:
    named: Cells = {name: getattr(case, name) for name in _CASE}
    return named | {"case_id": case.id, "sop_instance_uid": photograph.image.sop_instance_uid}


def _numbering() -> Callable[[Hashable], int]:
    numbers: dict[Hashable, int] = {}
    return lambda key: numbers.setdefault(key, len(numbers) + 1)


_TABLES: dict[TableName, ExportTable] = {
    "measures": ExportTable(
        (
            *(*_PHOTOGRAPH, "status", "speaks_for_case", "reason", "automatic_grade", "machine_grade", *_PROBABILITIES),
            *("model", *_OPINION, "reviewer", "signed_at", "version", "extractor", *ALL, "own_grades", "consensus"),
        ),
        _measures,
    ),
    "grades": ExportTable(
        (
            *(*_PHOTOGRAPH, "account", "reviewer", "own_grade", "was_blind", "blind_grade", "given_at", "version"),
            *("consensus", "machine_grade"),
        ),
        _grades,
    ),
    "training": ExportTable(("patient", "grade", "extractor", *ALL, "photograph", "reviewer", "consensus"), _training),
}
