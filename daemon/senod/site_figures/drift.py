"""Notice when a device's mark rate or image noise leaves its own history.

Each measure has two cumulative sums (Page's CUSUM), for a rise and for a fall. `benchmarks/drift.py` measures how
soon they sound, and how rarely by chance.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

LEARNING_EXAMS = 200
"""A device is watched once it has made this many exams."""
MEMORY_EXAMS = 3000
"""Its history is a moving mean over about this many, so that it follows the seasons."""
_MOST_MARKS_AN_IMAGE = 1.5
"""One breast full of calcifications says nothing of the device, so an exam counts for no more than this."""
_LEAST_MARKS_AN_IMAGE = 0.01
_MOST_DEVIATIONS = 3.0
_LEAST_NOISE_SPREAD = 0.03
"""Of the logarithm of the noise, so that a change of a few per cent is never an alarm."""
_NOISE_SHIFT = 1.5
"""The change in noise that is sought, in standard deviations between exams."""
_MARKS_LIMIT, _NOISE_LIMIT = 9.0, 14.0
"""Log likelihood ratios. They were set on simulated streams, for well under one false alarm in 15,000 exams."""


class Drift(StrEnum):
    """What has changed."""

    MORE_MARKS = "more_marks"
    FEWER_MARKS = "fewer_marks"
    MORE_NOISE = "more_noise"
    LESS_NOISE = "less_noise"


@dataclass
class DeviceHistory:
    """What one measure of one device has been, and the evidence so far that it has risen or fallen."""

    exams: int = 0
    mean: float = 0.0
    variance: float = 0.0
    risen: float = 0.0
    fallen: float = 0.0

    def add(self, value: float, for_rise: float, for_fall: float) -> None:
        """Take in one exam's value, with its log likelihood ratios for a rise and for a fall."""
        if self.exams >= LEARNING_EXAMS:
            self.risen, self.fallen = max(0.0, self.risen + for_rise), max(0.0, self.fallen + for_fall)
        self.exams += 1
        weight, step = 1 / min(self.exams, MEMORY_EXAMS), value - self.mean
        self.mean += weight * step
        self.variance = (1 - weight) * (self.variance + weight * step**2)


def watch_marks(history: DeviceHistory, marks: int, images: int) -> Drift | None:
    """Add an exam's attention marks to the history, and return the drift if their rate has doubled or halved."""
    rate, usual = min(marks / images, _MOST_MARKS_AN_IMAGE), max(history.mean, _LEAST_MARKS_AN_IMAGE)
    # Poisson's ratio, scaled by how much more than Poisson counts the exams vary: a cluster shows in both views.
    spread = max(history.variance / usual, 1 / images)
    for_doubling = (rate * math.log(2) - usual) / spread
    for_halving = (history.mean / 2 - rate * math.log(2)) / spread
    history.add(rate, for_doubling, for_halving)
    if history.risen > _MARKS_LIMIT:
        return Drift.MORE_MARKS
    return Drift.FEWER_MARKS if history.fallen > _MARKS_LIMIT else None


def watch_noise(history: DeviceHistory, noise: float) -> Drift | None:
    """Add an exam's noise, which is positive, to the history, and return the drift if it has left it."""
    deviations = (math.log(noise) - history.mean) / max(math.sqrt(history.variance), _LEAST_NOISE_SPREAD)
    deviations = max(-_MOST_DEVIATIONS, min(deviations, _MOST_DEVIATIONS))
    for_rise, for_fall = (_NOISE_SHIFT * (sign * deviations - _NOISE_SHIFT / 2) for sign in (1, -1))
    history.add(math.log(noise), for_rise, for_fall)
    if history.risen > _NOISE_LIMIT:
        return Drift.MORE_NOISE
    return Drift.LESS_NOISE if history.fallen > _NOISE_LIMIT else None
