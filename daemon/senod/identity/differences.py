"""Compare what two claims say."""

from dataclasses import dataclass

from senod.identity.history import Claim
from senod_workers.contract import Filing
from senod_workers.images.same_person import changed_details


@dataclass(frozen=True)
class Difference:
    """One detail in which two headers differ."""

    field: str
    old: str
    new: str


def filing_differences(old: Filing, new: Filing) -> list[Difference]:
    """Return the patient's details that `new` changes."""
    return [Difference(name, getattr(old, name), getattr(new, name)) for name in changed_details(old, new)]


def shown_differences(old: Claim, new: Claim) -> list[Difference]:
    """Return what `new` changes in the description of the pixels, such as their side or view.

    Under a new UID, another series is expected, and is no change.
    """
    changed = (name for name, value in new.shown.items() if old.shown.get(name, value) != value)
    counted = (name for name in changed if name != "series" or old.uid == new.uid)
    return [Difference(name, old.shown[name], new.shown[name]) for name in counted]


def differences(old: Claim, new: Claim) -> list[Difference]:
    """Return all that `new` would correct in `old`."""
    return filing_differences(old.filing, new.filing) + shown_differences(old, new)


def has_same_pixels(first: Claim, second: Claim) -> bool:
    """Return whether both have the same bytes, or were decoded to the same pixels."""
    return first.digest == second.digest or (first.pixels is not None and first.pixels == second.pixels)


def says_the_same(known: Claim, new: Claim) -> bool:
    """Return whether `new` adds nothing to `known`, apart from its UID."""
    if known.digest == new.digest:
        return True
    return known.case_id == new.case_id and has_same_pixels(known, new) and not differences(known, new)
