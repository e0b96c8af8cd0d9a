import json
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senod_workers.aesthetics.grade import grade_landmarks
from senod_workers.aesthetics.landmark_file import format_landmarks, parse_landmarks, read_landmarks, write_landmarks
from senod_workers.aesthetics.plausibility import LandmarkError, check_landmarks
from support.chests import SHAPE, chest

TEXT = format_landmarks(chest())
RIGHT, LEFT = json.loads(TEXT)["right"], json.loads(TEXT)["left"]
CONTOUR = RIGHT["contour"]


def edited(changes):
    document = json.loads(TEXT)
    for place, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in re.findall(r"\w+", place))
        node = document
        for key in parents:
            node = node[key]
        node[last] = value
    return json.dumps(document)


@pytest.mark.parametrize("has_scale", [True, False])
def test_file_holds_x_then_y_and_reads_back_exactly(tmp_path, has_scale):
    landmarks = chest(rise=1 / 3, has_scale=has_scale)
    write_landmarks(landmarks, path := tmp_path / "a.json")
    assert json.loads(path.read_text())["notch"] == [250, 60]
    assert read_landmarks(path) == landmarks


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        "\ufeff" + TEXT,
        TEXT.upper(),
        TEXT.replace("scale_mark", "scaleMark").replace("\n", "\r\n"),
        TEXT.replace('"format": 1,', "").replace(".0,", ","),
    ],
    ids=range(6),
)
def test_files_load_as_people_save_them(content):
    assert parse_landmarks(content) == chest()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "format must be 1"),
        ({"scale": [1, 2]}, "the landmark file has a key other than"),
        ({"NOTCH": [1, 2]}, "notch is given twice"),
        ({"left": {"nipple": [1, 2]}}, "left.contour is missing"),
        ({"left.nipple": None}, "left.nipple must be [x, y]"),
        ({"notch": [True, 5]}, "notch must be [x, y]"),
        ({"left.contour[3]": [1, 2, 3]}, "left.contour[3] must be [x, y]"),
        ({"left.contour[3]": [math.nan, 2]}, "left.contour[3] is not a pair of finite"),
        ({"notch": [10**400, 2]}, "notch is not a pair of finite"),
        ({"left.nipple": [600, 260]}, "left.nipple is outside the picture of 501 x 400"),
        ({"right.contour[0]": [-3, 220]}, "right.contour[0] is outside"),
        ({"right.contour": CONTOUR[::8]}, "right.contour needs 5 to 400 points, and has 3"),
        ({"right": LEFT, "left": RIGHT}, "right.nipple must be left of"),
        ({"right.contour": LEFT["contour"], "left.contour": CONTOUR}, "right.contour must be left of"),
        ({"right.contour": CONTOUR[::-1]}, "right.contour must run from lateral to medial"),
        ({"right.contour[4]": CONTOUR[8], "right.contour[8]": CONTOUR[4]}, "right.contour[3] starts a stretch"),
        ({"right.contour[8]": [160, 390]}, "right.contour[8] is far from both"),
        ({"right.contour": [[x, 220] for x, _ in CONTOUR]}, "right.contour must curve down"),
        ({"right.contour": [[x, 440 - y] for x, y in CONTOUR]}, "right.contour must curve down"),
        ({"right.contour": [[100, 220]] * 9}, "right.contour must run"),
        ({"right.nipple": [160, 380]}, "right.nipple is far outside"),
        ({"left.nipple": [490, 260]}, "left.nipple is far outside"),
        ({"notch": [250, 300]}, "notch must be well above"),
        ({"notch": [100, 60]}, "notch must be on the inner side of right.nipple"),
        ({"scale_mark": [250, 20]}, "scale_mark must be below"),
        ({"scale_mark": [250, 60]}, "scale_mark must be below"),
        ({"scale_mark": [250, 90]}, "scale_mark cannot be 25 cm"),
    ],
)
def test_impossible_landmarks_get_an_error_that_names_the_point(changes, message):
    with pytest.raises(LandmarkError, match="^" + re.escape(message)):
        check_landmarks(parse_landmarks(edited(changes)), SHAPE)


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xd8\xff\xe0", b"[" * 10**5, b" " * 10**7, None], ids=range(6))
def test_other_files_are_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(LandmarkError, match=r"^the landmark file "):
        read_landmarks(tmp_path / "a.json")


POINTS = st.lists(st.floats(0, 400), min_size=2, max_size=2)
VALUES = st.recursive(st.none() | st.floats() | st.text(max_size=2) | POINTS, st.lists, max_leaves=8)
PLACES = ["notch", "scale_mark", "left.nipple", "right.nipple", "left.contour[0]", "right.contour[9]", "left.contour"]


@settings(max_examples=100)
@given(st.dictionaries(st.sampled_from(PLACES), POINTS | VALUES, min_size=1, max_size=1))
def test_any_edit_gives_a_named_error_or_proper_probabilities(changes):
    try:
        outcome = grade_landmarks(parse_landmarks(edited(changes)))
    except LandmarkError as error:
        outcome = error
    if isinstance(outcome, LandmarkError):
        assert outcome.point.startswith(("notch", "scale_mark", "left.", "right."))
    else:
        assert sum(outcome.probabilities) == pytest.approx(1) and min(outcome.probabilities) >= 0
