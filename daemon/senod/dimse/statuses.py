"""The status with which the SCP answers a C-STORE (PS3.4 B.2.3)."""

from senod.intake.receipts import Receipt
from senod.reasons import Refusal

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND, OVER_LIMIT = 0x0000, 0xA700, 0xC000, 0xC001

_BY_REFUSAL = {
    Refusal.DISK_FULL: OUT_OF_RESOURCES,
    Refusal.NOT_STORED: OUT_OF_RESOURCES,
    Refusal.BAD_DEFLATE: CANNOT_UNDERSTAND,
}


def status_of(receipt: Receipt) -> int:
    """Return the status that tells a sender what the receipt says."""
    return _BY_REFUSAL.get(receipt.refusal, OVER_LIMIT) if receipt.refusal else SUCCESS
