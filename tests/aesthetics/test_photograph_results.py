"""What a study's photographs send to the PACS."""

import re
from dataclasses import replace
from pathlib import Path

import cv2
import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.pixels import convert_color_space

from senod_workers import pipeline
from senod_workers.aesthetics.analyser import AestheticAnalyser, Grader
from senod_workers.aesthetics.measuring.asymmetry import asymmetry
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.analysis_file import load_picture
from senod_workers.contract import Kind, Reference
from senod_workers.contract.grade import Grade
from senod_workers.contract.measures import ALL
from senod_workers.images.photographs import names_another_part
from senod_workers.mammography.calcifications.analyser import CalcificationAnalyser
from senod_workers.mammography.calcifications.model import Detector, shipped_model
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS
from senod_workers.pipeline import study_results
from senod_workers.reasons import AWAITS_LANDMARKS, Reason
from senod_workers.reports import drawing
from senod_workers.topics.study import Member
from support import pictures, validators
from support.encodings import encoded, with_bytes
from support.images import mammogram, results_of, save, truncated
from support.needs import shared
from support.photographs import GradeReport, form, jpeg, photograph, torso, wrapped
from support.reading import as_graphic_data, farthest, named

NEAR_PX = 15


def member(dataset, folder, landmarks=None):
    file = save(dataset, folder)
    target = file.with_suffix(".zip")
    analysers = [CalcificationAnalyser(Detector(shipped_model())), AestheticAnalyser(Grader(landmarks=landmarks))]
    return Member(pipeline.analyse_image(file, target, analysers), target)


def results(*members, revision=1, predecessors=None):
    return list(study_results(members, revision=revision, predecessors=predecessors or {}))


def report_of(*members):
    return GradeReport(results(*members)[-1].dataset)


def old(member):
    return replace(member, is_new=False)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    source = save(
        photograph(PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 192", IssuerOfPatientID="H"), folder
    )
    return source, *results_of([source], folder)


def test_the_report_has_measures_landmarks_grade_and_its_terms(clean):
    source, _, dataset = clean
    report, truth = GradeReport(dataset), torso().landmarks
    chances = {grade: report.numbers.pop(f"P_{grade}") for grade in Grade}
    assert report.grade == max(chances, key=chances.get) and sum(chances.values()) == pytest.approx(1, abs=1e-4)
    assert report.numbers.pop(f"AUTO_{report.grade}") == Grade(report.grade).number
    assert set(report.numbers) == set(ALL) and report.graded == {dcmread(source).SOPInstanceUID}
    for side, breast in (("RIGHT", truth.right), ("LEFT", truth.left)):
        assert farthest(report.shapes[f"{side}_NIPPLE"], as_graphic_data([breast.nipple])) < NEAR_PX
        assert farthest(report.shapes[f"{side}_CONTOUR"], as_graphic_data(breast.contour)) < 4 * NEAR_PX
    assert (dataset.PreliminaryFlag, dataset.VerificationFlag) == ("PRELIMINARY", "UNVERIFIED")
    for words in ("one breast was treated", "leaves colour and scar out", "Research use only", "automatic"):
        assert words in report.text
    (group,) = hd.sr.srread(dataset.filename).content.get_image_measurement_groups()
    assert len(group.get_measurements()) == 35
    assert Grader().model.version in named(group[0], "111003")[0].TextValue


def test_results_are_valid_and_filed_with_their_source(clean):
    source, overlay, report = clean
    assert validators.dciodvfy(source) + validators.dciodvfy(overlay.filename) == []
    assert validators.dciodvfy(report.filename) + validators.dsrdump(report.filename) == []
    assert validators.dcentvfy(source, overlay.filename, report.filename) == []
    assert validators.dicom_sr_validator(report.filename, template="1500") == []
    assert {(str(each.PatientName), each.IssuerOfPatientID) for each in (overlay, report)} == {("Müller^Zoë", "H")}
    assert Path(overlay.filename).stat().st_size < 5e6


def test_the_overlay_shows_no_face_and_each_side_in_its_own_colour(tmp_path):
    drawn = torso(headroom_cm=16)
    rgb, (row, _) = drawn.rgb.copy(), drawn.landmarks.notch
    chin = round(row - 4 * (drawn.landmarks.scale_mark[0] - row) / 25)
    rgb[:chin] = (0, 255, 0)

    picture = load_picture(member(photograph(rgb), tmp_path, drawn.landmarks).file, AESTHETICS).astype(int)

    assert not (picture[..., 1] - np.maximum(picture[..., 0], picture[..., 2]) > 100).any()
    right, left = (np.nonzero((picture == colour).all(axis=2))[1] for colour in (drawing.RIGHT, drawing.LEFT))
    assert np.median(right) < picture.shape[1] / 2 < np.median(left)


def test_a_turned_phone_picture_gives_the_same_grade_in_stored_pixels_and_no_exif(clean, tmp_path):
    large = cv2.resize(torso().rgb, None, fx=3, fy=3)
    overlay, dataset = results_of([save(wrapped(jpeg(large, orientation=6)), tmp_path)], tmp_path)
    report, twin = GradeReport(dataset), GradeReport(clean[2])
    (x, y), width = 3 * twin.shapes["RIGHT_NIPPLE"][0], large.shape[1]
    assert report.grade == twin.grade and farthest(report.shapes["RIGHT_NIPPLE"], [(y, width - x)]) < NEAR_PX
    assert not any(b"PhoneMaker" in Path(each.filename).read_bytes() for each in (overlay, dataset))


@pytest.mark.parametrize(
    "mirrored",
    [
        lambda rgb: wrapped(jpeg(rgb, orientation=2)),
        lambda rgb: photograph(rgb[:, ::-1], PatientOrientation=["R", "F"]),
    ],
)
def test_only_a_person_can_say_which_side_is_which_in_a_mirrored_picture(mirrored, tmp_path):
    truth = torso().landmarks
    assert member(mirrored(torso().rgb), tmp_path).analysis.reason is Reason.MIRRORED
    # The tag undoes a mirror image, or it makes one.
    undone = member(mirrored(torso().rgb), tmp_path, truth.moved(lambda point: (point[0], 1023 - point[1])))
    made = member(mirrored(torso().rgb[:, ::-1].copy()), tmp_path, truth)
    plain = load_picture(member(photograph(), tmp_path, truth).file, AESTHETICS).astype(int)
    assert all(np.abs(load_picture(each.file, AESTHETICS) - plain).mean() < 2 for each in (undone, made))


def test_a_persons_landmarks_give_their_exact_measures_and_new_uids(tmp_path):
    dataset, truth = photograph(), torso().landmarks
    first = report_of(member(dataset, tmp_path, truth))
    assert {name: first.numbers[name] for name in asymmetry(truth)} == pytest.approx(asymmetry(truth), rel=1e-4)
    assert "PreliminaryFlag" not in first.dataset and first.dataset.VerificationFlag == "UNVERIFIED"
    corrected = report_of(member(dataset, tmp_path, replace(truth, scale_mark=None)))
    assert corrected.dataset.SOPInstanceUID != first.dataset.SOPInstanceUID and "BRA" not in corrected.numbers


def test_of_several_views_the_frontal_one_with_arms_down_is_graded(tmp_path):
    study = uid.generate_uid()
    drawn = torso(arms="raised").rgb, torso(turn_degrees=45).rgb, torso().rgb, form()
    views = [photograph(rgb, study_uid=study, InstanceNumber=n) for n, rgb in enumerate(drawn, start=1)]
    members = [member(view, tmp_path) for view in views]

    overlay, report = results(*members)

    assert overlay.dataset.SourceImageSequence[0].ReferencedSOPInstanceUID == views[2].SOPInstanceUID
    assert GradeReport(report.dataset).graded == {views[2].SOPInstanceUID}
    raised, oblique, paper = GradeReport(report.dataset).not_graded
    assert "image 1" in raised and "arms are raised" in raised and "image 2" in oblique and "no torso" in paper
    alone = report_of(members[0])
    assert alone.grade is None and "arms are raised" in alone.text and members[0].analysis.reason in AWAITS_LANDMARKS
    assert [result.kind for result in results(members[0], old(members[2]))] == [Kind.REPORT]
    assert results(old(members[2]), members[3]) == []


def test_of_two_frontal_views_the_more_upright_is_graded_and_the_other_is_set_aside(tmp_path):
    study = uid.generate_uid()
    leaning, upright = (photograph(torso(tilt_degrees=tilt).rgb, study_uid=study) for tilt in (6, 0))
    report = report_of(member(leaning, tmp_path), member(upright, tmp_path))
    assert report.graded == {upright.SOPInstanceUID} and "another view" in report.not_graded[0]


def test_a_rolled_camera_gives_the_same_grade_an_upright_overlay_and_its_angle(clean, tmp_path):
    rolled = member(photograph(torso(tilt_degrees=6).rgb), tmp_path)
    report, twin = report_of(rolled), GradeReport(clean[2])
    assert report.grade == twin.grade and report.numbers["pLBC"] == pytest.approx(twin.numbers["pLBC"], abs=0.005)
    assert float(re.search(r"leans ([\d.]+) degrees clockwise", report.text)[1]) == pytest.approx(6, abs=0.7)
    assert (
        farthest(report.shapes["LEFT_NIPPLE"], as_graphic_data([torso(tilt_degrees=6).landmarks.left.nipple])) < NEAR_PX
    )
    shown = (load_picture(each.file, AESTHETICS) for each in (rolled, member(photograph(), tmp_path)))
    first, second = (cv2.resize(picture, (64, 48), interpolation=cv2.INTER_AREA).astype(int) for picture in shown)
    assert np.abs(first - second).mean() < 4


@pytest.mark.parametrize("part", ["HAND", "left foot", "LOWER_LEG"])
def test_a_torso_whose_header_names_another_part_sends_nothing_and_waits_for_no_one(part, tmp_path):
    other = member(with_bytes(photograph(), BodyPartExamined=part.encode()), tmp_path)
    assert other.analysis.reason is Reason.OTHER_BODY_PART and results(other) == []
    assert other.analysis.reason not in AWAITS_LANDMARKS


@pytest.mark.parametrize("part", ["", "BREAST", "CHEST", "MAMMA", "SKIN"])
def test_any_other_body_part_leaves_it_to_the_pixels(part):
    assert not names_another_part(photograph(BodyPartExamined=part))


def test_a_doubtful_picture_waits_for_a_person_and_sends_nothing(tmp_path):
    doubtful = member(photograph(pictures.round_objects(2)), tmp_path)
    assert doubtful.analysis.reason is Reason.DOUBTFUL_TORSO and results(doubtful) == []
    assert doubtful.analysis.reason in AWAITS_LANDMARKS


def test_jpeg_2000_that_lacks_the_transform_which_its_header_names_has_unknown_colour(tmp_path):
    dataset = encoded(photograph(convert_color_space(torso().rgb, "RGB", "YBR_FULL")), uid.JPEG2000, j2k_cr=[20])
    dataset.PhotometricInterpretation = "YBR_ICT"
    assert member(dataset, tmp_path).analysis.reason is Reason.UNKNOWN_COLOUR


def test_a_declined_torso_gets_valid_results_that_say_why_and_show_no_photograph(tmp_path):
    declined = member(photograph(torso(defect="mastectomy").rgb), tmp_path)
    assert declined.analysis.reason in AWAITS_LANDMARKS
    overlay, report = (dcmread(save(result.dataset, tmp_path)) for result in results(declined))
    assert GradeReport(report).grade is None and declined.analysis.reason.sentence in GradeReport(report).text
    assert np.median(overlay.pixel_array) == 0
    assert validators.dciodvfy(overlay.filename) + validators.dciodvfy(report.filename) == []
    assert validators.dsrdump(report.filename) + validators.dicom_sr_validator(report.filename, template="1500") == []


def test_a_picture_with_no_torso_sends_nothing(tmp_path):
    paper = member(photograph(form()), tmp_path)
    assert paper.analysis.reason is Reason.NO_TORSO and results(paper) == []


def test_a_damaged_photograph_is_reported_as_not_graded(tmp_path):
    report = report_of(member(truncated(photograph()), tmp_path))
    assert report.grade is None and "cut short" in report.text


def test_a_film_mammogram_gets_no_grade_even_in_rgb(tmp_path):
    film = dcmread(shared("data/dicom/nema-film-jpeg2000.dcm"))
    grey = cv2.normalize(film.pixel_array[::4, ::4], None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    capture = photograph(np.dstack([grey] * 3), SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="OT")
    assert results(member(capture, tmp_path)) == []
    assert member(truncated(film), tmp_path).analysis.topic == CALCIFICATIONS


def test_mammograms_and_photographs_each_have_their_own_reports(tmp_path):
    xray = mammogram(singles=0, cluster=0)
    first, second = member(xray, tmp_path), member(photograph(study_uid=xray.StudyInstanceUID), tmp_path)
    both = results(first, second)
    reports = {result.topic: result.dataset for result in both if result.kind is Kind.REPORT}
    assert len({result.dataset.SeriesInstanceUID for result in both}) == len(both) == 5
    assert "Partial exam" not in str(reports[CALCIFICATIONS])
    earlier = {
        topic: Reference(series_instance_uid=each.SeriesInstanceUID, sop_instance_uid=each.SOPInstanceUID)
        for topic, each in reports.items()
    }
    for topic, members in ((AESTHETICS, (old(first), second)), (CALCIFICATIONS, (first, old(second)))):
        later = results(*members, revision=2, predecessors=earlier)
        (earlier_one,) = (
            later[-1].dataset.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
        )
        assert {result.topic for result in later} == {topic}
        assert earlier_one.ReferencedSOPInstanceUID == reports[topic].SOPInstanceUID
        assert earlier_one.ReferencedSOPClassUID == reports[topic].SOPClassUID
