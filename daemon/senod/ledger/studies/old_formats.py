"""Finish migrating a case that an earlier release stored, by reading from its files what the ledger did not record.

Reading the files of every case at the upgrade would keep a large site down for hours. So each case is done when it is
first needed, through `reconcile.finish_migration`.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

from pydicom import Dataset

from senod.ledger.database import Db, key_of
from senod.ledger.entries import CaseEntry, ImageEntry, StoredResult, filled
from senod.ledger.results import retractions
from senod.ledger.studies import histories, images, patients
from senod_workers.contract import Retraction, read_patient_and_study
from senod_workers.images.headers import AFTER_IDENTITY, BEFORE_PIXELS, header_key, items, read_filing, read_until, text
from senod_workers.reasons import NotSearchedError

_SOURCE_SEQUENCES = ("SourceImageSequence", "ReferencedSeriesSequence", "CurrentRequestedProcedureEvidenceSequence")
_FILED_UNDER = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)


def complete(db: Db, case_id: str, now: float, *, is_format_1: bool) -> None:
    """Fill in what the ledger lacks of a case that an earlier release stored."""
    _read_study_key(db, case_id)
    if is_format_1:
        _read_filings_and_sources(db, case_id)
        db.execute("UPDATE cases SET is_format_1 = 0 WHERE id = ?", (case_id,))
        # Format 1 left standing the results of an image that had lost a conflict.
        query = "SELECT * FROM images WHERE case_id = ? AND +state = 'replaced' AND findings != '{}' AND +file NOT NULL"
        for loser in db.all(ImageEntry, query, (case_id,)):
            retractions.of_image(db, loser, Retraction.LOST_CONFLICT, now)


def _read_study_key(db: Db, case_id: str) -> None:
    """Record a case's study, which format 5 knew only once the case was reported. It stays empty with no file left."""
    uids = (text(header, "StudyInstanceUID") for _, header, _ in _headers(db, case_id))
    study_key = key_of(uid) if (uid := next(filter(None, uids), None)) else ""
    db.execute("UPDATE cases SET study_key = ? WHERE id = ?", (study_key, case_id))
    db.execute("UPDATE claims SET study_key = nullif(?, '') WHERE case_id = ?", (study_key, case_id))


def _read_filings_and_sources(db: Db, case_id: str) -> None:
    """Record how each claim of format 1 was filed, and which images each result shows."""
    for claim_id, header, stored in _headers(db, case_id):
        values = read_filing(header).model_dump_json(), header_key(header), case_id, claim_id
        for table, key in (("claims", "id"), ("images", "claim_id")):
            db.execute(f"UPDATE {table} SET filing = ?, header_key = ? WHERE case_id = ? AND {key} = ?", values)
        filed_under = json.dumps(stored or _patient_and_study(header))
        db.execute("UPDATE cases SET filed_under = ? WHERE id = ? AND filed_under IS NULL", (filed_under, case_id))
    reported = db.all(ImageEntry, "SELECT * FROM images WHERE case_id = ? AND is_reported ORDER BY id", (case_id,))
    query = "SELECT * FROM results WHERE case_id = ? AND +file IS NOT NULL AND digest IS NULL"
    for result in db.all(StoredResult, query, (case_id,)):
        shown = _referenced_uids(db, filled(result.file)) | {result.sop_instance_uid}
        earlier = (image for image in reported if image.received_at <= result.created_at)
        latest = {image.sop_instance_uid: image.id for image in earlier if image.sop_instance_uid in shown}
        db.executemany("INSERT OR IGNORE INTO sources VALUES (?, ?)", [(each, result.id) for each in latest.values()])
    case = db.get(CaseEntry, case_id)
    found = patients.details_of([histories.filing_of(image) for image in images.of_study(db, case_id)])
    patients.write(db, case, {name: value or getattr(case, name) for name, value in found.items()})


def _headers(db: Db, case_id: str) -> Iterator[tuple[int, Dataset, dict[str, Any] | None]]:
    """Yield each claim that has a file or an analysis left, with its header, and the analysis's record of that."""
    query = """SELECT id, file,
                   (SELECT analysis_file FROM images WHERE case_id = ?1 AND claim_id = claims.id) AS analysis_file
               FROM claims WHERE case_id = ?1 ORDER BY id"""
    for claim_id, file, analysis_file in db.execute(query, (case_id,)).fetchall():
        stored = _analysed_header(db, analysis_file)
        if header := _received_header(db, file) or (stored and Dataset.from_json(stored)):
            yield claim_id, header, stored


def _received_header(db: Db, file: str | None) -> Dataset | None:
    with suppress(NotSearchedError, OSError):
        return read_until(db.folder / file, AFTER_IDENTITY) if file else None
    return None


def _analysed_header(db: Db, analysis_file: str | None) -> dict[str, Any] | None:
    """Return the patient and study in the image's analysis file, which outlives the image."""
    if analysis_file:
        with suppress(OSError, BadZipFile):
            return read_patient_and_study(db.folder / analysis_file)
    return None


def _patient_and_study(header: Dataset) -> dict[str, Any]:
    chosen = Dataset()
    for keyword in _FILED_UNDER:
        setattr(chosen, keyword, text(header, keyword))
    return chosen.to_json_dict(suppress_invalid_tags=True)


def _referenced_uids(db: Db, result_file: str) -> set[str]:
    try:
        header = read_until(db.folder / result_file, BEFORE_PIXELS, only=_SOURCE_SEQUENCES)
    except (NotSearchedError, OSError):
        return set()
    elements = (e for keyword in _SOURCE_SEQUENCES for item in items(header, keyword) for e in item.iterall())
    return {str(element.value) for element in elements if element.keyword == "ReferencedSOPInstanceUID"}
