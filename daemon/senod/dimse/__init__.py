"""DICOM networking, on pynetdicom. All that reaches inside that library is in `_internals/`.

- `scp` listens for senders, with the contexts that `negotiation` chooses and the statuses in `statuses`.
- `scu` opens associations with a peer. Over them `transport` stores results, `commitment` has them committed, `query`
  searches, and `archive` retrieves.
- `expected` joins the two ends: it tells the listener what senod has asked a peer to bring.
"""

from senod.dimse.archive import DimseArchive
from senod.dimse.expected import Expected
from senod.dimse.query import find_orders
from senod.dimse.scp import StorageServer
from senod.dimse.scu import DimseLink
from senod.dimse.statuses import OUT_OF_RESOURCES, status_of
from senod.dimse.transport import CommittingTransport, DimseTransport

__all__ = [
    "OUT_OF_RESOURCES",
    "CommittingTransport",
    "DimseArchive",
    "DimseLink",
    "DimseTransport",
    "Expected",
    "StorageServer",
    "find_orders",
    "status_of",
]
