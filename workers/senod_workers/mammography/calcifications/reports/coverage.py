"""How much of an exam was searched. The coded summary, the lists of detections and the words all follow from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from senod_workers.contract import STANDARD_VIEWS, Unsearched, WorklistState
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.reasons import Reason

_NO_BREAST = (Reason.SPECIMEN, Reason.QUALITY_CONTROL)


@dataclass(frozen=True)
class Coverage:
    """The breast images that a study is known to have."""

    answers: Sequence[MammogramAnswer]
    unsearched: Sequence[Unsearched] = ()

    @cached_property
    def searched(self) -> list[MammogramAnswer]:
        """The images that were searched."""
        return [answer for answer in self.answers if answer.findings]

    @cached_property
    def gaps(self) -> list[MammogramAnswer | Unsearched]:
        """The images whose lack of a search leaves the exam incomplete.

        Those are the failed ones, and the skipped ones that show a breast or standard view which was not searched.
        """
        return [image for image in self._images if image.reason and self._is_gap(image, image.reason)]

    @cached_property
    def not_received(self) -> list[str]:
        """The standard views that are known to be missing: none if the exam has another view, or an unknown one."""
        views = {_label(image) for image in (*self.searched, *self.gaps)}
        received = {_label(image) for image in self._images if image.reason not in _NO_BREAST}
        return [view for view in STANDARD_VIEWS if view not in received] if views <= {*STANDARD_VIEWS} else []

    @property
    def views_with_gaps(self) -> set[str | None]:
        """The side and view of each gap, such as `L MLO`."""
        return {_label(image) for image in self.gaps}

    @property
    def is_whole(self) -> bool:
        """Whether the exam has no gap, and each standard view was searched as far as the images' labels tell.

        An image of unknown side or view stands for one of the views that it could be, and for no more than one.
        """
        searched = [_side_and_view(answer) for answer in self.searched]
        lacking = [view for view in (tuple(label.split()) for label in STANDARD_VIEWS) if view not in searched]
        return not self.gaps and all(
            sum(any(_could_be(image, view) for view in some) for image in searched) >= count
            for count in range(1, len(lacking) + 1)
            for some in combinations(lacking, count)
        )

    @property
    def state(self) -> WorklistState:
        """The exam's state, for a worklist and the PACS's list. A mark counts even if other views were not searched."""
        if any(answer.findings and answer.findings.attention_marks for answer in self.searched):
            return WorklistState.MARKED
        return WorklistState.NOT_MARKED if self.is_whole else WorklistState.NOT_FULLY_SEARCHED

    @property
    def sentence(self) -> str:
        """The count of images that were searched, in words."""
        searched, received = len(self.searched), len(self._images)
        missing = f" (not received: {', '.join(self.not_received)})" if self.not_received else ""
        if self.gaps:
            return f"Partial exam: {searched} of {received} analysed{missing}"
        if missing:
            views = len(STANDARD_VIEWS) - len(self.not_received)
            extra = f"; {searched} of {received} images analysed" if searched < received else ""
            return f"Standard views: {views} of {len(STANDARD_VIEWS)} analysed{missing}{extra}"
        return f"Exam: {searched} of {received} analysed{'; the rest are extra images' * (searched < received)}"

    @property
    def warning(self) -> str | None:
        """The sentence if anything is missing or was not searched, for the result of each image to repeat."""
        return self.sentence if self.not_received or len(self.searched) < len(self._images) else None

    @cached_property
    def _images(self) -> list[MammogramAnswer | Unsearched]:
        return [*(answer for answer in self.answers if answer.reason is not Reason.TWIN), *self.unsearched]

    def _is_gap(self, image: MammogramAnswer | Unsearched, reason: Reason) -> bool:
        if reason.is_failure or reason in _NO_BREAST:
            return reason.is_failure
        side, view = _side_and_view(image)
        searched = {_side_and_view(answer) for answer in self.searched}
        sides = [side] if side in ("R", "L") else ["R", "L"]
        if view is None or f"R {view}" in STANDARD_VIEWS:  # every standard view that it could be
            return not searched >= {(each, kind) for each in sides for kind in ([view] if view else ["CC", "MLO"])}
        return not {each for each, _ in searched} >= {*sides}


def _side_and_view(image: MammogramAnswer | Unsearched) -> tuple[str | None, str | None]:
    if isinstance(image, Unsearched):
        side, _, view = (image.view or "").partition(" ")
        return side or None, view or None
    return (image.header.side, image.header.view) if image.header else (None, None)


def _could_be(image: tuple[str | None, str | None], view: Sequence[str]) -> bool:
    return all(stated in (None, part) for stated, part in zip(image, view, strict=True))


def _label(image: MammogramAnswer | Unsearched) -> str | None:
    side, view = _side_and_view(image)
    return f"{side} {view}" if side and view else None
