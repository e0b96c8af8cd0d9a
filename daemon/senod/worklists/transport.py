"""Turn the reports and rejection notes in a worklist's queue into notices."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from pydicom import Dataset, dcmread
from pydicom.uid import KeyObjectSelectionDocumentStorage

from senod.archives import day_of, text_of
from senod.delivery import PeerError, ResultFile, Setback, Stored, Undelivered, one_at_a_time
from senod.ledger.database import Ledger
from senod.ledger.entries import WorklistEntry
from senod.ledger.results import worklists
from senod.reasons import DeliveryFailure
from senod.settings.destinations import Destination
from senod.worklists.notice import Messenger, Notice, NoticeChange
from senod_workers.contract import WorklistFlag
from senod_workers.images.headers import decode_text

_ID_CHARACTERS = 20
"""The length of MSH-10 in HL7 2.5.1."""


class WorklistTransport:
    """The `Transport` for an HL7 receiver or a webhook. The ledger remembers which report each entry shows."""

    def __init__(self, destination: Destination, messenger: Messenger, ledger: Ledger | None) -> None:
        """With no ledger it can only `check`."""
        self._name, self._flag_from = destination.name, destination.flag_from
        self._messenger, self._ledger = messenger, ledger

    def store(self, files: Sequence[ResultFile]) -> Iterator[Stored | Undelivered]:
        """Send the notice of each file. One that would change nothing there counts as stored."""
        return one_at_a_time(files, self._store)

    def check(self, classes: Sequence[str]) -> str:
        """Say how the worklist answers. The classes do not matter to it."""
        return self._messenger.check()

    def _store(self, file: ResultFile) -> Stored:
        result = decode_text(dcmread(file.path))
        is_note = file.sop_class_uid == KeyObjectSelectionDocumentStorage
        for notice in self._retractions(result) if is_note else self._flags(result):
            self._messenger.send(notice)
        if is_note and self._ledger:
            with self._ledger.transaction() as db:
                worklists.tick_off(db, self._name, file.sop_instance_uid)
        return Stored(file)

    def _flags(self, report: Dataset) -> list[Notice]:
        """Return the notice of a report, unless its entry shows a later one."""
        assert self._ledger is not None
        entry_id = _id(*(text_of(report, keyword) for keyword in ("StudyInstanceUID", "PatientID", "AccessionNumber")))
        with self._ledger.transaction() as db:
            if (flag := worklists.flag_of(db, report.SOPInstanceUID)) is None:
                raise PeerError(DeliveryFailure.NO_FLAG, Setback.REFUSED)
            entry = worklists.show(db, self._name, entry_id, text_of(report, "AccessionNumber"), flag.result_id)
        if entry.result_id != flag.result_id:
            return []
        change = NoticeChange.CORRECTED if entry.is_correction else NoticeChange.NEW
        return [self._notice(report, entry, change, flag.created_at, worklists.as_flag(flag))]

    def _retractions(self, note: Dataset) -> list[Notice]:
        """Return a notice for each entry that still shows a report that the note rejects."""
        assert self._ledger is not None
        rejected = [element.value for element in note.iterall() if element.keyword == "ReferencedSOPInstanceUID"]
        with self._ledger.transaction() as db:
            entries = worklists.retract(db, self._name, rejected)
            made_at = worklists.made_at(db, note.SOPInstanceUID)
        return [self._notice(note, entry, NoticeChange.RETRACTED, made_at, None) for entry in entries]

    def _notice(
        self, result: Dataset, entry: WorklistEntry, change: NoticeChange, made_at: float, flag: WorklistFlag | None
    ) -> Notice:
        birth_date, study_date = (day_of(result, keyword) for keyword in ("PatientBirthDate", "StudyDate"))
        return Notice(
            message_id=_id(result.SOPInstanceUID, entry.entry_id),
            entry_id=entry.entry_id,
            change=change,
            state=flag.state if flag else None,
            score=flag.score if flag else None,
            is_flagged=flag is not None and flag.is_flagged(self._flag_from),
            made_at=datetime.fromtimestamp(int(made_at), UTC),
            result_uid=str(result.SOPInstanceUID),
            patient_id=text_of(result, "PatientID"),
            issuer=text_of(result, "IssuerOfPatientID"),
            patient_name=text_of(result, "PatientName"),
            birth_date=f"{birth_date:%Y%m%d}" if birth_date else "",
            sex=text_of(result, "PatientSex"),
            accession=entry.accession,
            study_uid=text_of(result, "StudyInstanceUID"),
            study_date=f"{study_date:%Y%m%d}" if study_date else "",
        )


def _id(*parts: str) -> str:
    return hashlib.sha256("\\".join(parts).encode(errors="replace")).hexdigest()[:_ID_CHARACTERS]
