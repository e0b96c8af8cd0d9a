"""The roles of the console's accounts. Every command loads this for its options, so it imports no library."""

from enum import StrEnum


class Role(StrEnum):
    """What an account may do."""

    OPERATOR = "operator"
    """Mends cases and reads the audit trail. Sees no picture."""
    CLINICIAN = "clinician"
    """Sees pictures, signs, uploads and exports."""
