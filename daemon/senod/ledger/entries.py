"""The ledger's rows as typed records. This is also the place to look up what a column means today.

A flag is 0 or 1, and a time is in seconds since 1970. A file is a path below the data directory, and None once it has
been given up.
"""

import sqlite3
from typing import ClassVar, TypeVar

_Value = TypeVar("_Value")


class Entry:
    """One row, with an attribute for each column that its query selected. `vars` gives them all."""

    TABLE: ClassVar[str]
    """Where `Db.get` looks for one."""

    def __init__(self, row: sqlite3.Row) -> None:
        self.__dict__ = dict(zip(row.keys(), row, strict=True))


def filled(value: _Value | None) -> _Value:
    """Return a column that may be NULL in its table, but cannot be in this row, such as the image of an image's job."""
    assert value is not None
    return value


class CaseEntry(Entry):
    """One study of one patient."""

    TABLE = "cases"

    id: str
    """Random, so that logs can name it."""
    key: str
    """A hash of the study and the patient."""
    study_key: str | None
    """A hash of the Study Instance UID. None until `old_formats` has read it, and empty if no file could tell."""
    patient_id: str
    issuer: str
    patient_name: str
    birth_date: str
    """YYYYMMDD."""
    accession: str
    study_date: str
    """YYYY-MM-DD."""
    sender: str
    has_mammograms: bool
    has_photographs: bool
    created_at: float
    last_received_at: float
    """The start of its quiet period."""
    fetched_at: float | None
    """When a fetch had brought all that the archive has of it."""
    sends_results: bool
    """False if it was only fetched, with no results to be sent."""

    state: str
    """`analysing`, `receiving`, `reporting`, `closed`, `failed` or `withdrawn`. `studies.cases` explains them."""
    reason: str | None
    """Why its report failed."""
    revision: int
    """How many result sets are frozen."""
    stale_topics: str
    """The topics whose last report no longer holds, as a JSON list."""
    filed_under: str | None
    """The patient and study attributes of its results, as DICOM JSON."""
    reported_as: str | None
    """After a correction, and until the results are checked: the details that they were made with, as JSON."""

    is_in_doubt: bool
    """No result may leave: it has an `open_doubt`, or a copy of one of its images has yet to be decoded."""
    open_doubt: str | None
    """The `Doubt` for which it waits for an operator."""
    doubt_id: int | None
    """The same for all cases of one question."""

    hold: str | None
    """The `Hold` that keeps it from expiring."""
    hold_since: float
    """When `hold` last changed. With no hold, the days of retention count from here."""
    awaits_review: bool
    is_dismissed: bool
    """An operator lets it expire in spite of what has failed or is in doubt."""
    expired_at: float | None

    withdrawn_revision: int
    """The last revision from before a withdrawal, or 0."""
    withdrawn_with: str | None
    """The case that the operator named in the withdrawal."""
    refuses_all: bool
    """It is withdrawn under any header, even a corrected one."""

    place: int
    """In the order of arrival. Only a list of cases has it."""
    device: str
    """Only the lists of exams to read have it."""


class ImageEntry(Entry):
    """One exposure, under the header that holds for it."""

    TABLE = "images"

    id: int
    case_id: str
    claim_id: int | None
    """The claim whose header and file it shows. A dropped image has none."""
    sop_instance_uid: str
    digest: str
    file: str | None
    filing: str | None
    header_key: str | None
    is_bulk: bool
    received_at: float
    sender: str
    called_title: str
    upload: str | None
    """Of a photograph from the console: its `Upload`, as JSON. This and the sender are those of its first claim."""
    corrected_at: int | None
    """The place in its history at which the patient's details were last corrected. It is not a time."""

    state: str
    """`pending`, `analysed`, `skipped` or `failed` in its study; `replaced` once it has left it; or `dropped`."""
    reason: str | None
    unsearched: str | None
    """Of a breast image that was dropped: its `Unsearched`, as JSON."""
    topic: str | None
    view: str | None
    findings: str
    """Counts, as JSON. The analysis file has the rest."""
    measured: str | None
    """Of a photograph: its automatic grade and measures, as JSON."""
    analysis_file: str | None
    needs_review: bool
    is_kept: bool
    """It is signed, so it outlives its case."""

    is_reported: bool
    """The next revision need not make its own results, such as its overlay."""
    reported_in: int | None
    """The revision in which it was last new."""
    reported_claim: int | None
    """After a correction, and until its results are checked: the claim that they were made from."""

    survey: str | None
    """Its `MammogramSummary`, as JSON. Only `stored_mammograms` selects it."""


class ClaimEntry(Entry):
    """One arrival of an exposure. `identity.Claim` is the form in which the rules see it, and explains most columns."""

    id: int
    case_id: str
    study_key: str | None
    sop_instance_uid: str
    digest: str
    sender: str
    is_bulk: bool
    is_live: bool
    file: str | None
    filing: str | None
    """Its `Filing`, as JSON, or None if the header could not be read."""
    header_key: str | None
    """A hash of the filing, the study and the Patient ID, by which a withdrawn header is recognised."""
    received_at: float

    is_measured: bool
    pixels: str | None
    likeness: str | None
    """Its `Likeness`, as JSON."""
    view: str | None
    has_failed: bool
    is_twin: bool

    state: str | None
    """How status lists it: `copy`, `repeat`, `conflict` or `replaced`. None if it holds, or has known bytes."""
    reason: str | None

    names_nobody: bool
    """Only `histories.claims_of` selects it."""


class JobEntry(Entry):
    """A job that is still to be done."""

    id: int
    kind: str
    """`image`, `preview`, `copy`, `note` or `study`."""
    case_id: str
    image_id: int | None
    """Of an `image` or a `preview` job."""
    claim_id: int | None
    """Of a `copy` job."""
    note_id: int | None
    """Of a `note` job."""
    remakes_revision: int | None
    """Of a `study` job that makes damaged results again."""
    is_bulk: bool
    attempt: int
    failures: int
    """The attempts whose end may have been the job's own fault."""
    due_at: float
    started_at: float | None


class StoredResult(Entry):
    """One frozen result, or one of senod's rejection notes."""

    TABLE = "results"

    id: int
    case_id: str
    revision: int
    kind: str
    topic: str
    series_instance_uid: str
    sop_instance_uid: str
    file: str | None
    is_signed: bool
    is_kept: bool
    """It is a version of a signed grade, so it outlives its case."""
    wrong_because: str | None
    """The `Retraction` for which it was taken back."""
    note_cause: str | None
    """Of a note: the `Retraction` for which it takes results back."""
    filed_as: str | None
    """Of a note: its patient and study as DICOM JSON, where they are not its case's."""
    created_at: float


class DeliveryEntry(Entry):
    """One result's place in one destination's queue. The row stays once the result is delivered."""

    result_id: int
    destination: str
    was_offered: bool
    """The destination may have the result, whether or not it has acknowledged it."""
    delivered_at: float | None
    """The first acknowledgement."""


class ResultDelivery(StoredResult, DeliveryEntry):
    """A result joined with one of its deliveries."""


class ResultState(Entry):
    """One result, and where it stands with one destination, as `senod status` shows it."""

    id: int
    destination: str | None
    reason: str | None
    created_at: float
    delivered_at: float | None


class Acknowledgement(Entry):
    """One time that a destination took a result."""

    time: float
    attempts: int
    warning: str | None


class FailureEntry(Entry):
    """Something that has failed or is in doubt, and has not been dismissed."""

    case_id: str
    accession: str
    subject: str
    reason: str
    comment: str | None
    time: float


class AuditEntry(Entry):
    """One action in the audit trail."""

    id: int
    account: str | None
    """None for the command line."""
    action: str
    case_id: str | None
    subject: str | None
    """A destination or an account."""
    time: float


class VerdictEntry(Entry):
    """What one reader has said of one mammogram."""

    reader: str
    judgement: str
    """The `Judgement`, as JSON."""
    version: int
    """How often the reader has saved it."""
    read_order: int | None
    """When the reader first declared the image fully read, as a number that only grows within an exam."""


class FlagEntry(Entry):
    """What one report means for a worklist. `WorklistFlag` explains the state, the score and the strong mark."""

    result_id: int
    state: str
    score: float | None
    has_strong_mark: bool
    sop_instance_uid: str
    created_at: float
    wrong_because: str | None


class WorklistEntry(Entry):
    """The report that a worklist shows for one study, patient and accession number."""

    entry_id: str
    """A hash of those three."""
    accession: str
    result_id: int
    is_correction: bool


class DriftEntry(Entry):
    """One time that a device left its own history."""

    id: int
    device: str
    drift: str
    time: float


class TrashEntry(Entry):
    """A file to delete or, if it `keeps_findings`, an analysis file to strip of its pictures."""

    id: int
    file: str
    keeps_findings: bool


class FetchEntry(Entry):
    """One fetch, or the poll of an archive."""

    id: int
    key: str
    """A hash of what was asked for."""
    archive: str
    is_sent: bool
    """Its results go to the destinations."""
    is_poll: bool
    polled_from: str | None
    """The first day of the last poll, as YYYY-MM-DD."""
    started_at: float
    hours: str | None
    state: str
    """`running`, `stopped` or `done`."""
    reason: str | None
    """Why it waits, or has stopped."""
    troubled_since: float | None


class FetchQuery(Entry):
    """A range of days, or one accession number, that a fetch lists."""

    id: int
    number: int
    """Its place in the order."""
    first_day: str | None
    last_day: str | None
    accession: str | None
    """Only while it waits."""
    state: str
    """`waiting`, `done`, `empty` or `failed`."""
    reason: str | None
    attempts: int


class FetchStudy(Entry):
    """A study that a fetch has yet to bring."""

    id: int
    uid: str
    instances: int | None
    """As the archive last counted them."""
    details: str
    """A hash of its patient and accession number, as the archive last listed them."""
    attempts: int
