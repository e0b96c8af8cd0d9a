"""Each legal form of an image gives the same marks, and a bad one gives a reason."""

import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import DataElement, Dataset, config, dcmread, uid

from senod_workers import pipeline
from senod_workers.images import attributes
from senod_workers.mammography.model import Detector, shipped_model
from senod_workers.reasons import Reason
from support.images import SPACING_MM, analyse, changed, mammogram, phantom, save, stamp, truncated, with_pixels
from support.needs import program
from support.reading import farthest

PIXELS = phantom().pixels


def assert_marks_the_phantom(analysis):
    assert analysis.reason is None
    truth = np.vstack([phantom().singles, phantom().cluster])
    assert farthest([speck.centre for speck in analysis.findings.specks], truth) < 0.2 / SPACING_MM
    assert len(analysis.findings.clusters) == 1


def compressed(syntax):
    image = mammogram()
    image.compress(syntax, generate_instance_uid=False)
    return image


def encoded_as(syntax):
    image = mammogram()
    image.file_meta.TransferSyntaxUID = syntax
    return image


def labelled():
    pixels = PIXELS.copy()
    pixels[100:160:4, -200:-40:5] = 4095
    return with_pixels(mammogram(), pixels)


FORMS = {
    "implicit": lambda: encoded_as(uid.ImplicitVRLittleEndian),
    "deflated": lambda: encoded_as(uid.DeflatedExplicitVRLittleEndian),
    "rle": lambda: compressed(uid.RLELossless),
    "jpeg-ls": lambda: compressed(uid.JPEGLSLossless),
    "jpeg 2000": lambda: compressed(uid.JPEG2000Lossless),
    "monochrome1": lambda: with_pixels(mammogram(), 4095 - PIXELS, "MONOCHROME1", PresentationLUTShape="INVERSE"),
    "gain and offset": lambda: with_pixels(mammogram(), 13 * PIXELS + 5000, bits=16),
    "signed": lambda: with_pixels(mammogram(), PIXELS.astype(np.int16) - 2000, bits=16, RescaleIntercept=2000),
    "burned-in label": labelled,
    "only pixel spacing": lambda: mammogram(ImagerPixelSpacing=None, PixelSpacing=[SPACING_MM] * 2),
    "no view": lambda: mammogram(ViewPosition=None, ViewCodeSequence=None),
    "for processing": lambda: with_pixels(
        mammogram(),
        (60000 * np.exp(-(PIXELS / 700))).astype(np.uint16),
        "MONOCHROME1",
        16,
        SOPClassUID=uid.DigitalMammographyXRayImageStorageForProcessing,
        PixelIntensityRelationship="LIN",
        PixelIntensityRelationshipSign=1,
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_of_the_same_image_gets_the_same_marks(form, tmp_path):
    assert_marks_the_phantom(analyse(FORMS[form](), tmp_path))


@pytest.mark.parametrize(("tool", "option"), [("dcmconv", "+tb"), ("dcmcjpeg", "+e1"), ("dcmcjpeg", "+el")])
def test_big_endian_and_lossless_jpeg_from_dcmtk_get_the_same_marks(tool, option, tmp_path):
    subprocess.run([program(tool), option, save(mammogram(), tmp_path), tmp_path / "other.dcm"], check=True)
    assert_marks_the_phantom(
        pipeline.analyse_image(tmp_path / "other.dcm", tmp_path / "out.zip", Detector(shipped_model()))
    )


def half_blank():
    pixels = PIXELS.copy()
    pixels[len(pixels) // 2 :] = 0
    return with_pixels(mammogram(), pixels)


BAD = {
    "cut short": (lambda: truncated(mammogram()), Reason.TRUNCATED),
    "no pixels": (lambda: mammogram(PixelData=None), Reason.TRUNCATED),
    "second half blank": (half_blank, Reason.TRUNCATED),
    "blank": (lambda: with_pixels(mammogram(), 0 * PIXELS), Reason.BLANK),
    "noise": (
        lambda: with_pixels(mammogram(), np.random.default_rng(0).integers(0, 4096, PIXELS.shape, np.uint16)),
        Reason.NO_BREAST,
    ),
    "wrong polarity": (lambda: with_pixels(mammogram(), 4095 - PIXELS), Reason.NO_BREAST),
    "saturated": (lambda: with_pixels(mammogram(), np.minimum(PIXELS, 1200)), Reason.NO_DETAIL),
    "no spacing": (lambda: mammogram(ImagerPixelSpacing=None), Reason.NO_SPACING),
    "spacing in micrometres": (lambda: mammogram(ImagerPixelSpacing=[120, 120]), Reason.BAD_SPACING),
    "huge": (lambda: mammogram(Rows=60000, Columns=60000), Reason.TOO_LARGE),
    "colour": (lambda: with_pixels(stamp(), np.zeros((4, 4, 3), np.uint8), "RGB", 8), Reason.UNSUPPORTED_PIXELS),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_image_fails_with_its_reason_and_has_no_findings(fault, tmp_path):
    make, reason = BAD[fault]
    analysis = analyse(make(), tmp_path)
    assert (analysis.reason, analysis.failed, analysis.findings) == (reason, True, None)


@pytest.mark.parametrize("form", ["implicit", "deflated", "rle", "jpeg-ls", "jpeg 2000"])
@pytest.mark.parametrize("kept", [0.0002, 0.5, 0.97])
def test_a_file_that_ends_early_fails(form, kept, tmp_path):
    file = save(FORMS[form](), tmp_path)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    analysis = pipeline.analyse_image(file, tmp_path / "out.zip", Detector(shipped_model()))
    assert analysis.failed and analysis.findings is None


@pytest.mark.parametrize(
    ("attribute", "reason"),
    [
        ({"BreastImplantPresent": "YES"}, Reason.IMPLANT),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}, Reason.SYNTHETIC),
        ({"ImageType": ["DERIVED", "PRIMARY", "", "SUBTRACTION"]}, Reason.CONTRAST),
        ({"QualityControlImage": "YES"}, Reason.QUALITY_CONTROL),
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, Reason.MAGNIFICATION),
        ({"SOPClassUID": uid.VLPhotographicImageStorage}, Reason.NOT_A_MAMMOGRAM),
    ],
)
def test_other_kinds_of_image_are_skipped(attribute, reason, tmp_path):
    analysis = analyse(stamp(**attribute), tmp_path)
    assert (analysis.reason, analysis.failed) == (reason, False)


def test_sizes_are_corrected_for_magnification(tmp_path):
    image = stamp(ImagerPixelSpacing=[0.11, 0.22], EstimatedRadiographicMagnificationFactor=1.1)
    assert analyse(image, tmp_path).header.spacing_mm == pytest.approx((0.1, 0.2))


def test_a_lossy_source_is_searched_and_flagged(tmp_path):
    image = mammogram()
    image.compress(uid.JPEGLSNearLossless, jls_error=2)
    analysis = analyse(changed(dcmread(save(image, tmp_path)), LossyImageCompression=None), tmp_path)
    assert_marks_the_phantom(analysis)
    assert analysis.header.is_lossy


def holding(keyword, text):
    dataset = Dataset()
    dataset.add(DataElement(keyword, "LO", text, validation_mode=config.IGNORE))
    return dataset


@given(st.dates(), st.sampled_from(["", "-", ".", "/"]))
def test_a_date_is_read_with_any_separator(day, separator):
    parts = f"{day.year:04}", f"{day.month:02}", f"{day.day:02}"
    assert attributes.date(holding("StudyDate", separator.join(parts)), "StudyDate") == "".join(parts)


@given(st.text("0123456789-:. \\xé٣", max_size=12))
def test_any_text_gives_a_valid_date_and_time_or_none(text):
    for read, keyword, form in ((attributes.date, "StudyDate", "DA"), (attributes.time, "StudyTime", "TM")):
        tidy = read(holding(keyword, text), keyword)
        assert DataElement(keyword, form, tidy, validation_mode=config.RAISE).value == tidy and tidy.isascii()
