"""`senod evaluate exams`: from folders of tables and a spreadsheet of outcomes to the report."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from senod_workers.learning import DatasetError
from senod_workers.learning.exams import plots, report
from senod_workers.learning.exams.exam_lists import JOINED_FILE, write_joined
from senod_workers.learning.exams.figures import Cohort, ModelComparison, TrialFigures, compare, measure
from senod_workers.learning.exams.joining import JoinedExams, in_both, join
from senod_workers.learning.exams.outcomes import read_outcomes
from senod_workers.learning.exams.senod_tables import read_scored_exams

REPORT_FILE, FIGURES_FILE = "report.md", "exams.json"
FORMAT = 1


def evaluate_exams(
    tables: Sequence[Path], outcomes: Path, out: Path, *, sensitivity: float, unlisted_are_normal: bool = False
) -> str:
    """Measure one folder of tables, or compare two. Write all to `out`, and return the report's opening."""
    if outcomes.resolve() == (out / JOINED_FILE).resolve():
        raise DatasetError(f"{outcomes} would be overwritten: choose another --out")
    table = read_outcomes(outcomes)
    folders = [
        join(read_scored_exams(folder, table.key_column), table, unlisted_are_normal=unlisted_are_normal)
        for folder in tables
    ]
    for joined in folders:
        if not joined.counted:
            raise DatasetError(f"no exam in {joined.tables.folder} has an outcome: {joined.without_outcome[-1][1]}")
    cohorts = [Cohort.of(joined.counted, has_images=joined.tables.has_images) for joined in folders]
    figures = [measure(joined, cohort, sensitivity) for joined, cohort in zip(folders, cohorts, strict=True)]
    comparison = None
    if len(folders) == 2:
        cohorts, comparison = _on_the_same_exams(*folders)

    out.mkdir(0o700, parents=True, exist_ok=True)
    for name in (plots.ROC_FILE, plots.THRESHOLDS_FILE):
        (out / name).unlink(missing_ok=True)  # an earlier run's plot would pass for this one's
    if has_curve := bool(cohorts[0].is_cancer.any() and not cohorts[0].is_cancer.all()):
        plots.write_plots(cohorts, out)
    (out / FIGURES_FILE).write_text(json.dumps(_as_json(figures, comparison), indent=1) + "\n")
    with _private(out / JOINED_FILE, "utf-8-sig") as file:
        write_joined(file, folders)
    with _private(out / REPORT_FILE, "utf-8") as file:
        file.write(report.report(folders, figures, comparison, plots=has_curve))
    return report.summary(folders, figures, comparison)


def _on_the_same_exams(first: JoinedExams, second: JoinedExams) -> tuple[list[Cohort], ModelComparison]:
    shared = in_both(first, second)
    if not (size := len(shared[0])):
        raise DatasetError(f"{first.tables.folder} and {second.tables.folder} share no exam that has an outcome")
    cohorts = [Cohort.of(pairs, has_images=False) for pairs in shared]
    only_in_first, only_in_second = len(first.counted) - size, len(second.counted) - size
    return cohorts, compare(*cohorts, only_in_first=only_in_first, only_in_second=only_in_second)


def _as_json(figures: Sequence[TrialFigures], comparison: ModelComparison | None) -> dict[str, Any]:
    """Return the first folder's figures, led by the two that are most asked for, and then any second folder's."""
    first, *others = (
        {
            "auc": each.all_cancers.auc,
            "auc_interval": each.all_cancers.auc_interval,
            "flag_from": each.at_sensitivity and each.at_sensitivity.flag_from,
            **asdict(each),
        }
        for each in figures
    )
    if comparison is None:
        return {"format": FORMAT, **first}
    verdict = {"models_differ": comparison.verdict and comparison.verdict.differs}
    return {"format": FORMAT, **first, "other": others[0], "comparison": verdict | asdict(comparison)}


def _private(path: Path, encoding: str) -> TextIO:
    """Open a new file that only its owner can read, for text that holds accession numbers."""
    path.unlink(missing_ok=True)
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding=encoding, newline="")
