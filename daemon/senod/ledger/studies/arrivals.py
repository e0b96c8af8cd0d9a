"""Enter a received object: find or open its case, and append a claim to that case's history."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from senod.identity import says_the_same
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ClaimEntry
from senod.ledger.results import retractions
from senod.ledger.studies import histories, images, patients, retention, withdrawals
from senod.ledger.studies.patients import Patient
from senod.ledger.studies.reconcile import reconcile
from senod.reasons import Dropped
from senod_workers.contract import Filing, Retraction, Unsearched

_AS_ARRIVED = (
    "sop_instance_uid",
    "digest",
    "sender",
    "called_title",
    "upload",
    "upload_digest",
    "is_bulk",
    "header_key",
)
"""The columns that are copied from the `Arrival`."""
_MEASURED = ("is_measured", "pixels", "likeness", "fingerprint", "view", "has_failed", "is_twin")
"""The columns that a worker fills in, which a claim inherits from an earlier one with the same bytes."""


class Intake(Enum):
    """How the ledger took an object."""

    NEW = auto()
    """An image under a UID that is new."""
    COPY = auto()
    """Other bytes under a known UID."""
    DUPLICATE = auto()
    """Known bytes that change nothing."""
    EARLY_DUPLICATE = auto()
    """Known bytes, whose file is kept until all that came before them in the study has been decoded."""
    UNSEARCHED = auto()
    """A breast image of a class that is not kept. Its case and its report name it."""
    TOO_OLD = auto()
    WITHDRAWN = auto()
    STUDY_FULL = auto()


KEPT = (Intake.NEW, Intake.COPY, Intake.EARLY_DUPLICATE)
"""After these, the ledger names the received file. After any other, the caller deletes it."""


@dataclass(frozen=True)
class Arrival:
    """One received object, as the ledger needs to know it."""

    key_under: Callable[[str], str]
    """Gives the key of the object's case under any issuer of its Patient ID, or under none."""
    sender: str
    sop_instance_uid: str
    digest: str
    file: str | None
    patient: Patient = field(default_factory=Patient)
    filing: Filing | None = None
    header_key: str | None = None
    study_key: str = ""
    unsearched: Unsearched | None = None
    """Set for a breast image of a class that is not kept, such as a tomosynthesis volume."""
    is_bulk: bool = False
    is_too_old: bool = False
    is_live: bool = True
    """False if it was only fetched, with no results to be sent."""
    called_title: str = ""
    upload: str | None = None
    upload_digest: str | None = None


def enter(db: Db, arrival: Arrival, now: float, *, most_images: int) -> tuple[str, Intake]:
    """Enter an object, and return its case and how it was taken. A case may have at most `most_images` images."""
    case = find_case(db, arrival)
    if withdrawn_in := withdrawals.refusing_case(db, case, arrival.header_key, arrival.study_key):
        count_dropped(db, Dropped.WITHDRAWN)
        return withdrawn_in, Intake.WITHDRAWN
    case = case or _open_case(db, arrival, now)
    case_id, same_uid = case.id, _claims_under(db, arrival.sop_instance_uid)
    # A known study may come with a correction, however old it is.
    is_too_old = arrival.is_too_old and not same_uid and not _is_study_live(db, arrival.study_key)
    # A fetch without --send changes nothing in a study that is live.
    is_ignored = not arrival.is_live and case.sends_results and _has_content(db, case_id)
    if not is_ignored:
        _note_arrival(db, case, arrival, now, is_too_old=is_too_old)
    if arrival.unsearched or is_too_old:
        count_dropped(db, Dropped.TOO_OLD if is_too_old else Dropped.OTHER_CLASS)
        if not is_ignored:
            _add_dropped(db, case_id, arrival, now, None if is_too_old else arrival.unsearched, most_images)
        reconcile(db, case_id, now)
        return case_id, Intake.TOO_OLD if is_too_old else Intake.UNSEARCHED
    return case_id, _add_claim(db, case_id, arrival, same_uid, now, most_images)


def enter_rejections(db: Db, note_uid: str, image_uids: Sequence[str], now: float) -> str | None:
    """Enter a rejection note from the PACS. Return a case whose images it names, if there is one."""
    histories.add_rejections(db, note_uid, image_uids)
    case_ids = [claim.case_id for uid in image_uids for claim in _claims_under(db, uid)]
    for uid in image_uids:
        query = "DELETE FROM images WHERE sop_instance_uid = ? AND +state = 'dropped' RETURNING case_id"
        for (case_id,) in db.execute(query, (uid,)).fetchall():
            case_ids.append(case_id)
            if images.of_study(db, case_id) or images.dropped(db, case_id):
                images.mark_coverage_stale(db, case_id)
            else:
                retractions.of_case(db, case_id, Retraction.REJECTED, now)
            images.reopen(db, case_id, now)
    for case_id in dict.fromkeys(case_ids):
        # Corrected copies may follow the note, so the study waits out its quiet period.
        db.execute("UPDATE cases SET last_received_at = ? WHERE id = ?", (now, case_id))
        reconcile(db, case_id, now)
    return next(iter(case_ids), None)


def find_case(db: Db, arrival: Arrival) -> CaseEntry | None:
    """Return the case of the object's study and patient.

    An archive may add an issuer that the modality left out, so a missing issuer matches any. Two issuers stay apart.
    """

    def case_under(issuer: str) -> CaseEntry | None:
        return db.first(CaseEntry, "SELECT * FROM cases WHERE key = ?", (arrival.key_under(issuer),))

    patient = arrival.patient
    if exact := case_under(patient.issuer):
        return exact
    if patient.issuer:
        without = case_under("")
        return without if without and without.issuer in ("", patient.issuer) else None
    query = "SELECT DISTINCT issuer FROM cases WHERE patient_id = ? AND issuer > ''"
    issuers = db.execute(query, (patient.patient_id,)).fetchall()
    found = [case for (issuer,) in issuers if (case := case_under(issuer))]
    if len(found) > 1:  # only an image that one of them has already can tell
        holders = {claim.case_id for claim in _claims_under(db, arrival.sop_instance_uid)}
        found = [case for case in found if case.id in holders]
    return found[0] if len(found) == 1 else None


def note_activity(db: Db, arrival: Arrival, now: float) -> str | None:
    """Restart the quiet period of the object's case without entering the object. Return that case, if there is one."""
    case = find_case(db, arrival)
    if case and (arrival.is_live or not case.sends_results):
        db.execute("UPDATE cases SET last_received_at = ? WHERE id = ?", (now, case.id))
    return case.id if case else None


def is_own_result(db: Db, sop_instance_uid: str) -> bool:
    """Return whether senod made the object with this UID."""
    return db.exists("SELECT 1 FROM results WHERE sop_instance_uid = ?", (sop_instance_uid,))


def count_dropped(db: Db, reason: Dropped) -> None:
    """Count an object that got Success and was not kept."""
    db.execute("INSERT INTO tally VALUES ('ignored', ?, 1)", (reason,))


def last_heard(db: Db) -> dict[str, int]:
    """Return the latest hour, counted from 1970, in which each sender has brought a fresh image."""
    query = "SELECT sender FROM sender_hours WHERE sender > ? ORDER BY sender LIMIT 1"
    latest = "SELECT max(hour) FROM sender_hours WHERE sender = ?"
    heard: dict[str, int] = {}
    while row := db.execute(query, (max(heard, default=""),)).fetchone():  # from sender to sender, with no scan
        heard[row["sender"]] = db.execute(latest, (row["sender"],)).fetchone()[0]
    return heard


def hours_heard(db: Db, sender: str) -> list[int]:
    """Return the hours in which a sender has brought fresh images, in order. A trigger keeps the last 60 weeks."""
    return [hour for (hour,) in db.execute("SELECT hour FROM sender_hours WHERE sender = ? ORDER BY hour", (sender,))]


def _open_case(db: Db, arrival: Arrival, now: float) -> CaseEntry:
    return db.one(
        CaseEntry,
        """INSERT INTO cases (id, key, study_key, accession, sender, sends_results, state,
                              created_at, last_received_at, hold_since)
           VALUES (?1, ?2, ?3, '', ?4, ?5, 'closed', ?6, ?6, ?6) RETURNING *""",
        (
            secrets.token_hex(6),
            arrival.key_under(arrival.patient.issuer),
            arrival.study_key,
            arrival.sender,
            arrival.is_live,
            now,
        ),
    )


def _note_arrival(db: Db, case: CaseEntry, arrival: Arrival, now: float, *, is_too_old: bool) -> None:
    """Restart the case's quiet period, open it again if it was withdrawn, and note whether its results are to be sent.

    If a study that was only fetched now comes live, its results are made anew, this time for the destinations.
    """
    db.execute(
        """UPDATE cases SET last_received_at = ?, state = iif(state = 'withdrawn', 'closed', state),
               study_key = iif(state = 'withdrawn', ?, study_key) WHERE id = ?""",
        (now, arrival.study_key, case.id),
    )
    patients.describe(db, case, arrival.patient)
    if case.sends_results != arrival.is_live and not is_too_old:
        db.execute("UPDATE cases SET sends_results = ?, fetched_at = NULL WHERE id = ?", (arrival.is_live, case.id))
        if arrival.is_live and _has_content(db, case.id):
            retractions.of_case(db, case.id, Retraction.SUPERSEDED, now)
            images.reopen(db, case.id, now)


def _add_claim(
    db: Db, case_id: str, arrival: Arrival, same_uid: list[ClaimEntry], now: float, most_images: int
) -> Intake:
    """Append the arrival to its history, unless it adds nothing or the study is full. `same_uid` are earlier claims."""
    same_bytes = next((claim for claim in same_uid if claim.digest == arrival.digest), None)
    if same_bytes and same_bytes.is_bulk and not arrival.is_bulk:  # it came in bulk, and is wanted now
        for table in ("claims", "images", "jobs"):
            db.execute(f"UPDATE {table} SET is_bulk = 0 WHERE case_id = ?", (case_id,))
    if same_bytes and (holder := _holder_without_image(db, same_bytes, arrival)):
        db.execute("UPDATE claims SET file = ? WHERE id = ?", (arrival.file, holder))
        reconcile(db, case_id, now)
        return Intake.COPY
    if same_bytes and _was_just_said(db, same_bytes, arrival):
        retention.refresh_case(db, case_id, now)
        return Intake.DUPLICATE
    # Copies have an allowance of their own, so that a full study can still be sent again.
    table, peers = ("claims", "state IN ('copy', 'conflict')") if same_uid else ("images", images.IN_STUDY)
    (taken,) = db.execute(f"SELECT count(*) FROM {table} WHERE case_id = ? AND +{peers}", (case_id,)).fetchone()
    if taken >= most_images:
        retention.refresh_case(db, case_id, now)
        return Intake.STUDY_FULL
    query = "DELETE FROM images WHERE sop_instance_uid = ? AND +state = 'dropped' AND +case_id = ?"
    db.execute(query, (arrival.sop_instance_uid, case_id))
    columns = {"study_key": arrival.study_key or None, "is_live": arrival.is_live, "file": arrival.file}
    columns |= {name: getattr(same_bytes, name) for name in _MEASURED} if same_bytes else {}
    claim_id = _insert(db, "claims", case_id, arrival, now, columns)
    reconcile(db, case_id, now)
    if not same_bytes:
        return Intake.COPY if same_uid else Intake.NEW
    (file,) = db.execute("SELECT file FROM claims WHERE id = ?", (claim_id,)).fetchone()
    if file is None:
        return Intake.DUPLICATE
    awaits_decoding = not same_bytes.is_measured or histories.unmeasured_in(db, same_bytes.study_key)
    return Intake.EARLY_DUPLICATE if awaits_decoding else Intake.COPY


def _holder_without_image(db: Db, same_bytes: ClaimEntry, arrival: Arrival) -> int | None:
    """Return the ID of a claim with these bytes that holds, but is in no study for want of a file.

    A claim can come to hold after its file has expired. The bytes that have just arrived then let it be analysed.
    """
    query = f"""SELECT id FROM claims WHERE sop_instance_uid = ? AND +digest = ? AND +file IS NULL AND is_live <= ?
                AND NOT EXISTS (SELECT 1 FROM images WHERE case_id = claims.case_id AND claim_id = claims.id
                                AND +{images.IN_STUDY})"""
    lacking = {number for (number,) in db.execute(query, (arrival.sop_instance_uid, arrival.digest, arrival.is_live))}
    if not lacking:
        return None
    standing, _ = histories.standing_of(db, same_bytes.case_id)
    holders = (each.holder.number for each in standing.exposures if each.holder)
    return next((number for number in holders if number in lacking), None)


def _was_just_said(db: Db, same_bytes: ClaimEntry, arrival: Arrival) -> bool:
    """Return whether this sender has sent these bytes before, and nobody has said otherwise of the exposure since.

    Such a claim could change nothing, so the history does not grow when a study is sent over and over.
    """
    standing, _ = histories.standing_of(db, same_bytes.case_id)
    known = next(claim for claim in standing.fates if claim.number == same_bytes.id)
    claims = next((each.claims for each in standing.exposures if known in each.claims), [known])
    for claim in sorted(claims, key=lambda each: -each.number):
        if (claim.digest, claim.sender, claim.is_live) == (arrival.digest, arrival.sender, arrival.is_live):
            return all(number <= claim.number for number in histories.unmeasured_in(db, same_bytes.study_key))
        if claim.is_live >= arrival.is_live and not says_the_same(claim, known):
            return False
    return False


def _add_dropped(db: Db, case_id: str, arrival: Arrival, now: float, image: Unsearched | None, most: int) -> None:
    """List an image that is not kept: one that is too old or, with `image`, a breast image of another class.

    The row has no file and no claim. It lets status, and for a breast image the report, say what was not searched.
    """
    dropped = "images WHERE case_id = ? AND +state = 'dropped'"
    earlier = db.execute(f"DELETE FROM {dropped} AND sop_instance_uid = ?", (case_id, arrival.sop_instance_uid))
    is_news = not earlier.rowcount
    if image is None:
        _insert(db, "images", case_id, arrival, now, {"state": "dropped", "reason": Dropped.TOO_OLD})
    elif db.execute(f"SELECT count(*) FROM {dropped}", (case_id,)).fetchone()[0] < most:
        columns = {
            "state": "dropped",
            "reason": image.reason,
            "view": image.view,
            "unsearched": image.model_dump_json(),
        }
        _insert(db, "images", case_id, arrival, now, columns)
        views = {member.view for member in images.of_study(db, case_id)}
        adds_view = not views or (image.view and image.view not in views)
        if is_news and adds_view:  # the last report would go on calling this view not received
            images.mark_coverage_stale(db, case_id)
            images.reopen(db, case_id, now)


def _insert(db: Db, table: str, case_id: str, arrival: Arrival, now: float, columns: Mapping[str, object]) -> int:
    """Insert the arrival as a row of `claims` or `images`, with these further columns, and return its ID."""
    values = {name: getattr(arrival, name) for name in _AS_ARRIVED}
    values |= {"case_id": case_id, "received_at": now, **columns}
    values["filing"] = arrival.filing and arrival.filing.model_dump_json()
    query = f"INSERT INTO {table} ({', '.join(values)}) VALUES (:{', :'.join(values)}) RETURNING id"
    return int(db.execute(query, values).fetchone()[0])


def _claims_under(db: Db, sop_instance_uid: str) -> list[ClaimEntry]:
    return db.all(ClaimEntry, "SELECT * FROM claims WHERE sop_instance_uid = ? ORDER BY id", (sop_instance_uid,))


def _is_study_live(db: Db, study_key: str) -> bool:
    return db.exists("SELECT 1 FROM claims WHERE study_key = ? AND is_live", (study_key,))


def _has_content(db: Db, case_id: str) -> bool:
    """Return whether a case has a claim, or a dropped breast image."""
    query = (
        "SELECT 1 FROM claims WHERE case_id = ?1 UNION SELECT 1 FROM images WHERE case_id = ?1 AND unsearched NOT NULL"
    )
    return db.exists(query, (case_id,))
