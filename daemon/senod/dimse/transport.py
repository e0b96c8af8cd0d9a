"""Deliver results by C-STORE."""

from collections.abc import Iterable, Iterator, Sequence

from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from senod.delivery.statuses import outcome_of
from senod.delivery.transport import ClassesRefusedError, ResultFile, Setback, Stored, Undelivered
from senod.dimse._internals.waiting import has_timed_out
from senod.dimse.scu import Link
from senod.errors import SetupError
from senod.reasons import DeliveryFailure


class DimseTransport:
    """The `Transport` for a destination with an AE title. Each call has an association of its own."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def store(self, files: Sequence[ResultFile]) -> Iterator[Stored | Undelivered]:
        """Send the files over one association, and yield what became of each."""
        association = self._link.associate(_contexts(file.sop_class_uid for file in files))
        if isinstance(association, DeliveryFailure):
            yield Undelivered(None, association)
            return
        try:
            for file in files:
                if not (syntaxes := _accepted_syntaxes(association, file.sop_class_uid)):
                    yield Undelivered(file, DeliveryFailure.CLASS_REFUSED, Setback.REFUSED)
                elif file.offer():
                    yield _store(association, file, syntaxes)
                    if not association.is_established:
                        return
        finally:
            association.release()

    def check(self, classes: Sequence[str]) -> str:
        """Say whether the destination answers an echo. It need not, so long as it accepts the classes."""
        association = self._link.associate(_contexts([Verification, *classes]))
        if isinstance(association, DeliveryFailure):
            raise SetupError(association.sentence)
        try:
            if refused := [sop_class for sop_class in classes if not _accepted_syntaxes(association, sop_class)]:
                raise ClassesRefusedError(refused)
            can_echo = association.is_established and _accepted_syntaxes(association, Verification)
            return "answers an echo" if can_echo and association.send_c_echo().get("Status") == 0 else "answers"
        finally:
            association.release()


def _contexts(sop_classes: Iterable[str]) -> list[PresentationContext]:
    """Propose each syntax by itself, so that a destination that takes both gets the file as it is."""
    syntaxes = ExplicitVRLittleEndian, ImplicitVRLittleEndian
    return [build_context(sop_class, syntax) for sop_class in dict.fromkeys(sop_classes) for syntax in syntaxes]


def _accepted_syntaxes(association: Association, sop_class: str) -> set[str]:
    return {c.transfer_syntax[0] for c in association.accepted_contexts if c.abstract_syntax == sop_class}


def _store(association: Association, file: ResultFile, syntaxes: set[str]) -> Stored | Undelivered:
    try:
        dataset = dcmread(file.path)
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
