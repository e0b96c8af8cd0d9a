"""The status with which the SCP answers a C-STORE (PS3.4 B.2.3). STOW-RS gives the same as Failure Reasons."""

from senod.intake.receipts import Receipt
from senod.reasons import Refusal

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND, OVER_LIMIT = 0x0000, 0xA700, 0xC000, 0xC001

SYNTAX_NOT_SUPPORTED = 0xC122
"""Only STOW-RS has this (PS3.18 I.2.2). An association refuses the syntax beforehand."""
_BY_REFUSAL = {
    Refusal.DISK_FULL: OUT_OF_RESOURCES,
    Refusal.NOT_STORED: OUT_OF_RESOURCES,
    Refusal.BAD_DEFLATE: CANNOT_UNDERSTAND,
    Refusal.NOT_EXPECTED: OUT_OF_RESOURCES,
    Refusal.NOT_A_DICOM_FILE: CANNOT_UNDERSTAND,
    Refusal.OTHER_STUDY: CANNOT_UNDERSTAND,
    Refusal.SYNTAX_REFUSED: SYNTAX_NOT_SUPPORTED,
}


def status_of(receipt: Receipt) -> int:
    """Return the status that tells a sender what the receipt says."""
    return _BY_REFUSAL.get(receipt.refusal, OVER_LIMIT) if receipt.refusal else SUCCESS
