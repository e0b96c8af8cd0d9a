"""Every photograph's measures as CSV, and the reviewed cases as a table to train on."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from senod.console import photographs
from senod.console.photographs import Photograph
from senod.console.user_request import Clinician, UserRequest
from senod.ledger import case_lists
from senod.ledger.database import Row
from senod_workers.aesthetics.grade import Grade
from senod_workers.aesthetics.measures import ALL
from senod_workers.batch.cells import as_text

router = APIRouter()

Cells = dict[str, object]

_CHUNK = 200
_CASE = ("patient_id", "issuer", "patient_name", "accession", "study_date")
_CHANCES = tuple(f"p_{grade.lower()}" for grade in Grade)
_OPINION = ("own_grade", "was_blind", "treated_side", "surgery_date", "radiotherapy")
_COLUMNS = {
    "measures": (
        *("case_id", *_CASE, "sop_instance_uid", "status", "speaks_for_case", "reason", "automatic_grade"),
        *("machine_grade", *_CHANCES, "model", *_OPINION, "reviewer", "signed_at", "version", "extractor", *ALL),
    ),
    "training": ("patient", "grade", "extractor", *ALL),
}


@router.get("/export")
def export_page(user: Clinician) -> Response:
    """Offer the tables for download."""
    return user.page("export")


@router.post("/export/{table}.csv")
def export(user: Clinician, table: Literal["measures", "training"]) -> Response:
    """Stream one table as CSV."""
    user.record(f"exported_{table}")
    rows = (_measures if table == "measures" else _training)(_visits(user))
    headers = {"Content-Disposition": f'attachment; filename="senod-{table}.csv"'}
    return StreamingResponse(_as_csv(_COLUMNS[table], rows), media_type="text/csv", headers=headers)


def _visits(user: UserRequest) -> Iterator[tuple[Row, list[Photograph]]]:
    """Yield each case with its photographs. Each chunk has its own connection, since the response changes threads."""
    after = 0
    while True:
        with user.read() as db:
            cases = case_lists.with_photographs(db, after=after, limit=_CHUNK)
            chunk = [(case, photographs.of_case(db, case["id"])) for case in cases]
        if not chunk:
            return
        yield from chunk
        after = chunk[-1][0]["place"]


def _measures(cases: Iterable[tuple[Row, list[Photograph]]]) -> Iterator[Cells]:
    for case, views in cases:
        representative = photographs.representative(views)
        for photograph in views:
            image, automatic = photograph.image, photograph.automatic
            unsigned = "automatic" if automatic else "failed" if image["state"] == "failed" else "declined"
            cells: Cells = {name: case[name] for name in _CASE} | {
                "case_id": case["id"],
                "sop_instance_uid": image["sop_instance_uid"],
                "status": "signed" if photograph.signed else unsigned,
                "speaks_for_case": photograph is representative,
                "reason": image["reason"],
                "automatic_grade": automatic.grade if automatic else None,
            }
            if measured := photograph.measured:
                cells |= {"machine_grade": measured.grade, "model": measured.model, "extractor": measured.extractor}
                cells |= dict(zip(_CHANCES, measured.probabilities, strict=True)) | measured.measures
            if photograph.signed:
                review = photograph.signed.review
                cells |= review.opinion.model_dump()
                cells |= {
                    "reviewer": review.reviewer,
                    "signed_at": review.signed_at.isoformat(),
                    "version": review.version,
                }
            yield cells


def _training(cases: Iterable[tuple[Row, list[Photograph]]]) -> Iterator[Cells]:
    """Yield a row for each own grade, never the machine's. Patients are numbered, not named."""
    numbers: dict[tuple[str, str], int] = {}
    for case, views in cases:
        for signed, grade in ((photograph.signed, photograph.last_own_grade) for photograph in views):
            if signed and signed.measured and grade:
                patient = case["patient_id"] or case["patient_name"] or case["id"], case["issuer"]
                number = numbers.setdefault(patient, len(numbers) + 1)
                yield {
                    "patient": number,
                    "grade": grade,
                    "extractor": signed.measured.extractor,
                } | signed.measured.measures


def _as_csv(columns: tuple[str, ...], rows: Iterable[Cells]) -> Iterator[str]:
    """Yield the CSV text in pieces. Its byte-order mark tells a spreadsheet that it is UTF-8."""
    text = StringIO()
    text.write("\ufeff")
    writer = csv.writer(text)
    for cells in chain([columns], ([_cell(row.get(name)) for name in columns] for row in rows)):
        writer.writerow(cells)
        if text.tell() > 1 << 16:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Grade):
        return value.lower()
    return as_text(value) if isinstance(value, str) else value
