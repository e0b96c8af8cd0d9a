"""Analyse a photograph again, as its reviewer signed it."""

from dataclasses import replace

from senod_workers import __version__
from senod_workers.aesthetics.answer import Appraisal
from senod_workers.aesthetics.assessment import WORKING_PX, Assessment, measure
from senod_workers.aesthetics.graded import Graded
from senod_workers.aesthetics.measures import describe
from senod_workers.aesthetics.posing import posed
from senod_workers.aesthetics.reports.torso_picture import draw_torso_picture
from senod_workers.aesthetics.review import Review
from senod_workers.arrays import Image
from senod_workers.images.loaded import LoadedImage
from senod_workers.reasons import Reason


def analyse_signed(image: LoadedImage, automatic: Appraisal, review: Review) -> tuple[Appraisal, Image | None]:
    """Return the signed answer, and its picture if it has landmarks. `automatic` is what the image's own job made."""
    if review.landmarks is None or review.grading is None:
        return replace(automatic, review=review, graded=None, reason=Reason.NO_LANDMARKS), None
    upright = image.photograph
    working = posed(upright.reduced(WORKING_PX), review.pose)
    measures = tuple(describe(name, value) for name, value in measure(working.rgb, review.landmarks).items())
    stored = review.landmarks.moved(working.to_stored)
    signed = replace(
        automatic,
        algorithm=f"{__version__}, model {review.grading.model_version}",
        graded=Graded(Assessment(**vars(review.grading), measures=measures), stored, is_automatic=False),
        review=review,
        reason=None,
    )
    return signed, draw_torso_picture(posed(upright, review.pose), stored)
