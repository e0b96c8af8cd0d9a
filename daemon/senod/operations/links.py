"""Choose the code that speaks to each peer in the settings. Each function raises `SetupError` for a bad certificate."""

from collections.abc import Iterator
from functools import partial

from pydicom import Dataset

from senod.archives import ArchiveClient, PatientSource, Query
from senod.delivery import Transport
from senod.dicomweb.archive import WebArchive
from senod.dicomweb.transport import StowTransport
from senod.dimse import CommittingTransport, DimseArchive, DimseLink, DimseTransport, Expected, find_orders
from senod.http_client import WebLink
from senod.ledger.database import Ledger
from senod.settings import archives
from senod.settings.destinations import Destination
from senod.settings.loading import Settings
from senod.worklists import Hl7Messenger, WebhookMessenger, WorklistTransport


def transport_for(
    settings: Settings, destination: Destination, expected: Expected | None = None, ledger: Ledger | None = None
) -> Transport:
    """Return the transport of a destination. `expected` and `ledger` are the running daemon's; `check` needs none."""
    if destination.protocol == "hl7":
        return WorklistTransport(destination, Hl7Messenger(settings.receiver.ae_title, destination), ledger)
    if destination.protocol == "webhook":
        return WorklistTransport(destination, WebhookMessenger(WebLink(destination)), ledger)
    if destination.url:
        return StowTransport(WebLink(destination), compresses=destination.compresses)
    link = DimseLink(settings.receiver.ae_title, destination)
    if destination.commitment:
        commitments = (expected or Expected()).commitments
        return CommittingTransport(link, destination.name, commitments, compresses=destination.compresses)
    return DimseTransport(link, compresses=destination.compresses)


def archive_for(settings: Settings, archive: archives.Archive, expected: Expected | None = None) -> ArchiveClient:
    """Return the code that searches an archive. `expected` is the running daemon's; a search needs none."""
    if archive.url:
        return WebArchive(WebLink(archive), archive.modalities)
    return DimseArchive(DimseLink(settings.receiver.ae_title, archive), archive, (expected or Expected()).moves)


def orders_in(settings: Settings, worklist: archives.ModalityWorklist) -> PatientSource:
    """Return the function that asks a modality worklist for a patient's orders."""
    return partial(find_orders, DimseLink(settings.receiver.ae_title, worklist))


def lookup_sources(settings: Settings) -> dict[str, PatientSource]:
    """Return where patients are looked up, by a title for the user."""
    worklists = {f"Worklist {each.name}": orders_in(settings, each) for each in settings.modality_worklists}
    return worklists | {
        f"Archive {each.name}": partial(_patients_in, archive_for(settings, each))
        for each in settings.archives
        if each.patient_lookup
    }


def _patients_in(archive: ArchiveClient, patient_id: str, name: str = "") -> Iterator[Dataset]:
    studies = archive.find(Query(patient_id=patient_id, patient_name=name))
    return (study.patient for study in studies if study.patient)
