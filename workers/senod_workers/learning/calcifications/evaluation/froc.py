"""FROC curves: each measure at every setting, as a CSV file and as plots."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter
from PIL import Image

from senod_workers.learning.calcifications.evaluation.counts import Ratio, Sweep, ratio, tally
from senod_workers.learning.datasets import MarkedImage

_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#0072b2", "#56b4e9")
"""Okabe and Ito's, which colour-blind readers can tell apart. Black is kept for a method that is not the paper's."""
_MARKERS = "os^Dv"


@dataclass(frozen=True)
class Curve:
    """A sweep's measures at each of its settings."""

    sweep: Sweep
    values: list[dict[Ratio, float | None]]
    """One entry for each setting."""


@dataclass(frozen=True)
class Plot:
    """Which two measures a plot shows, and its words."""

    file_name: str
    title: str
    x: Ratio
    x_label: str
    y: Ratio
    y_label: str


PLOTS = (
    Plot(
        "froc-calcifications.png",
        "Individual calcifications",
        Ratio.SPECK_MARKS,
        "Marks a normal image",
        Ratio.SPECKS_FOUND,
        "Calcifications found",
    ),
    Plot(
        "froc-clusters.png",
        "Clusters",
        Ratio.BENIGN_MARKS,
        "Attention marks a benign image",
        Ratio.CLUSTERS_FOUND,
        "Clusters found",
    ),
    Plot(
        "froc-paper-protocol.png",
        "The paper's protocol",
        Ratio.PAPER_FALSE,
        "False positives an image",
        Ratio.PAPER_FOUND,
        "Sensitivity",
    ),
)


def trace(images: Sequence[MarkedImage], sweep: Sweep) -> Curve:
    """Score every setting of a sweep on `images`."""
    tallies = (tally(images, sweep, setting) for setting in range(sweep.settings))
    return Curve(sweep, [{measure: ratio(counts) for measure, counts in one.items()} for one in tallies])


def write_curves(curves: Sequence[Curve], path: Path) -> None:
    """Write every measure at every setting to a CSV file."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["method", "setting", "point", *(measure.value for measure in Ratio)])
        for curve in curves:
            for setting, values in enumerate(curve.values):
                point = " / ".join(name for name, index in curve.sweep.points.items() if index == setting)
                cells = ("" if values[measure] is None else f"{values[measure]:.6g}" for measure in Ratio)
                writer.writerow([curve.sweep.name, setting, point, *cells])


def draw(curves: Sequence[Curve], plot: Plot) -> Figure | None:
    """Return the plot, or nothing if no method has both of its measures."""
    figure = Figure(figsize=(9, 5), dpi=100, layout="constrained")
    axes = figure.add_subplot()
    own = next((curve for curve in curves if not curve.sweep.published), None)
    others = [curve for curve in curves if curve is not own]
    coloured = [(curve, _COLOURS[index % len(_COLOURS)]) for index, curve in enumerate(others)]
    for curve, colour in [(own, "black"), *coloured] if own else coloured:
        _draw_curve(axes, curve, plot, colour)
    if not axes.lines:
        return None
    if plot.x is Ratio.PAPER_FALSE and any(curve.sweep.published for curve in curves):
        axes.plot([], [], "*", color="grey", markersize=12, label="As published, on all of INbreast")
    # Linear below the first decade, so that a setting with no false mark has a place.
    linear_below = 0.01 if plot.x is Ratio.BENIGN_MARKS else 0.1
    axes.set_xscale("symlog", linthresh=linear_below, linscale=0.4, subs=range(2, 10))
    axes.set_xlim(0, max(1.0, 1.3 * axes.dataLim.x1))
    axes.set(ylim=(0, 1.02), title=plot.title, xlabel=f"{plot.x_label} (log scale)", ylabel=plot.y_label)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(color="0.88")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def save(figure: Figure, path: Path) -> None:
    """Write a figure as PNG with a palette, which makes the file a third of the size."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    picture = Image.frombytes("RGBA", size, pixels).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def _draw_curve(axes: Axes, curve: Curve, plot: Plot, colour: str) -> None:
    """Draw one curve and its named points.

    The line joins the settings that no other beats: regions merge as a threshold falls, so a sweep can turn back.
    """
    points = np.array([(values[plot.x], values[plot.y]) for values in curve.values], dtype=float)
    if np.isnan(points).any():
        return
    x, y = points[np.lexsort((-points[:, 1], points[:, 0]))].T
    best = y >= np.maximum.accumulate(y)
    sweep, is_lone = curve.sweep, len(curve.sweep.points) == 1
    axes.plot(x[best], y[best], color=colour, linewidth=1.6, label=sweep.name)
    for index, (name, setting) in enumerate(sweep.points.items()):
        marker, label = _MARKERS[index % len(_MARKERS)], None if is_lone else f"  {name}"
        axes.plot(*points[setting], marker, color=colour, label=label, clip_on=False, zorder=3)
    if plot.x is Ratio.PAPER_FALSE:
        for paper in sweep.published.values():
            axes.plot(paper.false_positives, paper.sensitivity, "*", color=colour, markersize=12)
