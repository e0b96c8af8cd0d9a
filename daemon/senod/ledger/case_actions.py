"""What an operator can do to a case. Each function returns a line that says what it did."""

from collections.abc import Sequence

from senod.errors import SetupError
from senod.ledger import copies, deliveries, images, patients, retention, reviews, trash
from senod.ledger.database import Db, Row
from senod.reasons import Hold
from senod.settings.destinations import Destination


def retry(db: Db, case: Row, now: float) -> str:
    """Analyse failed images again, make a failed report again, and try waiting deliveries at once."""
    if case["state"] == "withdrawn":
        db.execute("UPDATE cases SET state = 'closed' WHERE id = ?", (case["id"],))
        return "no longer withdrawn: the study will be analysed if it is sent again"
    failed = [image for image in images.of_study(db, case["id"]) if image["state"] == "failed" and image["file"]]
    for image in failed:
        images.admit(db, image, now)
    done = [f"{len(failed)} image(s) will be analysed again"] if failed else []
    if case["state"] == "failed" and (case["expired_at"] is None or reviews.unreported(db, case["id"])):
        images.reopen(db, case["id"], now)
        done.append("the report will be made again")
    if count := deliveries.hurry(db, case["id"], now):
        done.append(f"{count} waiting result(s) will be tried now")
    if not done:
        raise SetupError("its files have expired" if case["expired_at"] else "nothing in it has failed or waits")
    return "; ".join(done)


def resend(db: Db, case: Row, destinations: Sequence[Destination], now: float) -> str:
    """Queue the frozen results again, unchanged."""
    query = "SELECT * FROM results WHERE case_id = ? AND +file IS NOT NULL ORDER BY id"
    results = db.execute(query, (case["id"],)).fetchall()
    if not results:
        raise SetupError("its results have been deleted" if case["revision"] else "it has no results")
    count = deliveries.enqueue(db, results, destinations, now, is_bulk=False)
    if not count:
        raise SetupError("no destination takes its results: check the settings, or name one with --to")
    db.execute("UPDATE cases SET is_dismissed = 0 WHERE id = ?", (case["id"],))
    return f"{count} result(s) queued for {', '.join(destination.name for destination in destinations)}"


def dismiss(db: Db, case: Row) -> str:
    """Give up on what failed or waits. A review is given up only once nothing else holds the case."""
    reason = retention.hold(db, case["id"])
    if reason not in retention.NEEDS_A_PERSON:
        raise SetupError(reason.sentence if reason else "nothing in it has failed or waits")
    db.execute("UPDATE cases SET is_dismissed = 1 WHERE id = ?", (case["id"],))
    db.execute("UPDATE images SET is_dismissed = 1 WHERE case_id = ?", (case["id"],))
    if reason is Hold.REVIEW:
        db.execute("UPDATE images SET needs_review = 0 WHERE case_id = ?", (case["id"],))
    stopped = deliveries.stop(db, case["id"])
    fate = "but kept for review" if retention.hold(db, case["id"]) is Hold.REVIEW else "and free to expire"
    if reviews.unreported(db, case["id"]):
        fate += "; its signed grade is kept, and not sent until `senod retry`"
    return f"dismissed, {fate}" + (f"; {stopped} result(s) will not be sent" if stopped else "")


def resolve(db: Db, case: Row, now: float, *, keep_new: bool) -> str:
    """Settle every conflict of the case for the earlier image, or for the latest copy."""
    query = "SELECT * FROM images WHERE case_id = ? AND +state = 'conflict' AND +file IS NOT NULL ORDER BY id"
    conflicts = db.execute(query, (case["id"],)).fetchall()
    if not conflicts:
        raise SetupError("it has no conflict")
    latest = {image["sop_instance_uid"]: image for image in conflicts}
    for image in conflicts:
        if keep_new and image is latest[image["sop_instance_uid"]]:
            copies.prefer(db, image, now)
        else:
            copies.set_aside(db, image)
    return f"{len(latest)} new image(s) " + ("will be analysed and reported" if keep_new else "set aside")


def withdraw(db: Db, case: Row, now: float) -> str:
    """Stop all work, and erase all but the case's hash and the UIDs of its results."""
    case_id = case["id"]
    stopped = deliveries.stop(db, case_id)
    db.execute("DELETE FROM jobs WHERE case_id = ?", (case_id,))
    db.execute("DELETE FROM reviews WHERE case_id = ?", (case_id,))
    for (image_id,) in db.execute("SELECT id FROM images WHERE case_id = ?", (case_id,)).fetchall():
        trash.preview_of(db, image_id)
    gone = db.execute("DELETE FROM images WHERE case_id = ? RETURNING *", (case_id,)).fetchall()
    trash.add(db, *(image[column] for image in gone for column in ("file", "analysis_file")))
    db.execute("UPDATE results SET is_kept = 0 WHERE case_id = ?", (case_id,))
    trash.pixels_of(db, case_id)
    patients.forget(db, case)
    db.execute(
        """UPDATE cases SET state = 'withdrawn', reason = NULL, is_dismissed = 0, has_mammograms = 0,
           has_photographs = 0, withdrawn_revision = revision WHERE id = ?""",
        (case_id,),
    )
    for image in gone:  # the same images under the right patient are in conflict with nothing now
        copies.judge(db, image["sop_instance_uid"], now)
    lines = [f"withdrawn: {len(gone)} image(s) erased, {stopped} waiting result(s) stopped"]
    sent = db.execute(
        """SELECT * FROM results JOIN deliveries ON result_id = results.id
           WHERE case_id = ? AND was_offered ORDER BY destination, results.id""",
        (case_id,),
    ).fetchall()
    lines.append("Remove these from the destinations:" if sent else "No result had been sent.")
    lines += [
        f"  {row['destination']}  {row['kind']}  {row['sop_instance_uid']}"
        + ("" if row["delivered_at"] else "  (offered, not acknowledged)")
        for row in sent
    ]
    return "\n".join(lines)
