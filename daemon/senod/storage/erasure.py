"""Delete what the ledger has given up, and finish the erasure of withdrawn cases."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, is_zipfile

import structlog
from pydicom import Dataset

from senod.ledger import trash
from senod.ledger.database import Ledger
from senod.ledger.studies import withdrawals
from senod.ledger.studies.withdrawals import Erasure
from senod.ledger.work import jobs
from senod.reasons import Remains
from senod.storage.spool import ORPHANS, RESULTS, Spool
from senod_workers.contract import attempt_prefix, read_patient_and_study
from senod_workers.images.headers import AFTER_IDENTITY, case_key, header_key, read_until, text
from senod_workers.reasons import NotSearchedError

log = structlog.get_logger()

_emptying, _sorting, _finishing = threading.Lock(), threading.Lock(), threading.Lock()


def empty_trash(ledger: Ledger, spool: Spool) -> None:
    """Delete, or strip of its pictures, each file that the ledger has given up."""
    with _emptying:  # a rewrite must not bring back a file that a withdrawal is deleting
        with ledger.transaction() as db:
            rows = trash.contents(db)
        for row in rows:
            (spool.strip_pictures if row.keeps_findings else spool.discard)(row.file)
        with ledger.transaction() as db:
            trash.forget(db, rows)


def remove_ended_attempts(ledger: Ledger, spool: Spool) -> bool:
    """Delete the uploads and scratch files of attempts that were cancelled or killed. Return whether all are gone."""
    found = [*spool.incoming.glob("job-*"), *spool.scratch.glob("job-*"), *spool.scratch.glob("tmp*/")]
    with ledger.transaction() as db:  # after the listing, so that an attempt that begins meanwhile is left alone
        running = tuple(attempt_prefix(*attempt) for attempt in jobs.running_attempts(db)) if found else ()
    ended = [path for path in found if not path.name.startswith(running)]
    for path in ended:
        _remove(path)
    return not any(path.exists() for path in ended)


def set_aside_orphans(ledger: Ledger, spool: Spool, before: float, stopping: threading.Event) -> None:
    """Move the files from before this time that the ledger does not name to `orphans`.

    A crash leaves only files that were never acknowledged. An older ledger, restored from a backup, leaves real ones,
    so none is deleted.
    """
    count = 0
    with _sorting:
        for name in spool.kept_before(before):
            if stopping.is_set():
                break
            # Once the clock has been set back, a file that is being entered just now looks old too.
            is_orphan = not _is_known(ledger, name) and spool.await_entries(seconds=60) and not _is_known(ledger, name)
            if is_orphan and spool.set_aside(name):
                count += 1
    if count:
        log.warning("orphans_set_aside", count=count)


def finish_erasures(ledger: Ledger, spool: Spool, now: float) -> None:
    """Erase what can be erased of withdrawn cases, and record in the ledger what remains of each.

    That is their files, also among the orphans and the workers' scratch files, and then the deleted rows that linger in
    the ledger's own file and log. The ledger is compacted only once the case's rejection notes have gone.
    """
    with _finishing:
        with ledger.transaction() as db:
            erasures = withdrawals.unfinished(db)
            case_ids = [erasure.case_id for erasure in erasures]
            with_notes = {case_id for case_id in case_ids if withdrawals.release_notes(db, case_id, now)}
        if not erasures:
            return
        empty_trash(ledger, spool)
        is_tidy = not _sorting.locked()  # while orphans are being sorted, one of this case may yet turn up
        with_files = _sweep(ledger, spool, erasures, with_notes)
        is_tidy &= remove_ended_attempts(ledger, spool) and spool.await_entries(seconds=1)
        compacted = {erasure.case_id for erasure in erasures if erasure.is_compacted}
        due = set(case_ids) - with_notes - compacted
        if due and shutil.disk_usage(spool.root).free > 2 * spool.ledger.stat().st_size:
            ledger.compact()
            compacted |= due
        is_log_empty = bool(compacted) and ledger.erase_history()
        with ledger.transaction() as db:
            for case_id in case_ids:
                left = {
                    Remains.NOTES: case_id in with_notes,
                    Remains.FILES: case_id in with_files or not is_tidy,
                    Remains.LEDGER: case_id not in compacted or not is_log_empty,
                }
                remains = [what for what, is_left in left.items() if is_left]
                withdrawals.note_progress(db, case_id, remains, is_compacted=case_id in compacted)
                if not remains:
                    log.info("erasure_finished", case_id=case_id)


def _is_known(ledger: Ledger, name: str) -> bool:
    with ledger.transaction() as db:
        return trash.is_known(db, name)


def _sweep(ledger: Ledger, spool: Spool, erasures: list[Erasure], with_notes: set[str]) -> set[str]:
    """Delete the orphans of withdrawn cases, and return the cases of which an image is still arriving."""
    ready = [erasure for erasure in erasures if erasure.case_id not in with_notes or not erasure.remains]
    for erasure in ready:
        _remove(spool.root / ORPHANS / RESULTS / erasure.case_id)
    for path, _ in _of_cases(ledger, (spool.root / ORPHANS).rglob("*") if ready else iter(()), ready):
        _remove(path)
    arriving = (path for path in spool.incoming.glob("*") if not path.name.startswith("job-"))
    return {case_id for _, case_id in _of_cases(ledger, arriving, erasures)}


def _of_cases(ledger: Ledger, paths: Iterator[Path], erasures: list[Erasure]) -> Iterator[tuple[Path, str]]:
    """Yield each image or analysis file that belongs to one of these cases, with that case."""
    by_key = {erasure.key: erasure.case_id for erasure in erasures}
    for path in paths:
        if header := _header(path):
            study, patient = text(header, "StudyInstanceUID"), text(header, "PatientID") or text(header, "PatientName")
            keys = (case_key(study, patient, issuer) for issuer in (text(header, "IssuerOfPatientID"), ""))
            with ledger.transaction() as db:
                refusing = withdrawals.refusing_case(db, None, header_key(header))
            if case_id := refusing or next((by_key[key] for key in keys if key in by_key), None):
                yield path, case_id


def _header(path: Path) -> Dataset | None:
    with suppress(OSError, BadZipFile, KeyError, NotSearchedError):
        if path.suffix == ".zip" and is_zipfile(path):
            stored = read_patient_and_study(path)
            return None if stored is None else Dataset.from_json(stored)
        return read_until(path, AFTER_IDENTITY)
    return None


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)  # its worker may be deleting it, or still writing in it
    else:
        path.unlink(missing_ok=True)
