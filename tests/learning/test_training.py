"""A site trains, measures and selects a model of its own, from its readers' verdicts."""

import json
import os
import sys
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from pydicom.uid import generate_uid
from structlog.testing import capture_logs

from senod.service.coordinator import running
from senod.settings.loading import load_settings
from senod.site_figures import Judgement, MarkOutcome
from senod_workers.contract import Proposal
from senod_workers.learning.calcifications import folds
from senod_workers.learning.datasets import read_dataset
from senod_workers.mammography.calcifications.model import load_model, shipped_model
from senod_workers.model_files import ModelError
from senod_workers.phantoms.mammograms import draw_phantom
from support.console import Client, add_user
from support.daemon import Clock, Coordinator, operate, senod, write_settings
from support.images import changed, mammogram, miniature, phantom_dataset, save
from support.judging import cluster, judge, open_to_judge
from support.needs import ROOT
from support.peers import send
from support.training import run_briefly as run
from support.training import training_extra

SPACING_MM = 0.18


def readings():
    """Yield images with a reader's labels and declarations: four patients read to the last speck, and two less so."""
    for number in range(8):
        specks = 8 * (number % 2)
        drawn = draw_phantom("L", "CC", seed=number, singles=specks, cluster=specks, spacing_mm=SPACING_MM)
        points = np.vstack([drawn.singles, drawn.cluster]).tolist()
        labels = [{"shape": "speck", "box": 2 * point, "kind": "fine"} for point in points]
        if specks:
            labels.append(cluster(np.ravel([drawn.cluster.min(axis=0), drawn.cluster.max(axis=0)]).tolist()))
        image = changed(phantom_dataset(drawn, study_uid=generate_uid()), PatientID=f"P{number // 2}")
        yield image, labels, {"is_fully_read": True, "has_every_speck": True}
    yield miniature(PatientID="P4"), [], {"is_fully_read": True}
    yield miniature(PatientID="P5"), [cluster((150, 50, 170, 70)), cluster((200, 50, 220, 70), "vascular")], {}


def verdicts_on_marks(image, labels, declared):
    """Before an image is fully read, accept each mark that lies on its cluster, and reject the others."""
    outlined = Judgement(labels=labels, **declared)
    marks = [mark for mark in image["marks"] if mark.pop("number", None) and outlined.is_fully_read]
    outcomes = [outlined.outcome_of(Proposal(**mark), (SPACING_MM, SPACING_MM)) for mark in marks]
    kinds = ["fine" if outcome is MarkOutcome.ACCEPTED else "nothing" for outcome in outcomes]
    return [cluster(mark["box"], kind) for mark, kind in zip(marks, kinds, strict=True)]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """The folder that `senod dataset` writes."""
    folder, clock = tmp_path_factory.mktemp("verdicts"), Clock()
    config, own = write_settings(folder), {k: v for k, v in os.environ.items() if not k.upper().startswith("SENOD_")}
    with patch.dict(os.environ, own, clear=True), capture_logs() as logs, running(load_settings(config), clock) as up:
        daemon = Coordinator(up, config, logs)
        add_user(config, "ana", "clinician")
        with Client(daemon) as reader:
            reader.log_in("ana")
            for sent, labels, declared in readings():
                send(daemon.port, sent)
                (image,) = open_to_judge(reader, daemon.work().case()["id"])
                assert judge(reader, image, labels + verdicts_on_marks(image, labels, declared), **declared).is_success
        assert "Patients: 6" in operate(config, "dataset", "--out", folder / "set").output
    return folder / "set"


@pytest.fixture(scope="module")
def site(verdicts):
    training_extra()
    done = run("train", "calcifications", verdicts, "--out", verdicts / "model", "--name", "ward-7")
    assert done.exit_code == 0, done.output
    return verdicts


@pytest.fixture
def quick_verdicts(verdicts, tmp_path):
    """Only the images in which not every speck was labelled, as most readers will leave them."""
    for table in ("images.csv", "marks.csv"):
        header, *rows = (verdicts / table).read_text().splitlines()
        (tmp_path / table).write_text("\n".join([header, *(r for r in rows if r.startswith(("site-9,", "site-10,")))]))
    (tmp_path / "images").symlink_to(verdicts / "images")
    return tmp_path


def balanced_row(text):
    row = next(line for line in text.splitlines() if line.startswith("| senod, balanced"))
    return [float(cell.split()[0].rstrip("%")) for cell in row.split("|")[2:4]]


def test_training_writes_a_model_at_the_sites_resolution_with_its_card_and_plots(site):
    model, card = load_model(site / "model/calcifications.json"), (site / "model/calcifications.md").read_text()
    assert (model.name, model.working_mm) == ("ward-7", SPACING_MM)
    assert "4 complete, 4 normal, 1 partial, 1 unmarked" in card
    assert model.version in card and "Research use only" in card
    assert "Inserted clusters (simulated)" in card
    found, false_marks = balanced_row(card)
    assert found > 90 and false_marks <= 5
    assert cv2.imread(str(site / "model/froc-calcifications.png")).std() > 0


def test_a_seed_gives_the_same_model_on_any_number_of_cores_nested_or_not(site):
    with patch("senod_workers.learning.calcifications.fitting.fitter.THREADS", 1):
        run("train", "calcifications", site, "--out", site / "again", "--no-nested", "--name", "ward-7")
    assert (site / "again/calcifications.json").read_bytes() == (site / "model/calcifications.json").read_bytes()


def test_a_model_is_measured_beside_the_papers_methods(verdicts, tmp_path):
    done = run("evaluate", "calcifications", verdicts, "--model", "shipped", "--out", tmp_path)
    report = (tmp_path / "report.md").read_text()
    assert done.exit_code == 0 and shipped_model().version in report and "| Outlier rule" in report
    assert balanced_row(report)[0] > 80


def test_two_models_are_compared_and_each_lost_cluster_is_listed(verdicts, tmp_path):
    model = shipped_model().model_dump()
    model["score"]["least_scores"] = dict.fromkeys(model["score"]["least_scores"], 1 - 1e-12)
    (tmp_path / "strict.json").write_text(json.dumps(model | {"name": "strict"}))
    models = "--model", tmp_path / "strict.json", "--against", "shipped"
    assert run("evaluate", "calcifications", verdicts, *models, "--no-baselines", "--out", tmp_path).exit_code == 0
    report = (tmp_path / "report.md").read_text()
    assert "loses 4 real clusters and gains 0" in report
    assert sum("images.csv" in line and f"| {shipped_model().version} |" in line for line in report.splitlines()) == 4


def test_without_the_extra_training_says_how_to_install_it(verdicts, tmp_path):
    with patch.dict(sys.modules, torch=None):
        answers = [
            run(*command, verdicts, "--out", tmp_path / "out") for command in (["train", "calcifications"], ["adapt"])
        ]
    assert all(done.exit_code == 2 and "pip install '.[train]'" in done.output for done in answers)
    assert not (tmp_path / "out").exists()


def test_verdicts_on_clusters_alone_measure_a_model(quick_verdicts):
    done = run("evaluate", "calcifications", quick_verdicts, "--model", "shipped", "--out", quick_verdicts / "out")
    assert done.exit_code == 0 and "| senod, balanced |  |  | 0 of 1" in done.output


def test_verdicts_on_clusters_alone_are_refused_for_training_before_any_work(quick_verdicts):
    done = run("train", "calcifications", quick_verdicts, "--out", quick_verdicts / "model")
    assert done.exit_code == 2 and "at least 3 patients" in done.output and "senod adapt" in done.output
    assert not (quick_verdicts / "model").exists()


def test_every_patient_has_one_fold_and_no_fold_is_empty(verdicts):
    fold_of = folds.assign_folds(read_dataset(verdicts), seed=3)
    assert len(fold_of) == 6 and {*fold_of.values()} == {*range(folds.FOLDS)}


def test_the_daemons_report_names_the_selected_model_and_operating_point(site, coordinate, pacs):
    file = site / "model/calcifications.json"
    chosen = {"model": str(file), "operating_point": "Specific"}
    daemon = coordinate(destinations=[pacs.destination], calcifications=chosen)
    send(daemon.port, miniature())
    daemon.deliver()
    (report,) = pacs.of("SR")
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
        (lambda: spoilt(lambda m: m.update(format=4, more=1)), "format"),
        (lambda: spoilt(lambda m: m.pop("score")), "format 3 has kinds and a score"),
        (lambda: spoilt(lambda m: m.update(format=2)), "format 2 has a triage"),
        (lambda: spoilt(lambda m: m.update(kinds=m["networks"])), "kinds"),
        (lambda: spoilt(lambda m: m["score"]["curves"][1].pop()), "score.curves.1"),
        (lambda: spoilt(lambda m: m["score"]["networks"][0].update(onnx="AAAA")), "score.networks.0.*its hash"),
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


def test_the_models_in_the_package_stay_under_12_mb():
    assert sum(file.stat().st_size for file in (ROOT / "workers/senod_workers/models").iterdir()) < 12_000_000
