"""Choose the presentation contexts of an association."""

from collections.abc import Iterable

from pydicom.uid import UID, ImplicitVRLittleEndian
from pynetdicom.pdu_primitives import SOPClassCommonExtendedNegotiation
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import ServiceClass, StorageServiceClass
from pynetdicom.sop_class import Verification, uid_to_service_class  # type: ignore[attr-defined]

from senod_workers.contract import DECODABLE_SYNTAXES, KEPT_CLASSES


def contexts_for(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """Accept echoes and any storage, in the sender's order of preference, so that it need not convert.

    A class that is kept must be decodable. One that is dropped may come in any syntax.
    """
    offered: dict[UID, list[UID]] = {}
    for context in proposed:
        sop_class = context.abstract_syntax
        if sop_class is not None and (sop_class == Verification or _is_storage(sop_class)):
            usable = [s for s in context.transfer_syntax if sop_class not in KEPT_CLASSES or s in DECODABLE_SYNTAXES]
            offered.setdefault(sop_class, []).extend(usable)
    return [
        build_context(sop_class, list(dict.fromkeys(syntaxes or [ImplicitVRLittleEndian])))
        for sop_class, syntaxes in offered.items()
    ]


def as_storage(contexts: Iterable[PresentationContext]) -> dict[UID, SOPClassCommonExtendedNegotiation]:
    """For `EVT_SOP_COMMON`: without this, pynetdicom aborts on a private or retired storage class."""
    items = {}
    for sop_class in (context.abstract_syntax for context in contexts):
        if sop_class is not None and sop_class != Verification:
            items[sop_class] = item = SOPClassCommonExtendedNegotiation()
            item.sop_class_uid, item.service_class_uid = sop_class, StorageServiceClass.uid
    return items


def _is_storage(sop_class: UID) -> bool:
    """A class that the standard does not name is taken to be a vendor's storage class."""
    service = uid_to_service_class(sop_class)
    if service is ServiceClass:
        return "Storage" in sop_class.name or not sop_class.keyword
    return issubclass(service, StorageServiceClass) or service.__name__ == "NonPatientObjectStorageServiceClass"
