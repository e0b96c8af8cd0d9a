"""The picture of a photograph that the console shows, and where the landmarks lie on it."""

from pathlib import Path

import PIL.Image

from senod_workers.aesthetics.answer import Appraisal
from senod_workers.aesthetics.assessment import WORKING_PX
from senod_workers.contract import PreviewOutcome
from senod_workers.images.loaded import LoadedImage
from senod_workers.reasons import Reason


def write_preview(image: LoadedImage, appraisal: Appraisal, target: Path) -> PreviewOutcome:
    """Write the upright working picture as a JPEG."""
    working = image.photograph.reduced(WORKING_PX)
    PIL.Image.fromarray(working.rgb).save(target, "JPEG", quality=93, subsampling=0)
    return PreviewOutcome(
        shape=working.rgb.shape[:2],
        landmarks=appraisal.graded.landmarks.moved(working.from_stored) if appraisal.graded else None,
        notes=[Reason.MIRRORED.sentence.capitalize()] if working.may_be_mirrored else [],
    )
