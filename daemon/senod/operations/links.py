"""Choose the code that speaks to each peer in the settings."""

from senod.delivery.transport import Transport
from senod.dimse.scu import Link
from senod.dimse.transport import DimseTransport
from senod.settings.destinations import Destination
from senod.settings.loading import Settings


def transport_for(settings: Settings, destination: Destination) -> Transport:
    """Return the transport of a destination, or raise `SetupError` if its certificates cannot be loaded."""
    return DimseTransport(Link(settings.receiver.ae_title, destination))
