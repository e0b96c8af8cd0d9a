"""The figures of the landmark finder, as Markdown."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from senod_workers.contract.measures import DIMENSIONLESS
from senod_workers.learning.landmarks.errors import LandmarkResult
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import bootstrap_interval
from senod_workers.reasons import DECLINED_TORSO, Reason

TARGETS = {"contours": 0.01, "nipples": 0.01, "notch": 0.025}
"""The most that a mean error may be, as a share of the diagonal."""
PARTS = (*TARGETS, "contour ends", "scale mark")


@dataclass(frozen=True)
class TrialResult:
    """What the finder made of one picture.

    A picture has either a `reason` why it was declined, or `found` and `errors`.
    """

    name: str
    patient: str
    skin_tone: str
    truth: LandmarkResult
    has_scale_mark: bool
    reason: Reason | None = None
    found: LandmarkResult | None = None
    errors: dict[str, float] = field(default_factory=dict)
    found_scale_mark: bool = False
    tilt_error_degrees: float | None = None


Figure = Callable[[TrialResult], float | None]
"""One picture's part in a mean, or None if it has none."""


def landmark_report(outcomes: Sequence[TrialResult], *, seed: int) -> str:
    """Return the errors and the agreement of grades, overall and by skin tone."""
    declined = Counter(str(outcome.reason) for outcome in outcomes if outcome.reason)
    reasons = ", ".join(f"{reason} {count}" for reason, count in declined.most_common()) or "none"
    parts = [
        f"Pictures: {len(outcomes)}. Patients: {len({outcome.patient for outcome in outcomes})}. Declined: {reasons}."
        " Errors are means over the graded pictures, as shares of the diagonal."
        " Brackets hold 95% intervals, bootstrapped by patient.",
        _overall(outcomes, seed),
        _by_skin_tone(outcomes),
        _flattery(outcomes, seed),
    ]
    return "\n\n".join(filter(None, parts))


def decline_report(groups: Mapping[str, Sequence[Reason | None]]) -> str:
    """Say what became of pictures that should get no grade, from each one's reason."""
    rows = []
    for title, reasons in groups.items():
        declined = sum(reason in DECLINED_TORSO for reason in reasons)
        others = map(reasons.count, (Reason.DOUBTFUL_TORSO, Reason.NO_TORSO, None))
        rows.append([title, *map(str, (len(reasons), declined, *others))])
    return markdown_table(["Kind", "Pictures", "Declined as a torso", "Doubtful", "Taken for no torso", "Graded"], rows)


def _overall(outcomes: Sequence[TrialResult], seed: int) -> str:
    figures: list[tuple[str, Figure, str]] = [(f"Error: {part}", _error(part), ".2%") for part in PARTS]
    figures += [
        ("Error: tilt, in degrees", lambda outcome: outcome.tilt_error_degrees, ".2f"),
        ("Graded", _is_graded, ".1%"),
        ("Of those, with the grade of the true landmarks", _steps(lambda steps: steps == 0), ".1%"),
        ("With that grade among its words", _worded(lambda words, true: true in words), ".1%"),
        ("Worded as on a boundary", _worded(lambda words, _: " to " in words), ".1%"),
        ("With a better grade", _steps(lambda steps: steps < 0), ".1%"),
        ("With a worse grade", _steps(lambda steps: steps > 0), ".1%"),
        ("Two or more grades off", _steps(lambda steps: abs(steps) > 1), ".1%"),
        ("Scale mark found, where there is one", _finds_mark(is_there=True), ".1%"),
        ("Scale mark found, where there is none", _finds_mark(is_there=False), ".1%"),
    ]
    rows = [[title, _cell(outcomes, figure, form, seed)] for title, figure, form in figures]
    return markdown_table(["Figure", "Measured"], rows)


def _by_skin_tone(outcomes: Sequence[TrialResult]) -> str:
    tones = dict.fromkeys(outcome.skin_tone for outcome in outcomes if outcome.skin_tone)
    groups = {tone: [outcome for outcome in outcomes if outcome.skin_tone == tone] for tone in tones}
    if len(groups) < 2:
        return ""
    figures = [*map(_error, TARGETS), _is_graded, _steps(lambda steps: steps == 0)]
    means = [[_mean(group, figure) for figure in figures] for group in groups.values()]
    forms = [".2%"] * len(TARGETS) + [".1%"] * 2
    rows = [
        [tone, str(len(group)), *map(_shown, row, forms)]
        for (tone, group), row in zip(groups.items(), means, strict=True)
    ]
    known = [[mean for mean in column if mean is not None] for column in zip(*means, strict=True)]
    ratios = [_shown(max(each) / min(each) if len(each) > 1 and min(each) else None, ".2f") for each in known]
    rows.append(["Largest over smallest", "", *ratios])
    return markdown_table(["Skin tone", "Pictures", *map(str.capitalize, TARGETS), "Graded", "Same grade"], rows)


def _flattery(outcomes: Sequence[TrialResult], seed: int) -> str:
    worst = sorted(outcomes, key=lambda outcome: -outcome.truth.severity)[: max(1, len(outcomes) // 4)]
    graded = [outcome for outcome in worst if outcome.found]
    if not graded:
        return "None of the most asymmetric quarter was graded."
    rows = [
        [
            name,
            _cell(outcomes, _bias(name), "+.3f", seed),
            f"{np.mean([outcome.truth.measures[name] for outcome in graded]):.3f}",
            _cell(worst, _bias(name), "+.3f", seed),
        ]
        for name in DIMENSIONLESS
    ]
    steps = [outcome.found.grade.number - outcome.truth.grade.number for outcome in graded if outcome.found]
    return (
        "Bias is found less true, so a negative one flatters. The most asymmetric quarter is that with the worst"
        f" expected grade by the true landmarks. Of its {len(worst)} pictures, {len(graded)} were graded:"
        f" {sum(step < 0 for step in steps)} too well and {sum(step > 0 for step in steps)} too badly.\n\n"
    ) + markdown_table(["Measure", "Bias in all", "True mean in that quarter", "Bias in that quarter"], rows)


def _is_graded(outcome: TrialResult) -> float:
    return outcome.found is not None


def _error(part: str) -> Figure:
    return lambda outcome: outcome.errors.get(part)


def _steps(counts: Callable[[int], bool]) -> Figure:
    return lambda outcome: counts(outcome.found.grade.number - outcome.truth.grade.number) if outcome.found else None


def _worded(counts: Callable[[str, str], bool]) -> Figure:
    return lambda outcome: counts(outcome.found.words, outcome.truth.grade.lower()) if outcome.found else None


def _bias(name: str) -> Figure:
    return lambda outcome: outcome.found.measures[name] - outcome.truth.measures[name] if outcome.found else None


def _finds_mark(*, is_there: bool) -> Figure:
    return lambda outcome: outcome.found_scale_mark if outcome.found and outcome.has_scale_mark == is_there else None


def _mean(outcomes: Sequence[TrialResult], figure: Figure) -> float | None:
    values = [value for value in map(figure, outcomes) if value is not None]
    return float(np.mean(values)) if values else None


def _cell(outcomes: Sequence[TrialResult], figure: Figure, form: str, seed: int) -> str:
    values = [figure(outcome) for outcome in outcomes]
    counts = np.array([(value or 0, value is not None) for value in values], float)
    is_share = any(isinstance(value, bool) for value in values)
    bounds = bootstrap_interval(counts, [outcome.patient for outcome in outcomes], is_share=is_share, seed=seed)
    # The bound for a count of none means nothing for a distance.
    brackets = f" [{bounds[0]:{form}}, {bounds[1]:{form}}]" if bounds and (is_share or counts[:, 0].any()) else ""
    return _shown(_mean(outcomes, figure), form) + brackets


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
