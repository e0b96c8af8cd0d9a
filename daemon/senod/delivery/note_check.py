"""Check a rejection note against the PACS just before it leaves, so that it does no harm.

A PACS files a note like any object. Under a patient whom it has since corrected or erased, the note would make that
patient again, and could hide the original study. So a note goes only into a study that is there, as that is filed now.
"""

import re
import unicodedata
from typing import Any

import structlog
from pydicom import Dataset

from senod.context import Context
from senod.delivery.transport import FILING_KEYWORDS, AskableTransport, Holding, PeerError, Setback
from senod.ledger.database import Db
from senod.ledger.results import deliveries, notes
from senod.ledger.results.deliveries import Delivery
from senod.ledger.studies import cases
from senod.reasons import DeliveryFailure, NoNote
from senod_workers.contract import NoteJob
from senod_workers.images.headers import text

log = structlog.get_logger()

ATTEMPTS_TO_ASK = 3
"""After this many searches that went wrong, the destination counts as one that cannot be asked."""

_OUTAGES = (DeliveryFailure.UNREACHABLE, DeliveryFailure.TLS_FAILED, DeliveryFailure.NO_TOKEN, DeliveryFailure.BUSY)
"""The note could not be sent either, so it waits for as long as these last."""
_LOST_LETTERS = "?\N{REPLACEMENT CHARACTER}"
_REPEATING_THE_FILING = (
    "RequestAttributesSequence",
    "NonconformingModifiedAttributesSequence",
)


def may_leave(context: Context, transport: AskableTransport, note: Delivery) -> bool:
    """Return whether a note can go as it is written. If not, it is written again or given up.

    Raise `PeerError` if the destination should be asked again later.
    """
    with context.ledger.transaction() as db:
        if not deliveries.may_leave(db, note):
            return False
        order = notes.note_job(db, note.result_id)
    holding = _ask(transport, order, note.attempts)
    with context.ledger.transaction() as db:
        if not deliveries.may_leave(db, note):
            return False
        is_right = _bring_in_line(db, note, order, holding)
        if not is_right:
            cases.wrap_up(db, note.case_id, context.clock())
        return is_right


def _ask(transport: AskableTransport, order: NoteJob, attempts: int) -> Holding | None:
    """Return what the destination holds, or None if it cannot be asked."""
    try:
        return transport.look_up(text(Dataset.from_json(order.filed_under), "StudyInstanceUID"), order.rejected)
    except PeerError as error:
        may_pass = error.setback is not Setback.REFUSED and attempts + 1 < ATTEMPTS_TO_ASK
        if error.reason in _OUTAGES or may_pass:
            raise
        return None


def _bring_in_line(db: Db, note: Delivery, order: NoteJob, holding: Holding | None) -> bool:
    """Return whether the note is right: the PACS has all that it names, under the patient that it names.

    If not, have it written again without the missing results and with the PACS's details, or else give it up.
    """
    named = {result.sop_instance_uid for result in order.rejected}
    if holding is None:
        missing, filing, why_not = set(), notes.present_filing(db, note.result_id), NoNote.CANNOT_ASK
    else:
        missing = named - holding.result_uids
        filing = _as_filed_there(order.filed_under, holding.filings) if missing != named else None
        why_not = NoNote.NOT_FOUND if missing == named else NoNote.UNCLEAR_PATIENT
    if filing == order.filed_under and not missing:
        return True
    notes.leave_out(db, note.result_id, missing)
    if filing is None:
        notes.give_up(db, note.result_id)
        log.warning("note_not_sent", case_id=note.case_id, destination=note.destination, reason=why_not)
    else:
        notes.rewrite(db, note.result_id, filing)
    return False


def _as_filed_there(own: dict[str, Any], filings: list[Dataset]) -> dict[str, Any] | None:
    """Return a note's attributes with the destination's details, or None if it is unclear which patient's those are."""
    filing = Dataset.from_json(own)
    hers = [each for each in filings if _detail(each, "PatientID") == _detail(filing, "PatientID")]
    if not hers and len({text(each, "PatientID") for each in filings}) > 1:
        return None
    there = (hers or filings)[0]
    # Of the same patient, a detail that the destination does not give says nothing.
    details = {keyword: text(there, keyword) for keyword in FILING_KEYWORDS if text(there, keyword) or not hers}
    changed = {}
    for keyword, value in details.items():
        answered, written = _detail(there, keyword), _detail(filing, keyword)
        if answered == written or (keyword == "PatientName" and _has_only_lost_letters(answered, written)):
            continue
        if _may_be_misread(answered, written):
            return None
        changed[keyword] = value
    if not changed:
        return own
    for keyword in _REPEATING_THE_FILING:
        filing.pop(keyword, None)
    for keyword, value in changed.items():
        setattr(filing, keyword, value)
    return filing.to_json_dict()


def _detail(filing: Dataset, keyword: str) -> str:
    """Return an attribute in the form in which it is compared."""
    return unicodedata.normalize("NFC", text(filing, keyword)).rstrip("^= ")


def _ascii_part(value: str) -> str:
    """Return what is left of a value in any character set. A question mark stands for a letter that was lost."""
    return re.sub(r"[^ ->@-~]", "", value).rstrip("^= ")


def _has_only_lost_letters(answered: str, written: str) -> bool:
    """Return whether the PACS's name is the note's, with some letters outside ASCII dropped or turned into `?`."""
    rest, letters = _ascii_part(answered), iter(written)
    has_no_other_letter = all(letter in letters for letter in answered if letter not in _LOST_LETTERS)
    return rest == _ascii_part(written) and any(map(str.isalpha, rest)) and has_no_other_letter


def _may_be_misread(answered: str, written: str) -> bool:
    """Return whether a differing answer may come of a wrong character set, so that neither value can be trusted."""
    return _ascii_part(answered) == _ascii_part(written) or any(letter in _LOST_LETTERS for letter in answered)
