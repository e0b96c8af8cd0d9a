"""Fetch studies from a PACS, and look up patients. The networking is in `dimse` and `dicomweb`.

- `archive` says what senod asks of a PACS, and `listing` gets a whole list of studies from one that cuts its answers.
- `fetcher` works through an archive's fetches and its poll. For each study, `study_intake` decides which images to
  bring and enters them, and `handover` passes them on to `senod fetch --save-images`.
- `lookup` finds a patient by her ID, for the console.
"""

from senod.archives.archive import (
    NO_STUDY,
    PATIENT_KEYWORDS,
    ArchiveClient,
    FetchIntake,
    ImageRecord,
    Keys,
    Level,
    Query,
    StudyRecord,
    TooManyMatchesError,
    await_answer,
    bring_each,
    check_literal,
    day_of,
    is_refusal,
    is_refused,
    text_of,
)
from senod.archives.fetcher import MOST_UNFINISHED, Fetcher
from senod.archives.handover import Handover
from senod.archives.listing import IncompleteListError, Lister
from senod.archives.lookup import Lookup, PatientSource, look_up

__all__ = [
    "MOST_UNFINISHED",
    "NO_STUDY",
    "PATIENT_KEYWORDS",
    "ArchiveClient",
    "FetchIntake",
    "Fetcher",
    "Handover",
    "ImageRecord",
    "IncompleteListError",
    "Keys",
    "Level",
    "Lister",
    "Lookup",
    "PatientSource",
    "Query",
    "StudyRecord",
    "TooManyMatchesError",
    "await_answer",
    "bring_each",
    "check_literal",
    "day_of",
    "is_refusal",
    "is_refused",
    "look_up",
    "text_of",
]
