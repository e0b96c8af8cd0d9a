"""The figures by device and month, which the console and `senod figures` share. They name no patient."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from senod.site_figures import intervals
from senod.site_figures.exam_counts import STEPS_A_DOUBLING, THRESHOLDS

FORMAT = 1

Figure = dict[str, Any]
"""One row, by the names in `COLUMNS`. What was not measured is None, never zero."""

COLUMNS = (
    *("device", "month", "exams", "images", "skipped", "skipped_by_reason", "failed", "failed_by_reason"),
    *("turnaround_median_s", "turnaround_p90_s", "marks", "marks_an_image", "share_of_exams_unmarked"),
    *("marks_accepted", "marks_rejected", "sampled_exams", "read_exams", "read_images", "clusters", "clusters_found"),
    *("sensitivity", "sensitivity_low", "sensitivity_high"),
    *("false_marks", "false_marks_an_image", "false_marks_an_image_low", "false_marks_an_image_high"),
    *("marks_benign", "benign_marks_an_image", "share_of_exams_flagged", "read_exams_by_reader"),
    *("twice_read_exams", "disputed_exams", "marks_compared", "marks_agreed", "mark_kappa"),
    *("clusters_compared", "clusters_agreed"),
)


@dataclass(frozen=True)
class Figures:
    """The figures of a span of days. In a row that sums over devices or months, that field is None."""

    months: list[Figure]
    """By device, and then by month."""
    devices: list[Figure]
    total: Figure
    shadows: list[Figure]
    """For each `model` that ran in shadow, its figures as `shadow`, and the `working` model's on the same exams."""
    flags: list[Figure]
    """What each `flag_from` would flag. The first row, where it is None, is the default: an exam with a strong mark."""


class _Counts(dict[str, int]):
    def __missing__(self, name: str) -> int:
        return 0

    def under(self, prefix: str) -> "_Counts":
        return _Counts({name.removeprefix(prefix): count for name, count in self.items() if name.startswith(prefix)})


def sum_figures(counted: Iterable[tuple[str, str, str, int]]) -> Figures:
    """Return the figures, from the (device, month, name, count) totals of what `count_exam` gave."""
    by_month: dict[tuple[str, str], _Counts] = defaultdict(_Counts)
    by_device: dict[str, _Counts] = defaultdict(_Counts)
    for device, month, name, count in counted:
        by_month[device, month][name] = count
        by_device[device][name] += count
    total = _Counts()
    for counts in by_device.values():
        for name, count in counts.items():
            total[name] += count
    return Figures(
        months=[_figure(by_month[key], *key) for key in sorted(by_month)],
        devices=[_figure(by_device[device], device) for device in sorted(by_device)],
        total=_figure(total),
        shadows=[
            {
                "model": model,
                "exams": total[f"shadow:{model}:searched_exams"],
                "shadow": _of_marks(total.under(f"shadow:{model}:")),
                "working": _of_marks(total.under(f"beside:{model}:")),
            }
            for model in sorted({name.rpartition(":")[0] for name in total.under("shadow:")})
        ],
        flags=_flag_rows(total.under("flag:all:"), total.under("flag:cluster:")),
    )


def table_rows(figures: Figures) -> Iterable[Figure]:
    """Yield the CSV cells of each device and month, with counts by reason or reader as text: `blank=2 twin=4`."""
    for row in figures.months:
        yield {
            name: " ".join(f"{key}={count}" for key, count in value.items()) if isinstance(value, dict) else value
            for name, value in row.items()
        }


def _figure(counts: _Counts, device: str | None = None, month: str | None = None) -> Figure:
    figure: Figure = {"device": device, "month": month, "exams": counts["exams"]}
    for outcome in ("skipped", "failed"):
        reasons = counts.under(f"{outcome}:")
        figure |= {outcome: sum(reasons.values()), f"{outcome}_by_reason": dict(sorted(reasons.items()))}
    bands = {int(band): count for band, count in counts.under("turnaround:").items()}
    figure |= {"turnaround_median_s": _percentile_s(bands, 0.5), "turnaround_p90_s": _percentile_s(bands, 0.9)}
    figure["share_of_exams_flagged"] = _ratio(counts["flag:all:strong"], counts["flag:all:exams"])
    figure["sampled_exams"] = counts["sampled_exams"]
    figure["read_exams_by_reader"] = dict(sorted(counts.under("reader:").items()))
    return figure | _of_marks(counts) | _of_agreement(counts)


def _of_agreement(counts: _Counts) -> Figure:
    """Return how well later readings agree with the first, on whether a mark or a place needs attention."""
    both, first, later, neither = (counts[f"marks_of_{who}"] for who in ("both", "first", "later", "neither"))
    disagreement_by_chance = (both + first) * (first + neither) + (both + later) * (later + neither)
    return {
        "twice_read_exams": counts["twice_read_exams"],
        "disputed_exams": counts["disputed_exams"],
        "marks_compared": both + first + later + neither,
        "marks_agreed": both + neither,
        "mark_kappa": _ratio(2 * (both * neither - first * later), disagreement_by_chance),  # Cohen's, for two classes
        "clusters_compared": counts["clusters_of_both"] + counts["clusters_of_one"],
        "clusters_agreed": counts["clusters_of_both"],
    }


def _flag_rows(every: _Counts, with_cluster: _Counts) -> list[Figure]:
    """Return what each threshold flags of all searched exams, and of the sample's exams with a reader's cluster."""
    return [
        {
            "flag_from": flag_from,
            "exams": every["exams"],
            "flagged": _flagged(every, flag_from),
            "share_flagged": _ratio(_flagged(every, flag_from), every["exams"]),
            "exams_with_clusters": with_cluster["exams"],
            "flagged_with_clusters": _flagged(with_cluster, flag_from),
        }
        for flag_from in (None, *THRESHOLDS)
        if every["exams"]
    ]


def _flagged(counts: _Counts, flag_from: float | None) -> int:
    if flag_from is None:
        return counts["strong"]
    return sum(count for band, count in counts.under("from:").items() if float(band) >= flag_from)


def _of_marks(counts: _Counts) -> Figure:
    figure: Figure = {name: counts[name] for name in ("images", "marks", "read_exams", "read_images", "clusters")} | {
        "marks_an_image": _ratio(counts["marks"], counts["images"]),
        "share_of_exams_unmarked": _ratio(counts["unmarked_exams"], counts["searched_exams"]),
        "marks_accepted": counts["accepted"],
        "marks_rejected": counts["rejected"],
        "marks_benign": counts["benign"],
        "benign_marks_an_image": _ratio(counts["benign_marks"], counts["read_images"]),
        "clusters_found": counts["found"],
        "false_marks": counts["false_marks"],
    }
    estimates = {
        "sensitivity": intervals.share(counts["found"], counts["clusters"], exams=counts["exams_with_clusters"]),
        "false_marks_an_image": intervals.rate(
            counts["false_marks"], counts["read_images"], exams=counts["read_exams"], squares=counts["false_squares"]
        ),
    }
    for name, estimate in estimates.items():
        values = [round(value, 4) for value in estimate] if estimate else [None] * 3
        figure |= zip((name, f"{name}_low", f"{name}_high"), values, strict=True)
    return figure


def _ratio(count: int, total: int) -> float | None:
    return round(count / total, 4) if total else None


def _percentile_s(bands: Mapping[int, int], share: float) -> float | None:
    order, needed = sorted(bands), share * sum(bands.values())
    reached = zip(order, accumulate(bands[band] for band in order), strict=True)
    return next((round(2 ** (band / STEPS_A_DOUBLING), 1) for band, count in reached if count >= needed), None)
