"""Analyse a photograph again, as its reviewer signed it."""

from dataclasses import replace
from pathlib import Path

from senod_workers import __version__
from senod_workers.aesthetics.assessment import WORKING_PX, Assessment, measure
from senod_workers.aesthetics.graded import Graded
from senod_workers.aesthetics.measures import describe
from senod_workers.aesthetics.posing import posed
from senod_workers.aesthetics.reports.torso_picture import draw_torso_picture
from senod_workers.aesthetics.review import Review
from senod_workers.analysis import Analysis, save_analysis
from senod_workers.images.colour import read_photograph
from senod_workers.images.identity import BEFORE_PIXELS, read_until
from senod_workers.reasons import Reason


def analyse_signed(source: Path, target: Path, automatic: Analysis, review: Review) -> Analysis:
    """Write the analysis file to `target`. `automatic` is what the image's own job made of `source`."""
    assert automatic.header is not None
    analysis, picture = replace(automatic, review=review, graded=None, reason=Reason.NO_LANDMARKS), None
    if review.landmarks and review.grading:
        upright = read_photograph(source, read_until(source, BEFORE_PIXELS), automatic.header)
        working = posed(upright.reduced(WORKING_PX), review.pose)
        measures = tuple(describe(name, value) for name, value in measure(working.rgb, review.landmarks).items())
        stored = review.landmarks.moved(working.to_stored)
        analysis = replace(
            analysis,
            algorithm=f"{__version__}, model {review.grading.model_version}",
            graded=Graded(Assessment(**vars(review.grading), measures=measures), stored, is_automatic=False),
            reason=None,
        )
        picture = draw_torso_picture(posed(upright, review.pose), stored)
    save_analysis(target, analysis, picture)
    return analysis
