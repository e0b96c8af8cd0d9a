"""The commands that make and judge models: `senod dataset`, `adapt`, `train` and `evaluate`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from senod.commands.common import Config, Out, command, progress_bars
from senod.errors import SetupError
from senod_workers.constants.limits import MODEL_NAME, WORKING_RANGE_MM

if TYPE_CHECKING:
    from rich.progress import Progress

app = typer.Typer()
train = typer.Typer(no_args_is_help=True, help="Fit a model.")
evaluate = typer.Typer(no_args_is_help=True, help="Measure a method or a model on labelled data.")
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


def _checked_model_name(name: str) -> str:
    if not re.fullmatch(MODEL_NAME, name):
        raise typer.BadParameter("use up to 24 letters, digits, dots, hyphens and underscores")
    return name


def _share(typed: str | float) -> float:
    """Read 0.9, 0,9, 90 or 90%."""
    text = str(typed).strip().replace(",", ".")
    share = float(text.removesuffix("%"))
    share /= 100 if share > 1 or text.endswith("%") else 1
    if not 0.01 <= share <= 1:
        raise typer.BadParameter("give a share such as 0.9, or a percentage such as 90%")
    return share


Mammograms = Annotated[list[Path], typer.Argument(help="One folder of marked mammograms, or several.")]
Grades = Annotated[Path, typer.Argument(help="A feature table, or a folder of graded photographs.")]
Name = Annotated[str, typer.Option(callback=_checked_model_name, help="The model's name, which every report states.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Nested = Annotated[bool, typer.Option(help="Nest the cross-validation. Without it, the fit takes under half the time.")]
WorkingMm = Annotated[
    float | None,
    typer.Option(min=WORKING_RANGE_MM[0], max=WORKING_RANGE_MM[1], help="By default, the images' own spacing."),
]


@contextmanager
def _learning_command() -> Iterator["Progress"]:
    """Start a training or evaluation command, and yield its progress bars. A bad data set or model ends it."""
    from senod_workers.learning import DatasetError
    from senod_workers.model_files import ModelError

    with command(), progress_bars() as progress:
        try:
            yield progress
        except (DatasetError, ModelError) as error:
            raise SetupError(str(error)) from error


@app.command()
def dataset(out: Out, config: Config = None) -> None:
    """Turn readers' verdicts into a data set for `senod adapt`, `train` and `evaluate`."""
    from senod.ledger.database import read_only
    from senod.ledger.reading.verdicts import labelled_images
    from senod.site_figures.dataset import write_dataset
    from senod.storage.spool import Spool

    with command(config) as settings:
        with read_only(Spool(settings.data_dir).ledger) as db:
            images = labelled_images(db)
        counts = write_dataset(images, out)
    for name in ("patients", "images", "fully_read", "clusters"):
        typer.echo(f"{name.replace('_', ' ').capitalize()}: {counts[name]:,}")
    if counts["left_out"]:
        typer.echo(f"Left out, since they have expired or their pixels are not square: {counts['left_out']:,}")
    typer.echo(f"The data set is in {out}. Its DICOM files name patients, and a withdrawal does not reach them.")


@app.command()
def adapt(
    data: Annotated[list[Path], typer.Argument(help="Data sets, or with --outcomes, folders of DICOM files.")],
    out: Out,
    outcomes: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of the exams' outcomes.")] = None,
    name: Name = "site",
    seed: Seed = 0,
    config: Config = None,
) -> None:
    """Fine-tune the calcification model on verdicts or outcomes, and say whether that makes it better."""
    from senod_workers.learning.calcifications.adaptation import adapt_calcifications
    from senod_workers.mammography.calcifications.model import Detector

    with command(config) as settings, _learning_command() as progress:
        old = Detector(settings.calcifications.load_model(), settings.calcifications.operating_point)
        card = adapt_calcifications(data, out, old, outcomes=outcomes, name=name, seed=seed, progress=progress)
    typer.echo(f"{card}\nThe model and its card are in {out}")


@train.command("calcifications")
def train_calcifications(
    data: Mammograms,
    out: Out,
    name: Name = "site",
    seed: Seed = 0,
    working_mm: WorkingMm = None,
    nested: Nested = True,
    baselines: Annotated[bool, typer.Option(help="Put the paper's methods on the card too.")] = False,
    credit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The data's source and terms, for the card.")
    ] = None,
) -> None:
    """Fit a model, measure it on patients that it has not seen, and write it with its card and plots."""
    from senod_workers.learning.calcifications import training

    with _learning_command() as progress:
        card = training.train_calcifications(
            data,
            out,
            name=name,
            baselines=baselines,
            is_nested=nested,
            seed=seed,
            working_mm=working_mm,
            credit=credit,
            progress=progress,
        )
    typer.echo(f"{card}\nThe model, its card and the plots are in {out}")


@evaluate.command("calcifications")
def evaluate_calcifications(
    data: Mammograms,
    out: Out,
    model: Annotated[
        str | None, typer.Option(metavar="FILE|shipped", help="Measure this model. By default, cross-validate.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|shipped", help="Compare with this model, and list each cluster that only one marks."
        ),
    ] = None,
    baselines: Annotated[bool, typer.Option(help="Run the paper's methods too.")] = True,
    seed: Seed = 0,
    working_mm: WorkingMm = None,
    nested: Nested = True,
) -> None:
    """Compare senod with the paper's methods, in tables and FROC plots."""
    from senod_workers.learning.calcifications import training
    from senod_workers.mammography.calcifications.model import load_model

    with _learning_command() as progress:
        if model and working_mm:
            raise SetupError("a model has its own working resolution: give --model or --working-mm, not both")
        fitted, other = (
            load_model(None if name == "shipped" else Path(name)) if name else None for name in (model, against)
        )
        report = training.evaluate_calcifications(
            data,
            out,
            model=fitted,
            against=other,
            baselines=baselines,
            is_nested=nested,
            seed=seed,
            working_mm=working_mm,
            progress=progress,
        )
    typer.echo(f"{report}\nThis report and the plots are in {out}")


@evaluate.command("exams")
def evaluate_exams(
    tables: Annotated[Path, typer.Argument(help="A folder with exams.csv, from senod analyze, fetch or findings.")],
    outcomes: Annotated[Path, typer.Option(metavar="FILE", help="A table with each exam's accession and outcome.")],
    out: Out,
    other_tables: Annotated[Path | None, typer.Argument(help="Another model's tables, to compare.")] = None,
    sensitivity: Annotated[
        float, typer.Option(metavar="SHARE", parser=_share, help="Find the flag_from for this share of cancers.")
    ] = 0.9,
    unlisted_are_normal: Annotated[
        bool, typer.Option("--unlisted-are-normal", help="Take an exam with no row in the outcomes as normal.")
    ] = False,
) -> None:
    """Measure senod against the outcomes of a site's own exams, or compare two models on them."""
    from senod_workers.learning.exams import evaluation

    folders = [tables, other_tables] if other_tables else [tables]
    with _learning_command():
        summary = evaluation.evaluate_exams(
            folders, outcomes, out, sensitivity=sensitivity, unlisted_are_normal=unlisted_are_normal
        )
    typer.echo(f"{summary}\n\nThe whole report is {typer.format_filename(out / evaluation.REPORT_FILE)}")


@evaluate.command("outlines")
def evaluate_outlines(data: Annotated[Path, typer.Argument(help="A folder with images/ and masks/.")]) -> None:
    """Compare the outlines of the breast and the muscle with masks."""
    from senod_workers.learning.anatomy import outlines

    with _learning_command():
        table = outlines.evaluate_outlines(data)
    typer.echo(table)


@evaluate.command("nipples")
def evaluate_nipples(points: Annotated[Path, typer.Argument(help="A CSV table of images and their nipples.")]) -> None:
    """Compare the nipples that are found on mammograms with known ones."""
    from senod_workers.learning.anatomy import outlines

    with _learning_command():
        table = outlines.evaluate_nipples(points)
    typer.echo(table)


@evaluate.command("pairing")
def evaluate_pairing(
    sources: Annotated[list[Path], typer.Argument(help="Folders of marked images, or a CSV table of findings.")],
) -> None:
    """Measure how well marks are paired between the CC and the MLO view."""
    from senod_workers.learning.anatomy import pairs

    with _learning_command():
        table = pairs.evaluate_pairing(*sources)
    typer.echo(table)


@train.command("aesthetics")
def train_aesthetics(
    data: Grades,
    out: Out,
    name: Name = "site",
    svm: Annotated[bool, typer.Option("--svm", help="Fit the paper's SVM in place of proportional odds.")] = False,
    seed: Seed = 0,
) -> None:
    """Fit a grade model, and measure it by nested cross-validation."""
    from senod_workers.learning.grade import commands

    with _learning_command() as progress:
        figures = commands.train_aesthetics(data, out, name=name, seed=seed, progress=progress, svm=svm)
    typer.echo(f"{figures}\n\nThe model is {out / commands.MODEL_FILE}")


@evaluate.command("aesthetics")
def evaluate_aesthetics(
    data: Grades,
    out: Out,
    model: Annotated[str, typer.Option(metavar="FILE|shipped", help="Measure this model.")] = "shipped",
    seed: Seed = 0,
) -> None:
    """Score a grade model, a refit on these patients, and the paper's experiments."""
    from senod_workers.aesthetics import model as grade_model
    from senod_workers.learning.grade import commands

    with _learning_command() as progress:
        fitted = None if model == "shipped" else grade_model.load_model(Path(model))
        report = commands.evaluate_aesthetics(data, out, seed=seed, progress=progress, model=fitted)
    typer.echo(f"{report}\n\nThis report is in {out}")


@train.command("landmarks")
def train_landmarks(
    data: Annotated[Path, typer.Argument(help="A folder with keypoints.csv.")], out: Out, seed: Seed = 0
) -> None:
    """Rebuild the shape prior that senod ships."""
    from senod_workers.learning.landmarks import shape_prior

    with _learning_command():
        line = shape_prior.train_shape_prior(data, out, seed=seed)
    typer.echo(line)


@evaluate.command("landmarks")
def evaluate_landmarks(
    data: Annotated[
        Path, typer.Argument(help="A folder of photographs with *.landmarks.json, or with keypoints.csv for phantoms.")
    ],
    out: Out,
    phantoms: Annotated[
        int | None, typer.Option(min=1, help="How many to draw. By default, each case in each skin tone and style.")
    ] = None,
    defects: Annotated[
        int | None, typer.Option(min=1, help="How many to draw with each defect. By default, a sixth of --phantoms.")
    ] = None,
    not_torsos: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also count what becomes of these ordinary pictures.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Compare automatic landmarks, and the grades that they give, with known ones."""
    from senod_workers.learning.landmarks import evaluation

    with _learning_command() as progress:
        report = evaluation.evaluate_landmarks(
            data, out, seed=seed, progress=progress, phantoms=phantoms, defects=defects, not_torsos=not_torsos
        )
    typer.echo(f"{report}\n\nThis report and a row for each picture are in {out}")
