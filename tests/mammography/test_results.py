"""What results say, and where they are filed."""

import pytest
from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import DigitalMammographyXRayImageStorageForProcessing, generate_uid

from support.images import exam, mammogram, results_of, save, stamp, truncated
from support.reading import CadReport


def results_for(images, folder):
    return results_of([save(image, folder, f"{index}.dcm") for index, image in enumerate(images)], folder)


def words(result):
    if result.Modality == "SR":
        return CadReport(result).text
    if result.Modality == "OT":
        return result.ImageComments
    return result.GraphicAnnotationSequence[-1].TextObjectSequence[0].UnformattedTextValue


def test_a_partial_exam_says_so_in_every_result_and_lists_the_failed_image(tmp_path):
    images = exam(SeriesNumber=71_100)
    truncated(images[2])
    results = results_for(images, tmp_path)

    assert [result.Modality for result in results] == ["OT"] + ["OT", "PR"] * 4 + ["SR"]
    for result in results:
        assert "3 of 4 analysed" in words(result)
        assert "Research use only" in words(result) and "not masses or distortion" in words(result)
        assert "%" not in words(result)
        assert result.SeriesNumber > 71_100 and str(result.SeriesNumber) > "71100"
    assert words(results[5]).startswith("R MLO: Analysis failed: the pixel data is missing or cut short")
    report = CadReport(results[-1])
    assert (report.summary, report.detections) == ("Not all algorithms succeeded; with findings", "Partially Succeeded")
    assert report.failed == {images[2].SOPInstanceUID} and len(report.succeeded) == 3
    assert images[2].SOPInstanceUID not in {finding.image for finding in report.findings}


def test_a_missing_view_is_named(tmp_path):
    for result in results_for(exam()[:3], tmp_path):
        assert "3 of 4 analysed (not received: L MLO)" in words(result)


def test_a_view_that_was_not_attempted_is_in_the_report_and_has_no_overlay(tmp_path):
    searched = mammogram()
    magnified = stamp(study_uid=searched.StudyInstanceUID)
    magnified.ViewCodeSequence[0].ViewModifierCodeSequence = [CodedConcept.from_code(codes.CID4015.Magnification)]
    results = results_for([searched, magnified], tmp_path)
    report = CadReport(results[-1])
    assert len(results) == 3 and magnified.SOPInstanceUID in report.library
    assert (report.succeeded, report.failed) == ({searched.SOPInstanceUID}, set())
    assert "Not analysed: magnification views are not searched" in report.text


def test_an_exam_with_nothing_to_search_gets_only_a_report_and_a_test_object_gets_nothing(tmp_path):
    (report,) = map(CadReport, results_for([stamp(BreastImplantPresent="YES")], tmp_path))
    assert report.summary.startswith("No algorithms succeeded") and "L CC: Not analysed: views with an" in report.text
    assert results_for([stamp(QualityControlImage="YES")], tmp_path) == []


def test_of_twins_only_the_image_that_the_reader_sees_is_marked(tmp_path):
    raw = mammogram(SOPClassUID=DigitalMammographyXRayImageStorageForProcessing)
    source = Dataset()
    source.ReferencedSOPClassUID, source.ReferencedSOPInstanceUID = raw.SOPClassUID, raw.SOPInstanceUID
    shown = mammogram(study_uid=raw.StudyInstanceUID, SourceImageSequence=[source])
    results = results_for([raw, shown], tmp_path)
    assert len(results) == 3
    assert {finding.image for finding in CadReport(results[-1]).findings} == {shown.SOPInstanceUID}


@pytest.mark.parametrize("sides", [{"ImageLaterality": None}, {"ImageLaterality": "L", "Laterality": "R"}])
def test_the_side_is_never_guessed(sides, tmp_path):
    overlay, state, report = results_for([mammogram(**sides)], tmp_path)
    assert "ImageLaterality" not in overlay and not state.Laterality
    assert "CC, side unknown: 1 cluster" in words(report)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Hanako=山田^花子=やまだ^はなこ"),
        ("ISO_IR 192", "No caret"),
        ("ISO_IR 100", ""),
    ],
)
def test_results_are_filed_under_the_patient_and_study_of_their_source(character_set, name, tmp_path):
    filing = {"PatientName": name, "PatientID": "P 1", "IssuerOfPatientID": "WARD", "AccessionNumber": "A1"}
    image = stamp(SpecificCharacterSet=character_set, StudyID=None, PatientSex=None, **filing)
    results = results_for([image], tmp_path)
    assert len(results) == 3
    for result in results:
        assert {keyword: str(result.get(keyword)) for keyword in filing} == filing
        assert result.StudyInstanceUID == image.StudyInstanceUID


def test_the_same_input_gives_the_same_uids_and_other_input_gives_others(tmp_path):
    image = stamp()
    first, again = ({r.SOPInstanceUID for r in results_for([image], tmp_path)} for _ in range(2))
    image.SOPInstanceUID = generate_uid()
    assert first == again and not first & {r.SOPInstanceUID for r in results_for([image], tmp_path)}


def test_two_patients_never_share_a_result(tmp_path):
    one = stamp()
    with pytest.raises(ValueError, match="different patients"):
        results_for([one, stamp(study_uid=one.StudyInstanceUID, PatientID="OTHER")], tmp_path)
