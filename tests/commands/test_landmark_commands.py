"""`senod train` and `senod evaluate`, for landmarks and the grade."""

import csv
from functools import partial

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from senod.cli import app
from senod_workers.aesthetics.finding.prior import ShapePrior, shipped_prior
from senod_workers.aesthetics.landmark_file import write_landmarks
from senod_workers.aesthetics.model import load_model
from senod_workers.contract.grade import Grade
from senod_workers.contract.measures import DIMENSIONLESS
from senod_workers.learning.grade import commands
from senod_workers.learning.grade.fit import FitRecipe
from senod_workers.learning.landmarks import evaluation
from senod_workers.learning.landmarks.lighting import lighting_report
from senod_workers.learning.landmarks.report import repeatability_report, skin_report
from senod_workers.learning.landmarks.results import LandmarkResult, PictureResult, landmark_errors
from senod_workers.learning.landmarks.shape_prior import read_cases, split_cases
from support.chests import chest
from support.daemon import logging_left_alone
from support.needs import shared
from support.photographs import jpeg, torso


def run(*arguments):
    with logging_left_alone():
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def rows_of(out):
    with (out / "landmarks.csv").open() as file:
        return {row["picture"]: row for row in csv.DictReader(file)}


def test_errors_are_shares_of_the_diagonal():
    errors = landmark_errors(chest(shift=20), chest(), (300, 400))
    assert errors == pytest.approx({"nipples": 0.02, "contours": 0, "notch": 0, "contour ends": 0, "scale mark": 0})


def test_repeats_tell_a_boundary_from_an_outright_change_and_give_the_gap_between_tones():
    def result(grade=None, words=None):
        found = grade and LandmarkResult({"pLBC": 0.1}, grade, 0, words or grade.lower())
        return PictureResult("a", "1", "", found, False, found=found)

    good, fair, between, declined = result(Grade.GOOD), result(Grade.FAIR), result(Grade.FAIR, "good to fair"), result()
    pairs = [(good, good), (good, between), (good, fair), (good, declined), (good, declined), (declined, good)]
    assert "| Again | 5 | 2 | 33.3% | 33.3% | 1 |" in repeatability_report({"Again": pairs})
    assert "| Soft | 6 | 16.7% | 33.3% | +16.7 |" in skin_report({"Soft": pairs}, seed=0)


def test_each_light_and_tone_counts_its_wrong_grades():
    def result(tone, true_plbc, plbc=None, grade=Grade.GOOD):
        found = plbc and LandmarkResult({"pLBC": plbc}, grade, 0, "")
        return PictureResult("a", "1", tone, LandmarkResult({"pLBC": true_plbc}, grade, 0, ""), False, found=found)

    even = [result("tan", 0, 0.019), result("tan", 0, 0.021), result("tan", 0)]
    lifted = [result("dark", 0.2, 0.08), result("dark", 0.2, 0.1, Grade.FAIR), result("dark", 0.2, 0.2, Grade.POOR)]
    report = lighting_report({"ceiling": even + lifted, "flash": even[:1]})
    assert "| Tan | 2 of 3 graded, 1 wrong | 1 of 1 graded, 0 wrong | 3 of 4 graded, 1 wrong |" in report
    assert "| Dark | 3 of 3 graded, 1 wrong | 0 of 0 graded, 0 wrong |" in report


def test_a_site_measures_the_finder_on_its_own_photographs(tmp_path):
    clean, covered = torso(), torso(defect="bra")
    (tmp_path / "a.jpg").write_bytes(jpeg(clean.rgb, orientation=3))
    corner = np.subtract(clean.rgb.shape[:2], 1)
    write_landmarks(clean.landmarks.moved(lambda point: tuple(corner - point)), tmp_path / "a.landmarks.json")
    Image.fromarray(covered.rgb).save(tmp_path / "b.png", compress_level=0)
    write_landmarks(covered.landmarks, tmp_path / "b.landmarks.json")
    (tmp_path / "photographs.csv").write_text("file,patient,skin_tone\na.jpg,1,light\nb.png,1,dark\n")

    result = run("evaluate", "landmarks", tmp_path, "--out", tmp_path / "out")

    assert result.exit_code == 0 and "Pictures: 2. Patients: 1." in result.output and "Simulated" not in result.output
    report = (tmp_path / "out" / "landmarks-report.md").read_text()
    assert "| Figure | Measured |" in report and "| Graded | 50.0%" in report
    rows = rows_of(tmp_path / "out")
    assert float(rows["a.jpg"]["contours"]) < 0.01 and rows["a.jpg"]["skin tone"] == "light"
    assert rows["b.png"]["declined"] and not rows["b.png"]["found grade"]


def test_a_file_name_or_skin_tone_that_looks_like_a_formula_stays_text(tmp_path):
    Image.new("RGB", (1000, 800), "grey").save(tmp_path / "=1+1.png")
    write_landmarks(chest(), tmp_path / "=1+1.landmarks.json")
    (tmp_path / "photographs.csv").write_text("file,skin_tone\n=1+1.png,@dark\n")

    result = run("evaluate", "landmarks", tmp_path, "--out", tmp_path / "out")

    assert result.exit_code == 0, result.output
    assert {name: row["skin tone"] for name, row in rows_of(tmp_path / "out").items()} == {"'=1+1.png": "'@dark"}


def test_a_patient_or_skin_tone_counts_once_however_it_is_typed_and_stays_in_its_cell(tmp_path):
    for name in "abc":
        Image.new("RGB", (1000, 800), "grey").save(tmp_path / f"{name}.png")
        write_landmarks(chest(), tmp_path / f"{name}.landmarks.json")
    (tmp_path / "photographs.csv").write_text(
        "file,patient,skin_tone\na.png,P 1,Dark\nb.png,p1,dark\nc.png,2,tan|olive"
    )

    assert run("evaluate", "landmarks", tmp_path, "--out", tmp_path / "out").exit_code == 0

    report = (tmp_path / "out" / "landmarks-report.md").read_text()
    assert "Patients: 2." in report and "| dark | 2 |" in report and "| tan\\|olive | 1 |" in report


def test_a_folder_that_cannot_be_measured_gets_an_error_that_says_why(tmp_path):
    def fault(*options):
        result = run("evaluate", "landmarks", tmp_path, "--out", tmp_path / "out", *options)
        assert result.exit_code != 0
        return " ".join(result.output.split())

    assert "not a data set" in fault()
    assert "phantoms need keypoints.csv" in fault("--phantoms", 3)
    write_landmarks(chest(), tmp_path / "a.landmarks.json")
    assert "no JPEG, PNG or DICOM file" in fault()


def test_phantoms_on_real_keypoints_are_labelled_simulated(tmp_path, monkeypatch):
    monkeypatch.setattr(
        evaluation, "_CONDITIONS", dict([*evaluation._CONDITIONS.items()][-2:-1])
    )  # each takes a picture
    Image.new("RGB", (300, 200), "green").save(tmp_path / "lawn.png")
    result = run(
        "evaluate", "landmarks", shared("data/bcct"), "--out", tmp_path, "--phantoms", 1, "--not-torsos", tmp_path
    )
    assert result.exit_code == 0 and "Simulated" in result.output
    assert [row["skin tone"] for row in rows_of(tmp_path).values()] == ["very light"]
    report = (tmp_path / "landmarks-report.md").read_text()
    assert "| Mastectomy | 1 | 1 | 0 | 0 | 0 |" in report or "| Mastectomy | 1 | 0 | 1 | 0 | 0 |" in report
    assert "| First, third and so on | 1 | 0 | 0 | 1 | 0 |" in report
    assert "| Camera rolled by up to 7 degrees, shaded style | 1 | 0 | 100.0% |" in report
    assert "| Camera at 0.7 m in place of 1.5 m |" in report and "| Shaded | 1 | 0.0% |" in report
    assert "| Skin tone | Ceiling | Softboxes | Flash | All |" in report


def test_the_shipped_prior_is_rebuilt_from_patients_that_no_figure_uses(tmp_path):
    data, shipped = shared("data/bcct"), shipped_prior()
    assert run("train", "landmarks", data, "--out", tmp_path).exit_code == 0
    rebuilt = ShapePrior.model_validate_json((tmp_path / "torso-shape.json").read_bytes())
    np.testing.assert_allclose([rebuilt.mean, *rebuilt.modes], [shipped.mean, *shipped.modes], atol=2e-4)
    split = split_cases(read_cases(data), seed=shipped.seed)
    assert not {case.group for case in split.held_out} & {case.group for case in split.prior + split.tuning}


def test_a_grade_model_is_trained_and_then_evaluated_by_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr("senod_workers.learning.grade.fit.CANDIDATES", [FitRecipe(1, is_pruned=False)])
    monkeypatch.setattr(commands, "run_experiments", lambda *_, **__: "")  # slow, and tested on their own
    for name in ("train_aesthetics", "evaluate_aesthetics"):
        monkeypatch.setattr(commands, name, partial(getattr(commands, name), repeats=1))
    values = np.random.default_rng(0).uniform(0, 0.05, (16, 7)) + np.arange(16)[:, None] % 4 / 10
    table, model = tmp_path / "features.csv", tmp_path / "aesthetics.json"
    lines = [("patient", "grade", *DIMENSIONLESS), *((at, at % 4 + 1, *row) for at, row in enumerate(values))]
    table.write_text("\n".join(",".join(map(str, line)) for line in lines))

    assert run("train", "aesthetics", table, "--out", tmp_path, "--name", "ward").exit_code == 0
    result = run("evaluate", "aesthetics", table, "--out", tmp_path, "--model", model)

    assert result.exit_code == 0 and load_model(model).name == "ward" and load_model(model).version in result.output
    assert run("evaluate", "aesthetics", table, "--out", tmp_path, "--model", table).exit_code != 0
