"""Decide which images of a study to retrieve, and enter each as it arrives."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from senod.archives.archive import ImageRecord
from senod.archives.handover import Handover, link_or_copy
from senod.context import Context
from senod.delivery import PeerError
from senod.intake.accept import Origin, accept
from senod.intake.incoming import Incoming
from senod.intake.receipts import Receipt, refused
from senod.ledger.database import key_of
from senod.ledger.entries import FetchEntry, FetchStudy
from senod.ledger.fetching import fetches
from senod.ledger.work import reanalysis
from senod.reasons import FetchTrouble
from senod.storage.spool import INPUTS, random_name
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS


class StudyIntake:
    """The `FetchIntake` of one attempt at one study."""

    def __init__(self, context: Context, origin: Origin, fetch: FetchEntry, study: FetchStudy) -> None:
        self.context, self._origin, self._study = context, origin, study
        self._model, self._handover = context.topics[CALCIFICATIONS].version, Handover.of(context.spool, fetch.key)
        with context.ledger.transaction() as db:
            taken = fetches.images_of(db, study.id)
            valid = reanalysis.up_to_date_images(db, study.id, self._model) if origin.is_bulk else taken.keys()
        self._taken = {key: details for key, details in taken.items() if key in valid}
        """The hashed details under which each image came in, by the hash of its UID."""
        self.listed: dict[str, str] = {}
        """The same, as the archive lists them now. An image whose details differ has been corrected."""
        self.case_ids: list[str | None] = []
        """Of each image that this attempt has brought."""

    def wants(self, image: ImageRecord) -> bool:
        """Return whether the image is new, corrected, searched by an earlier model, or still to be saved."""
        if self.context.stopping.is_set() or not self.context.has_room():
            raise PeerError(FetchTrouble.NO_ROOM, is_outage=True)
        key = key_of(image.uid)
        self.listed[key] = key_of(self._study.details + image.details)
        return self._taken.get(key) != self.listed[key] or self._handover.wants(key)

    def take(self, incoming: Incoming) -> bool:
        """Enter an image that has arrived, and return whether it is safe."""
        context, key = self.context, key_of(incoming.sop_instance_uid)
        receipt = refused(incoming.refusal) if incoming.refusal else self._accept(incoming, key)
        receipt.record(self._origin.sender, context.clock() - incoming.started_at)
        if not receipt.refusal:
            self._taken[key] = self.listed[key]
            self.case_ids.append(receipt.case_id)
            with context.ledger.transaction() as db:
                fetches.note_image(db, self._study.id, key, receipt.case_id, self.listed[key])
        return not receipt.refusal

    def _accept(self, incoming: Incoming, key: str) -> Receipt:
        received = incoming.received()
        if not (self._origin.is_bulk and received.is_wanted):
            return accept(self.context, received, self._origin)
        with self.context.spool.unentered(), _second_name(received.path) as spare:
            receipt = accept(self.context, received, self._origin)
            if receipt.case_id and not receipt.reason:
                self._handover.give(spare, key)
                self._renew(receipt.case_id, received.digest, spare)
        return receipt

    def _renew(self, case_id: str, digest: str, spare: Path) -> None:
        """Have an image that senod knew already searched again, if an earlier model searched it."""
        context, may_send = self.context, self._origin.sends_results
        with context.ledger.transaction() as db:
            if image := reanalysis.image_to_renew(db, case_id, digest, self._model, may_send=may_send):
                file = image.file or context.spool.keep(spare, random_name(INPUTS, ".dcm"))
                reanalysis.renew(db, image, file, context.clock())


@contextmanager
def _second_name(file: Path) -> Iterator[Path]:
    """Yield another name for a file, which stays when the intake has moved or deleted the first."""
    spare = file.with_suffix(".spare")
    link_or_copy(file, spare)
    try:
        yield spare
    finally:
        spare.unlink(missing_ok=True)
