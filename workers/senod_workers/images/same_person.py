"""Compare the patient's details in two headers. The daemon's rules of identity and `senod analyze` both use these."""

import re

from senod_workers.contract import Filing
from senod_workers.words import folded


def is_same_person(first: Filing, second: Filing) -> bool:
    """Return whether two images with one study UID and Patient ID can share a report.

    The name or the birth date may differ, as after a marriage or a slip of the hand, if the other one agrees.
    """
    dates_agree = first.birth_date == second.birth_date if first.birth_date and second.birth_date else None
    agreements = _names_agree(first.patient_name, second.patient_name), dates_agree
    return True in agreements or False not in agreements


def changed_details(old: Filing, new: Filing) -> list[str]:
    """Return the names of the details that `new` changes. To leave one empty, or only capitalise it, is no change."""
    before, after = vars(old), vars(new)
    return [name for name, value in after.items() if value and value.casefold() != before[name].casefold()]


def _names_agree(first: str, second: str) -> bool | None:
    """Compare without case, accents, order or a middle name that one lacks. Return None if either is empty."""
    shorter, longer = sorted((_name_parts(first), _name_parts(second)), key=len)
    if not shorter:
        return None
    return shorter == longer or (len(shorter) > 1 and shorter < longer)


def _name_parts(name: str) -> set[str]:
    return {part for part in re.split(r"[\s^=,.-]+", folded(name)) if part}
