"""What `senod status` knows: a read-only summary of the ledger, or the story of one case."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from senod.identity import Doubt
from senod.ledger.access import audit
from senod.ledger.database import Db, read_only
from senod.ledger.entries import CaseEntry, FailureEntry, ImageEntry, ResultState
from senod.ledger.queries import case_queries, queues
from senod.ledger.results import retractions, worklists
from senod.ledger.results.retractions import WrongResult
from senod.ledger.studies import retention, withdrawals
from senod.operations import case_actions, conflicts
from senod.operations.conflicts import Conflict
from senod.operations.fetch_orders import fetch_reports
from senod.operations.health.alerts import alert_reports, overdue_reviews, stored_checkup
from senod.reasons import Hold, explain
from senod.settings.loading import Settings
from senod.storage.lock import is_locked
from senod.storage.spool import RESULTS, Spool
from senod_workers.contract import Retraction
from senod_workers.reasons import Reason

Report = dict[str, Any]
"""A part of what `senod status --json` prints. Its keys are public."""


def read_status(settings: Settings, now: float, *, limit: int) -> Report:
    """List the latest `limit` cases and failures. The totals cover all."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        states, holds = queues.tallies(db, "cases"), queues.tallies(db, "holds")
        latest = case_queries.latest_cases(db, limit)
        return {
            "daemon_running": is_locked(settings.data_dir),
            "alerts": alert_reports(db, stored_checkup(db, settings, now), settings, now),
            "totals": {
                "cases": sum(states.values()),
                "unfinished_cases": holds.get(Hold.IN_PROGRESS, 0),
                "failures": case_queries.count_failures(db),
                "to_delete": retractions.count_to_delete(db),
                "images": queues.tallies(db, "images"),
                "ignored": queues.tallies(db, "ignored"),
                "held": holds,
            },
            "jobs": _jobs(db, now),
            "destinations": _destinations(db, settings, now),
            "fetches": fetch_reports(db, settings),
            "cases": [case_summary(db, row, settings) for row in latest],
            "failures": [_failure(db, row) for row in case_queries.latest_failures(db, limit)],
            "to_delete": [_to_delete(row) for row in retractions.to_delete(db, limit=limit)],
            "erasures": [
                {"case_id": each.case_id, "remains": _remains(db, each.case_id)} for each in withdrawals.unfinished(db)
            ],
        }


def read_cases(settings: Settings, asked: str) -> Report:
    """Return all that is known of the case with this ID, or of each with this accession number."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        found = case_queries.named_cases(db, asked) if asked and asked.isprintable() else []
        return {"cases": [case_story(db, case, settings) for case in found]}


def case_story(db: Db, case: CaseEntry, settings: Settings) -> Report:
    """Return a case's summary with its conflicts, corrections, deliveries and audit trail."""
    return case_summary(db, case, settings) | _history(db, case.id)


def held_cases(settings: Settings, holds: Sequence[str], now: float) -> list[str]:
    """Return the cases that are kept for one of these reasons. Of those that await review, only the overdue count."""
    case_ids = []
    with read_only(Spool(settings.data_dir).ledger) as db:
        for hold in map(Hold, holds):
            if hold is Hold.REVIEW:
                case_ids += overdue_reviews(db, settings, now)
            else:
                case_ids += retention.held_since(db, hold, sys.float_info.max)
    return case_ids


def cases_to_delete(settings: Settings) -> list[str]:
    """Return the cases with wrong results that a destination may still show."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        return list(dict.fromkeys(result.case_id for result in retractions.to_delete(db)))


def _moment(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).astimezone().isoformat(timespec="seconds")


def _why(reason: str | None) -> Report:
    return {"reason": reason, "explanation": reason and explain(reason)}


def _jobs(db: Db, now: float) -> Report:
    fresh, bulk = queues.of_jobs(db, now, is_bulk=False), queues.of_jobs(db, now, is_bulk=True)
    ages = [queue.oldest_s for queue in (fresh, bulk) if queue.oldest_s is not None]
    return {
        "waiting": fresh.waiting + bulk.waiting,
        "bulk_waiting": bulk.waiting,
        "running": queues.running_jobs(db),
        "oldest_waiting_s": max(ages, default=None),
    }


def _destinations(db: Db, settings: Settings, now: float) -> list[Report]:
    configured = [destination.name for destination in settings.destinations]
    return [
        {
            "name": name,
            "configured": name in configured,
            "paused": queue.is_paused,
            "waiting": queue.waiting,
            "oldest_waiting_s": queue.oldest_s,
        }
        for name, queue in queues.of_destinations(db, configured, now).items()
    ]


def case_summary(db: Db, case: CaseEntry, settings: Settings) -> Report:
    """Return where a case stands, and what became of each of its images."""
    images = case_queries.all_images(db, case.id)
    results, on_disk, undelivered = case_queries.count_results(db, case.id)
    has_two_patients = case.open_doubt in (Doubt.TWO_PEOPLE, Doubt.LEFT_BEHIND) and case.state == "closed"
    is_counting_down = case.hold is None and case.expired_at is None
    return {
        "id": case.id,
        "accession": case.accession,
        "sender": case.sender,
        "received": _moment(case.created_at),
        "state": _state(case, images, undelivered),
        **_why(Reason.TWO_PATIENTS if has_two_patients else case.reason),
        "revision": case.revision,
        "exam": _exam(db, case.id),
        "images": [_image(image) for image in images],
        "results": results,
        "undelivered": undelivered,
        "is_held_back": bool(case.is_in_doubt),
        "results_folder": str(settings.data_dir / RESULTS / case.id) if on_disk else None,
        "hold": case.hold,
        "expires": _moment(case.hold_since + settings.retention.days * 86_400) if is_counting_down else None,
        "expired": _moment(case.expired_at),
        "awaits_review": bool(case.awaits_review),
        "is_signed": any(image.is_kept for image in images),
    }


def _exam(db: Db, case_id: str) -> Report | None:
    """Describe what the latest report says of a case's mammograms, if there is one."""
    flag = worklists.latest_flag(db, case_id)
    return flag.model_dump(mode="json", include={"state", "score", "has_strong_mark"}) if flag else None


def _image(image: ImageEntry) -> Report:
    return {
        "id": image.id,
        "topic": image.topic,
        "view": image.view,
        "state": image.state,
        **_why(image.reason),
        "findings": json.loads(image.findings) if image.state == "analysed" else None,
        "received": _moment(image.received_at),
    }


def _history(db: Db, case_id: str) -> Report:
    provenance = conflicts.of_case(db, case_id)
    conflict = provenance.conflict
    return {
        "deliveries": [_delivery(db, row) for row in case_queries.results_and_deliveries(db, case_id)],
        "actions": [
            {
                "action": row.action,
                "account": row.account,
                "subject": row.subject,
                "time": _moment(row.time),
            }
            for row in audit.of_case(db, case_id)
        ],
        "shares_images_with": provenance.other_cases,
        "conflicts": _conflicts(conflict) if conflict else [],
        "candidates": [
            {**asdict(each), "received_at": _moment(each.received_at), "patient": each.patient, "outcome": each.outcome}
            for each in (conflict.choices if conflict else [])
        ],
        "corrections": [
            {**asdict(each), "images": len(each.views), "time": _moment(each.time)} for each in provenance.corrections
        ],
        "has_earlier_header_again": bool(provenance.returned),
        "to_delete": [_to_delete(row) for row in reversed(retractions.to_delete(db, case_id))],
        "erasure": _remains(db, case_id),
    }


def _conflicts(conflict: Conflict) -> list[Report]:
    """Describe how each later patient of a conflict differs from the first."""
    old, *others = conflict.choices
    return [
        {
            "reason": Reason.CONFLICT if conflict.doubt is Doubt.CONFLICT else Reason.TWO_PATIENTS,
            "explanation": conflict.doubt.sentence,
            "view": ", ".join(conflict.views),
            "is_comparing": conflict.is_comparing,
            "old_case_id": old.case_id,
            "new_case_id": new.case_id,
            "differences": [vars(change) for change in new.differences],
        }
        for new in others or [old]
    ]


def _delivery(db: Db, row: ResultState) -> Report:
    times = [
        {"time": _moment(each.time), "attempts": each.attempts, "warning": each.warning}
        for each in case_queries.acknowledgements(db, row.id, row.destination)
    ]
    moments = {"created_at": _moment(row.created_at), "delivered_at": _moment(row.delivered_at)}
    return {**vars(row), **_why(row.reason), **moments, "acknowledgements": times}


def _to_delete(result: WrongResult) -> Report:
    why = Retraction(result.wrong_because).sentence
    return {**asdict(result), "delivered_at": _moment(result.delivered_at), "explanation": why}


def _remains(db: Db, case_id: str) -> list[Report] | None:
    """Describe what is left of a withdrawn case, or return None if no erasure is under way."""
    remains = withdrawals.remains_of(db, case_id)
    return None if remains is None else [{"reason": what, "explanation": what.sentence} for what in remains]


def _state(case: CaseEntry, images: Sequence[ImageEntry], undelivered: int) -> str:
    """Return one word for a case. It is `done` only if nothing in it failed."""
    states = {"analysed" if image.is_kept else image.state for image in images}
    if case.is_dismissed:
        return "dismissed"
    if case.state != "closed":
        return case.state
    if case.is_in_doubt:
        return "conflict" if case.open_doubt else "analysing"
    if undelivered:
        return "delivering"
    if "failed" in states:
        return "partial" if "analysed" in states else "failed"
    if "analysed" in states:
        return "done"
    return "replaced" if states - {"repeat"} == {"replaced"} else "skipped"


def _failure(db: Db, row: FailureEntry) -> Report:
    """Describe a failure. Of a conflict only the names of what differs are given; the case has the values."""
    failure: Report = {
        "case_id": row.case_id,
        "accession": row.accession,
        "subject": row.subject,
        "comment": row.comment,
        "time": _moment(row.time),
        **_why(row.reason),
        "differs": [],
    }
    is_doubt = row.reason in (Reason.CONFLICT, Reason.TWO_PATIENTS)
    if is_doubt and (conflict := conflicts.of_case(db, row.case_id).conflict):
        fields = dict.fromkeys(change.field for choice in conflict.choices for change in choice.differences)
        failure |= {"subject": ", ".join(conflict.views), "explanation": conflict.doubt.sentence, "differs": [*fields]}
    return failure


def read_to_confirm(settings: Settings, case_id: str, action: str) -> tuple[Report, str]:
    """Return the `story_to_confirm` of the case with this ID."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        (case,) = case_queries.named_cases(db, case_id)
        return story_to_confirm(db, case, settings, action)


def story_to_confirm(db: Db, case: CaseEntry, settings: Settings, action: str) -> tuple[Report, str]:
    """Return a case's story, and the fingerprint with which an order acts only on the case as that shows it.

    Before a withdrawal, the story names every other case that would be erased.
    """
    story = case_story(db, case, settings)
    if action.startswith("withdraw"):
        story["shares_images_with"] = case_actions.erased_by(db, case, action)[1:]
    return story, case_actions.fingerprint(db, case, action)
