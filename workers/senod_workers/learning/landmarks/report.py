"""The figures of the landmark finder, as Markdown."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from senod_workers.contract.measures import DIMENSIONLESS
from senod_workers.learning.landmarks.results import LandmarkResult, PictureResult
from senod_workers.learning.markdown import as_markdown, markdown_table
from senod_workers.learning.stats import bootstrap_interval
from senod_workers.reasons import DECLINED_TORSO, Reason

TARGETS = {"contours": 0.01, "nipples": 0.01, "notch": 0.025}
"""The most that a mean error may be, as a share of the diagonal."""
PARTS = (*TARGETS, "contour ends", "scale mark")


PicturePair = tuple[PictureResult, PictureResult]
"""A picture, and the same patient under one changed condition."""
_PictureValue = Callable[[PictureResult], float | None]
"""One picture's part in a mean, or None if it has none."""


def landmark_report(results: Sequence[PictureResult], *, seed: int) -> str:
    """Return the errors and the agreement of grades, overall and by skin tone."""
    declined = Counter(str(result.reason) for result in results if result.reason)
    reasons = ", ".join(f"{reason} {count}" for reason, count in declined.most_common()) or "none"
    parts = [
        f"Pictures: {len(results)}. Patients: {len({result.patient for result in results})}. Declined: {reasons}."
        " Errors are means over the graded pictures, as shares of the diagonal."
        " Brackets hold 95% intervals, bootstrapped by patient.",
        _overall(results, seed),
        _by_skin_tone(results),
        _bias_report(results, seed),
    ]
    return "\n\n".join(filter(None, parts))


def repeatability_report(conditions: Mapping[str, Sequence[PicturePair]]) -> str:
    """Say how far the grade moves when a phantom is photographed again, under each changed condition.

    Only pairs whose first picture was graded count.
    """
    rows = []
    for title, pairs in conditions.items():
        tried = [(first.found, second.found) for first, second in pairs if first.found]
        graded = [(first, second) for first, second in tried if second]
        row = [title, str(len(tried)), str(len(tried) - len(graded)), "-", "-", "-", "-"]
        if graded:
            moved = np.mean([abs(first.measures["pLBC"] - second.measures["pLBC"]) for first, second in graded])
            same = np.mean([first.grade is second.grade for first, second in graded])
            named = np.mean([second.grade.lower() in first.words for first, second in graded])
            sure = sum(_disagree_outright(first, second) for first, second in graded)
            row[3:] = f"{same:.1%}", f"{named:.1%}", str(sure), f"{moved:.4f}"
        rows.append(row)
    header = ["Change", "Pairs", "Declined", "Same grade", "Within the first's words", "Changed outright"]
    return markdown_table([*header, "Mean change of pLBC"], rows)


def skin_report(styles: Mapping[str, Sequence[PicturePair]], *, seed: int) -> str:
    """Return a row for each style: how often a phantom is declined in its own skin tone, and in very dark skin."""
    rows = []
    for title, pairs in styles.items():
        declined = np.array([[not each.found for each in pair] for pair in pairs], float)
        gaps = np.column_stack([100 * (declined[:, 1] - declined[:, 0]), np.ones(len(pairs))])
        bounds = bootstrap_interval(gaps, [first.patient for first, _ in pairs], is_share=False, seed=seed)
        # With no gap at all, the bounds are those of a count, which mean nothing for a difference.
        brackets = f" [{bounds[0]:+.1f}, {bounds[1]:+.1f}]" if bounds and gaps[:, 0].sum() else ""
        shares = [f"{share:.1%}" for share in declined.mean(axis=0)]
        rows.append([title, str(len(pairs)), *shares, f"{gaps[:, 0].mean():+.1f}{brackets}"])
    return markdown_table(["Style", "Pairs", "Declined in a lighter tone", "In very dark", "Gap, in points"], rows)


def decline_report(groups: Mapping[str, Sequence[Reason | None]]) -> str:
    """Say what became of pictures that should get no grade, from each one's reason."""
    rows = []
    for title, reasons in groups.items():
        declined = sum(reason in DECLINED_TORSO for reason in reasons)
        others = map(reasons.count, (Reason.DOUBTFUL_TORSO, Reason.NO_TORSO, None))
        rows.append([title, *map(str, (len(reasons), declined, *others))])
    return markdown_table(["Kind", "Pictures", "Declined as a torso", "Doubtful", "Taken for no torso", "Graded"], rows)


def _overall(results: Sequence[PictureResult], seed: int) -> str:
    figures: list[tuple[str, _PictureValue, str]] = [(f"Error: {part}", _error(part), ".2%") for part in PARTS]
    figures += [
        ("Error: tilt, in degrees", lambda result: result.tilt_error_degrees, ".2f"),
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
    rows = [[title, _cell(results, figure, form, seed)] for title, figure, form in figures]
    return markdown_table(["Figure", "Measured"], rows)


def _by_skin_tone(results: Sequence[PictureResult]) -> str:
    tones = dict.fromkeys(result.skin_tone for result in results if result.skin_tone)
    groups = {tone: [result for result in results if result.skin_tone == tone] for tone in tones}
    if len(groups) < 2:
        return ""
    figures = [*map(_error, TARGETS), _is_graded, _steps(lambda steps: steps == 0)]
    means = [[_mean(group, figure) for figure in figures] for group in groups.values()]
    forms = [".2%"] * len(TARGETS) + [".1%"] * 2
    rows = [
        [as_markdown(tone), str(len(group)), *map(_shown, row, forms)]
        for (tone, group), row in zip(groups.items(), means, strict=True)
    ]
    known = [[mean for mean in column if mean is not None] for column in zip(*means, strict=True)]
    ratios = [_shown(max(each) / min(each) if len(each) > 1 and min(each) else None, ".2f") for each in known]
    rows.append(["Largest over smallest", "", *ratios])
    return markdown_table(["Skin tone", "Pictures", *map(str.capitalize, TARGETS), "Graded", "Same grade"], rows)


def _bias_report(results: Sequence[PictureResult], seed: int) -> str:
    worst = sorted(results, key=lambda result: -result.truth.severity)[: max(1, len(results) // 4)]
    graded = [result for result in worst if result.found]
    if not graded:
        return "None of the most asymmetric quarter was graded."
    rows = [
        [
            name,
            _cell(results, _bias(name), "+.3f", seed),
            f"{np.mean([result.truth.measures[name] for result in graded]):.3f}",
            _cell(worst, _bias(name), "+.3f", seed),
        ]
        for name in DIMENSIONLESS
    ]
    steps = [result.found.grade.number - result.truth.grade.number for result in graded if result.found]
    return (
        "Bias is found less true, so a negative one flatters. The most asymmetric quarter is that with the worst"
        f" expected grade by the true landmarks. Of its {len(worst)} pictures, {len(graded)} were graded:"
        f" {sum(step < 0 for step in steps)} too well and {sum(step > 0 for step in steps)} too badly.\n\n"
    ) + markdown_table(["Measure", "Bias in all", "True mean in that quarter", "Bias in that quarter"], rows)


def _is_graded(result: PictureResult) -> float:
    return result.found is not None


def _error(part: str) -> _PictureValue:
    return lambda result: result.errors.get(part)


def _steps(counts: Callable[[int], bool]) -> _PictureValue:
    return lambda result: counts(result.found.grade.number - result.truth.grade.number) if result.found else None


def _worded(counts: Callable[[str, str], bool]) -> _PictureValue:
    return lambda result: counts(result.found.words, result.truth.grade.lower()) if result.found else None


def _bias(name: str) -> _PictureValue:
    return lambda result: result.found.measures[name] - result.truth.measures[name] if result.found else None


def _finds_mark(*, is_there: bool) -> _PictureValue:
    return lambda result: result.found_scale_mark if result.found and result.has_scale_mark == is_there else None


def _mean(results: Sequence[PictureResult], figure: _PictureValue) -> float | None:
    values = [value for value in map(figure, results) if value is not None]
    return float(np.mean(values)) if values else None


def _cell(results: Sequence[PictureResult], figure: _PictureValue, form: str, seed: int) -> str:
    values = [figure(result) for result in results]
    counts = np.array([(value or 0, value is not None) for value in values], float)
    is_share = any(isinstance(value, bool) for value in values)
    bounds = bootstrap_interval(counts, [result.patient for result in results], is_share=is_share, seed=seed)
    # The bound for a count of none means nothing for a distance.
    brackets = f" [{bounds[0]:{form}}, {bounds[1]:{form}}]" if bounds and (is_share or counts[:, 0].any()) else ""
    return _shown(_mean(results, figure), form) + brackets


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _disagree_outright(first: LandmarkResult, second: LandmarkResult) -> bool:
    """Tell whether the grades differ, and neither result is worded as on the boundary between them."""
    return second.grade.lower() not in first.words and first.grade.lower() not in second.words
