"""Simulated streams of four-view exams from one device, as the watch for drift sees them."""

import math

import numpy as np

from senod.site_figures.drift import DeviceHistory, watch_marks, watch_noise

EXAMS_A_YEAR = 15_000
"""A busy screening unit: 60 a day on 250 days."""


def stream(measure, level, count, rng, factor=1):
    """Return each exam's marks or noise.

    Women differ widely in how many marks they draw, and half of the marks show in both views. Noise has heavy tails.
    """
    if measure == "noise":
        return (factor * np.exp(level * rng.standard_t(5, count) / math.sqrt(5 / 3))).tolist()
    findings = rng.poisson(4 * level * factor / 1.5 * rng.gamma(1, 1, count))
    return (findings + rng.binomial(findings, 0.5)).tolist()


def alarms(measure, values):
    """Yield the place and the kind of each alarm. After one, the history starts afresh, as in the ledger."""
    history = DeviceHistory()
    for place, value in enumerate(values):
        if drift := watch_noise(history, value) if measure == "noise" else watch_marks(history, value, 4):
            yield place, drift
            history = DeviceHistory()


def false_alarms(measure, level, count, rng):
    return len([*alarms(measure, stream(measure, level, count, rng))])


def exams_to_alarm(measure, level, factor, rng, *, before=2000, after=3000):
    """Return how many exams after a change the right alarm sounds, or infinity."""
    values = stream(measure, level, before, rng) + stream(measure, level, after, rng, factor)
    right = (at for at, drift in alarms(measure, values) if at >= before and drift.startswith("more") == (factor > 1))
    return next(right, math.inf) - before + 1
