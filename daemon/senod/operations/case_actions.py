"""What an operator can do to a case. Each function returns words that say what it did."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from senod.errors import SetupError
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry
from senod.ledger.queries import case_lists
from senod.ledger.results import deliveries, retractions
from senod.ledger.review import reviews
from senod.ledger.studies import cases, images, retention, withdrawals
from senod.ledger.work import reanalysis
from senod.operations import conflicts
from senod.operations.conflicts import Keep
from senod.reasons import Hold
from senod.settings.destinations import Destination
from senod_workers.words import counted


def fingerprint(db: Db, case: CaseEntry, action: str) -> str:
    """Return a hash of what an operator is shown before confirming an action, to tell if it then changes."""
    shown: list[object] = [case.state == "withdrawn"]
    if action.startswith("keep"):
        provenance = conflicts.of_case(db, case.id)
        shown += [provenance.conflict, provenance.returned]
    elif action == "tick_off":
        shown += [(result.destination, result.sop_instance_uid) for result in retractions.to_delete(db, case.id)]
    elif action == "dismiss":
        shown += [case.hold, case.doubt_id]
    elif action.startswith("withdraw"):
        erased = [case_lists.case_of(db, case_id) for case_id in erased_by(db, case, action)]
        shown += [(each.id, each.patient_id, each.patient_name, each.accession) for each in erased]
    return hashlib.sha256(repr(shown).encode()).hexdigest()[:32]


def erased_by(db: Db, case: CaseEntry, action: str) -> list[str]:
    """Return the cases that `withdraw` or `withdraw_for_good` would erase. This one is the first."""
    return withdrawals.cases_to_withdraw(db, case.id, for_good=action == "withdraw_for_good")


def retry(db: Db, case: CaseEntry, now: float) -> str:
    """Analyse failed images again, make a failed report again, and try waiting deliveries at once."""
    waiting = Counter(deliveries.hurry(db, case.id, now))
    failed = [image for image in images.of_study(db, case.id) if image.state == "failed" and image.file]
    for image in failed:
        images.admit(db, image, now)
    done = [f"{counted(len(failed), 'image')} will be analysed again"] if failed else []
    if case.state == "failed" and (case.expired_at is None or reviews.unreported(db, case.id)):
        images.reopen(db, case.id, now)
        done.append("the report will be made again")
    for destination, count in waiting.items():
        results = counted(count, "waiting result")
        if case.is_in_doubt:
            done.append(f"{results} will go to {destination} once the conflict is resolved")
        elif deliveries.is_paused(db, destination):
            done.append(f"{results} will go to {destination}, which is paused, once it is resumed")
        else:
            done.append(f"{results} will be tried now for {destination}")
    if not done:
        raise SetupError("its files have expired" if case.expired_at else "nothing in it has failed or waits")
    return "; ".join(done)


def lift_withdrawal(db: Db, case: CaseEntry, now: float) -> str:
    """Take a withdrawn study again if it is sent again, and try its waiting rejection notes at once."""
    if case.state != "withdrawn":
        raise SetupError("it is not withdrawn")
    deliveries.hurry(db, case.id, now)
    withdrawals.lift(db, case)
    return "no longer withdrawn: the study will be analysed if it is sent again"


def reanalyze(db: Db, case: CaseEntry, now: float) -> str:
    """Analyse the case's images again, behind fresh work, and replace their results."""
    if case.is_in_doubt:
        raise SetupError("it has a conflict: resolve that first")
    study, chosen = images.of_study(db, case.id), reanalysis.open_images(db, case.id)
    if not all(image.file for image in chosen):
        raise SetupError("its images have expired, so its results stay as they are")
    if not chosen:
        raise SetupError("its grade is signed, and only a new signature replaces it" if study else "it has no images")
    reanalysis.begin_in_bulk(db, case.id, chosen, now)
    stays = "; its signed grade stays" if len(chosen) < len(study) else ""
    return f"{counted(len(chosen), 'image')} will be analysed again, and the results replaced{stays}"


def resend(db: Db, case: CaseEntry, destinations: Sequence[Destination], now: float) -> str:
    """Queue the frozen results again, unchanged. Those that were taken back never go again."""
    if case.is_in_doubt:
        raise SetupError("nothing is sent while it has a conflict: resolve that first")
    results, taken_back, expired = retractions.sort_results(db, case.id)
    if not results:
        fate = "deleted" if expired else "taken back"
        raise SetupError(f"its results have been {fate}" if taken_back or expired else "it has no results")
    count = deliveries.enqueue(db, results, destinations, now, is_bulk=False)
    if not count:
        raise SetupError("no destination takes its results: check the settings, or name one with --to")
    cases.make_live(db, case.id)
    return f"{counted(count, 'result')} queued for {', '.join(destination.name for destination in destinations)}"


def dismiss(db: Db, case: CaseEntry) -> str:
    """Give up on what failed or waits. A review is given up only once nothing else holds the case."""
    reason = retention.hold(db, case.id)
    if reason not in retention.NEEDS_A_PERSON:
        raise SetupError(reason.sentence if reason else "nothing in it has failed or waits")
    cases.dismiss(db, case.id, gives_up_review=reason is Hold.REVIEW)
    stopped = deliveries.stop(db, case.id)
    fate = "but kept for review" if retention.hold(db, case.id) is Hold.REVIEW else "and free to expire"
    if reviews.unreported(db, case.id):
        fate += "; its signed grade is kept, and not sent until `senod retry`"
    return f"dismissed, {fate}" + (f"; {counted(stopped, 'result')} will not be sent" if stopped else "")


def resolve(db: Db, case: CaseEntry, now: float, keep: Keep) -> str:
    """Settle the case's conflict for one patient.

    Without a conflict, keeping the old brings back a header that was corrected and then came again.
    """
    provenance = conflicts.of_case(db, case.id)
    conflict = provenance.conflict
    if case.is_in_doubt and (conflict is None or conflict.is_comparing):
        raise SetupError("a copy of it is still being compared: look again once a worker has done that")
    if conflict is None and keep == "old" and provenance.returned:
        conflicts.bring_back(db, case.id, provenance.returned, now)
        return f"{counted(len(provenance.returned), 'old header')} kept; any result that this makes wrong is taken back"
    if conflict is None:
        raise SetupError("it has no conflict")
    choice = conflict.choice(keep)
    if choice is None:
        raise SetupError("that patient is not among its candidates")
    conflicts.keep(db, case.id, choice.number, now)
    lines = [f"kept {choice.patient}. {choice.outcome} Any result that this makes wrong is taken back"]
    for case_id in (case.id, *provenance.other_cases):
        if next_conflict := conflicts.of_case(db, case_id).conflict:
            views = ", ".join(next_conflict.views)
            lines.append(f"Case {case_id} has more images ({views}), and sends nothing until you resolve it too.")
    return "\n".join(lines)


def tick_off(db: Db, case: CaseEntry) -> str:
    """Take the case's wrong results off the list of what to delete by hand."""
    listed = _wrong_results(db, [case.id])
    if not retractions.tick_off(db, case.id):
        raise SetupError("none of its results is listed for deletion")
    return "\n".join([f"{counted(len(listed), 'wrong result')} ticked off as deleted", *listed])


def withdraw(db: Db, case: CaseEntry, now: float, *, for_good: bool) -> str:
    """Withdraw the case with its history. Say what that stopped, and what the destinations may still show."""
    done = withdrawals.withdraw(db, case.id, now, for_good=for_good)
    lines = [
        f"withdrawn, with {counted(done.images, 'image')}; {counted(done.stopped_results, 'waiting result')} stopped"
    ]
    lines += [f"Case {other} had the same images, and is withdrawn too." for other in done.case_ids[1:]]
    if done.spares_corrections:
        lines.append("Its corrected images are analysed if they are sent again. --for-good refuses those too.")
    sent = _wrong_results(db, done.case_ids)
    lines.append("Check that these go from the destinations, or delete them there:" if sent else "No result was sent.")
    return "\n".join(lines + sent)


def _wrong_results(db: Db, case_ids: Sequence[str]) -> list[str]:
    return [
        f"  {result.destination}  {result.kind}  {result.sop_instance_uid}"
        + ("" if result.delivered_at else "  (offered, not acknowledged)")
        + ("" if result.note else "  (no rejection note)")
        for case_id in case_ids
        for result in reversed(retractions.to_delete(db, case_id))
    ]
