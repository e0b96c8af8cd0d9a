"""Store the events of a history, and read them back for `senod.identity` to judge.

A history is the claims, decisions and rejection notes of all cases that share an image UID, or a picture in one study.
A claim is *measured* once a worker has tried to decode it, and has recorded a hash of its pixels and what its header
says of them.
"""

import json
from collections.abc import Iterable, Sequence

from senod.identity import Claim, Decision, Event, Rejection, Standing, decide
from senod.ledger.database import Db, key_of
from senod.ledger.entries import ClaimEntry, ImageEntry
from senod_workers.contract import CopyJob, CopyOutcome, Filing, Likeness

AMONG = "IN (SELECT value FROM json_each(?))"
"""The condition that a column is one of a list, which is given as JSON."""


def cases_of(db: Db, case_id: str) -> list[str]:
    """Return the cases of a case's history, with that case first."""
    query = """WITH RECURSIVE linked (id) AS (
        SELECT ?
        UNION SELECT other.case_id FROM linked CROSS JOIN claims AS own ON own.case_id = linked.id
            CROSS JOIN claims AS other USING (sop_instance_uid)
        UNION SELECT other.case_id FROM linked CROSS JOIN claims AS own ON own.case_id = linked.id
            CROSS JOIN claims AS other USING (study_key, pixels) WHERE NOT (own.has_failed OR other.has_failed))
        SELECT id FROM linked"""
    return [linked for (linked,) in db.execute(query, (case_id,))]


def claims_of(db: Db, case_ids: Sequence[str]) -> dict[int, ClaimEntry]:
    """Return the claims of these cases by number, the oldest first."""
    query = f"""SELECT claims.*, filing IS NULL AND patient_id = '' AND patient_name = '' AS names_nobody
                FROM claims CROSS JOIN cases ON cases.id = case_id WHERE case_id {AMONG} ORDER BY claims.id"""
    return {row.id: row for row in db.all(ClaimEntry, query, (json.dumps(case_ids),))}


def events(db: Db, case_ids: Sequence[str], claims: dict[int, ClaimEntry]) -> list[Event]:
    """Return the history of these cases in order: their claims, with the decisions and rejection notes among them."""
    placed: list[tuple[int, Event]] = [(number, as_claim(row)) for number, row in claims.items()]
    for row in db.execute(f"SELECT * FROM decisions WHERE case_id {AMONG} ORDER BY id", (json.dumps(case_ids),)):
        keeps, refuses = (set(json.loads(row[column])) for column in ("keeps", "refuses"))
        placed.append((row["place"], Decision(row["case_id"], keeps, refuses)))
    uids = {key_of(claim.sop_instance_uid): claim.sop_instance_uid for claim in claims.values()}
    rejections = db.execute(f"SELECT * FROM rejections WHERE image_key {AMONG}", (json.dumps(list(uids)),))
    placed += [(row["place"], Rejection(uids[row["image_key"]])) for row in rejections]
    return [event for _, event in sorted(placed, key=lambda each: each[0])]


def standing_of(db: Db, case_id: str) -> tuple[Standing, dict[int, ClaimEntry]]:
    """Return what a case's history comes to, and the rows of its claims."""
    case_ids = cases_of(db, case_id)
    claims = claims_of(db, case_ids)
    return decide(events(db, case_ids, claims)), claims


def as_claim(row: ClaimEntry) -> Claim:
    """Return a row of `claims_of` as the rules know it."""
    return Claim(
        number=row.id,
        case_id=row.case_id,
        study=row.study_key or row.case_id,
        uid=row.sop_instance_uid,
        digest=row.digest,
        sender=row.sender,
        filing=filing_of(row),
        is_live=bool(row.is_live),
        names_nobody=bool(row.names_nobody),
        is_measured=bool(row.is_measured),
        pixels=row.pixels,
        shown=json.loads(row.likeness)["shown"] if row.likeness else {},
        has_failed=bool(row.has_failed),
        is_twin=bool(row.is_twin),
    )


def filing_of(row: ClaimEntry | ImageEntry) -> Filing:
    """Return how the header of a claim or an image files it. It is empty if the header could not be read."""
    return Filing.model_validate_json(row.filing or "{}")


def unmeasured_in(db: Db, study_key: str | None) -> list[int]:
    """Return the claims of a study that no worker has decoded yet. Each may be a known picture under a new UID."""
    query = "SELECT id FROM claims WHERE study_key = ? AND pixels IS NULL AND NOT is_measured"
    return [number for (number,) in db.execute(query, (study_key,))]


def add_decision(db: Db, decision: Decision) -> None:
    """Append an operator's decision."""
    db.execute(
        "INSERT INTO decisions (place, case_id, keeps, refuses) VALUES (?, ?, ?, ?)",
        (_next_place(db), decision.case_id, json.dumps(sorted(decision.keeps)), json.dumps(sorted(decision.refuses))),
    )


def add_rejections(db: Db, note_uid: str, image_uids: Iterable[str]) -> None:
    """Append what a rejection note from the PACS names. A note that comes again adds nothing."""
    place = _next_place(db)
    rows = [(key_of(uid), key_of(note_uid), place) for uid in image_uids]
    db.executemany("INSERT OR IGNORE INTO rejections VALUES (?, ?, ?)", rows)


def measure(db: Db, claim_id: int, likeness: Likeness | None, *, has_failed: bool) -> None:
    """Record what a worker has found in a claim's bytes, for every claim with those bytes.

    Bytes that were once measured without failure never count as failed: that would change what was decided since.
    """
    measured = db.execute(
        """UPDATE claims SET has_failed = ? AND (has_failed OR NOT is_measured), is_measured = 1
           WHERE (sop_instance_uid, digest) = (SELECT sop_instance_uid, digest FROM claims WHERE id = ?)
           RETURNING id, case_id, likeness IS NULL OR pixels IS NULL AS is_unknown""",
        (has_failed, claim_id),
    ).fetchall()
    for number, case_id, is_unknown in measured:
        db.execute("DELETE FROM jobs WHERE case_id = ? AND claim_id = ?", (case_id, number))
        if likeness and is_unknown:
            _set_likeness(db, likeness, "id = ?", number)


def copy_job(db: Db, claim_id: int) -> tuple[CopyJob, list[str]]:
    """Return the order to measure a claim, and its input files.

    Format 1 knew an image only by a fingerprint, so the worker also gets what it needs to compare the claim with those.
    """
    uid, file = db.execute("SELECT sop_instance_uid, file FROM claims WHERE id = ?", (claim_id,)).fetchone()
    of_format_1 = db.execute(
        """SELECT fingerprint,
               (SELECT analysis_file FROM images WHERE case_id = claims.case_id AND claim_id = claims.id)
           FROM claims WHERE sop_instance_uid = ? AND fingerprint IS NOT NULL AND likeness IS NULL ORDER BY id""",
        (uid,),
    ).fetchall()
    analyses = [analysis for _, analysis in of_format_1 if analysis]
    job = CopyJob(format_1_fingerprints={fingerprint for fingerprint, _ in of_format_1}, analysis_files=len(analyses))
    return job, [file, *analyses]


def measure_copy(db: Db, claim_id: int, outcome: CopyOutcome) -> None:
    """Record the outcome of a `copy_job`."""
    same_uid = "sop_instance_uid = (SELECT sop_instance_uid FROM claims WHERE id = ?)"
    for fingerprint, likeness in outcome.format_1_matches.items():
        _set_likeness(db, likeness, f"{same_uid} AND fingerprint = ? AND likeness IS NULL", claim_id, fingerprint)
    measure(db, claim_id, outcome.likeness, has_failed=False)


def erase(db: Db, case_ids: Sequence[str]) -> list[ClaimEntry]:
    """Delete the history of these cases, and return the claims that it had."""
    among = (json.dumps(case_ids),)
    db.execute(f"DELETE FROM decisions WHERE case_id {AMONG}", among)
    gone = db.all(ClaimEntry, f"DELETE FROM claims WHERE case_id {AMONG} RETURNING *", among)
    db.executemany("DELETE FROM rejections WHERE image_key = ?", [(key_of(row.sop_instance_uid),) for row in gone])
    return gone


def _next_place(db: Db) -> int:
    """Take a number from those of the claims, which puts all events in one order."""
    return int(db.execute("UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'claims' RETURNING seq").fetchone()[0])


def _set_likeness(db: Db, likeness: Likeness, condition: str, *values: object) -> None:
    db.execute(
        f"UPDATE claims SET likeness = ?, pixels = ?, view = ? WHERE {condition}",
        (likeness.model_dump_json(), likeness.pixels, likeness.side_and_view, *values),
    )
