"""`senod analyze`: the daemon's pipeline, on files."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from senod.errors import SetupError
from senod.files import list_files
from senod.pool import Pool
from senod.progress import progress_bars
from senod.settings import Settings
from senod_workers import __version__, batch
from senod_workers.aesthetics.graded import Grader
from senod_workers.aesthetics.landmark_file import read_landmarks
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.batch import Source
from senod_workers.reasons import Reason
from senod_workers.reports.wording import NOTICE
from senod_workers.summary import Entry

SUMMARY_FORMAT = 1


def analyze(paths: Sequence[Path], out: Path, settings: Settings, landmarks: Path | None = None) -> bool:
    """Write results, previews and `summary.json` to `out`. Return whether nothing failed."""
    detector = settings.calcifications.load()
    studies, entries = batch.sort_files(list_files(paths, leave_out=out), named=set(paths))
    if not studies and all(entry.reason == Reason.NOT_DICOM for entry in entries):
        raise SetupError(f"no DICOM, JPEG or PNG file in {', '.join(map(str, paths))}")
    grader = Grader(settings.aesthetics.load(), landmarks and _placed(landmarks, studies.values()))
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
        analyse = partial(batch.analyse, detector=detector, grader=grader)
        report = partial(batch.report, detector=detector, grader=grader)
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


def _placed(file: Path, studies: Iterable[list[Path]]) -> Landmarks:
    photographs = batch.photographs_among(chain.from_iterable(studies))
    if len(photographs) != 1:
        raise SetupError(f"--landmarks needs exactly one photograph, and there are {len(photographs)}")
    try:
        landmarks = read_landmarks(file)
        batch.check_placed(landmarks, photographs[0])
    except LandmarkError as error:
        raise SetupError(f"{typer.format_filename(file)}: {error}") from error
    return landmarks


def _tell(entries: list[Entry], out: Path) -> bool:
    for entry in entries:
        if entry.reason is not None:
            typer.echo(f"{entry.status}: {typer.format_filename(entry.path)}: {entry.reason.sentence}")
        elif graded := entry.graded:
            origin = "preliminary" if graded.is_automatic else "from the landmarks given"
            typer.echo(f"graded: {typer.format_filename(entry.path)}: {graded.assessment.grade.lower()} ({origin})")
    counts = Counter(entry.status for entry in entries)
    typer.echo(", ".join(f"{counts[status]} {status}" for status in ("analysed", "failed", "skipped")))
    if counts["declined"]:
        typer.echo(f"{counts['declined']} declined: --landmarks grades a photograph from points placed by a person")
    typer.echo(f"Results, previews and summary.json are in {out}")
    return counts["failed"] == 0
