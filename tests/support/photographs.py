"""Photographs for the tests, and their report as a workstation reads it."""

from functools import cache
from io import BytesIO

import numpy as np
import PIL.Image
from PIL import ExifTags
from pydicom import uid
from pydicom.encaps import encapsulate

from senod_workers.phantoms.datasets import photograph_dataset
from senod_workers.phantoms.torso import Look, draw_torso
from support.images import changed
from support.reading import named, value

SEED = 3
UNDO_EXIF = {
    2: PIL.Image.Transpose.FLIP_LEFT_RIGHT,
    3: PIL.Image.Transpose.ROTATE_180,
    4: PIL.Image.Transpose.FLIP_TOP_BOTTOM,
    5: PIL.Image.Transpose.TRANSPOSE,
    6: PIL.Image.Transpose.ROTATE_90,
    7: PIL.Image.Transpose.TRANSVERSE,
    8: PIL.Image.Transpose.ROTATE_270,
}


@cache
def torso(**look):
    return draw_torso(SEED, look=Look(**look))


def photograph(rgb=None, *, study_uid=None, **attributes):
    rgb = torso().rgb if rgb is None else np.ascontiguousarray(rgb)
    return changed(photograph_dataset(rgb, study_uid=study_uid or uid.generate_uid()), **attributes)


def form():
    """A scanned sheet of paper with lines of print."""
    sheet = np.full((900, 640, 3), 245, np.uint8)
    sheet[100:800:30, 60:580] = 20
    return sheet


def jpeg(rgb, *, orientation=None, **options):
    """Return a stream that shows `rgb` once its EXIF orientation is applied."""
    picture, stream = PIL.Image.fromarray(rgb), BytesIO()
    if orientation:
        picture = picture.transpose(UNDO_EXIF[orientation])
        options["exif"] = PIL.Image.Exif()
        options["exif"].update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Make: "PhoneMaker"})
    picture.save(stream, "JPEG", quality=95, **options)
    return stream.getvalue()


def wrapped(stream, interpretation="YBR_FULL_422", **attributes):
    dataset = photograph(PhotometricInterpretation=interpretation, PixelData=encapsulate([stream]))
    dataset.Columns, dataset.Rows = PIL.Image.open(BytesIO(stream)).size
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    return changed(dataset, **attributes)


class GradeReport:
    def __init__(self, dataset):
        assert dataset.SOPClassUID == uid.ComprehensiveSRStorage
        self.dataset = dataset
        groups = [group for measurements in named(dataset, "126010") for group in named(measurements, "125007")]
        items = {
            item.ConceptNameCodeSequence[0].CodeValue: item for group in groups[:1] for item in group.ContentSequence
        }
        self.grade = value(items["GRADE"]) if items else None
        self.numbers = {
            name: float(item.MeasuredValueSequence[0].NumericValue)
            for name, item in items.items()
            if item.ValueType == "NUM"
        }
        shapes = {name: item for name, item in items.items() if item.ValueType == "SCOORD"}
        self.shapes = {name: np.reshape(item.GraphicData, (-1, 2)) for name, item in shapes.items()}
        self.graded = {
            item.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID for item in shapes.values()
        }
        (evaluations,) = named(dataset, "C0034375")
        self.text = " ".join(item.get("TextValue", "") for item in evaluations.ContentSequence)
        self.not_graded = [item.TextValue for item in named(evaluations, "NOT_GRADED")]
