"""Choose the presentation contexts of an association."""

import re
from collections.abc import Iterable

from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom.pdu_primitives import SOPClassCommonExtendedNegotiation
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import ServiceClass, StorageServiceClass
from pynetdicom.sop_class import Verification, uid_to_service_class  # type: ignore[attr-defined]

from senod.dimse.commitment import PUSH_MODEL
from senod_workers.analyses import input_classes
from senod_workers.contract import DECODABLE_SYNTAXES, GENERAL_X_RAY_CLASSES, TOMOSYNTHESIS_CLASSES


def contexts_for(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """Return the contexts to support: echoes and any storage, each in the first syntax proposed that can be used.

    A class that is kept must be decodable. One that is dropped, or mostly so, may come in any syntax.
    Each proposed context is narrowed to its choice, because pynetdicom knows only one order of preference for all the
    contexts of a class.
    """
    offered: dict[UID, list[UID]] = {}
    kept, mostly_dropped = input_classes(), (*GENERAL_X_RAY_CLASSES, *TOMOSYNTHESIS_CLASSES)
    for context in proposed:
        sop_class = context.abstract_syntax
        if sop_class is not None and (sop_class == Verification or _is_storage(sop_class)):
            usable = [s for s in context.transfer_syntax if sop_class not in kept or s in DECODABLE_SYNTAXES]
            context.transfer_syntax = [(usable or context.transfer_syntax)[0]]
            accepted = context.transfer_syntax if sop_class in mostly_dropped else usable[:1]
            offered.setdefault(sop_class, []).extend(accepted)
    return [
        build_context(sop_class, list(dict.fromkeys(syntaxes or [ImplicitVRLittleEndian])))
        for sop_class, syntaxes in offered.items()
    ]


def commitment_contexts(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """Return the context on which a PACS brings a verdict, if it is proposed. senod takes only the role of SCU."""
    context = build_context(PUSH_MODEL, [ImplicitVRLittleEndian, ExplicitVRLittleEndian])
    context.scu_role, context.scp_role = False, True
    return [context] if any(each.abstract_syntax == PUSH_MODEL for each in proposed) else []


def as_storage(contexts: Iterable[PresentationContext]) -> dict[UID, SOPClassCommonExtendedNegotiation]:
    """Declare these classes to be storage, for `EVT_SOP_COMMON`. pynetdicom aborts on a private or retired one."""
    items = {}
    for sop_class in (context.abstract_syntax for context in contexts):
        if sop_class is not None and sop_class not in (Verification, PUSH_MODEL):
            items[sop_class] = item = SOPClassCommonExtendedNegotiation()
            item.sop_class_uid, item.service_class_uid = sop_class, StorageServiceClass.uid
    return items


def _is_storage(sop_class: UID) -> bool:
    """Return whether it is a storage class. One that the standard does not name is taken to be a vendor's."""
    service = uid_to_service_class(sop_class)
    if service is ServiceClass:
        is_named_storage = sop_class.type == "SOP Class" and re.search("Storage(?! Commitment)", sop_class.name)
        return bool(is_named_storage) or not sop_class.keyword
    return issubclass(service, StorageServiceClass) or service.__name__ == "NonPatientObjectStorageServiceClass"
