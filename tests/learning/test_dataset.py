import shutil

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from senod_workers.learning import DatasetError
from senod_workers.learning.datasets import prepare_image, read_dataset, read_datasets
from senod_workers.learning.datasets.table_layout import without_patient
from senod_workers.mammography.calcifications.detector.search import detect
from senod_workers.mammography.calcifications.model import Detector, shipped_model
from senod_workers.phantoms.mammograms import phantom_dataset
from support.datasets import bare_dicom, write_osirix
from support.images import analyse, changed, phantom, with_pixels

PATIENT = "c0ffee77"
IMAGES = f"""image_id,patient_id,file,view,spacing_mm,labels
a,{PATIENT},a_{PATIENT}.png,CC,0.1,complete
b,other,b.png,MLO,0.125,normal
"""
MARKS = """image_id,kind,x0,y0,x1,y1
a,calcification,10,20,10,20
a,cluster,100,200.5,150,260
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    for name in (f"images/a_{PATIENT}.png", "images/b.png", "outside.png"):
        cv2.imwrite(str(tmp_path / name), np.zeros((500, 400), np.uint8))
    (tmp_path / "images/link.png").symlink_to(tmp_path / "outside.png")
    (tmp_path / "images/text.png").write_text("no image")

    def read(images=IMAGES, marks=MARKS):
        (tmp_path / "images.csv").write_text(images)
        (tmp_path / "marks.csv").write_text(marks)
        return read_dataset(tmp_path)

    return read


def refusal(function, *arguments, **options):
    with pytest.raises(DatasetError) as caught:
        function(*arguments, **options)
    assert PATIENT not in str(caught.value)
    return str(caught.value)


def test_boxes_become_rows_and_columns_in_millimetres(read):
    first, second = read(marks=MARKS + " A ,Calcification,10,20,10,20\n")
    assert first.calcifications.tolist() == [[2, 1, 2, 1]]
    np.testing.assert_allclose(first.clusters, [[20.05, 10, 26, 15]])
    assert (second.row.view, second.row.spacing_mm, second.clusters.shape) == ("MLO", 0.125, (0, 4))


def test_spellings_of_one_patient_are_one_patient(read):
    first, second = read(IMAGES.replace("other", " C0FFEE\xa0 77\u200b"))
    assert first.row.patient_id == second.row.patient_id


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b,other", "A,other", "images.csv, line 3: image_id repeats line 2"),
        ("other", "", "images.csv, line 3: patient_id is empty"),
        (f"a_{PATIENT}", f"gone_{PATIENT}", "images.csv, line 2 (gone_*.png): no such file"),
        ("b.png", f"a_{PATIENT}.png", "images.csv, line 3: the same file as"),
        ("b.png", "../outside.png", "line 3: file leaves the folder"),
        ("b.png", "..\\outside.png", "line 3: file leaves the folder"),
        ("b.png", "link.png", "line 3: file leaves the folder"),
        ("b.png", "text.png", "(text.png): not readable as PNG or DICOM"),
        ("0.125", "", "line 3 (b.png): spacing_mm is needed"),
        ("0.125", "125", "line 3 (b.png): 400 x 500 pixels of 125 mm do not fit"),
        ("0.125", "nan", "line 3: spacing_mm is not a finite number"),
        ("MLO", "oblique", "line 3: view must be one of"),
        ("normal", PATIENT, "line 3: labels must be one of complete, normal, partial"),
        ("complete", "normal", "marks.csv, line 2: a mark on an image that is labelled normal"),
        (IMAGES.partition("\n")[2], "", "images.csv: the table is empty"),
        (MARKS.partition("\n")[2], "", "marks.csv: the table is empty"),
        ("a,cluster", f"{PATIENT},cluster", "marks.csv, line 3: image_id is not in images.csv"),
        ("cluster", "mass", "marks.csv, line 3: kind must be one of"),
        ("150,260", "99,260", "marks.csv, line 3: the box is reversed"),
        ("150,260", "401,260", "marks.csv, line 3: the box leaves its image of 400 x 500"),
        ("100,200.5", "-1,200.5", "marks.csv, line 3: the box leaves its image"),
    ],
)
def test_a_fault_is_named_by_file_and_row_and_never_by_patient(read, old, new, message):
    assert message in refusal(read, IMAGES.replace(old, new), MARKS.replace(old, new))


@pytest.mark.parametrize(
    ("birads", "is_benign"), [("2", True), ("2.0", True), ("BI-RADS 1", True), ("4c", False), ("", False)]
)
def test_an_unmarked_image_needs_no_marks_and_is_benign_by_its_birads(read, tmp_path, birads, is_benign):
    read()
    (tmp_path / "marks.csv").unlink()
    rows = f"image_id,patient_id,file,spacing_mm,labels,side,BI-RADS\nb,other,b.png,0.1,unmarked,left,{birads}"
    (tmp_path / "images.csv").write_text(rows)
    (image,) = read_dataset(tmp_path)
    assert (image.is_benign, image.row.is_fully_marked, image.row.side) == (is_benign, False, "L")


def test_a_later_folder_replaces_an_image_but_never_another_patients(read, tmp_path):
    read()
    later = shutil.copytree(tmp_path, tmp_path / "later", symlinks=True)
    (later / "images.csv").write_text(IMAGES.replace("normal", "unmarked"))
    assert [image.row.labels for image in read_datasets([tmp_path, later])] == ["complete", "unmarked"]
    (later / "images.csv").write_text(IMAGES.replace("other", "third"))
    assert "another patient's image" in refusal(read_datasets, [tmp_path, later])


def test_a_folder_of_neither_layout_is_refused(tmp_path):
    assert "not a data set" in refusal(read_dataset, tmp_path)
    (tmp_path / "images.csv").write_text(IMAGES)
    assert "marks.csv: no such file" in refusal(read_dataset, tmp_path)


def test_an_unusable_image_is_named_with_the_cause(read):
    image = read()[0]
    assert "(a_*.png): no breast" in refusal(prepare_image, image, working_mm=0.1)
    image.path.write_bytes(image.path.read_bytes()[:60])
    assert "cannot be decoded" in refusal(prepare_image, image, working_mm=0.1)
    cv2.imwrite(str(image.path), np.full((500, 400, 3), (1, 2, 3), np.uint8))
    assert "not a single grey frame" in refusal(prepare_image, image, working_mm=0.1)
    image.path.unlink()
    assert "(a_*.png): No such file" in refusal(prepare_image, image, working_mm=0.1)


@pytest.mark.parametrize(
    ("name", "patient", "shown"), [("P 0042/lcc.dcm", "p0042", "*/lcc.dcm"), ("p1_p12.png", "p1", "*_p12.png")]
)
def test_a_patients_id_is_hidden_in_a_file_name(name, patient, shown):
    assert without_patient(name, patient) == shown


def one_image(read, file, view="", spacing=""):
    images = f"image_id,patient_id,file,view,spacing_mm,labels\na,{PATIENT},{file},{view},{spacing},complete"
    return read(images)[0]


def test_png_and_dicom_of_either_polarity_give_one_working_image(read, tmp_path):
    drawn, folder = phantom("R", "CC"), tmp_path / "images"
    cv2.imwrite(str(folder / "16.png"), drawn.pixels)
    cv2.imwrite(str(folder / "8.png"), cv2.cvtColor((drawn.pixels // 10).astype(np.uint8), cv2.COLOR_GRAY2BGR))
    dataset = with_pixels(phantom_dataset(drawn, study_uid="2.25.1"), 4095 - drawn.pixels, "MONOCHROME1")
    dataset.save_as(folder / "negative", enforce_file_format=True)
    dicom = one_image(read, "negative")
    assert (dicom.row.view, dicom.row.spacing_mm) == ("CC", drawn.spacing_mm)

    expected = prepare_image(dicom, working_mm=0.12)
    for name, tolerance in (("16.png", 1e-4), ("8.png", 0.02)):
        prepared = prepare_image(one_image(read, name, "cc", drawn.spacing_mm), working_mm=0.12)
        assert prepared.frame == expected.frame
        np.testing.assert_allclose(prepared.image, expected.image, atol=tolerance)


@pytest.mark.parametrize(("side", "view"), [("L", "CC"), ("R", "MLO")])
def test_training_finds_what_the_daemon_does_beside_a_blank_margin(read, tmp_path, side, view):
    drawn = phantom(side, view)
    margin_px = round(15 / drawn.spacing_mm)
    pixels = np.pad(drawn.pixels, ((0, 0), (margin_px, margin_px)))
    dataset = with_pixels(phantom_dataset(drawn, study_uid="2.25.1"), pixels)
    served = [speck.centre for speck in analyse(dataset, tmp_path).findings.specks]
    assert cdist(np.add([*drawn.singles, *drawn.cluster], (0, margin_px)), served).min(axis=1).max() < 1

    cv2.imwrite(str(tmp_path / "images/wide.png"), pixels)
    prepared = prepare_image(one_image(read, "wide.png", view, drawn.spacing_mm), working_mm=shipped_model().working_mm)
    trained_on = [speck.centre for speck in detect(prepared, Detector(shipped_model())).specks]
    np.testing.assert_allclose(trained_on, served, atol=0.011)


@pytest.mark.parametrize(
    ("table", "header", "message"),
    [
        ({"spacing": 0.1}, {}, "the spacing is given as 0.1 mm, but the header says 0.12 mm"),
        ({"view": "MLO"}, {}, "the view is given as MLO, but the header says CC"),
        ({}, {"ImagerPixelSpacing": None}, "spacing_mm is needed"),
        ({}, {"ImagerPixelSpacing": [0.12, 0.1]}, "not square"),
        ({}, {"BreastImplantPresent": "YES"}, "implant"),
    ],
)
def test_a_dicom_header_can_refuse_its_row(read, tmp_path, table, header, message):
    dataset = changed(phantom_dataset(phantom(), study_uid="2.25.1", patient_id=PATIENT), **header)
    dataset.save_as(tmp_path / "images/a.dcm", enforce_file_format=True)
    assert message in refusal(one_image, read, "a.dcm", **table)


@pytest.fixture
def release(tmp_path):
    """Image 11 has findings, and image 12 is normal."""
    for name in ("AllDICOMs", "AllXML"):
        (tmp_path / name).mkdir()
    for name in (f"11_{PATIENT}_MG_L_ML_ANON.dcm", f"12_{PATIENT}_MG_R_CC_ANON.dcm"):
        bare_dicom(tmp_path / "AllDICOMs" / name, np.zeros((600, 500), np.uint16))
    (tmp_path / "AllDICOMs/helper.m").write_text("")
    (tmp_path / "INbreast.csv").write_text(
        "Patient ID;Patient age;Laterality;View;Acquisition date;File Name;ACR;Bi-Rads\n"
        "removed;removed;L;MLO;190001;11;   ;4c\nremoved;removed;R;CC;190001;12;2;1\n"
    )
    write_osirix(tmp_path / "AllXML/11.xml", [("Calcification", [(100, 200)])])
    return tmp_path


def test_the_release_is_read_with_its_quirks(release):
    rois = [
        ("Calcification", [(100, 200)]),
        ("Calcifications", [(10, 20), (14, 20), (12, 30)]),
        ("Calcifications", [(0, 0), (100, 100)]),
        ("Cluster", [(400, 300), (503, 400)]),
        *((name, [(1, 1), (9, 9)]) for name in ("Mass", "Assymetry", "Espiculated Region", "Spiculated region")),
    ]
    write_osirix(release / "AllXML/11.xml", rois)
    first, second = read_dataset(release)
    assert (first.row.view, first.row.labels, first.row.spacing_mm) == ("MLO", "complete", 0.07)
    assert (second.row.labels, second.row.patient_id) == ("normal", first.row.patient_id)
    np.testing.assert_allclose(first.calcifications / 0.07, [[200, 100, 200, 100], [20, 10, 30, 14]])
    np.testing.assert_allclose(first.clusters / 0.07, [[0, 0, 100, 100], [300, 400, 400, 500]])


@pytest.mark.parametrize("name", ["", "Unnamed", "Point 3"])
def test_a_nameless_roi_may_be_a_calcification_so_its_image_is_partial(release, name):
    write_osirix(release / "AllXML/11.xml", [(name, [(5, 5)]), ("Calcification", [(100, 200)])])
    first, _ = read_dataset(release)
    assert (first.row.labels, len(first.calcifications)) == ("partial", 1)


def test_a_release_image_is_prepared_although_its_header_is_bare(release):
    drawn = phantom("L", "MLO", spacing_mm=0.07)
    bare_dicom(release / f"AllDICOMs/11_{PATIENT}_MG_L_ML_ANON.dcm", drawn.pixels)
    prepared = prepare_image(read_dataset(release)[0], working_mm=0.14)
    assert prepared.breast.sum() * 4 == pytest.approx(drawn.breast.sum(), rel=0.05)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("AllXML/11.xml", None, "11.xml: no such file"),
        ("AllXML/11.xml", "<plist><dict>", "11.xml: not an OsiriX property list"),
        ("AllXML/11.xml", [("Calcification", [(np.nan, 1)])], "11.xml, ROI 1: Point_px"),
        ("AllXML/11.xml", [("Calcification", [])], "11.xml, ROI 1: Point_px"),
        ("AllXML/11.xml", [("Calcification", [(700, 1)])], "11.xml, ROI 1: it lies outside"),
        ("AllXML/11.xml", [("Mass", [(1, 1)]), (PATIENT, [(1, 1)])], "11.xml, ROI 2: its name"),
        ("AllXML/12.xml", [("Calcification", [(1, 1)])], "12.xml: marks on an image of BI-RADS 1"),
        (f"AllDICOMs/12_{PATIENT}_MG_R_CC_ANON.dcm", None, "INbreast.csv, line 3: AllDICOMs has no file"),
        (f"AllDICOMs/12_{PATIENT}_MG_R_CC_ANON.dcm", "", "12_*_MG_R_CC_ANON.dcm: not readable"),
        (f"AllDICOMs/12_{PATIENT}_MG_L_CC_ANON.dcm", "", "two files for image 12"),
        (f"AllDICOMs/13_{PATIENT}_MG_R_CC_ANON.dcm", "", "INbreast.csv: no row for image 13"),
    ],
)
def test_a_damaged_release_is_refused(release, file, content, message):
    if content is None:
        (release / file).unlink()
    elif isinstance(content, str):
        (release / file).write_text(content)
    else:
        write_osirix(release / file, content)
    assert message in refusal(read_dataset, release)
