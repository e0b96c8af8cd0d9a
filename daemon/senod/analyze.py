"""`senod analyze`: the daemon's pipeline, on files."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from senod.errors import SetupError
from senod.files import list_files
from senod.pool import Pool
from senod.progress import progress_bars
from senod.settings import Settings
from senod_workers import __version__, batch
from senod_workers.batch import Entry, Source
from senod_workers.reasons import Reason
from senod_workers.reports.wording import NOTICE

SUMMARY_FORMAT = 1


def analyze(paths: Sequence[Path], out: Path, settings: Settings) -> bool:
    """Write results, previews and `summary.json` to `out`. Return whether nothing failed."""
    detector = settings.calcifications.load()
    studies, entries = batch.sort_files(list_files(paths, leave_out=out), named=set(paths))
    if not studies and all(entry.reason == Reason.NOT_DICOM for entry in entries):
        raise SetupError(f"no DICOM file in {', '.join(map(str, paths))}")
    out.mkdir(parents=True, exist_ok=True)
    reports = []
    with (
        TemporaryDirectory(prefix=".scratch-", dir=out) as scratch,
        Pool(max(1, settings.workers.processes)) as pool,
        progress_bars() as progress,
    ):
        sources = {
            key: [Source(file, Path(scratch) / f"{key}-{index}") for index, file in enumerate(files)]
            for key, files in studies.items()
        }
        images = [source for study in sources.values() for source in study]
        analyse, report = partial(batch.analyse, detector=detector), partial(batch.report, detector=detector)
        answers = dict(progress.track(pool.map(analyse, images), len(images), description="Images "))
        orders = [
            batch.Study(key[:10], out, tuple((source, answers[source]) for source in study))
            for key, study in sources.items()
        ]
        for study, answer in progress.track(pool.map(report, orders), len(orders), description="Studies"):
            line, made = batch.unreported(study, answer) if isinstance(answer, Reason) else answer
            reports.append(line)
            entries += made

    entries.sort(key=lambda entry: entry.path)
    summary = {
        "format": SUMMARY_FORMAT,
        "notice": NOTICE,
        "senod": __version__,
        "model": detector.model.version,
        "operating_point": detector.point,
        "studies": sorted(reports, key=lambda report: report["id"]),
        "images": [entry.as_json() for entry in entries],
    }
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return _tell(entries, out)


def _tell(entries: list[Entry], out: Path) -> bool:
    for entry in entries:
        if entry.reason is not None:
            typer.echo(f"{entry.status}: {typer.format_filename(entry.path)}: {entry.reason.sentence}")
    counts = Counter(entry.status for entry in entries)
    typer.echo(", ".join(f"{counts[status]} {status}" for status in ("analysed", "failed", "skipped")))
    typer.echo(f"Results, previews and summary.json are in {out}")
    return counts["failed"] == 0
