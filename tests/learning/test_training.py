"""A site trains, measures and selects a model of its own."""

import json
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from senod.cli import app
from senod.commands import common
from senod_workers.learning.calcifications import fit, fit_network, stress, training
from senod_workers.learning.datasets.dataset import read_dataset
from senod_workers.mammography.calcifications.model import load_model, shipped_model
from senod_workers.model_files import ModelError
from senod_workers.phantoms.mammograms import draw_phantom
from support.daemon import senod
from support.images import mammogram, save
from support.needs import ROOT, until
from support.peers import send

SPACING_MM = 0.18


def run(*arguments):
    """In this process, with short training, and with the logging left alone."""
    with (
        patch.object(fit_network, "MAX_STEPS", 40),
        patch.multiple(stress, MAX_WITH_INSERTED=2, MAX_PROCESSED=0),
        patch.object(training, "MAX_COPIES", 8),
        patch.object(common, "configure_logging"),
    ):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def write_site(folder, patients):
    (folder / "images").mkdir()
    images, marks = ["image_id,patient_id,file,view,spacing_mm,labels"], ["image_id,kind,x0,y0,x1,y1"]
    for number in range(2 * patients):
        specks = 8 * (number % 2)
        drawn = draw_phantom("L", "CC", seed=number, singles=specks, cluster=specks, spacing_mm=SPACING_MM)
        cv2.imwrite(str(folder / f"images/{number}.png"), drawn.pixels)
        images.append(f"{number},P{number // 2},{number}.png,CC,{SPACING_MM},{'complete' if specks else 'normal'}")
        marks += [f"{number},calcification,{x},{y},{x},{y}" for y, x in np.vstack([drawn.singles, drawn.cluster]) + 0.5]
    (folder / "images.csv").write_text("\n".join(images))
    (folder / "marks.csv").write_text("\n".join(marks))
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = write_site(tmp_path_factory.mktemp("site"), patients=4)
    done = run("train", "calcifications", folder, "--out", folder / "model", "--name", "ward-7")
    assert done.exit_code == 0, done.output
    return folder


def balanced_row(text):
    row = next(line for line in text.splitlines() if line.startswith("| senod, balanced"))
    return [float(cell.split()[0].rstrip("%")) for cell in row.split("|")[2:4]]


def test_training_writes_a_model_at_the_sites_resolution_with_its_card_and_plots(site):
    model, card = load_model(site / "model/calcifications.json"), (site / "model/calcifications.md").read_text()
    assert (model.name, model.working_mm) == ("ward-7", SPACING_MM)
    assert model.version in card and "Research use only" in card
    assert "Inserted clusters (simulated)" in card
    found, false_marks = balanced_row(card)
    assert found > 90 and false_marks <= 5
    assert cv2.imread(str(site / "model/froc-calcifications.png")).std() > 0


def test_a_seed_gives_the_same_model_on_any_number_of_cores_nested_or_not(site):
    with patch.object(fit, "THREADS", 1):
        run("train", "calcifications", site, "--out", site / "again", "--no-nested", "--name", "ward-7")
    assert (site / "again/calcifications.json").read_bytes() == (site / "model/calcifications.json").read_bytes()


def test_a_model_is_measured_beside_the_papers_methods(site, tmp_path):
    done = run("evaluate", "calcifications", site, "--model", "shipped", "--out", tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert done.exit_code == 0 and shipped_model().version in report and "| Outlier rule" in report
    assert balanced_row(report)[0] > 80


def test_every_patient_has_one_fold_and_no_fold_is_empty(site):
    assert sorted(fit.assign_folds(read_dataset(site), seed=3).values()) == list(range(fit.FOLDS))


def test_too_few_patients_are_refused_before_any_work(tmp_path):
    done = run("train", "calcifications", write_site(tmp_path, patients=1), "--out", tmp_path / "model")
    assert done.exit_code == 2 and "at least 3 patients" in done.output
    assert not (tmp_path / "model").exists()


def test_the_daemons_report_names_the_selected_model_and_operating_point(site, serve, pacs):
    file = site / "model/calcifications.json"
    daemon = serve(destinations=[pacs.destination], calcifications={"model": str(file), "operating_point": "Specific"})
    send(daemon.settings.receiver.port, mammogram())
    (report,) = until(lambda: pacs.of("SR"))
    texts = {element.value for element in report.iterall() if element.keyword == "TextValue"}
    assert any(text.endswith(f"model {load_model(file).version} specific") for text in texts)


def spoilt(change):
    model = json.loads(shipped_model().model_dump_json())
    change(model)
    return json.dumps(model)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: "", "Invalid JSON"),
        (lambda: shipped_model().model_dump_json()[:5000], "Invalid JSON"),
        (lambda: "[" * 100_000, "Invalid JSON"),
        (lambda: " " * 20_000_001, "over 20 MB"),
        (lambda: spoilt(lambda m: m.update(format=3, more=1)), "format"),
        (lambda: spoilt(lambda m: m.pop("triage")), "format 2 has a triage"),
        (lambda: spoilt(lambda m: m["triage"].update(networks=m["networks"])), "triage.networks"),
        (lambda: spoilt(lambda m: m["triage"]["scorer"]["weights"].pop()), "triage.scorer.weights"),
        (lambda: spoilt(lambda m: m.update(feature_set=9)), "feature set"),
        (lambda: spoilt(lambda m: m.update(working_mm=0)), "working_mm"),
        (lambda: spoilt(lambda m: m["svm"].update(bias=float("nan"))), "svm.bias"),
        (lambda: spoilt(lambda m: m["svm"]["weights"].pop()), "one weight for each centre"),
        (lambda: spoilt(lambda m: m["svm"]["centres"][3].pop()), "svm.centres.3"),
        (lambda: spoilt(lambda m: m["networks"].append("AAAA")), "networks"),
        (lambda: spoilt(lambda m: m["operating_points"].pop("balanced")), "operating_points"),
        (lambda: spoilt(lambda m: m["operating_points"]["balanced"].update(single=2)), "balanced.single"),
    ],
)
def test_a_malformed_model_names_its_file_and_the_cause(text, cause, tmp_path):
    (tmp_path / "mine.json").write_text(text())
    with pytest.raises(ModelError, match=rf"mine\.json.*{cause}"):
        load_model(tmp_path / "mine.json")


@pytest.mark.parametrize("name", ["serve", "analyze"])
def test_a_missing_model_stops_the_command_and_no_other_stands_in(name, tmp_path):
    (tmp_path / "senod.toml").write_text('[calcifications]\nmodel = "gone.json"')
    files = [save(mammogram(), tmp_path), "--out", tmp_path / "out"] if name == "analyze" else []
    done = senod(name, *files, "--config", tmp_path / "senod.toml")
    assert done.returncode == 2 and "calcifications.model" in done.stderr and "gone.json" in done.stderr


def test_the_shipped_card_and_the_manual_are_of_the_shipped_model():
    for page in ("workers/senod_workers/models/calcifications.md", "docs/detection.md"):
        assert shipped_model().version in (ROOT / page).read_text(encoding="utf-8")
