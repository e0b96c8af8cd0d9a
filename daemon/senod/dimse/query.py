"""Search an archive (PS3.4 Annex C) or a modality worklist (Annex K) by C-FIND."""

from collections.abc import Iterator

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import build_context
from pynetdicom.association import Association

from senod.archives import PATIENT_KEYWORDS, Keys, Level, TooManyMatchesError
from senod.delivery import PeerError, Setback
from senod.dimse._internals import has_timed_out
from senod.dimse.scu import PLAIN_SYNTAXES, DimseLink
from senod.reasons import DeliveryFailure, FetchTrouble
from senod_workers.images.headers import decode_text

STUDY_ROOT_FIND, MODALITY_WORKLIST_FIND = UID("1.2.840.10008.5.1.4.1.2.2.1"), UID("1.2.840.10008.5.1.4.31")
PENDING = (0xFF00, 0xFF01)

_CUT_SHORT = (0xFE00, 0xB001)
"""Orthanc ends an answer at its limit with Cancel. B001 is "response limit reached" (PS3.4 Table C.4-1)."""
_ORDER_KEYWORDS = ("StudyInstanceUID", "AccessionNumber", "RequestedProcedureID", "RequestedProcedureDescription")
_STEP_KEYWORDS = ("Modality", "ScheduledProcedureStepStartDate")


def find_in_archive(link: DimseLink, level: Level, keys: Keys) -> Iterator[Dataset]:
    """Yield the matching studies, series or images. Raise `TooManyMatchesError` if they were cut short."""
    return _find(link, STUDY_ROOT_FIND, identifier(keys | {"QueryRetrieveLevel": level}))


def find_orders(link: DimseLink, patient_id: str, name: str = "") -> Iterator[Dataset]:
    """Yield the steps that a modality worklist has scheduled for a patient, for any modality and day."""
    patient = {"PatientID": patient_id, "PatientName": name}
    query = identifier(dict.fromkeys((*PATIENT_KEYWORDS, *_ORDER_KEYWORDS), "") | patient)
    query.ScheduledProcedureStepSequence = [identifier(dict.fromkeys(_STEP_KEYWORDS, ""))]
    return _find(link, MODALITY_WORKLIST_FIND, query)


def identifier(keys: Keys) -> Dataset:
    """Return the data set of a query. It declares UTF-8 only if it needs to, since old servers refuse that."""
    dataset = Dataset()
    if not "".join(keys.values()).isascii():
        dataset.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in keys.items():
        setattr(dataset, keyword, value)
    return dataset


def _find(link: DimseLink, model: UID, query: Dataset) -> Iterator[Dataset]:
    """Yield the matches, each decoded by its own character set. Raise `TooManyMatchesError` if they were cut short."""
    with link.session([build_context(model, PLAIN_SYNTAXES)]) as association:
        if not association.is_established:
            raise PeerError(FetchTrouble.SERVICE_REFUSED, Setback.REFUSED, is_outage=True)
        has_matches = False
        for answer, match in association.send_c_find(query, model):
            status = answered_status(association, answer)
            if status in PENDING:
                if match is None:
                    raise PeerError(DeliveryFailure.BAD_ANSWER)
                has_matches = True
                yield decode_text(match)
    if status in _CUT_SHORT or (status and has_matches):
        raise TooManyMatchesError
    if status:
        raise refusal(answer)


def answered_status(association: Association, answer: Dataset) -> int:
    """Return the status of an answer, or raise `PeerError` if none came."""
    if "Status" in answer:
        return int(answer.Status)
    if has_timed_out(association):
        raise PeerError(DeliveryFailure.TIMED_OUT, Setback.TIMED_OUT)
    raise PeerError(DeliveryFailure.ABORTED)


def refusal(answer: Dataset) -> PeerError:
    """Return the error for a failure status."""
    return PeerError(f"refused_{answer.Status:04X}", Setback.REFUSED, answer.get("ErrorComment"))
