"""Withdraw a study on an operator's order: stop its work, take its results back, and erase it.

A withdrawal covers the study's whole history. It deletes the rows at once, but the files, the rejection notes and the
ledger's own free pages take longer. So an `Erasure` stays on record until `storage.erasure` finds nothing left.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from senod.identity import Standing
from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ClaimEntry, ImageEntry, StoredResult
from senod.ledger.fetching import fetches
from senod.ledger.results import deliveries, notes, retractions, worklists
from senod.ledger.studies import histories, patients, retention
from senod.ledger.studies.histories import AMONG
from senod.reasons import Remains
from senod_workers.contract import Retraction


@dataclass(frozen=True)
class Withdrawal:
    """What one withdrawal has done."""

    case_ids: list[str]
    """The case that was named, and then the others of its history."""
    images: int
    stopped_results: int
    spares_corrections: bool
    """Some of its images are analysed if they come again, since they came as a correction."""


@dataclass(frozen=True)
class Erasure:
    """A withdrawn case of which something may still be on the disk."""

    case_id: str
    key: str
    remains: list[Remains]
    """What was left when last looked at. It is empty before the first look."""
    is_compacted: bool


def cases_to_withdraw(db: Db, case_id: str, *, for_good: bool) -> list[str]:
    """Return the cases that a withdrawal erases, with the one that it names first."""
    case_ids = histories.cases_of(db, case_id)
    if for_good:
        # Also the study's cases of which nothing is decoded yet. They would be dropped had they come a moment later.
        query = """SELECT case_id FROM claims WHERE study_key = (SELECT study_key FROM cases WHERE id = ?)
                   GROUP BY case_id HAVING NOT max(is_measured)"""
        case_ids += [each for (other,) in db.execute(query, (case_id,)) for each in histories.cases_of(db, other)]
    case_ids = list(dict.fromkeys(case_ids))
    # An image that was dropped, such as a tomosynthesis volume, has no claim to link its cases by.
    query = """SELECT DISTINCT other.case_id FROM images AS own CROSS JOIN images AS other USING (sop_instance_uid)
               WHERE own.case_id = ? AND +own.state = 'dropped' AND +other.state = 'dropped'
               AND +own.sop_instance_uid > ''"""
    for each in case_ids:  # the list grows until no case brings in another
        for (other,) in db.execute(query, (each,)).fetchall():
            if other not in case_ids:
                case_ids += histories.cases_of(db, other)
    return case_ids


def withdraw(db: Db, case_id: str, now: float, *, for_good: bool) -> Withdrawal:
    """Erase a case's whole history, whichever patients it was filed under. Only hashes and the results' UIDs stay.

    The study is dropped from now on if it comes again under a header that it had. Under a corrected header it is taken,
    since it may have been withdrawn only for being wrongly filed. With `for_good`, it is dropped under any header.
    """
    case_ids = cases_to_withdraw(db, case_id, for_good=for_good)
    history = histories.cases_of(db, case_id)
    standing, own_claims = histories.standing_of(db, case_id)
    claims = histories.claims_of(db, case_ids)
    among = (json.dumps(case_ids),)
    cases = db.all(CaseEntry, f"SELECT * FROM cases WHERE id {AMONG}", among)
    stopped = sum(deliveries.stop(db, each, keeps_notes=True) for each in case_ids)
    for each in case_ids:
        retractions.of_case(db, each, Retraction.WITHDRAWN, now)
    gone = _delete_images(db, among)
    headers: list[ClaimEntry | ImageEntry] = [*claims.values(), *gone]
    spared: set[str] = set()
    if not for_good:
        spared = _corrected_headers(case_id, standing, own_claims) | _linked_headers(headers, history)
    refused = {row.header_key for row in headers if row.header_key} - spared
    study_keys = {case.study_key for case in cases if case.study_key}
    keys = refused | study_keys if for_good else refused
    db.executemany("INSERT OR IGNORE INTO withdrawn_headers VALUES (?, ?)", [(key, case_id) for key in keys])
    accessions = {histories.filing_of(row).accession for row in headers} | {case.accession for case in cases}
    fetches.forget(db, accessions - {""}, study_keys)
    trash.add(db, *(claim.file for claim in histories.erase(db, case_ids)))
    # With no header to know it by, only the case itself can refuse the study when it comes again.
    refuses_all = for_good or bool(headers and not refused)
    for case in cases:
        _mark_withdrawn(db, case, now, named_case_id=case_id, refuses_all=refuses_all)
    return Withdrawal(case_ids, len(gone), stopped, bool(spared))


def _mark_withdrawn(db: Db, case: CaseEntry, now: float, *, named_case_id: str, refuses_all: bool) -> None:
    """Empty a case of its results and its patient, and begin its erasure. Its rejection notes still go out."""
    _give_up_results(db, case.id, but={note.id for note in notes.waiting(db, case.id)})
    patients.forget(db, case)
    db.execute(
        """UPDATE cases SET state = 'withdrawn', reason = NULL, is_dismissed = 0, has_mammograms = 0,
               has_photographs = 0, open_doubt = NULL, doubt_id = NULL, is_in_doubt = 0, reported_as = NULL,
               stale_topics = '[]', withdrawn_revision = revision, refuses_all = refuses_all OR ?2,
               withdrawn_with = iif(state = 'withdrawn', withdrawn_with, ?1) WHERE id = ?3""",
        (named_case_id, refuses_all, case.id),
    )
    db.execute("INSERT OR REPLACE INTO erasures (case_id) VALUES (?)", (case.id,))
    retention.refresh_case(db, case.id, now)
    notes.order_jobs(db, case.id, now)


def refusing_case(db: Db, case: CaseEntry | None, header_key: str | None, study_key: str = "") -> str | None:
    """Return the withdrawn case because of which an object is to be dropped, if there is one.

    `case` is the object's own, if it has one. A study that was withdrawn for good is dropped under any patient, except
    one who has a case of it that is not withdrawn.
    """
    if case and case.refuses_all:
        return case.id
    keys = header_key, study_key if case is None or case.state == "withdrawn" else None
    found = db.execute("SELECT case_id FROM withdrawn_headers WHERE header_key IN (?, ?)", keys).fetchone()
    return found["case_id"] if found else None


def lift(db: Db, case: CaseEntry) -> None:
    """Undo a withdrawal's refusal, so that the study is taken if it is sent again, under any header."""
    named = case.withdrawn_with or case.id
    db.execute("DELETE FROM withdrawn_headers WHERE case_id IN (?, ?)", (named, case.id))
    query = """UPDATE cases SET state = 'closed', refuses_all = 0
               WHERE state = 'withdrawn' AND (id = ? OR withdrawn_with = ?)"""
    db.execute(query, (case.id, named))


def unfinished(db: Db) -> list[Erasure]:
    """Return the erasures that are not finished."""
    rows = db.execute("SELECT case_id, key, remains, is_compacted FROM erasures CROSS JOIN cases ON cases.id = case_id")
    return [
        Erasure(case_id, key, [*map(Remains, json.loads(left))], bool(is_done)) for case_id, key, left, is_done in rows
    ]


def remains_of(db: Db, case_id: str) -> list[Remains] | None:
    """Return what the last look found left of a case and those withdrawn with it, or None if all is erased."""
    query = """SELECT remains FROM erasures CROSS JOIN cases ON cases.id = case_id
               WHERE case_id = ?1 OR withdrawn_with = (SELECT withdrawn_with FROM cases WHERE id = ?1)"""
    found = [json.loads(remains) for (remains,) in db.execute(query, (case_id,))]
    return [what for what in Remains if any(what in each for each in found)] if found else None


def release_notes(db: Db, case_id: str, now: float) -> bool:
    """Erase what a withdrawn case kept only for rejection notes that have gone. Return whether one still waits."""
    waiting = notes.waiting(db, case_id)
    case = db.get(CaseEntry, case_id)
    _give_up_results(db, case_id, but={note.id for note in waiting}, up_to=case.withdrawn_revision)
    if not waiting:
        worklists.forget(db, case_id, up_to_revision=case.withdrawn_revision)
    if not waiting and case.revision == case.withdrawn_revision and case.filed_under:
        db.execute("UPDATE cases SET filed_under = NULL WHERE id = ?", (case_id,))
        retention.refresh_case(db, case_id, now)
    return bool(waiting)


def note_progress(db: Db, case_id: str, remains: Sequence[Remains], *, is_compacted: bool) -> None:
    """Record what is left of a withdrawn case. With nothing left, its erasure is finished."""
    if not remains:
        db.execute("DELETE FROM erasures WHERE case_id = ?", (case_id,))
        return
    db.execute(
        """UPDATE erasures SET remains = ?2, is_compacted = ?3
           WHERE case_id = ?1 AND (remains, is_compacted) != (?2, ?3)""",
        (case_id, json.dumps(remains), is_compacted),
    )


def _give_up_results(db: Db, case_id: str, *, but: set[int], up_to: int = sys.maxsize) -> None:
    """Give up the files of a case's results up to a revision, but for those with these IDs.

    Destinations' comments on them go too, since they may name the patient.
    """
    query = "SELECT * FROM results WHERE case_id = ? AND revision <= ?"
    for result in db.all(StoredResult, query, (case_id, up_to)):
        if result.id not in but:
            trash.add(db, result.file)
            db.execute(
                """UPDATE results SET file = NULL, filed_as = NULL, is_kept = 0
                   WHERE id = ? AND coalesce(file, filed_as) IS NOT NULL""",
                (result.id,),
            )
            db.execute("UPDATE deliveries SET comment = NULL WHERE result_id = ? AND comment NOT NULL", (result.id,))


def _delete_images(db: Db, among: tuple[str]) -> list[ImageEntry]:
    """Delete the images of these cases with their jobs and all that is keyed on them, and return them."""
    db.execute(f"DELETE FROM jobs WHERE case_id {AMONG} AND kind != 'note'", among)
    db.execute(f"DELETE FROM reviews WHERE case_id {AMONG}", among)
    for (image_id,) in db.execute(f"SELECT id FROM images WHERE case_id {AMONG}", among).fetchall():
        trash.preview_of(db, image_id)
    gone = db.all(ImageEntry, f"DELETE FROM images WHERE case_id {AMONG} RETURNING *", among)
    trash.add(db, *(image.analysis_file for image in gone))
    return gone


def _corrected_headers(case_id: str, standing: Standing, claims: dict[int, ClaimEntry]) -> set[str]:
    """Return the keys of the headers in force that may be the right ones: corrections, and those of another patient.

    The header under which the case first came is never among them.
    """
    first = next((row.header_key for row in claims.values() if row.case_id == case_id), None)
    spared = (
        claim
        for exposure in standing.exposures
        for claim in exposure.in_force
        if claim.case_id != case_id or (claim is exposure.holder and exposure.corrected_at)
    )
    keys = {claims[claim.number].header_key for claim in spared}
    return {key for key in keys if key is not None and key != first}


def _linked_headers(headers: Sequence[ClaimEntry | ImageEntry], history: Sequence[str]) -> set[str]:
    """Return the keys of the headers of other patients' cases, which are erased only for sharing a dropped image."""
    own = {row.header_key for row in headers if row.case_id in history}
    return {row.header_key for row in headers if row.header_key is not None} - own
