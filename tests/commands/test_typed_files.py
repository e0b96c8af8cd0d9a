"""Settings, label tables and landmark files as people and spreadsheets save them: the same result, or the cause."""

import re

import numpy as np
import PIL.Image
import pytest

from senod.errors import SetupError
from senod.settings.loading import load_settings
from senod_workers.aesthetics.landmark_file import format_landmarks, parse_landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.contract.measures import DIMENSIONLESS
from senod_workers.learning import DatasetError
from senod_workers.learning.datasets.table_layout import read_table_layout
from senod_workers.learning.grade.feature_table import read_feature_table
from support.chests import chest

SETTINGS = '[receiver]\nport = 104\n\n[calcifications]\noperating_point = "sensitive"\n'
IMAGES = "image_id,patient_id,file,spacing_mm,labels\n1,12,a.png,0.1,complete\n2,12,b.png,0.1,normal\n"
MARKS = "image_id,kind,x0,y0,x1,y1\n1,cluster,100.5,900,240,1040\n"
FEATURES = f"patient,grade,BRA,{','.join(DIMENSIONLESS)}\n" + "".join(
    f"{row // 2},{row // 2 % 4 + 1},1.5{',0.25' * 7}\n" for row in range(32)
)
LANDMARKS = format_landmarks(chest())

ANY_TEXT = {
    "byte order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line break": str.rstrip,
    "spaces and empty lines": lambda text: text.replace("\n", "  \n \n"),
}
ANY_TABLE = ANY_TEXT | {
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").replace(",png", ".png"),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: "sep=,\nReadings, 2024\n\n" + text,
    "capitals and words": lambda text: (
        text.upper().replace("_", " ").replace("A.PNG", "a.png").replace("B.PNG", "b.png")
    ),
    "some ids as floats": lambda text: re.sub(r"(?m)^(\d+),(12,)?", lambda m: m[0].replace(",", ".0,"), text, count=1),
    "thousands spaces": lambda text: text.replace("1040", "1\u202f040"),
}


def written(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.fixture
def read_marks(tmp_path):
    for name in ("a.png", "b.png"):
        PIL.Image.fromarray(np.eye(1100, 500, dtype=np.uint8)).save(tmp_path / name)

    def read(images=IMAGES, marks=MARKS):
        written(tmp_path / "images.csv", images)
        written(tmp_path / "marks.csv", marks)
        return [(i.row.patient_id, i.row.labels, i.clusters.round(2).tolist()) for i in read_table_layout(tmp_path)]

    return read


@pytest.mark.parametrize("change", ANY_TABLE.values(), ids=ANY_TABLE)
def test_label_tables_give_the_same_marks(change, read_marks):
    clean = read_marks()
    assert [(patient, labels, len(boxes)) for patient, labels, boxes in clean] == [
        ("12", "complete", 1),
        ("12", "normal", 0),
    ]
    assert read_marks(images=change(IMAGES)) == read_marks(marks=change(MARKS)) == clean


@pytest.mark.parametrize("change", ANY_TABLE.values(), ids=ANY_TABLE)
def test_a_feature_table_gives_the_same_cases(change, tmp_path):
    cases = read_feature_table(written(tmp_path / "features.csv", change(FEATURES)))
    assert cases.measures == ("BRA", *DIMENSIONLESS) and cases.values.tolist() == [[1.5, *[0.25] * 7]] * 32
    assert cases.grades.tolist() == [row // 2 % 4 for row in range(32)] and len(set(cases.patients)) == 16


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1,12,", "1,1.23457E+11,", "line 2: patient_id was rounded by a spreadsheet"),
        ("0.1,complete", "0.1 mm,complete", "line 2: spacing_mm is not a finite number"),
        ("0.1,complete", "#N/A,complete", "line 2: spacing_mm is not a finite number"),
        ("complete", "complete.", "line 2: labels must be one of"),
        ("labels\n", "labels\n,,,mm,\n", "line 2: image_id is empty"),
        ("normal\n", "normal\nTotal,,,0.2,\n", "line 4: patient_id is empty"),
        ("1040", '"1,040"', "line 2: y1 is ambiguous: .* without thousands marks"),
    ],
)
def test_a_doubtful_label_is_refused_with_its_line_and_cause(old, new, message, read_marks):
    with pytest.raises(DatasetError, match=message):
        read_marks(IMAGES.replace(old, new), MARKS.replace(old, new))


def test_a_measure_with_a_unit_in_its_name_is_not_dropped_in_silence(tmp_path):
    with pytest.raises(DatasetError, match="line 1: name the column BRA, with nothing in brackets"):
        read_feature_table(written(tmp_path / "features.csv", FEATURES.replace(",BRA,", ",BRA (mm),")))


@pytest.mark.parametrize(
    "change",
    [*ANY_TEXT.values(), lambda text: text.replace("104", '"104"  # quoted').replace("sensitive", "Sensitive")],
    ids=[*ANY_TEXT, "quotes and capitals"],
)
def test_settings_load_the_same(change, tmp_path):
    settings = load_settings(written(tmp_path / "senod.toml", change(SETTINGS)))
    assert (settings.receiver.port, settings.calcifications.operating_point) == (104, "sensitive")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SETTINGS.replace("= 104", "=\xa0104").encode(), "line 2, column 7"),
        (SETTINGS.replace('"sensitive"', "\u201csensitive\u201d").encode(), "line 5, column 19"),
        (SETTINGS.replace("sensitive", "sensitive.").encode(), "calcifications.operating_point"),
        (SETTINGS.encode("utf-16"), "UTF-8"),
    ],
    ids=["no-break space", "curly quotes", "full stop", "utf-16"],
)
def test_settings_that_cannot_load_name_the_place(content, message, tmp_path):
    (tmp_path / "senod.toml").write_bytes(content)
    with pytest.raises(SetupError, match=message):
        load_settings(tmp_path / "senod.toml")


@pytest.mark.parametrize("change", ANY_TEXT.values(), ids=ANY_TEXT)
def test_landmarks_load_the_same(change):
    assert parse_landmarks(change(LANDMARKS).encode()) == chest()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (re.sub(r"[\d.]+", r'"\g<0>"', LANDMARKS), "notch must be [x, y], two numbers without quotes"),
        (LANDMARKS.replace("}\n}", "},\n}"), "is not JSON: line"),
        ("// placed by AB\n" + LANDMARKS, "is not JSON: line 1, column 1: Expecting value"),
        (LANDMARKS.replace(".0", ",5"), "notch must be [x, y]"),
        ("\n", "is empty"),
    ],
    ids=["quoted numbers", "trailing comma", "comment", "decimal commas", "empty"],
)
def test_landmarks_that_cannot_load_name_the_cause(content, message):
    with pytest.raises(LandmarkError, match=re.escape(message)):
        parse_landmarks(content)
