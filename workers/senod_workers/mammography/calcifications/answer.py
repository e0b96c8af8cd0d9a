"""What the search for calcifications made of one image."""

from dataclasses import dataclass

from senod_workers.images.xray import Display
from senod_workers.mammography.calcifications.findings import Findings
from senod_workers.topics.answer import Answer


@dataclass(frozen=True, kw_only=True)
class MammogramAnswer(Answer):
    """The answer for one mammogram. It has either `findings` or a `reason`."""

    findings: Findings | None = None
    display: Display | None = None
    """How a presentation state shades the image."""
    has_rings: bool = False
    """Whether the settings asked for a ring around each calcification outside the attention marks."""

    @property
    def was_attempted(self) -> bool:
        """Whether the image was searched, or its search failed. A skipped image was not attempted."""
        return self.findings is not None or self.failed
