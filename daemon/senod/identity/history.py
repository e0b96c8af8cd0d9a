"""The three kinds of event that make up a history. A history is a list of them, the oldest first."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from senod_workers.contract import Filing

Picture = tuple[str, str, str]
"""A study, a SOP class and a hash of pixels."""


@dataclass(frozen=True, eq=False)
class Claim:
    """One arrival of an image, and what its header says."""

    number: int
    """Later claims have higher numbers."""
    case_id: str
    """A case is one study under one Patient ID."""
    study: str
    """The same for all cases with one Study Instance UID."""
    uid: str
    digest: str
    """A hash of the bytes."""
    sender: str
    filing: Filing
    is_live: bool = True
    """False if it was only fetched, with no results to be sent."""
    names_nobody: bool = False
    """Its header is too damaged to name a patient."""

    # A worker finds out the rest, a little after the arrival.
    is_measured: bool = True
    pixels: str | None = None
    """A hash of the decoded pixels, or None if they cannot be decoded."""
    shown: Mapping[str, str] = field(default_factory=dict)
    """What the header says of the pixels, such as their `side` and `view`."""
    has_failed: bool = False
    """No analysis of these bytes has succeeded."""
    is_twin: bool = False
    """It is the For Processing twin of another image, which stands for it."""

    @property
    def is_damaged(self) -> bool:
        """Whether its analysis failed or its pixels cannot be decoded. A whole copy may then replace it unasked."""
        return self.has_failed or self.pixels is None

    @property
    def picture(self) -> Picture | None:
        """What identifies its exposure under any UID. None if it is damaged, since blank images all look alike."""
        if self.has_failed or self.pixels is None:
            return None
        return self.study, self.shown.get("sop_class", ""), self.pixels


@dataclass(frozen=True)
class Decision:
    """An operator's answer to a doubt. It names claims by number, so it affects none that the operator did not see."""

    case_id: str
    """The case of the patient who is kept."""
    keeps: Set[int]
    """The claims that are to hold."""
    refuses: Set[int]
    """The claims that neither hold nor dispute any longer."""


@dataclass(frozen=True)
class Rejection:
    """A rejection note from the PACS has named this SOP Instance UID."""

    uid: str


Event = Claim | Decision | Rejection
