"""What a reader says of one mammogram, and how a model's marks fare against it.

A judgement names places in stored pixels and no mark, so it holds for every model and under a corrected header.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from senod_workers.contract import Box, Message, Proposal
from senod_workers.mammography.calcifications.findings import Kind

MOST_LABELS = 500
"""On one image. More would not fit the console's limit on a request."""
TOLERANCE_MM = 2.0
"""A mark this near a cluster's box is on it, as in `senod evaluate`."""

NOTHING = "nothing"


class Label(Message):
    """A place, and what the reader sees there. A `FINE` cluster is one that needs attention."""

    model_config = ConfigDict(allow_inf_nan=False)

    shape: Literal["cluster", "speck"]
    box: Box
    kind: Kind | Literal["nothing"]

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        top, left, bottom, right = self.box
        if top > bottom or left > right:
            raise ValueError("the box is reversed")
        return self

    @property
    def needs_attention(self) -> bool:
        """Whether it is a cluster that the detector should mark."""
        return self.shape == "cluster" and self.kind == Kind.FINE


class Judgement(Message):
    """One reader's labels on one image. The ledger stores these."""

    labels: list[Label] = Field([], max_length=MOST_LABELS)
    is_fully_read: bool = False
    """No cluster needs attention but those that are labelled."""
    has_every_speck: bool = False
    """Every calcification is labelled too, which training from scratch needs."""

    @property
    def is_empty(self) -> bool:
        """Whether it says nothing of the image."""
        return not (self.labels or self.is_fully_read)

    def lies_within(self, shape: tuple[int, int]) -> bool:
        """Return whether every label is on an image of this many rows and columns."""
        boxes = (label.box for label in self.labels)
        return all(min(box) >= -0.5 and box[2] <= shape[0] - 0.5 and box[3] <= shape[1] - 0.5 for box in boxes)

    def verdict_on(self, mark: Proposal) -> Label | None:
        """Return the label that was given to this very mark, or else the latest cluster label around its centre."""
        clusters = [label for label in reversed(self.labels) if label.shape == "cluster"]
        around = (label for label in clusters if _distance_mm(mark, label, (1, 1)) == 0)
        return next((label for label in clusters if label.box == mark.box), None) or next(around, None)


@dataclass(frozen=True)
class Hits:
    """How the attention marks on a fully read image fare."""

    clusters: int
    found: int
    false_marks: int


def count_hits(marks: Sequence[Proposal], judgement: Judgement, spacing_mm: tuple[float, float]) -> Hits:
    """Count the reader's clusters, those that have an attention mark, and the attention marks on no such cluster."""
    clusters = [label for label in judgement.labels if label.needs_attention]
    under_marks = []
    for mark in (mark for mark in marks if mark.needs_attention):
        verdict = judgement.verdict_on(mark)
        is_rejected = verdict is not None and not verdict.needs_attention
        near = {index for index, label in enumerate(clusters) if _distance_mm(mark, label, spacing_mm) <= TOLERANCE_MM}
        under_marks.append(set() if is_rejected else near)
    return Hits(len(clusters), len(set().union(*under_marks)), under_marks.count(set()))


def _distance_mm(mark: Proposal, label: Label, spacing_mm: tuple[float, float]) -> float:
    """Return the distance from the mark's centre to the label's box, which is zero inside it."""
    (row, column), (top, left, bottom, right) = mark.centre, label.box
    return math.hypot(
        max(top - row, row - bottom, 0) * spacing_mm[0], max(left - column, column - right, 0) * spacing_mm[1]
    )
