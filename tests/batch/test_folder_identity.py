"""`senod analyze` files images under patients by the daemon's rules, and its reports own up to what was left out."""

import json
from copy import deepcopy
from types import SimpleNamespace

import pytest
from pydicom import dcmread, uid

from senod_workers.images.headers import identify
from support.folders import analyze, summary_by_name, table
from support.images import changed, miniature, save, with_pixels
from support.reading import CadReport

ANA = {"PatientName": "Silva^Ana", "PatientBirthDate": "19500101"}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Run on the first image of two studies, and then on all."""
    root = tmp_path_factory.mktemp("identity")
    folder, out = root / "in", root / "out"
    joined, apart, shared, partial = ({"study_uid": uid.generate_uid()} for _ in range(4))
    images = {"joined-bare": miniature(**joined), "shared-ana": miniature(**shared, **ANA)}
    for name, image in images.items():
        save(image, folder, name)
    analyze(folder, "--out", out)

    searched = miniature(**partial)
    images |= {
        "joined-issued": miniature("R", **joined, IssuerOfPatientID="HOSPITAL"),
        "joined-returned": changed(deepcopy(images["joined-bare"]), IssuerOfPatientID="HOSPITAL"),
        "apart-a": miniature(**apart, IssuerOfPatientID="A"),
        "apart-b": miniature("R", **apart, IssuerOfPatientID="B"),
        "shared-bia": miniature("R", **shared, PatientName="Costa^Bia", PatientBirthDate="19720202"),
        "partial-searched": searched,
        "partial-stolen": miniature("R", **partial, SOPInstanceUID=images["joined-bare"].SOPInstanceUID),
        "partial-twice": with_pixels(changed(deepcopy(searched), ImageLaterality="R"), searched.pixel_array[::-1]),
        "partial-volume": miniature("L", "MLO", **partial, SOPClassUID=uid.BreastTomosynthesisImageStorage),
    }
    for name, image in images.items():
        if not (folder / name).exists():
            save(image, folder, name)
    done = analyze(folder, "--out", out)
    return SimpleNamespace(images=images, out=out, done=done, summary=summary_by_name(out))


def report_of(export, name):
    return dcmread(export.out / f"{export.summary[name]['study']}-report.dcm")


def test_an_issuer_that_only_some_files_name_splits_no_study(export):
    report = report_of(export, "joined-bare")
    assert CadReport(report).succeeded == {export.images[n].SOPInstanceUID for n in ("joined-bare", "joined-issued")}
    assert report.IssuerOfPatientID == "HOSPITAL" and export.summary["joined-returned"]["reason"] == "duplicate"
    rows = [row for row in table(export.out / "images.csv") if "joined" in row["path"].rpartition("/")[2]]
    assert len({(row["patient"], row["study"]) for row in rows}) == 1


def test_two_issuers_stay_apart_under_their_usual_names(export):
    for name in ("apart-a", "apart-b"):
        assert export.summary[name]["study"] == identify(export.images[name]).case_key[:16]
        assert CadReport(report_of(export, name)).succeeded == {export.images[name].SOPInstanceUID}


def test_two_people_under_one_patient_id_share_no_report(export):
    for name in ("shared-ana", "shared-bia"):
        assert (export.summary[name]["status"], export.summary[name]["reason"]) == ("failed", "two_patients")
    assert export.done.exit_code == 1 and "may be of different people" in export.done.stdout


def test_no_result_of_the_earlier_grouping_is_left(export):
    studies = json.loads((export.out / "summary.json").read_text())["studies"]
    reports = {study["report"] for study in studies} - {None}
    listed = {name for study in studies for key, name in study.items() if name and key != "id"}
    listed |= {name for image in export.summary.values() for name in image["outputs"].values()}
    assert {path.name for path in export.out.glob("*-*")} == listed and len(reports) == 4


def test_conflicts_and_tomosynthesis_are_reported_as_received_and_not_searched(export):
    reasons = [export.summary[f"partial-{name}"]["reason"] for name in ("stolen", "twice", "volume")]
    assert reasons == ["conflict", "conflict", "tomosynthesis"]
    report = CadReport(report_of(export, "partial-searched"))
    assert report.succeeded == {export.images["partial-searched"].SOPInstanceUID}
    assert "same SOP Instance UID" in report.text and "tomosynthesis images are not searched" in report.text
    assert report.detections == "Partially Succeeded"


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"PatientName": "SILVA^ANA"}, "duplicate"),
        ({"PatientBirthDate": ""}, "duplicate"),
        ({"PatientName": "Silva^Anna"}, "conflict"),
    ],
)
def test_a_copy_that_only_capitalises_or_leaves_out_a_detail_is_a_repeat_as_in_the_daemon(details, reason, tmp_path):
    image = miniature(**ANA)
    save(image, tmp_path / "in", "a-first")
    save(changed(image, **details), tmp_path / "in", "b-copy")
    analyze(tmp_path / "in", "--out", tmp_path / "out", "--tables-only")
    assert [row["reason"] for row in table(tmp_path / "out/images.csv")] == ["", reason]
