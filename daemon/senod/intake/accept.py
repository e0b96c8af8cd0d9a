"""Take one received file into the spool and the ledger, or drop it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from enum import IntEnum

from pydicom.uid import UID

from senod.context import Context
from senod.intake.incoming import Incoming
from senod.ledger import arrivals
from senod.ledger.arrivals import Arrival, Intake
from senod.ledger.patients import Patient
from senod.reasons import Dropped, Refusal
from senod.storage.spool import INPUTS, is_disk_full, random_name
from senod_workers.images.extent import stated_pixels
from senod_workers.images.identity import Identity, read_identity
from senod_workers.reasons import NotSearchedError


class Status(IntEnum):
    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    CANNOT_UNDERSTAND = 0xC000
    OVER_LIMIT = 0xC001


_STATUSES = {
    Refusal.DISK_FULL: Status.OUT_OF_RESOURCES,
    Refusal.NOT_STORED: Status.OUT_OF_RESOURCES,
    Refusal.BAD_DEFLATE: Status.CANNOT_UNDERSTAND,
}


@dataclass(frozen=True)
class Peer:
    ae_title: str
    address: str
    called_title: str


@dataclass(frozen=True)
class Receipt:
    """The answer for the sender, and the event for the log."""

    event: str
    reason: Refusal | Dropped | None = None
    fields: dict[str, object] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        return _STATUSES.get(self.reason, Status.OVER_LIMIT) if isinstance(self.reason, Refusal) else Status.SUCCESS


def refused(reason: Refusal, **fields: object) -> Receipt:
    return Receipt("image_refused", reason, fields)


def take_in(context: Context, incoming: Incoming, peer: Peer, on_case: Callable[[str], None]) -> Receipt:
    """Return Success for an image only once it is safe on disk. `on_case` is told its case key first."""
    identity = None
    with suppress(NotSearchedError, FileNotFoundError):
        identity = read_identity(incoming.file)
        on_case(identity.case_key)
    with context.ledger.transaction() as db:
        is_own = arrivals.is_own_result(db, incoming.sop_instance_uid) or (identity and identity.is_own_result)
        if is_own or not incoming.is_wanted:
            reason = Dropped.OWN_RESULT if is_own else Dropped.OTHER_CLASS
            arrivals.count_dropped(db, reason)
            case_id = arrivals.note_activity(db, identity.case_key, context.clock()) if identity else None
            sop_class = UID(incoming.sop_class_uid).keyword or "private"
            return Receipt("object_ignored", reason, {"case_id": case_id, "sop_class": sop_class})
    if stated_pixels(incoming.file) > context.settings.limits.megapixels * 1e6:
        return refused(Refusal.TOO_MANY_PIXELS)
    return _keep(context, incoming, peer, identity)


def _keep(context: Context, incoming: Incoming, peer: Peer, identity: Identity | None) -> Receipt:
    receiver = context.settings.receiver
    is_asked_for = peer.called_title in receiver.bulk_called_titles
    # A file that names no study is a case of its own, whose job records the failure.
    arrival = Arrival(
        case_key=identity.case_key if identity else incoming.digest,
        accession=identity.accession[:64] if identity else "",
        patient=patient_of(identity) if identity else Patient(),
        sender=peer.ae_title,
        called_title=peer.called_title,
        sop_instance_uid=identity.sop_instance_uid if identity else incoming.sop_instance_uid,
        digest=incoming.digest,
        is_bulk=is_asked_for or any(sender.matches(peer.ae_title, peer.address) for sender in receiver.bulk_senders),
        is_too_old=bool(identity and not is_asked_for and _is_too_old(identity.study_date, context)),
        file=context.spool.keep(incoming.file, random_name(INPUTS, ".dcm")),
    )
    case_id, intake = enter(context, arrival)
    fields: dict[str, object] = {"case_id": case_id, "bytes": incoming.size}
    return {
        Intake.NEW: Receipt("image_received", None, fields),
        Intake.COPY: Receipt("copy_received", None, fields),
        Intake.DUPLICATE: Receipt("image_repeated", None, fields),
        Intake.TOO_OLD: Receipt("object_ignored", Dropped.TOO_OLD, fields),
        Intake.WITHDRAWN: Receipt("object_ignored", Dropped.WITHDRAWN, fields),
        Intake.STUDY_FULL: refused(Refusal.STUDY_FULL, **fields),
    }[intake]


def enter(context: Context, arrival: Arrival) -> tuple[str, Intake]:
    """Enter a file that is in the spool, and delete it if the ledger does not want it."""
    most_images = context.settings.limits.images_a_study
    try:
        with context.ledger.transaction() as db:
            case_id, intake = arrivals.enter(db, arrival, context.clock(), most_images=most_images)
    except Exception as error:
        if is_disk_full(error):  # after any other error, the entry may have reached the disk
            context.spool.discard(arrival.file)
        raise
    if intake not in (Intake.NEW, Intake.COPY):
        context.spool.discard(arrival.file)
    return case_id, intake


def patient_of(identity: Identity) -> Patient:
    taken = _date(identity.study_date)
    return Patient(
        identity.patient_id[:256], identity.issuer[:256], identity.patient_name[:256], str(taken) if taken else ""
    )


def _date(written: str) -> date | None:
    try:
        return date.fromisoformat(re.sub(r"\D", "", written))
    except ValueError:
        return None


def _is_too_old(study_date: str, context: Context) -> bool:
    """A study with no usable date is never too old."""
    limit, taken = context.settings.limits.study_age_days, _date(study_date)
    today = datetime.fromtimestamp(context.clock(), UTC).astimezone().date()
    return limit is not None and taken is not None and (today - taken).days > limit
