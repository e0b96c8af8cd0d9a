"""`senod train aesthetics` and `senod evaluate aesthetics`, on a feature table or a folder of graded photographs."""

from pathlib import Path

import numpy as np
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from senod_workers.aesthetics.model import Fit, GradeModel, SvmFit, shipped_model
from senod_workers.contract.measures import COLOUR, DIMENSIONLESS, FOREIGN, SCALED, SCAR
from senod_workers.learning import DatasetError
from senod_workers.learning.grade.cases import Cases
from senod_workers.learning.grade.experiments import run_experiments
from senod_workers.learning.grade.feature_table import read_feature_table, write_feature_table
from senod_workers.learning.grade.fit import Chooser, choose_fit
from senod_workers.learning.grade.fit_svm import choose_svm
from senod_workers.learning.grade.photographs import TABLE, read_photographs
from senod_workers.learning.grade.report import REPEATS, compare_candidates, fixed_model_report, nested_report
from senod_workers.learning.grade.svm_search import BUDGET

MODEL_FILE = "aesthetics.json"
TABLE_MODEL_FILE = "aesthetics-table.json"
REPORT_FILE = "aesthetics-report.md"
MEASURES_FILE = "measures.csv"

_SVM_REPEATS = 2
"""Each repeat runs the paper's search in five folds, which takes seconds."""


def train_aesthetics(
    data: Path,
    out: Path,
    *,
    name: str,
    seed: int,
    progress: Progress,
    repeats: int = REPEATS,
    svm: bool = False,
) -> str:
    """Write `aesthetics.json` to `out`, and return the held-out figures.

    The model is proportional odds, or with `svm` the paper's data replication. A fit on another program's colour
    columns goes to `aesthetics-table.json` instead, for use on such tables.
    """
    cases, summary = _read(data, out, progress=progress)
    sets = _measure_sets(cases)
    choose: Chooser = choose_svm if svm else choose_fit
    repeats = min(repeats, _SVM_REPEATS) if svm else repeats
    with threadpool_limits(1):  # sums in a fixed order make the fit repeatable
        figures = nested_report(cases, sets, repeats=repeats, seed=seed, progress=progress, choose=choose)
        chosen = {title: choose(cases.columns(names), np.random.default_rng(seed)) for title, names in sets.items()}
    fits = tuple(fit for _, fit in chosen.values())
    has_own_colour = any(measure in COLOUR + SCAR for measure in cases.measures)
    own_fits = tuple(fit for fit in fits if not any(measure.startswith(FOREIGN) for measure in fit.measures))
    model = GradeModel(
        format=2,
        kind="aesthetics",
        name=name,
        extractor=cases.extractor if has_own_colour else None,
        fits=own_fits,
    )
    (out / MODEL_FILE).write_text(model.model_dump_json(indent=1) + "\n", encoding="utf-8")
    parts = [f"Model {model.version}", summary, figures]
    parts += [f"{title} ({candidate}) weighs {_measures_used(fit)}." for title, (candidate, fit) in chosen.items()]
    if svm:
        parts.append(
            "The file holds the measures of its support vectors, which are patients'. Keep it as patient data."
        )
    if own_fits == fits:
        (out / TABLE_MODEL_FILE).unlink(missing_ok=True)  # an earlier run's would pass for this one's
    else:
        table_model = GradeModel(format=2, kind="aesthetics", name=name, fits=fits)
        (out / TABLE_MODEL_FILE).write_text(table_model.model_dump_json(indent=1) + "\n", encoding="utf-8")
        parts.append(
            f"The table's colour and scar are not senod's own, so {MODEL_FILE} leaves them out."
            f" {TABLE_MODEL_FILE} has the fit that uses them, which no photograph can feed."
        )
    return "\n\n".join(parts)


def evaluate_aesthetics(
    data: Path,
    out: Path,
    *,
    seed: int,
    progress: Progress,
    model: GradeModel | None = None,
    repeats: int = REPEATS,
    budget: int = BUDGET,
) -> str:
    """Score `model` or the shipped one, a refit, each candidate and the paper's experiments. Save and return that."""
    cases, summary = _read(data, out, progress=progress)
    with threadpool_limits(1):
        parts = [
            summary,
            "## The fitted model",
            fixed_model_report(cases, model or shipped_model(), seed=seed),
            "## Fitted again on these patients",
            nested_report(cases, _measure_sets(cases), repeats=repeats, seed=seed, progress=progress),
            "## Every candidate on the same folds",
            compare_candidates(cases.columns(DIMENSIONLESS), repeats=repeats, seed=seed, progress=progress),
            run_experiments(cases, seed=seed, progress=progress, budget=budget),
        ]
    report = "\n\n".join(parts)
    (out / REPORT_FILE).write_text(report + "\n", encoding="utf-8")
    return report


def _read(data: Path, out: Path, *, progress: Progress) -> tuple[Cases, str]:
    """Return the cases in `data`, and a summary of them.

    The measures of photographs are saved as a feature table, so that a later run need not take them again.
    """
    notes = []
    if not data.is_dir():
        cases = read_feature_table(data)
    elif (data / TABLE).exists():
        cases, note = read_photographs(data, progress=progress)
        notes.append(note)
    elif (data / "features.csv").exists():
        cases = read_feature_table(data / "features.csv")
    else:
        raise DatasetError(f"{data}: not a data set, which has {TABLE} and photographs, or features.csv")
    out.mkdir(parents=True, exist_ok=True)
    if notes:
        write_feature_table(cases, out / MEASURES_FILE)
    if not set(SCALED) & set(cases.measures):
        notes.append("Centimetres are left out, because not every row has a scale.")
    size = f"Patients: {len(set(cases.patients))}. Rows: {len(cases.grades)}. Each patient counts once."
    return cases, " ".join([size, *notes, "Brackets hold 95% intervals, bootstrapped by patient."])


def _measure_sets(cases: Cases) -> dict[str, tuple[str, ...]]:
    """Return the sets of measures to compare, by title.

    All measures first, then what is left for a photograph without a scale mark, then for landmarks alone.
    """
    sets = {f"All {len(cases.measures)} measures": cases.measures}
    if set(cases.measures) & set(SCALED) and set(cases.measures) & set(COLOUR + SCAR):
        sets["Without centimetres"] = tuple(name for name in cases.measures if name not in SCALED)
    sets = {title: names for title, names in sets.items() if names != DIMENSIONLESS}
    return sets | {"Dimensionless geometry": DIMENSIONLESS}


def _measures_used(fit: Fit) -> str:
    names = fit.machine.measures if isinstance(fit, SvmFit) else [term.measure for term in fit.terms if term.weight]
    return ", ".join(name.removeprefix(FOREIGN) for name in names) or "nothing"
