"""Make the ledger agree with the standing of a history. Every change of whose an image is passes through here.

`senod.identity` works out the standing from the whole history. This module compares it with the rows, and changes what
differs, so it can be run at any time and any number of times.

The results of an image that leaves its study are taken back at once. Those of a corrected image are held back until the
study is complete, since its sender may be about to change it back. `retractions.of_corrections` then checks them.
"""

import json
from collections.abc import Sequence

import structlog

from senod.identity import Claim, Doubt, Exposure, Fate, Question, Standing, decide, differences, question_of
from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ClaimEntry, ImageEntry
from senod.ledger.results import notes, retractions
from senod.ledger.review import reviews
from senod.ledger.studies import histories, images, patients, retention
from senod.ledger.studies.histories import AMONG
from senod.reasons import SetAside
from senod_workers.contract import Retraction
from senod_workers.reasons import Reason

log = structlog.get_logger()

_LISTED: dict[Fate, tuple[str | None, str | None]] = {
    Fate.HOLDS: (None, None),
    Fate.DISPUTES: ("conflict", Reason.CONFLICT),
    Fate.WAITS: ("copy", None),
    Fate.REPEATS: ("repeat", None),
    Fate.SPARE: ("repeat", None),
    Fate.CORRECTED: ("replaced", SetAside.CORRECTED),
    Fate.MENDED: ("replaced", None),
    Fate.LOST: ("replaced", SetAside.LOST_CONFLICT),
    Fate.REJECTED: ("replaced", SetAside.REJECTED),
    Fate.ONLY_FETCHED: ("replaced", SetAside.ONLY_FETCHED),
    Fate.LONE_TWIN: ("replaced", Reason.TWIN),
}
"""The state and the reason under which status lists a claim."""

_CAUSES: dict[Fate | None, Retraction] = {
    Fate.REJECTED: Retraction.REJECTED,
    Fate.LONE_TWIN: Retraction.CORRECTED,
    Fate.ONLY_FETCHED: Retraction.SUPERSEDED,
}
"""Why the results of a claim that has left its study are taken back, unless it has lost a conflict."""


class _ImageRow(ImageEntry):
    """An image that shows a claim, which is any but a dropped one."""

    claim_id: int
    is_member: bool
    """It is in its study now."""


def reconcile(db: Db, case_id: str, now: float) -> None:
    """Bring the images, cases, jobs and results of a case's history up to date. Call it after each event."""
    case_ids = histories.cases_of(db, case_id)
    for each in case_ids:
        finish_migration(db, each, now)
    claims = histories.claims_of(db, case_ids)
    standing = decide(histories.events(db, case_ids, claims))
    _place_exposures(db, case_ids, standing, claims, now)
    _settle_claims(db, standing, claims, now)
    question = question_of(standing)
    for each in case_ids:
        patients.refresh(db, each, standing, now)
        _note_doubt(db, each, standing, question, now)
        retention.refresh_case(db, each, now)
        notes.order_jobs(db, each, now)


def finish_migration(db: Db, case_id: str, now: float) -> None:
    """Fill in what a case lacks if an earlier release stored it. This is the one way into `old_formats`."""
    query = "SELECT is_format_1 FROM cases WHERE id = ? AND (is_format_1 OR study_key IS NULL)"
    if row := db.execute(query, (case_id,)).fetchone():
        from senod.ledger.studies import old_formats  # it loads pydicom, which few commands need

        old_formats.complete(db, case_id, now, is_format_1=row["is_format_1"])


def _place_exposures(
    db: Db, case_ids: Sequence[str], standing: Standing, claims: dict[int, ClaimEntry], now: float
) -> None:
    """Give each exposure that has a holder one row of `images`, in the holder's case. Set all other rows aside."""
    query = f"SELECT *, {images.IN_STUDY} AS is_member FROM images WHERE case_id {AMONG} AND claim_id IS NOT NULL"
    rows = db.all(_ImageRow, query, (json.dumps(case_ids),))
    fates = {claim.number: fate for claim, fate in standing.fates.items()}
    by_claim: dict[int, list[_ImageRow]] = {}
    for each in rows:
        by_claim.setdefault(each.claim_id, []).append(each)
    unplaced = {row.id: row for row in rows if row.is_member}
    for exposure in standing.exposures:
        if (holder := exposure.holder) is None:
            continue
        has_file = bool(claims[holder.number].file)
        own = _rows_of(exposure, holder, by_claim, has_file=has_file)
        row = own[0] if own else None
        if row and row.is_member and row.claim_id == holder.number:
            images.note_precedence(db, row, exposure.corrected_at or None)
        elif has_file:
            _show(db, row, exposure, claims, fates[row.claim_id] if row else None, now)
        else:  # it has expired, and cannot be analysed
            continue
        if row is None:
            continue
        unplaced.pop(row.id, None)
        for other in (each for each in own[1:] if each.is_member):
            _hand_over(db, other, row.id, now)
            if other.reported_in is None and not other.is_kept:
                images.remove(db, unplaced.pop(other.id), now)  # it came under a new UID
    for row in unplaced.values():
        retractions.of_image(db, row, _CAUSES.get(fates[row.claim_id], Retraction.LOST_CONFLICT), now)
        images.set_aside(db, row, now)


def _rows_of(
    exposure: Exposure, holder: Claim, by_claim: dict[int, list[_ImageRow]], *, has_file: bool
) -> list[_ImageRow]:
    """Return the rows that show an exposure, with the one that is to stay first.

    A picture that comes under a new UID has a second row until it has been decoded and recognised. Release 0.2.0 may
    even have reported both. A signed row stays before a reported one, and that before the oldest. But if the holder's
    file has expired, no other row can be made to show it, so the one that shows it already stays.
    """

    def rank(row: _ImageRow) -> tuple[bool, ...]:
        shows_holder = bool(row.is_member) and row.claim_id == holder.number
        is_reported = bool(row.is_member and row.reported_in)
        is_signed = is_reported and bool(row.is_kept)
        return shows_holder and not has_file, is_signed, is_reported and shows_holder, is_reported

    numbers = {claim.number for claim in exposure.claims if claim.is_damaged or claim.pixels == holder.pixels}
    own = [row for number in numbers for row in by_claim.get(number, ())]
    return sorted(own, key=lambda row: (rank(row), -row.id), reverse=True)


def _hand_over(db: Db, duplicate: ImageEntry, image_id: int, now: float) -> None:
    """Move the verdicts, grades and signatures from an exposure's duplicate row to the row that stays.

    Of a reader who has judged both, the judgement of the row that stays counts.
    """
    image, ids = db.get(ImageEntry, image_id), (image_id, duplicate.id)
    for table in ("verdicts", "blind_grades"):
        db.execute(f"UPDATE OR IGNORE {table} SET image_id = ? WHERE image_id = ?", ids)
    if not image.file:  # nothing is left to keep, or to report a signature from
        return
    db.execute("UPDATE OR IGNORE kept_images SET image_id = ? WHERE image_id = ?", ids)
    if db.execute("UPDATE reviews SET image_id = ? WHERE image_id = ?", ids).rowcount:
        db.execute("UPDATE images SET is_kept = 1 WHERE id = ?", (image_id,))
        reviews.follow(db, image)
        images.reopen(db, image.case_id, now)


def _show(
    db: Db, row: _ImageRow | None, exposure: Exposure, claims: dict[int, ClaimEntry], fate: Fate | None, now: float
) -> None:
    """Have an exposure's row, or a new one, show the claim that now holds, and order its analysis.

    `fate` is that of the claim that the row showed until now. If the row moves to another case, its results are taken
    back and its signatures go with it. If it stays, its results are held back until they have been checked.
    """
    holder = exposure.in_force[0]
    # The first sender, usually the modality, decides how it is analysed and routed, whoever has sent it since.
    first = next(claim for claim in exposure.claims if claim.is_live == holder.is_live)
    stays = row is not None and row.is_member and row.case_id == holder.case_id
    if row and row.is_member and not stays:
        retractions.of_image(db, row, _CAUSES.get(fate, Retraction.LOST_CONFLICT), now, replaced_in=holder.case_id)
    image = images.show(db, row, claims[holder.number], claims[first.number], exposure.corrected_at or None)
    fields = {"case_id": holder.case_id, "image_id": image.id}
    if row and stays:
        retractions.await_check(db, row)
        # Its overlay may have been taken back after its file had expired, and so could not be drawn again until now.
        lacks_results = not row.file and row.state == "analysed" and retractions.has_none_standing(db, row.id)
        images.admit(db, image, now, is_reported=row.is_reported and row.state != "failed" and not lacks_results)
    else:
        reviews.follow(db, image)
        images.admit(db, image, now)
    if row and row.case_id != holder.case_id:
        images.reopen(db, row.case_id, now)
    if row and fate is Fate.CORRECTED:
        changes = differences(histories.as_claim(claims[row.claim_id]), holder)
        log.warning("image_corrected", **fields, fields=[change.field for change in changes])
    elif holder is not first:
        log.info("image_replaced", **fields)


def _settle_claims(db: Db, standing: Standing, claims: dict[int, ClaimEntry], now: float) -> None:
    """Store each claim's fate for status, order the decoding of unknown ones, and give up the files of mere repeats."""
    in_no_study = {claim for each in standing.exposures if each.holder is None for claim in each.claims}
    being_analysed = {each.holder.digest for each in standing.exposures if each.holder}
    listed_digests = set(being_analysed)
    for claim, fate in standing.fates.items():
        row, (state, reason) = claims[claim.number], _LISTED[fate]
        if fate is Fate.REPEATS and claim.digest in listed_digests:
            state = None  # status lists the same bytes only once
        elif not claim.is_measured and claim.digest not in being_analysed:
            state, reason = "copy", None
            _order_measuring(db, row, list(claims.values()), now)
        elif fate is Fate.LOST and claim in in_no_study:
            reason = SetAside.OTHER_PATIENT
        listed_digests.add(claim.digest)
        if (state, reason) != (row.state, row.reason):
            db.execute("UPDATE claims SET state = ?, reason = ? WHERE id = ?", (state, reason, claim.number))
            _log_fate(claim, fate, state, standing)
        if row.file and claim.is_measured and fate in (Fate.REPEATS, Fate.ONLY_FETCHED):
            # Until the earlier claims of its study are decoded, it may yet turn out to say something new.
            may_count_yet = any(number < claim.number for number in histories.unmeasured_in(db, row.study_key))
            if not may_count_yet:
                trash.claim(db, row)


def _order_measuring(db: Db, claim: ClaimEntry, history: Sequence[ClaimEntry], now: float) -> None:
    """Order the job that decodes a claim. That of a bulk claim is fresh work too, if a fresh case waits for it."""
    query = "SELECT 1 FROM cases WHERE id = ? AND hold IN ('in_progress', 'undelivered')"
    fresh_cases = {each.case_id for each in history if not each.is_bulk and claim.is_live}
    is_bulk = claim.is_bulk and not any(db.exists(query, (case_id,)) for case_id in fresh_cases)
    db.execute(
        """INSERT INTO jobs (kind, case_id, claim_id, is_bulk, created_at, due_at) SELECT 'copy', ?1, ?2, ?3, ?4, ?4
           WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE case_id = ?1 AND claim_id = ?2)""",
        (claim.case_id, claim.id, is_bulk, now),
    )


def _log_fate(claim: Claim, fate: Fate, state: str | None, standing: Standing) -> None:
    if state == "repeat":
        log.info("copy_recognised", case_id=claim.case_id, claim_id=claim.number)
    elif state == "conflict":
        holder = next(each.in_force[0] for each in standing.exposures if claim in each.claims)
        log.error("image_conflict", case_id=claim.case_id, claim_id=claim.number, earlier_case_id=holder.case_id)
    elif state == "replaced" and fate is Fate.ONLY_FETCHED:
        log.warning("fetched_copy_differs", case_id=claim.case_id, claim_id=claim.number)


def _note_doubt(db: Db, case_id: str, standing: Standing, question: Question | None, now: float) -> None:
    """Store whether a case is in doubt, which stops its reports and deliveries. Once settled, it is reported again."""
    doubt = question.doubts.get(case_id) if question else None
    at_stake = [claim.number for each in question.exposures for claim in each.in_force] if question and doubt else []
    doubt_id = max(at_stake, default=None)
    is_in_doubt = bool(doubt) or case_id in standing.cases_waiting()
    case = db.get(CaseEntry, case_id)
    if (doubt, doubt_id, is_in_doubt) == (case.open_doubt, case.doubt_id, case.is_in_doubt):
        return
    # A dismissal covers only the claims that the operator saw.
    is_dismissed = case.is_dismissed and (doubt_id or 0) <= (case.doubt_id or 0)
    db.execute(
        "UPDATE cases SET open_doubt = ?, doubt_id = ?, is_in_doubt = ?, is_dismissed = ? WHERE id = ?",
        (doubt, doubt_id, is_in_doubt, is_dismissed, case_id),
    )
    if case.open_doubt and not doubt:
        images.reopen(db, case_id, now)
    elif doubt in (Doubt.TWO_PEOPLE, Doubt.LEFT_BEHIND) and doubt != case.open_doubt:
        log.error("image_conflict", case_id=case_id, reason=Reason.TWO_PATIENTS)
