"""One phantom, written in random legal ways, gives the same findings and valid results."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.pixels import convert_color_space

from support import validators
from support.encodings import WRITABLE_LOSSLESS, encoded
from support.headers import assert_filed
from support.images import changed, results_of, save, with_pixels
from support.photograph_variants import assert_same_grade, clean_results
from support.photographs import GradeReport, photograph, torso
from support.reading import CadReport, as_graphic_data, farthest
from support.variants import sampled, turned

NAMES = [
    ("ISO_IR 100", "Müller^Zoë"),
    ("ISO_IR 126", "Παπαδοπούλου^Ελένη"),
    ("ISO_IR 192", "Nguyễn^Thị Hương"),
    ("GB18030", "Wang^XiaoDong=王^小东"),
    (["", "ISO 2022 IR 87"], "Yamada^Hanako=山田^花子=やまだ^はなこ"),
    (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
]
OPTIONAL = [
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ContentDate", "ContentTime", "PatientSex"),
    *("PatientBirthDate", "ReferringPhysicianName", "SeriesNumber", "InstanceNumber", "ImageType", "ImageLaterality"),
    *("ViewPosition", "ViewCodeSequence", "WindowCenter", "PresentationLUTShape", "LossyImageCompression"),
]

# An example takes most of a second, so shrinking one would take minutes.
UNSHRUNK = {"phases": [Phase.generate], "print_blob": True}
seeds = st.integers(0, 2**32).map(np.random.default_rng)
"""A seed spreads a few examples evenly, where separate strategies would start from the simplest."""


def pick(rng, options):
    return options[rng.integers(len(options))]


def requantised(image, rng):
    bits, is_signed, is_negative = int(rng.integers(8, 17)), rng.random() < 0.4, rng.random() < 0.5
    top = 2**bits - 1
    gain = top / 2800 * rng.uniform(0.7, 1)
    levels = np.rint(np.minimum(image.pixel_array, 2800) * gain + rng.uniform(0, top - 2800 * gain))
    levels = (top - levels if is_negative else levels) - is_signed * 2 ** (bits - 1)
    slope, intercept = pick(rng, [(1, 0), (1, -1024), (0.25, 100), (2.5, -7.5)])
    return with_pixels(
        image,
        levels.astype(f"{'i' if is_signed else 'u'}{1 if bits == 8 else 2}"),
        "MONOCHROME1" if is_negative else "MONOCHROME2",
        bits,
        PresentationLUTShape="INVERSE" if is_negative else "IDENTITY",
        RescaleSlope=slope,
        RescaleIntercept=intercept,
        WindowCenter=round(slope * levels.mean() + intercept),
        WindowWidth=round(slope * top),
    )


def valid_results(image, rng, syntaxes):
    """Give `image` a name, take attributes away and encode it. Return its report."""
    character_set, name = pick(rng, NAMES)
    changed(image, SpecificCharacterSet=character_set, PatientName=name)
    changed(image, **{keyword: None for keyword in OPTIONAL if rng.random() < 0.3})
    with TemporaryDirectory() as folder:
        results = results_of([save(encoded(image, pick(rng, syntaxes)), Path(folder))], Path(folder))
        assert [line for result in results for line in validators.dciodvfy(result.filename)] == []
        assert validators.dsrdump(results[-1].filename) == []
    assert_filed(results, image, {"PatientName": name})
    return results[-1]


@settings(max_examples=10, **UNSHRUNK)
@given(seeds)
def test_a_mammogram_gets_the_same_marks(rng):
    variant = sampled(*pick(rng, [(0.1,), (0.12,), (0.2,), (0.1, 0.15)]))
    transposed, upside_down, mirrored = rng.random(3) < 0.5
    variant = turned(variant, transposed=transposed, upside_down=upside_down, mirrored=mirrored)
    image = requantised(variant.dataset, rng)
    if rng.random() < 0.5:
        changed(image, PixelSpacing=image.ImagerPixelSpacing, ImagerPixelSpacing=None)
    variant.assert_marked(CadReport(valid_results(image, rng, WRITABLE_LOSSLESS)))


@settings(max_examples=4, **UNSHRUNK)
@given(seeds)
def test_a_photograph_gets_the_same_grade(rng):
    turns, interpretation, is_planar = int(rng.integers(4)), pick(rng, ["RGB", "YBR_FULL"]), rng.random() < 0.5
    pixels = convert_color_space(np.rot90(torso().rgb, turns), "RGB", interpretation)
    image = photograph(
        pixels,
        SOPClassUID=pick(rng, [uid.VLPhotographicImageStorage, uid.SecondaryCaptureImageStorage]),
        PhotometricInterpretation=interpretation,
        PatientOrientation=[["L", "F"], ["F", "R"], ["R", "H"], ["H", "L"]][turns],
    )
    if is_planar:
        changed(image, PlanarConfiguration=1, PixelData=pixels.transpose(2, 0, 1).tobytes())
    # pydicom's encoders take one layout.
    syntaxes = [s for s in WRITABLE_LOSSLESS if not (is_planar and s in (uid.JPEGLSLossless, uid.JPEG2000Lossless))]

    report = GradeReport(valid_results(image, rng, syntaxes))

    assert_same_grade(report, GradeReport(clean_results()[1]))
    nipple = np.zeros(torso().rgb.shape[:2], bool)
    nipple[tuple(np.rint(torso().landmarks.right.nipple).astype(int))] = True
    assert farthest(report.shapes["RIGHT_NIPPLE"], as_graphic_data(np.argwhere(np.rot90(nipple, turns)))) < 15
