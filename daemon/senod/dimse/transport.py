"""Deliver results by C-STORE."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Literal

from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, SecondaryCaptureImageStorage
from pynetdicom import build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from senod.archives import TooManyMatchesError
from senod.delivery import (
    AskableTransport,
    ClassesRefusedError,
    Compression,
    PeerError,
    ResultFile,
    Setback,
    Stored,
    Undelivered,
    outcome_of,
)
from senod.dimse._internals import has_timed_out
from senod.dimse.commitment import PUSH_MODEL, Commitments
from senod.dimse.query import find_in_archive
from senod.dimse.scu import PLAIN_SYNTAXES, DimseLink
from senod.reasons import DeliveryFailure, FetchTrouble
from senod_workers.reports import compression

VERDICT_SECONDS = 3
"""How long an association stays open for the verdict of a commitment. A later one comes on another."""


class DimseTransport(AskableTransport):
    """The `Transport` for a destination with an AE title. Each call has an association of its own."""

    def __init__(self, link: DimseLink, *, compresses: bool) -> None:
        self._link, self._compression = link, Compression(is_allowed=compresses)

    def store(self, files: Sequence[ResultFile]) -> Iterator[Stored | Undelivered]:
        """Send the files over one association, and yield what became of each."""
        try:
            with self._link.session(self._proposal(files)) as association:
                yield from self._store_all(association, files)
        except PeerError as error:
            yield error.outcome(None)

    def check(self, classes: Sequence[str]) -> str:
        """Say whether the destination answers an echo. It need not, so long as it accepts the classes."""
        with self._link.session(_contexts([Verification, *classes])) as association:
            refused = [sop_class for sop_class in classes if not _accepted_syntaxes(association, sop_class)]
            can_echo = association.is_established and _accepted_syntaxes(association, Verification)
            is_echoed = can_echo and association.send_c_echo().get("Status") == 0
        if PUSH_MODEL in refused:
            raise PeerError(DeliveryFailure.COMMITMENT_REFUSED)
        if refused:
            raise ClassesRefusedError(refused)
        return "answers an echo" if is_echoed else "answers"

    def search(self, level: Literal["STUDY", "IMAGE"], keys: dict[str, str]) -> list[Dataset]:
        """Return the matches of a C-FIND."""
        try:
            return list(find_in_archive(self._link, level, keys))
        except TooManyMatchesError:
            raise PeerError(FetchTrouble.TOO_MANY_MATCHES, Setback.REFUSED) from None

    def _proposal(self, files: Sequence[ResultFile], *others: str) -> list[PresentationContext]:
        classes = [*others, *(file.sop_class_uid for file in files)]
        contexts = _contexts(classes)
        if self._compression.is_on and SecondaryCaptureImageStorage in classes:
            contexts.append(build_context(SecondaryCaptureImageStorage, compression.SYNTAX))
        return contexts

    def _store_all(self, association: Association, files: Sequence[ResultFile]) -> Iterator[Stored | Undelivered]:
        for file in files:
            syntaxes = _accepted_syntaxes(association, file.sop_class_uid)
            if syntaxes.isdisjoint(PLAIN_SYNTAXES):
                yield Undelivered(file, DeliveryFailure.CLASS_REFUSED, Setback.REFUSED)
            elif file.offer():
                send = partial(_store, association, file, syntaxes)
                yield self._compression.send(file, send) if compression.SYNTAX in syntaxes else send(True)
                if not association.is_established:
                    return


class CommittingTransport(DimseTransport):
    """The `Transport` for `commitment = true`. A file is `Stored` only once the destination has committed it."""

    def __init__(self, link: DimseLink, name: str, commitments: Commitments, *, compresses: bool) -> None:
        super().__init__(link, compresses=compresses)
        self._name, self._commitments = name, commitments

    def store(self, files: Sequence[ResultFile]) -> Iterator[Stored | Undelivered]:
        """Yield the verdicts that have come. Send the other files and ask about them, without waiting long."""
        name, commitments = self._name, self._commitments
        new = [file for file in files if not commitments.is_open(name, file)]
        overdue = [file for file in files if commitments.should_ask_again(name, file)]
        yield from (self._verdict(file) for file in files if file not in new + overdue)
        if not new + overdue:
            return
        try:
            with self._link.session(self._proposal(new, PUSH_MODEL)) as association:
                if not _accepted_syntaxes(association, PUSH_MODEL):
                    raise PeerError(DeliveryFailure.COMMITMENT_REFUSED, Setback.REFUSED)
                # First, since a new file on which the destination aborts must not keep these from ever being asked.
                if overdue:
                    yield from self._commit(association, [Stored(file) for file in overdue])
                if not association.is_established:
                    return
                stored = []
                for outcome in self._store_all(association, new):
                    if isinstance(outcome, Stored) and outcome.can_be_committed:
                        stored.append(outcome)
                    else:
                        yield outcome
                if stored:
                    yield from self._commit(association, stored)
        except PeerError as error:
            yield error.outcome(None)

    def check(self, classes: Sequence[str]) -> str:
        """Say also that the destination offers storage commitment."""
        return f"{super().check([PUSH_MODEL, *classes])}, offers storage commitment"

    def _commit(self, association: Association, stored: Sequence[Stored]) -> Iterator[Stored | Undelivered]:
        """Ask the destination to commit these files, wait a little for its verdict, and return where each stands."""
        files = [each.file for each in stored]
        reporters = []

        def on_report(event: evt.Event) -> tuple[int, None]:
            reporters.append(threading.current_thread())
            return self._commitments.on_report(event)

        association.bind(evt.EVT_N_EVENT_REPORT, on_report)
        if error := self._commitments.ask(self._name, association, stored):
            return (error.outcome(file) for file in files)
        self._commitments.wait(self._name, files, VERDICT_SECONDS)
        for reporter in reporters:  # pynetdicom answers a report in a thread that a release would not wait for
            reporter.join()
        return map(self._verdict, files)

    def _verdict(self, file: ResultFile) -> Stored | Undelivered:
        """Return what storage commitment said of a file, and pause compression if an overlay was lost.

        A PACS that answers Success before it has read an overlay shows only here that it could not.
        """
        outcome = self._commitments.outcome(self._name, file)
        is_lost = isinstance(outcome, Undelivered) and outcome.reason == DeliveryFailure.NOT_COMMITTED
        if is_lost and file.sop_class_uid == SecondaryCaptureImageStorage:
            self._compression.pause()
        return outcome


def _contexts(sop_classes: Iterable[str]) -> list[PresentationContext]:
    """Propose each syntax by itself, so that a destination that takes both gets the file as it is."""
    return [build_context(sop_class, syntax) for sop_class in dict.fromkeys(sop_classes) for syntax in PLAIN_SYNTAXES]


def _accepted_syntaxes(association: Association, sop_class: str) -> set[str]:
    return {c.transfer_syntax[0] for c in association.accepted_contexts if c.abstract_syntax == sop_class}


def _store(association: Association, file: ResultFile, syntaxes: set[str], expands: bool) -> Stored | Undelivered:
    try:
        dataset = dcmread(file.path)
        if expands and dataset.file_meta.TransferSyntaxUID == compression.SYNTAX:
            compression.expand(dataset)
        if dataset.file_meta.TransferSyntaxUID == ExplicitVRLittleEndian and ExplicitVRLittleEndian not in syntaxes:
            _relabel_as_implicit(dataset)
            dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
        answer = association.send_c_store(dataset)
    except RuntimeError:  # the association ended just now
        answer = Dataset()
    except (OSError, InvalidDicomError, AttributeError, ValueError):
        return Undelivered(file, DeliveryFailure.RESULT_UNREADABLE, Setback.REFUSED)
    if "Status" in answer:
        return outcome_of(file, answer.Status, answer.get("ErrorComment"))
    association.abort()
    if has_timed_out(association):
        return Undelivered(file, DeliveryFailure.TIMED_OUT, Setback.TIMED_OUT)
    return Undelivered(file, DeliveryFailure.ABORTED)


def _relabel_as_implicit(dataset: Dataset) -> None:
    """Make pydicom write each value's bytes as they were read. To change the syntax it would decode all text."""
    for element in list(dataset.elements()):
        if element.VR == "SQ":
            for item in dataset[element.tag].value:
                _relabel_as_implicit(item)
    dataset.set_original_encoding(is_implicit_vr=True, is_little_endian=True)
