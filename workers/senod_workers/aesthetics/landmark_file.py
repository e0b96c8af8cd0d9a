"""Landmarks as JSON, where a point is [x, y] in stored pixels."""

import json
import re
from pathlib import Path
from typing import Any

from senod_workers.aesthetics.plausibility import LandmarkError, check_points
from senod_workers.arrays import PixelPoint
from senod_workers.contract.landmarks import Breast, Landmarks

FORMAT = 1
SUFFIX = ".landmarks.json"
MAX_BYTES = 1_000_000

_FILE = "the landmark file"


def read_landmarks(path: Path) -> Landmarks:
    """Read a landmark file, or raise `LandmarkError` with the cause."""
    try:
        with path.open("rb") as file:
            return parse_landmarks(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise LandmarkError(_FILE, f"cannot be read: {error.strerror}") from error


def parse_landmarks(content: str | bytes) -> Landmarks:
    """Read UTF-8 or UTF-16, with keys in any letter case. Anatomy is for `check_landmarks`, once they are upright."""
    if len(content) > MAX_BYTES:
        raise LandmarkError(_FILE, "is larger than 1 MB")
    if not content.strip():
        raise LandmarkError(_FILE, "is empty")
    try:
        text = content.removeprefix("\ufeff") if isinstance(content, str) else content
        # Objects arrive as tuples of pairs, which keeps a repeated key in sight.
        document = json.loads(text, object_pairs_hook=tuple, parse_int=float)
    except json.JSONDecodeError as error:
        raise LandmarkError(_FILE, f"is not JSON: line {error.lineno}, column {error.colno}: {error.msg}") from error
    except (UnicodeDecodeError, RecursionError) as error:
        raise LandmarkError(_FILE, "is not JSON") from error
    fields = _fields(
        document, "", required=("notch", "right", "left"), optional=("scale_mark", "tilt_degrees", "format")
    )
    if fields.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
        raise LandmarkError("format", f"must be {FORMAT}, the only one that this version reads")
    mark, tilt = fields.get("scale_mark"), fields.get("tilt_degrees")
    if not isinstance(tilt, float | None):
        raise LandmarkError("tilt_degrees", "must be a number without quotes")
    landmarks = Landmarks(
        notch=_point(fields["notch"], "notch"),
        scale_mark=None if mark is None else _point(mark, "scale_mark"),
        right=_breast(fields["right"], "right"),
        left=_breast(fields["left"], "left"),
        tilt_degrees=tilt or 0.0,
    )
    check_points(landmarks)
    return landmarks


def write_landmarks(landmarks: Landmarks, path: Path) -> None:
    """Write a landmark file that `read_landmarks` reads back exactly."""
    path.write_text(format_landmarks(landmarks), encoding="utf-8")


def format_landmarks(landmarks: Landmarks) -> str:
    """Return the text of a landmark file. Nothing is rounded, so the file gives the same measures as the landmarks."""
    document = {
        "format": FORMAT,
        **({"tilt_degrees": landmarks.tilt_degrees} if landmarks.tilt_degrees else {}),
        "notch": _xy(landmarks.notch),
        "scale_mark": None if landmarks.scale_mark is None else _xy(landmarks.scale_mark),
        **{
            side: {"nipple": _xy(breast.nipple), "contour": [_xy(point) for point in breast.contour]}
            for side, breast in (("right", landmarks.right), ("left", landmarks.left))
        },
    }
    lines = [f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _xy(point: PixelPoint) -> list[float]:
    return [float(point[1]), float(point[0])]


def _fields(value: Any, parent: str, *, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return a JSON object's values by their known names, whatever the case and punctuation of its keys."""
    if not isinstance(value, tuple):
        raise LandmarkError(parent or _FILE, f"must be an object with {', '.join(required)}")
    prefix = f"{parent}." if parent else ""
    known = {name.replace("_", ""): name for name in required + optional}
    fields: dict[str, Any] = {}
    unknown = False
    for key, item in value:
        if (name := known.get(re.sub(r"[\W_]", "", key.casefold()))) is None:
            unknown = True
        elif name in fields:
            raise LandmarkError(prefix + name, "is given twice")
        else:
            fields[name] = item
    for name in required:
        if name not in fields:
            raise LandmarkError(prefix + name, "is missing")
    if unknown:  # not quoted, since it might name a patient
        raise LandmarkError(parent or _FILE, f"has a key other than {', '.join(known.values())}")
    return fields


def _breast(value: Any, side: str) -> Breast:
    fields = _fields(value, side, required=("nipple", "contour"))
    if not isinstance(fields["contour"], list):
        raise LandmarkError(f"{side}.contour", "must be a list of [x, y] points")
    contour = tuple(_point(point, f"{side}.contour[{index}]") for index, point in enumerate(fields["contour"]))
    return Breast(_point(fields["nipple"], f"{side}.nipple"), contour)


def _point(value: Any, name: str) -> PixelPoint:
    match value:
        case list([float(x), float(y)]):
            return y, x
        case list([str(), _]) | list([_, str()]):
            raise LandmarkError(name, "must be [x, y], two numbers without quotes")
    raise LandmarkError(name, "must be [x, y], two numbers")
