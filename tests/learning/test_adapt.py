"""Adapting a model to a site: its limits and verdict on made-up evidence, and the command on phantoms."""

from pathlib import Path

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.uid import generate_uid
from scipy.special import logit

from senod_workers.contract import OperatingPoint
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.adaptation import SiteImage, SitePlaces, compare
from senod_workers.learning.calcifications.adaptation.comparison import Comparison, over_limit
from senod_workers.learning.calcifications.adaptation.rescoring import refit_score
from senod_workers.learning.calcifications.adaptation.site_images import read_site
from senod_workers.learning.calcifications.adaptation.site_places import ImagePlaces
from senod_workers.learning.datasets import ImageRow, MarkedImage
from senod_workers.mammography.calcifications.model import ClusterScore, load_model, shipped_model
from senod_workers.phantoms.mammograms import draw_phantom, phantom_dataset
from support.images import changed, miniature, save
from support.training import run_briefly, training_extra

POINT = OperatingPoint.BALANCED
BOX, NO_BOX = np.array([[45.0, 45, 55, 55]]), np.empty((0, 4))
OLD = ClusterScore(
    networks=[],
    curves=[(1.0, *[0.0] * 6, 1.0, 0.0)],
    offset=0,
    least_scores={"specific": 0.9, "balanced": 0.5, "sensitive": 0.2},
)
"""Its log odds are the first feature plus the network's, and its default limit is 0."""


@pytest.fixture
def site(tmp_path):
    with (tmp_path / "places").open("w+b") as file:
        yield SitePlaces(file)


def add(site, count, odds, *, verdict, feature=0.0, is_fully_read=True):
    """Add images of new patients, each with one place, on which a reader has given this verdict."""
    for _ in range(count):
        number = str(len(site.patients))
        clusters, rejected, benign = (BOX if verdict == one else NO_BOX for one in ("cluster", "false", "benign"))
        image = MarkedImage(ImageRow(number, number, "CC", 1.0, "partial"), Path(), NO_BOX, clusters)
        evidence, picture = np.array([[feature, *[0] * 6, odds - feature]]), np.full((3, 3), int(number), np.float16)
        site.add(
            ImagePlaces(SiteImage(image, is_fully_read, rejected, benign), np.array([[50.0, 50]]), evidence, [picture])
        )


def refitted(site):
    new, evidence = refit_score(site, np.array(site.evidence), OLD, set(site.patients)), np.array(site.evidence)
    return new, compare(site, over_limit(evidence, OLD, POINT), over_limit(evidence, new, POINT), POINT)


def test_a_site_whose_weak_marks_are_all_false_gets_a_better_model(site):
    add(site, 6, 6.0, verdict="cluster")
    add(site, 30, 1.0, verdict="false")
    _, comparison = refitted(site)
    assert comparison.old.sum(axis=0).tolist() == [6, 6, 30, 36] and comparison.new.sum(axis=0).tolist() == [
        6,
        6,
        0,
        36,
    ]
    assert comparison.verdict.startswith("The new model is better: it finds as many")
    assert site.picture(7).tolist() == [[7] * 3] * 3


def test_a_limit_keeps_a_margin_under_the_faintest_cluster(site):
    add(site, 200, 3.0, verdict="cluster")
    add(site, 200, -3.0, verdict="false")
    new, _ = refitted(site)
    assert 1 < logit(new.least_scores[POINT]) <= 2


def test_verdicts_reorder_marks_even_where_no_image_was_fully_read(site):
    add(site, 5, 0.5, verdict="cluster", feature=1.0, is_fully_read=False)
    add(site, 15, 0.5, verdict="false", feature=-1.0, is_fully_read=False)
    new, _ = refitted(site)
    true, *_, false = over_limit(np.array(site.evidence), new, POINT)
    assert new.least_scores[POINT] == OLD.least_scores[POINT] and true == pytest.approx(0.5, abs=1e-3) and false < 0.2


def test_a_benign_fine_group_is_neither_a_cluster_to_find_nor_a_false_mark_to_press_down(site):
    add(site, 6, 6.0, verdict="cluster")
    add(site, 30, 1.0, verdict="benign")
    new, comparison = refitted(site)
    assert site.false == [] and new.curves == OLD.curves and comparison.old.sum(axis=0).tolist() == [6, 6, 0, 36]


def test_a_site_whose_clusters_score_too_low_gets_them_back(site):
    add(site, 6, -1.0, verdict="cluster")
    add(site, 30, -4.0, verdict="false")
    _, comparison = refitted(site)
    assert comparison.old.sum(axis=0).tolist() == [6, 0, 0, 36] and comparison.new.sum(axis=0).tolist() == [6, 6, 0, 36]
    assert comparison.verdict.startswith("The new model is better: it finds more")


def test_a_model_that_loses_a_cluster_or_gains_by_chance_is_called_no_better():
    def verdict(old, new):
        old, new = (np.array([(*row, 1) for row in rows]) for rows in (old, new))
        return Comparison([str(n) for n in range(len(old))], old, new, POINT).verdict

    old = [(1, 1, 0)] * 4 + [(0, 0, 1)] * 30
    assert "no better: it finds fewer" in verdict(old, [(1, 0, 0)] + [(1, 1, 0)] * 3 + [(0, 0, 0)] * 30)
    assert "no better: it shows no clear gain" in verdict(old, [*old[:-1], (0, 0, 0)])
    assert "no better as far as can be told" in verdict(old[2:], old[2:4] + [(0, 0, 0)] * 30)
    assert "better: it finds more" in verdict([(1, 0, 0)] * 6, [(1, 1, 0)] * 6)


OUTCOMES = ["cancer;L;yes", "cancer;;", "Cancer;left;yes", "cancer;R;yes", "cancer;L;no", "benign;;", *["normal;;"] * 4]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """A left view of ten exams, a stray file, and their outcomes. A further cancer has no image."""
    folder = tmp_path_factory.mktemp("archive")
    for number, outcome in enumerate(OUTCOMES):
        specks = 0 if outcome.startswith("normal") else 9
        drawn = draw_phantom("L", "CC", seed=number, singles=4, cluster=specks, spacing_mm=0.18)
        image = phantom_dataset(drawn, study_uid=generate_uid(), patient_id=f"P{number}")
        save(changed(image, AccessionNumber=f"00{410 + number}"), folder)
    rows = [f"{410 + number};{outcome}" for number, outcome in enumerate([*OUTCOMES, "cancer;L;yes"])]
    (folder / "outcomes.csv").write_text("\n".join(["Biopsies", "Accession;Outcome;Side;Calcifications", *rows]))
    return folder


def test_only_normal_exams_and_breasts_that_may_have_a_calcified_cancer_are_learnt_from(archive):
    images, account = read_site([archive], archive / "outcomes.csv")
    known = {each.image.row.patient_id: each.cancer and each.cancer.is_surely_calcified for each in images}
    assert known == {"p0": True, "p1": False, "p2": True} | {f"p{number}": None for number in range(6, 10)}
    assert all(each.is_fully_read == (each.cancer is None) for each in images)
    assert "no searchable image: 2, of which 2 are cancers" in account  # one has no exam, and one no right view


def test_a_view_of_unknown_side_is_not_taken_for_the_cancers_breast(tmp_path):
    save(miniature(AccessionNumber="1", ImageLaterality=None, PatientOrientation=None), tmp_path)
    (tmp_path / "outcomes.csv").write_text("accession,outcome,side\n1,cancer,L")
    images, account = read_site([tmp_path], tmp_path / "outcomes.csv")
    assert images == [] and "of which 1 are cancers" in account


def test_an_image_with_both_a_verdict_and_an_outcome_counts_once_under_her_own_id(archive, tmp_path):
    file = next(file for file in archive.glob("*.dcm") if dcmread(file).PatientID == "P7")
    (tmp_path / "one.dcm").write_bytes(file.read_bytes())
    (tmp_path / "images.csv").write_text("image_id,patient_id,file,labels\nsite-1,pseudonym,one.dcm,normal")
    images, _ = read_site([tmp_path, archive], archive / "outcomes.csv")
    assert len(images) == 7 and [i.image.row.image_id for i in images if i.image.row.patient_id == "p7"] == ["site-1"]


def test_a_damaged_image_of_a_normal_exam_does_not_pass_for_a_clean_one(archive, tmp_path):
    training_extra()
    for file in archive.glob("*.dcm"):
        if (patient := dcmread(file).PatientID) >= "P6":
            (tmp_path / file.name).write_bytes(file.read_bytes()[: 5000 if patient == "P6" else None])
    done = run_briefly("adapt", tmp_path, "--outcomes", archive / "outcomes.csv", "--out", tmp_path / "out")
    assert done.exit_code == 2 and "and has 3. One that cannot be searched" in done.output


def test_dicom_files_without_outcomes_or_with_those_of_other_exams_are_refused(archive, tmp_path):
    (tmp_path / "other.csv").write_text("accession,outcome\n77,normal")
    with pytest.raises(DatasetError, match="give --outcomes"):
        read_site([archive], None)
    with pytest.raises(DatasetError, match="no accession number in it"):
        read_site([archive], tmp_path / "other.csv")


def test_outcomes_alone_fine_tune_the_networks_and_nothing_else(archive, tmp_path):
    training_extra()
    done = run_briefly("adapt", archive, "--outcomes", archive / "outcomes.csv", "--out", tmp_path)
    assert done.exit_code == 0 and "| Old | 3 of 3" in done.output and "| New | 3 of 3" in done.output
    new, old = load_model(tmp_path / "calcifications.json"), shipped_model()
    assert len(new.score.networks) == 4 and not {*new.score.networks} & {*old.score.networks}
    assert (new.svm, new.networks, new.kinds) == (old.svm, old.networks, old.kinds)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calcifications.json", "calcifications.md"]


def test_without_a_cluster_to_learn_from_the_score_stays_as_it_is(archive, tmp_path):
    training_extra()
    (tmp_path / "normal.csv").write_text("accession,outcome\n" + "".join(f"00{n},normal\n" for n in range(410, 420)))
    done = run_briefly("adapt", archive, "--outcomes", tmp_path / "normal.csv", "--out", tmp_path)
    assert "no better as far as can be told" in done.output
    assert load_model(tmp_path / "calcifications.json").score == shipped_model().score
