"""One phantom in the forms that sites send, and the images that are not searched."""

from dataclasses import dataclass

import cv2
import numpy as np
from pydicom import Dataset, uid

from senod_workers.phantoms.mammograms import phantom_dataset
from senod_workers.reasons import Reason
from support.encodings import WRITABLE_LOSSLESS, by_dcmtk, encoded, with_bytes
from support.images import SPACING_MM, changed, mammogram, phantom, stamp, truncated, with_pixels
from support.reading import CLUSTER, as_graphic_data, farthest

VIEW = ("L", "MLO")
PHANTOM = phantom(*VIEW)
PIXELS = PHANTOM.pixels
SPECKS = np.vstack([PHANTOM.singles, PHANTOM.cluster])
RAW_CLASS = uid.DigitalMammographyXRayImageStorageForProcessing

TOLERANCE_MM = 0.2
FAINT_PERCENT = 30
"""Other sampling can lift a grain of the phantom over the threshold for a mark, but not this far."""


@dataclass
class Variant:
    """An image, and where its calcifications are."""

    dataset: Dataset
    specks: np.ndarray
    spacing_mm: tuple = (SPACING_MM, SPACING_MM)

    def assert_marked(self, report):
        """The report has the phantom's cluster and specks, in stored pixels and true millimetres."""
        image, across_down = self.dataset, self.spacing_mm[::-1]
        assert image.SOPInstanceUID in report.succeeded, report.text
        (cluster,) = report.on(image, CLUSTER)
        found = [f for f in (*report.findings, *cluster.members) if "103339001" in f.numbers]
        clear = [f for f in found if f.image == image.SOPInstanceUID and f.numbers["111012"] >= FAINT_PERCENT]
        assert len(clear) == len(self.specks) and len(found) <= len(clear) + 2
        centres_mm = [f.centre * across_down for f in clear]
        assert farthest(centres_mm, as_graphic_data(self.specks) * across_down) < TOLERANCE_MM
        assert all(0.3 < f.numbers["103339001"] < 0.7 for f in clear)


def same(dataset):
    return Variant(dataset, SPECKS)


def clean(**attributes):
    return mammogram(*VIEW, **attributes)


def stored(pixels, interpretation="MONOCHROME2", bits=12, **attributes):
    return with_pixels(clean(), pixels, interpretation, bits, **attributes)


def negative(**attributes):
    return stored(4095 - PIXELS, "MONOCHROME1", **{"PresentationLUTShape": "INVERSE"} | attributes)


def code(value, scheme, meaning="as coded", **attributes):
    return changed(Dataset(), CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning, **attributes)


def lut(entries, *, first=0, bits=12, form="OW"):
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries), first, bits])
    entries = np.rint(entries).astype("u1" if bits == 8 else "<u2")
    item.add_new("LUTData", form, entries.tobytes() if form == "OW" else entries.tolist())
    return item


def ramp(top=4095, gamma=1.0):
    """A table for the stored values from 1100, which shows the phantom well."""
    return top * np.linspace(0, 1, 1200) ** gamma


NO_WINDOW = {"WindowCenter": None, "WindowWidth": None}
WINDOWS = {"WindowCenter": [1700, 1200, 2200], "WindowWidth": [1200, 300, 3000]}

DISPLAYS = {
    "several windows": lambda: clean(**WINDOWS),
    "sigmoid": lambda: clean(**WINDOWS, VOILUTFunction="SIGMOID"),
    "several tables": lambda: clean(VOILUTSequence=[lut(ramp(gamma=g), first=1100, form="US") for g in (1.2, 3)]),
    "table as OW and no window": lambda: clean(VOILUTSequence=[lut(ramp(65535), first=1100, bits=16)], **NO_WINDOW),
    "table of bytes": lambda: clean(VOILUTSequence=[lut(ramp(255), first=1100, bits=8)], **NO_WINDOW),
    "monochrome1": lambda: negative(WindowCenter=4095 - 1700, WindowWidth=1200),
    "table that inverts": lambda: stored(4095 - PIXELS, VOILUTSequence=[lut(ramp()[::-1], first=1796)], **NO_WINDOW),
    "signed table, implicit": lambda: encoded(
        stored(PIXELS.astype(np.int16) - 2000, bits=16, VOILUTSequence=[lut(ramp(), first=-900)], **NO_WINDOW),
        uid.ImplicitVRLittleEndian,
    ),
}
"""The first window or table of each shows 1100 as about black and 2300 as about white."""


def for_processing(pixels=None, interpretation="MONOCHROME1", relationship="LIN", sign=1, **attributes):
    """By default, values in proportion to the radiation that reached the detector."""
    return stored(
        (60000 * np.exp(-(PIXELS / 700))).astype(np.uint16) if pixels is None else pixels,
        interpretation,
        16,
        SOPClassUID=RAW_CLASS,
        PresentationIntentType="FOR PROCESSING",
        PixelIntensityRelationship=relationship,
        PixelIntensityRelationshipSign=sign,
        **NO_WINDOW | attributes,
    )


def collimated():
    """Little radiation reaches the detector beside the field, and what does is noisy."""
    pixels = for_processing().pixel_array.copy()
    pixels[:, -180:] = np.random.default_rng(0).poisson(40, (len(pixels), 180))
    return for_processing(pixels)


def padded(pixels, value, **attributes):
    """Padding takes the far corners, and a band that touches the breast."""
    pixels = pixels.copy()
    pixels[:, -150:], pixels[:70, :700] = value, value
    return stored(pixels, **attributes)


def signed_padding():
    image = padded(PIXELS.astype(np.int16) - 3000, -1, bits=16)
    image.add_new("PixelPaddingValue", "US", 65535)
    return image


def padding_range():
    image = padded(PIXELS, 4050)
    image.add_new("PixelPaddingValue", "US", 4095)
    image.add_new("PixelPaddingRangeLimit", "US", 4000)
    return image


def labelled():
    """Text in the air, and text that runs across the skin line onto the breast."""
    text = np.zeros(PIXELS.shape, np.uint8)
    cv2.putText(text, "L MLO", (720, 120), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 6)
    cv2.putText(text, "28 kV, 71 mAs, 52 mm, 100 N", (330, 300), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 255, 2)
    return stored(np.where(text > 127, 4095, PIXELS), BurnedInAnnotation="YES")


def framed(margin_px, value, *, grain=0):
    """The exposure inside a border, which also lies behind the chest wall."""
    pixels = np.pad(PIXELS, margin_px, constant_values=value)
    is_border = np.pad(np.zeros(PIXELS.shape, bool), margin_px, constant_values=True)
    pixels[is_border] += np.random.default_rng(0).integers(0, grain + 1, is_border.sum(), np.uint16)
    return Variant(stored(pixels), SPECKS + margin_px)


def film_edge():
    """A clear strip that lies askew, touches the muscle, and has dust on it."""
    rows, columns = np.indices(PIXELS.shape)
    dust = np.random.default_rng(0).random(PIXELS.shape) < 0.002
    is_clear = (rows < 50 + 0.02 * columns) | (columns > PIXELS.shape[1] - 60)
    return stored(np.where(is_clear, 3500 + 500 * dust + (rows + columns) % 9, PIXELS).astype(np.uint16))


def turned(variant, *, transposed=False, upside_down=False, mirrored=False):
    """Move the pixels, and say so in Patient Orientation."""
    image, specks, spacing_mm = variant.dataset, variant.specks.copy(), variant.spacing_mm
    pixels, (across, down) = image.pixel_array, image.PatientOrientation
    opposite = str.maketrans("APLRHF", "PARLFH")
    if upside_down:
        pixels, down, specks[:, 0] = pixels[::-1], down.translate(opposite), len(pixels) - 1 - specks[:, 0]
    if mirrored:
        pixels, across, specks[:, 1] = pixels[:, ::-1], across.translate(opposite), pixels.shape[1] - 1 - specks[:, 1]
    if transposed:
        pixels, across, down, specks, spacing_mm = pixels.T, down, across, specks[:, ::-1], spacing_mm[::-1]
    with_pixels(image, pixels, image.PhotometricInterpretation, image.BitsStored, PatientOrientation=[across, down])
    return Variant(changed(image, ImagerPixelSpacing=list(spacing_mm)), specks, spacing_mm)


def sampled(down_mm, across_mm=None):
    """The phantom as a detector with this pitch would record it."""
    drawn, spacing_mm = phantom(*VIEW, spacing_mm=down_mm), (down_mm, across_mm or down_mm)
    image, specks = phantom_dataset(drawn, study_uid=uid.generate_uid()), np.vstack([drawn.singles, drawn.cluster])
    if across_mm:
        ratio = down_mm / across_mm
        with_pixels(image, cv2.resize(drawn.pixels, None, fx=ratio, fy=1, interpolation=cv2.INTER_AREA))
        specks = (specks + 0.5) * (1, ratio) - 0.5
    return Variant(changed(image, ImagerPixelSpacing=list(spacing_mm)), specks, spacing_mm)


def eight_bits():
    return stored((PIXELS // 11).astype(np.uint8), bits=8, WindowCenter=128, WindowWidth=256)


def film(**attributes):
    film_class = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ConversionType": "DF", "ImagerPixelSpacing": None}
    return clean(**film_class | attributes)


LOSSY = {
    "jpeg-ls": lambda: changed(encoded(clean(), uid.JPEGLSNearLossless, jls_error=2), LossyImageCompression=None),
    "jpeg 2000": lambda: changed(encoded(clean(), uid.JPEG2000, j2k_cr=[8]), LossyImageCompression="01"),
    "jpeg baseline": lambda: by_dcmtk(eight_bits(), "dcmcjpeg", "+eb", "+q", "100"),
    "12-bit jpeg": lambda: by_dcmtk(clean(), "dcmcjpeg", "+ee", "+q", "95"),
    "decompressed again": lambda: clean(LossyImageCompression="01"),
}

RAW = {
    "linear": for_processing,
    "linear, counted down": lambda: for_processing(65535 - for_processing().pixel_array, "MONOCHROME2", sign=-1),
    "collimated": collimated,
    "logarithmic": lambda: for_processing(4095 - PIXELS, relationship="LOG"),
}

_PAIR = [SPACING_MM] * 2
_IN_PLACE = {
    **{syntax.keyword: lambda syntax=syntax: encoded(clean(), syntax) for syntax in WRITABLE_LOSSLESS},
    "jpeg in fragments": lambda: by_dcmtk(clean(), "dcmcjpeg", "+e1", "+fs", "64", "-ot"),
    "monochrome1 without a shape": lambda: negative(PresentationLUTShape=None),
    "no window": lambda: clean(**NO_WINDOW),
    "modality table that inverts": lambda: stored(4095 - PIXELS, ModalityLUTSequence=[lut(np.arange(4096)[::-1])]),
    "8 bits": eight_bits,
    "10 bits": lambda: stored(PIXELS >> 2, bits=10),
    "gain and offset": lambda: stored(13 * PIXELS + 5000, bits=16),
    "signed, with a rescale": lambda: stored(
        2 * PIXELS.astype(np.int16) - 4000, bits=14, RescaleSlope=0.5, RescaleIntercept=2000
    ),
    "negative slope": lambda: stored(4095 - PIXELS, RescaleSlope=-1, RescaleIntercept=4095),
    "stored bits at the top": lambda: changed(stored(PIXELS << 4, bits=16), BitsStored=12),
    "high bit misstated": lambda: clean(HighBit=15),
    "overlay in the spare bits": lambda: clean(PixelData=(PIXELS | (PIXELS % 97 == 1) << 15).astype("<u2").tobytes()),
    "bytes to spare": lambda: clean(PixelData=PIXELS.tobytes() + bytes(128)),
    "padding range": padding_range,
    "signed padding written as unsigned": signed_padding,
    "burned-in label": labelled,
    "film edge": film_edge,
    "only pixel spacing": lambda: clean(ImagerPixelSpacing=None, PixelSpacing=_PAIR),
    "magnification factor": lambda: clean(ImagerPixelSpacing=[0.15] * 2, EstimatedRadiographicMagnificationFactor=1.25),
    "spacing already corrected": lambda: clean(
        ImagerPixelSpacing=[0.15] * 2, PixelSpacing=_PAIR, EstimatedRadiographicMagnificationFactor=1.25
    ),
    "placeholder spacing": lambda: clean(PixelSpacing=[1, 1]),
    "decimal comma": lambda: with_bytes(clean(), ImagerPixelSpacing=b"0,12\\0,12"),
    "scanned film": lambda: film(NominalScannedPixelSpacing=_PAIR),
    "no view": lambda: clean(ViewPosition=None, ViewCodeSequence=None),
    "view in an old code": lambda: clean(ViewPosition=None, ViewCodeSequence=[code("R-10226", "SNM3")]),
    "no side": lambda: clean(ImageLaterality=None),
    "implant displaced": lambda: clean(BreastImplantPresent="YES", ViewPosition="MLOID"),
    **DISPLAYS,
    **{f"lossy: {name}": make for name, make in LOSSY.items()},
    **{f"for processing: {name}": make for name, make in RAW.items()},
}

SEARCHED = {name: lambda make=make: same(make()) for name, make in _IN_PLACE.items()} | {
    "mirrored": lambda: turned(same(clean()), mirrored=True),
    "upside down": lambda: turned(same(clean()), upside_down=True),
    "quarter turn": lambda: turned(same(clean()), transposed=True, mirrored=True),
    "white frame": lambda: framed(90, 3900, grain=60),
    "black frame": lambda: framed(100, 0),
    "mirrored in a white frame": lambda: turned(framed(90, 4095), mirrored=True),
    "50 micrometres": lambda: sampled(0.05),
    "200 micrometres": lambda: sampled(0.2),
    "oblong pixels": lambda: sampled(0.1, 0.15),
}
"""Each makes a `Variant` in a study of its own."""


def modified(*modifiers):
    return stamp(ViewCodeSequence=[code("399162004", "SCT", ViewModifierCodeSequence=list(modifiers))])


def typed(*values):
    return stamp(ImageType=["DERIVED", "PRIMARY", *values])


SKIPPED = {
    "magnification": (lambda: modified(code("399163009", "SCT")), Reason.MAGNIFICATION),
    "magnification in an old code": (lambda: modified(code("R-102D6", "SNM3")), Reason.MAGNIFICATION),
    "magnification in a vendor's code": (lambda: modified(code("7", "99X", "MAGNIFICATION")), Reason.MAGNIFICATION),
    "magnification by factor": (lambda: stamp(EstimatedRadiographicMagnificationFactor=1.8), Reason.MAGNIFICATION),
    "magnification by distances": (
        lambda: stamp(DistanceSourceToDetector=660, DistanceSourceToPatient=440),
        Reason.MAGNIFICATION,
    ),
    "magnification by label": (lambda: stamp(ViewPosition="LMCC"), Reason.MAGNIFICATION),
    "spot": (lambda: modified(code("R-102D7", "SRT")), Reason.SPOT),
    "spot beside the view": (lambda: stamp(ViewModifierCodeSequence=[code("399055006", "SCT")]), Reason.SPOT),
    "spot by paddle": (lambda: stamp(PaddleDescription="10cm Spot"), Reason.SPOT),
    "spot by a short name": (lambda: stamp(PaddleDescription="10CM SPT"), Reason.SPOT),
    "cleavage": (lambda: stamp(ViewPosition="CV"), Reason.CLEAVAGE),
    "specimen": (lambda: stamp(ViewCodeSequence=[code("G-8310", "SRT")]), Reason.SPECIMEN),
    "specimen by label": (lambda: stamp(ViewCodeSequence=None, ViewPosition="SPECIMEN"), Reason.SPECIMEN),
    "implant": (lambda: stamp(BreastImplantPresent="YES"), Reason.IMPLANT),
    "projection": (lambda: typed("TOMO_PROJ"), Reason.TOMOSYNTHESIS),
    "contrast": (lambda: typed("", "SUBTRACTION"), Reason.CONTRAST),
    "low energy": (lambda: typed("POST_CONTRAST", "", "LOW_ENERGY"), Reason.CONTRAST),
    "biopsy": (lambda: typed("STEREO_SCOUT"), Reason.BIOPSY),
    "biopsy as Siemens writes it": (lambda: typed("STEREO", "LEFT"), Reason.BIOPSY),
    "biopsy by protocol": (lambda: stamp(ProtocolName="STEREO"), Reason.BIOPSY),
    "quality control": (lambda: stamp(QualityControlImage="YES"), Reason.QUALITY_CONTROL),
}


def overwritten(rows, value):
    pixels = PIXELS.copy()
    pixels[rows] = value
    return pixels


def noise(rows):
    return np.random.default_rng(0).integers(0, 4096, (rows, PIXELS.shape[1]), np.uint16)


FAILING = {
    "cut short": (lambda: truncated(clean()), Reason.TRUNCATED),
    "no pixels": (lambda: clean(PixelData=None), Reason.TRUNCATED),
    "end filled with black": (lambda: stored(overwritten(np.s_[950:], 0)), Reason.TRUNCATED),
    "end filled with white": (lambda: stored(overwritten(np.s_[950:], 4095)), Reason.TRUNCATED),
    "blank band": (lambda: stored(overwritten(np.s_[700:950], 0)), Reason.DAMAGED),
    "band of noise": (lambda: stored(overwritten(np.s_[800:810], noise(10))), Reason.DAMAGED),
    "too few rows stated": (lambda: clean(Rows=700), Reason.DAMAGED),
    "a column too few stated": (lambda: clean(Columns=999), Reason.DAMAGED),
    "sides exchanged": (
        lambda: changed(encoded(clean(), uid.JPEGLSLossless), Rows=1000, Columns=1500),
        Reason.UNDECODABLE,
    ),
    "blank": (lambda: stored(0 * PIXELS), Reason.BLANK),
    "noise": (lambda: stored(noise(len(PIXELS))), Reason.NO_BREAST),
    "wrong polarity": (lambda: stored(4095 - PIXELS), Reason.NO_BREAST),
    "saturated": (lambda: stored(np.minimum(PIXELS, 1200)), Reason.NO_DETAIL),
    "no spacing": (lambda: clean(ImagerPixelSpacing=None), Reason.NO_SPACING),
    "spacing in micrometres": (lambda: clean(ImagerPixelSpacing=[120, 120]), Reason.BAD_SPACING),
    "colour": (lambda: with_pixels(stamp(), np.zeros((4, 4, 3), np.uint8), "RGB", 8), Reason.UNSUPPORTED_PIXELS),
}
