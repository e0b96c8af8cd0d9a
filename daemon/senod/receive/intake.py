"""Take one received file into the spool and the ledger, or drop it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from pydicom.uid import UID

from senod.context import Context
from senod.ledger import images
from senod.ledger.images import Arrival, Intake
from senod.spool import INPUTS, random_name
from senod_workers.contract import KEPT_CLASSES
from senod_workers.identity import Identity, file_digest, read_identity
from senod_workers.reasons import NotSearchedError

MAX_OBJECT_BYTES = 500_000_000


class Status(IntEnum):
    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    OVER_LIMIT = 0xC001


@dataclass(frozen=True)
class Received:
    file: Path
    sop_class_uid: str
    sop_instance_uid: str
    """As the request states them. The file itself may be unreadable."""
    sender: str


@dataclass(frozen=True)
class Receipt:
    """The answer for the sender, and the event for the log."""

    event: str
    fields: dict[str, object] = field(default_factory=dict)
    status: Status = Status.SUCCESS
    level: str = "info"


def take_in(context: Context, received: Received, on_case: Callable[[str], None]) -> Receipt:
    """Return Success for an image only once it is safe on disk. `on_case` is told its case key first."""
    try:
        identity = read_identity(received.file)
        on_case(identity.case_key)
    except NotSearchedError:
        identity = None
    with context.ledger.transaction() as db:
        is_own = images.is_own_result(db, received.sop_instance_uid) or (identity and identity.is_own_result)
        if is_own or received.sop_class_uid not in KEPT_CLASSES:
            reason = "own_result" if is_own else "other_class"
            images.count_ignored(db, reason)
            case_id = images.note_activity(db, identity.case_key, context.clock()) if identity else None
            sop_class = UID(received.sop_class_uid).keyword or "private"
            return Receipt("object_ignored", {"case_id": case_id, "reason": reason, "sop_class": sop_class})
    if received.file.stat().st_size > MAX_OBJECT_BYTES:
        return Receipt("image_refused", {"reason": "object_too_large"}, Status.OVER_LIMIT, "error")
    return _keep(context, received, identity)


def _keep(context: Context, received: Received, identity: Identity | None) -> Receipt:
    size, digest = received.file.stat().st_size, file_digest(received.file)
    # A file that names no study is a case of its own, whose job records the failure.
    arrival = Arrival(
        case_key=identity.case_key if identity else digest,
        accession=identity.accession if identity else "",
        sender=received.sender,
        sop_instance_uid=identity.sop_instance_uid if identity else received.sop_instance_uid,
        digest=digest,
        file=context.spool.keep(received.file, random_name(INPUTS, ".dcm")),
    )
    with context.ledger.transaction() as db:
        case_id, intake = images.enter(db, arrival, context.clock())
    fields = {"case_id": case_id, "bytes": size}
    if intake in (Intake.DUPLICATE, Intake.STUDY_FULL):
        context.spool.discard(arrival.file)
    return {
        Intake.NEW: Receipt("image_received", fields),
        Intake.DUPLICATE: Receipt("image_repeated", fields),
        Intake.CONFLICT: Receipt("image_conflict", fields, level="error"),
        Intake.STUDY_FULL: Receipt("image_refused", fields | {"reason": intake}, Status.OVER_LIMIT, "error"),
    }[intake]
