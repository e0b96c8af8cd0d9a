"""Every photograph's measures as CSV, and the reviewed cases as a table to train on."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from senod.console import readings
from senod.console.readings import Reading
from senod.console.user_request import Clinician, UserRequest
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
def export_page(visit: Clinician) -> Response:
    return visit.page("export")


@router.post("/export/{table}.csv")
def export(visit: Clinician, table: Literal["measures", "training"]) -> Response:
    visit.record(f"exported_{table}")
    rows = (_measures if table == "measures" else _training)(_photographs(visit))
    headers = {"Content-Disposition": f'attachment; filename="senod-{table}.csv"'}
    return StreamingResponse(_as_csv(_COLUMNS[table], rows), media_type="text/csv", headers=headers)


def _photographs(visit: UserRequest) -> Iterator[tuple[Row, list[Reading]]]:
    """Each chunk has a connection of its own, since the response moves between threads."""
    after, query = 0, "SELECT rowid AS place, * FROM cases WHERE has_photographs AND rowid > ? ORDER BY rowid LIMIT ?"
    while True:
        with visit.read() as db:
            chunk = [(case, readings.of_case(db, case["id"])) for case in db.execute(query, (after, _CHUNK)).fetchall()]
        if not chunk:
            return
        yield from chunk
        after = chunk[-1][0]["place"]


def _measures(cases: Iterable[tuple[Row, list[Reading]]]) -> Iterator[Cells]:
    for case, photographs in cases:
        standing = readings.standing(photographs)
        for reading in photographs:
            image, automatic = reading.image, reading.automatic
            unsigned = "automatic" if automatic else "failed" if image["state"] == "failed" else "declined"
            cells: Cells = {name: case[name] for name in _CASE} | {
                "case_id": case["id"],
                "sop_instance_uid": image["sop_instance_uid"],
                "status": "signed" if reading.signed else unsigned,
                "speaks_for_case": reading is standing,
                "reason": image["reason"],
                "automatic_grade": automatic.grade if automatic else None,
            }
            if measured := reading.measured:
                cells |= {"machine_grade": measured.grade, "model": measured.model, "extractor": measured.extractor}
                cells |= dict(zip(_CHANCES, measured.probabilities, strict=True)) | measured.measures
            if reading.signed:
                review = reading.signed.review
                cells |= review.opinion.model_dump()
                cells |= {
                    "reviewer": review.reviewer,
                    "signed_at": review.signed_at.isoformat(),
                    "version": review.version,
                }
            yield cells


def _training(cases: Iterable[tuple[Row, list[Reading]]]) -> Iterator[Cells]:
    """The label is a reviewer's own grade, never the machine's. Patients are numbered, not named."""
    numbers: dict[tuple[str, str], int] = {}
    for case, photographs in cases:
        for signed, grade in ((reading.signed, reading.last_own_grade) for reading in photographs):
            if signed and signed.measured and grade:
                patient = case["patient_id"] or case["patient_name"] or case["id"], case["issuer"]
                number = numbers.setdefault(patient, len(numbers) + 1)
                yield {
                    "patient": number,
                    "grade": grade,
                    "extractor": signed.measured.extractor,
                } | signed.measured.measures


def _as_csv(columns: tuple[str, ...], rows: Iterable[Cells]) -> Iterator[str]:
    """The byte-order mark tells a spreadsheet that this is UTF-8."""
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
