"""One torso in the forms that cameras and archives send, and the pictures that get no grade."""

from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import PIL.Image
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from senod_workers.reasons import AWAITS_LANDMARKS, Reason
from support import pictures
from support.encodings import encoded
from support.images import results_of, save, with_pixels
from support.photographs import jpeg, photograph, torso, wrapped


def without_segment(stream, marker):
    start = stream.index(marker)
    return stream[:start] + stream[start + 2 + int.from_bytes(stream[start + 2 : start + 4]) :]


def ybr(rgb):
    return convert_color_space(rgb, "RGB", "YBR_FULL")


def ybr_422(rgb):
    left, right = ybr(rgb)[:, ::2], ybr(rgb)[:, 1::2]
    packed = np.dstack([left[..., 0], right[..., 0], left[..., 1:]])
    return photograph(PhotometricInterpretation="YBR_FULL_422", PixelData=packed.tobytes())


def palette(rgb):
    indexed = PIL.Image.fromarray(rgb).quantize(256)
    dataset = with_pixels(photograph(), np.asarray(indexed), "PALETTE COLOR", 8)
    for name, entries in zip(("Red", "Green", "Blue"), np.reshape(indexed.getpalette(), (-1, 3)).T, strict=True):
        dataset.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [len(entries), 0, 16])
        dataset.add_new(f"{name}PaletteColorLookupTableData", "OW", (257 * entries).astype("<u2").tobytes())
    return dataset


def unmarked_rgb_stream(rgb):
    """RGB components numbered 1 to 3, with no marker that says what they are."""
    stream = BytesIO()
    PIL.Image.frombytes("YCbCr", rgb.shape[1::-1], rgb.tobytes()).save(stream, "JPEG", quality=95, subsampling=0)
    return wrapped(without_segment(stream.getvalue(), b"\xff\xe0"), "RGB")


ENCODINGS = {
    "rgb": photograph,
    "secondary capture": lambda rgb: photograph(SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="OT"),
    "planar": lambda rgb: photograph(PlanarConfiguration=1, PixelData=rgb.transpose(2, 0, 1).tobytes()),
    "16 bits": lambda rgb: with_pixels(photograph(), rgb.astype(np.uint16) * 257, "RGB", 16),
    "ybr": lambda rgb: photograph(ybr(rgb), PhotometricInterpretation="YBR_FULL"),
    "ybr 422": ybr_422,
    "palette": palette,
    "jpeg-ls": lambda rgb: encoded(photograph(), uid.JPEGLSLossless),
    "jpeg 2000": lambda rgb: encoded(photograph(PhotometricInterpretation="YBR_RCT"), uid.JPEG2000Lossless),
    "rle": lambda rgb: encoded(photograph(), uid.RLELossless),
    "lossless jpeg": lambda rgb: encoded(photograph(), uid.JPEGLosslessSV1),
    "progressive jpeg": lambda rgb: wrapped(jpeg(rgb, progressive=True)),
    "jpeg in fragments": lambda rgb: wrapped(jpeg(rgb), PixelData=encapsulate([jpeg(rgb)], 5)),
    "jpeg padded before its end": lambda rgb: wrapped(jpeg(rgb)[:-2] + bytes(40) + b"\xff\xd9"),
    "jpeg": lambda rgb: wrapped(jpeg(rgb)),
    "jpeg with a trailer": lambda rgb: wrapped(jpeg(rgb) + b"a phone's own data" * 9),
    "rgb header, ycbcr stream": lambda rgb: wrapped(jpeg(rgb), "RGB"),
    "rgb header, unmarked ycbcr": lambda rgb: wrapped(without_segment(jpeg(rgb, subsampling=0), b"\xff\xe0"), "RGB"),
    "rgb header, unmarked rgb": unmarked_rgb_stream,
    "ybr header, rgb stream": lambda rgb: wrapped(jpeg(rgb, keep_rgb=True, subsampling=0)),
    "turned, by patient orientation": lambda rgb: photograph(np.rot90(rgb), PatientOrientation=["F", "R"]),
    "turned, by exif": lambda rgb: wrapped(jpeg(rgb, orientation=6)),
}
"""Each takes `torso().rgb` and makes a data set in a study of its own."""


def phone(megapixels, orientation):
    rgb = torso().rgb
    scale = np.sqrt(megapixels * 1e6 / rgb[..., 0].size)
    return wrapped(jpeg(cv2.resize(rgb, None, fx=scale, fy=scale), orientation=orientation))


GRADED = {name: lambda make=make: make(torso().rgb) for name, make in ENCODINGS.items()} | {
    "12 megapixels, upside down": lambda: phone(12, 3),
    "48 megapixels, turned": lambda: phone(48, 8),
}
"""Each gets the measures and grade of `photograph()`."""

_REFUSALS = {Reason.NO_TORSO, *AWAITS_LANDMARKS}
_SHOWING = {"face", "wound", "form", "screenshot", "lateral", "oblique", "close_up"}

NOT_GRADED = {
    **{
        name: (lambda draw=draw: photograph(draw(2)), _REFUSALS)
        for name, draw in (pictures.NO_TORSO | pictures.OTHER_VIEWS).items()
        if name in _SHOWING
    },
    "mirrored by exif": (lambda: phone(1, 2), {Reason.MIRRORED}),
    "mirrored and turned by exif": (lambda: phone(1, 5), {Reason.MIRRORED}),
    "turned twice": (lambda: wrapped(jpeg(np.rot90(torso().rgb, -1).copy(), orientation=6)), _REFUSALS),
}
"""Each makes a data set, and is declined for one of its reasons."""


def four_views():
    """Return one study, whose first image is the frontal one with the arms down."""
    study = uid.generate_uid()
    views = torso().rgb, torso(arms="raised").rgb, torso(turn_degrees=45).rgb, pictures.lateral(1)
    return [photograph(rgb, study_uid=study, InstanceNumber=4 - index) for index, rgb in enumerate(views)]


@cache
def clean_results():
    """Return the overlay and the report of `photograph()`."""
    with TemporaryDirectory() as folder:
        return results_of([save(photograph(), Path(folder))], Path(folder))


def assert_same_grade(report, twin):
    """Both are `GradeReport`s. The distances are in centimetres."""
    assert report.grade == twin.grade and report.numbers.keys() == twin.numbers.keys()
    for name in ("BRA", "LBC", "UNR"):
        assert report.numbers[name] == pytest.approx(twin.numbers[name], abs=0.3)
