"""Every kind of result passes the outside validators, and the validators can fail."""

from pathlib import Path

import pytest
from highdicom.sr import CodedConcept
from pydicom import dcmread
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from support import validators
from support.images import mammogram, results_of, save, truncated
from support.needs import shared
from support.reading import CadReport, named


def findings():
    return [mammogram("L", "MLO", singles=1, cluster=4)]


def no_findings():
    return [mammogram("R", "CC", singles=0, cluster=0)]


def failed():
    return [truncated(mammogram())]


def mixed():
    """One searched with a modifier and no side, one failed, one not attempted."""
    study = generate_uid()
    rolled = mammogram(study_uid=study, singles=0, cluster=0, ImageLaterality=None, Laterality="")
    rolled.ViewCodeSequence[0].ViewModifierCodeSequence = [CodedConcept.from_code(codes.CID4015.RolledLateral)]
    implant = mammogram("R", "MLO", study_uid=study, BreastImplantPresent="YES")
    return [rolled, truncated(mammogram("R", "CC", study_uid=study)), implant]


STUDIES = {
    findings: "All algorithms succeeded; with findings",
    no_findings: "All algorithms succeeded; without findings",
    failed: "No algorithms succeeded; without findings",
    mixed: "Not all algorithms succeeded; without findings",
}


def complaints(result):
    also = {"SR": [validators.dsrdump], "PR": [validators.dcmpschk], "OT": []}[result.Modality]
    return [line for check in (validators.dciodvfy, *also) for line in check(result.filename)]


@pytest.mark.parametrize("study", STUDIES)
def test_results_are_valid(study, tmp_path):
    sources = [save(dataset, tmp_path) for dataset in study()]
    results = results_of(sources, tmp_path)
    assert {result.Modality for result in results} == {"SR", "OT", "PR"}
    assert CadReport(results[-1]).summary == STUDIES[study]
    assert [line for result in results for line in complaints(result)] == []
    assert validators.dcentvfy(*sources, *(result.filename for result in results)) == []
    assert validators.dicom_sr_validator(results[-1].filename) == []


@pytest.mark.parametrize("name", ["ge-senographe-rmlo.dcm", "nema-film-jpeg2000.dcm"])
def test_results_of_real_headers_are_valid(name, tmp_path):
    results = results_of([shared(f"data/dicom/{name}")], tmp_path)
    assert len(results) == 3
    assert [line for result in results for line in complaints(result)] == []


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    return {result.Modality: Path(result.filename) for result in results_of([save(no_findings()[0], folder)], folder)}


def first_finding(report):
    return named(named(named(report, "111017")[0], "111034")[0], "111059")[0]


def attach_outline_wrongly(report):
    first_finding(report).ContentSequence[-1].RelationshipType = "CONTAINS"


@pytest.mark.parametrize(
    ("validator", "modality", "damage"),
    [
        (validators.dciodvfy, "SR", lambda report: report.pop("CompletionFlag")),
        (validators.dciodvfy, "OT", lambda overlay: overlay.pop("ConversionType")),
        (validators.dsrdump, "SR", attach_outline_wrongly),
        (validators.dicom_sr_validator, "SR", lambda report: first_finding(report).ContentSequence.pop(0)),
        (validators.dcmpschk, "PR", lambda state: state.pop("ContentLabel")),
    ],
)
def test_a_broken_object_fails(validator, modality, damage, sound, tmp_path):
    broken = dcmread(sound[modality])
    damage(broken)
    lines = validator(save(broken, tmp_path))
    assert lines and not any(line.startswith(("missing:", "no output")) for line in lines)
