"""Search an archive by C-FIND, and retrieve from it by C-GET or C-MOVE (PS3.4 Annex C, Study Root)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association

from senod.archives import ArchiveClient, FetchIntake, ImageRecord, Keys, Level, bring_each, is_refusal
from senod.delivery import PeerError, Setback
from senod.dimse._internals import arrived, count_as_progress, streamed
from senod.dimse.expected import Moves
from senod.dimse.query import PENDING, answered_status, find_in_archive, identifier, refusal
from senod.dimse.scu import PLAIN_SYNTAXES, DimseLink
from senod.reasons import FetchTrouble
from senod.settings import archives
from senod_workers import analyses
from senod_workers.contract import DECODABLE_SYNTAXES, TOMOSYNTHESIS_CLASSES

_MODELS = {"get": UID("1.2.840.10008.5.1.4.1.2.2.3"), "move": UID("1.2.840.10008.5.1.4.1.2.2.2")}
_MOST_CONTEXTS = 128
_OUT_OF_RESOURCES, _UNKNOWN_DESTINATION, _SOME_FAILED = 0xA700, 0xA801, 0xB000


class DimseArchive(ArchiveClient):
    """The `ArchiveClient` of a peer with an AE title. It prefers C-GET, which needs no call back."""

    def __init__(self, link: DimseLink, settings: archives.Archive, moves: Moves) -> None:
        super().__init__(settings.modalities)
        self._link, self._moves = link, moves
        self._ways: list[str] = [settings.retrieve] if settings.retrieve else list(_MODELS)
        self._way_that_works: str | None = None

    def search(self, level: Level, keys: Keys) -> Iterator[Dataset]:
        """Yield the matches of one C-FIND."""
        return find_in_archive(self._link, level, keys)

    def download(self, images: Sequence[ImageRecord], into: FetchIntake) -> None:
        """Bring each image. An archive may accept C-GET and then refuse every request, and C-MOVE is then tried."""
        try:
            self._download([self._way_that_works] if self._way_that_works else self._ways, images, into)
        except PeerError as error:
            if self._way_that_works or len(self._ways) == 1 or not is_refusal(error):
                raise
            try:
                self._download(["move"], images, into)
            except PeerError as second:  # if C-MOVE is not set up at all, the first failure says more
                is_unusable = second.reason in (FetchTrouble.MOVE_REFUSED, FetchTrouble.SERVICE_REFUSED)
                raise error if is_unusable else second from None

    def _download(self, ways: Sequence[str], images: Sequence[ImageRecord], into: FetchIntake) -> None:
        """Bring each image with a request of its own, so that only what has really arrived counts."""
        # Without the tomosynthesis classes, there are contexts enough for every likely class in every syntax.
        likely = [sop_class for sop_class in analyses.input_classes() if sop_class not in TOMOSYNTHESIS_CLASSES]
        classes = {each for image in images for each in ([image.sop_class_uid] if image.sop_class_uid else likely)}
        contexts = [build_context(_MODELS[way], PLAIN_SYNTAXES) for way in ways]
        storage = sorted(classes) if "get" in ways else []
        # With one syntax in each context, the archive can send each image as it has stored it.
        pairs = product(dict.fromkeys([*PLAIN_SYNTAXES, *DECODABLE_SYNTAXES]), storage)
        contexts += [build_context(sop_class, syntax) for syntax, sop_class in islice(pairs, _MOST_CONTEXTS - 2)]
        roles = [build_role(sop_class, scp_role=True) for sop_class in storage]
        with self._link.session(contexts, roles) as association:
            way = _first_accepted(ways, association)

            def bring(image: ImageRecord) -> bool:
                request = self._get if way == "get" else self._move
                if has_come := association.is_established and request(association, image, into):
                    self._way_that_works = way
                return has_come

            bring_each(images, into, bring)

    def check(self) -> None:
        """Make sure that the archive answers a C-FIND, and offers a way to retrieve."""
        super().check()
        with self._link.session([build_context(_MODELS[way], PLAIN_SYNTAXES) for way in self._ways]) as association:
            _first_accepted(self._ways, association)

    def _get(self, association: Association, image: ImageRecord, into: FetchIntake) -> bool:
        taken: list[bool] = []

        def on_store(event: evt.Event) -> int:
            incoming = arrived(event)
            taken.append(incoming.sop_instance_uid == image.uid and into.take(incoming))
            incoming.discard()
            return 0 if taken[-1] else _OUT_OF_RESOURCES

        association.bind(evt.EVT_C_STORE, on_store)
        with streamed(association, into.context):
            _finish(association, association.send_c_get(_identifier(image), _MODELS["get"]), lambda: any(taken))
        return any(taken)

    def _move(self, association: Association, image: ImageRecord, into: FetchIntake) -> bool:
        with self._moves.expecting(image.uid, into) as move:
            count_as_progress(association, lambda: bool(into.context.activity.traffic().transfer_starts))
            answers = association.send_c_move(_identifier(image), association.ae.ae_title, _MODELS["move"])
            _finish(association, answers, lambda: move.is_taken)
            return move.is_taken


def _first_accepted(ways: Sequence[str], association: Association) -> str:
    accepted = {context.abstract_syntax for context in association.accepted_contexts}
    for way in ways:
        if _MODELS[way] in accepted:
            return way
    raise PeerError(FetchTrouble.SERVICE_REFUSED, Setback.REFUSED, is_outage=True)


def _identifier(image: ImageRecord) -> Dataset:
    uids = {"StudyInstanceUID": image.study_uid, "SeriesInstanceUID": image.series_uid, "SOPInstanceUID": image.uid}
    return identifier(uids | {"QueryRetrieveLevel": "IMAGE"})


def _finish(
    association: Association, answers: Iterable[tuple[Dataset, Dataset | None]], is_taken: Callable[[], bool]
) -> None:
    """Wait for the last answer to a retrieval, and raise `PeerError` if it says why the image has not come."""
    for answer, _ in answers:
        status = answered_status(association, answer)
        if status == _UNKNOWN_DESTINATION:
            raise PeerError(FetchTrouble.MOVE_REFUSED, Setback.REFUSED, is_outage=True)
        if status not in (0, _SOME_FAILED, *PENDING) and not is_taken():
            raise refusal(answer)
