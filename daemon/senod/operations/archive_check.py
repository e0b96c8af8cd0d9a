"""For `senod check`: find a breast image in an archive, and retrieve it as a fetch would. The image is not kept."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import httpx

from senod.archives import ImageRecord, IncompleteListError, Lister, Query, StudyRecord
from senod.context import Context
from senod.delivery import PeerError
from senod.dimse import Expected, StorageServer
from senod.errors import CheckWarning, SetupError
from senod.intake.incoming import Incoming
from senod.ledger.database import Ledger
from senod.operations.control import operator_client, raise_if_refused
from senod.operations.links import archive_for
from senod.settings.archives import Archive
from senod.settings.loading import Settings
from senod.settings.receiver import Sender
from senod.storage.lock import is_locked
from senod.storage.spool import Spool

Way = Literal["get", "move"] | None
"""How an image is retrieved. None stands for WADO-RS."""

_DAYS_BACK = (7, 60, 730)
_SETTLED_DAYS = 2
"""An older study is preferred, since the PACS may be forwarding a newer one just now."""
_MOST_STUDIES = 20


def check_archive(settings: Settings, archive: Archive) -> str:
    """Say how the archive answers a query and sends an image, or raise `SetupError`."""
    answers = "answers a DICOMweb search" if archive.url else "answers C-FIND"
    try:
        image = _some_image(settings, archive)
    except PeerError as error:
        raise SetupError(error.words("the archive")) from error
    if image is None:
        return CheckWarning(f"{answers}, but lists no {archive.modalities[0]} image, so no retrieval could be tried")
    ways: list[Way] = [archive.retrieve] if archive.url or archive.retrieve else ["get", "move"]
    failures: list[str] = []
    for way in ways:
        name = f"C-{way.upper()}" if way else "WADO-RS"
        try:
            _retrieve(settings, archive, way, image)
        except SetupError as error:
            why = error.words("the archive") if isinstance(error, PeerError) else error
            failures.append(f"{name} fails: {why}")
            continue
        found = f"{answers}, and offers {name}, by which an image arrived"
        return CheckWarning(f'{found}; {failures[0]}, so set retrieve = "move"') if failures else found
    raise SetupError(f"it {answers}, but {'; '.join(failures)}")


def retrieve_and_discard(context: Context, expected: Expected, archive: Archive, way: Way, image: ImageRecord) -> None:
    """Have one image sent in one way, and raise `PeerError` unless it arrives."""
    one_way = archive.model_copy(update={"retrieve": way})
    archive_for(context.settings, one_way, expected).download([image], _Discarding(context))


@dataclass
class _Discarding:
    """The `FetchIntake` of a trial. It discards the image and refuses a second copy, which may be a real sender's."""

    context: Context
    has_taken: bool = False

    def wants(self, image: ImageRecord) -> bool:
        return True

    def take(self, incoming: Incoming) -> bool:
        incoming.discard()
        is_first, self.has_taken = not self.has_taken, True
        return is_first


def _some_image(settings: Settings, archive: Archive) -> ImageRecord | None:
    """Return any breast image that the archive lists, looking at recent days first."""
    client = archive_for(settings, archive)
    client.check()
    lister, today = Lister(client), datetime.now(UTC).astimezone().date()
    spans = [(today - timedelta(days=days), today - timedelta(days=_SETTLED_DAYS)) for days in _DAYS_BACK]
    for days in (*spans, None):
        studies: list[StudyRecord] = []
        with suppress(IncompleteListError):
            studies.extend(islice(lister.find_all(Query(days, modality=archive.modalities[0])), _MOST_STUDIES))
        for study in studies:
            images, _ = client.breast_images(study)
            if images:
                return images[0]
    return None


def _retrieve(settings: Settings, archive: Archive, way: Way, image: ImageRecord) -> None:
    """Retrieve the image in the given way, and discard it.

    The image of a C-MOVE comes to the receiver's port, so a running daemon makes that trial itself.
    """
    if way == "move" and is_locked(settings.data_dir):
        _ask_daemon(settings, archive, image)
        return
    with _scratch_context(settings) as context, ExitStack() as stack:
        expected = Expected()
        if way == "move":
            stack.callback(StorageServer(context, expected).stop)
        retrieve_and_discard(context, expected, archive, way, image)


def _ask_daemon(settings: Settings, archive: Archive, image: ImageRecord) -> None:
    with operator_client(settings) as http:
        try:
            body = {"archive": archive.name, "image": asdict(image)}
            response = http.post("/operator/trial-moves", json=body, timeout=10 * archive.timeout_seconds)
        except httpx.HTTPError as error:
            raise SetupError("the daemon does not answer") from error
    raise_if_refused(response)


@contextmanager
def _scratch_context(settings: Settings) -> Iterator[Context]:
    """Yield a daemon's context in a temporary folder. It allows no sender, so only what it asks for can come."""
    nobody = Sender.model_validate({"address": "0.0.0.0"})
    receiver = settings.receiver.model_copy(update={"allowed_senders": [nobody]})
    limits = settings.limits.model_copy(update={"reserve_mb": 0})
    with TemporaryDirectory(prefix="senod-check-") as folder:
        spool = Spool(Path(folder))
        spool.prepare()
        scratch = settings.model_copy(update={"data_dir": spool.root, "receiver": receiver, "limits": limits})
        with closing(Ledger(spool.ledger)) as ledger:
            yield Context(scratch, spool, ledger, topics={}, token="")
