"""The aesthetic grading as the pipeline runs it: grade a photograph, show it to a reviewer, and take the signature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import PIL.Image

from senod_workers import __version__
from senod_workers.aesthetics.answer import GradedPhotograph, PhotographAnswer
from senod_workers.aesthetics.assessment import WORKING_PX, Assessment, assess
from senod_workers.aesthetics.finding import estimate_tilt, find_gradable
from senod_workers.aesthetics.model import GradeModel, shipped_model
from senod_workers.aesthetics.posing import facing, posed
from senod_workers.aesthetics.reports.results import choose_view, photograph_results
from senod_workers.aesthetics.reports.torso_picture import draw_torso_picture
from senod_workers.aesthetics.spec import SPEC, AestheticSettings
from senod_workers.arrays import Image
from senod_workers.contract import ImageJob, Measured, PreviewOutcome, Scalar
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.review import Review
from senod_workers.images.loaded import LoadedImage
from senod_workers.images.photographs import Photograph, is_photograph, names_another_part
from senod_workers.reasons import DECLINED_TORSO, NotSearchedError, Reason
from senod_workers.topics.analyser import Analyser, ReviewedAnalyser
from senod_workers.topics.study import Member, Result, Study


@dataclass(frozen=True)
class Grader:
    """How to grade a photograph: with which model, from whose landmarks, and whether at all."""

    model: GradeModel = field(default_factory=shipped_model)
    landmarks: Landmarks | None = None
    """A person's, in stored pixels. Without them, senod searches."""
    is_wanted: bool = True


@dataclass(frozen=True)
class AestheticAnalyser(Analyser[PhotographAnswer], ReviewedAnalyser[PhotographAnswer]):
    """Grades photographs with one grader."""

    spec = SPEC
    answer_type = PhotographAnswer

    grader: Grader

    @classmethod
    def configured(cls, settings: AestheticSettings, model: GradeModel, arrival: ImageJob | None) -> Self:
        """Return the analyser with the model. It grades nothing if the settings do not choose this arrival."""
        return cls(Grader(model, is_wanted=arrival is None or settings.grades(arrival)))

    @property
    def algorithm(self) -> str:
        """The versions of senod and of the grade model."""
        return _algorithm(self.grader.model.version)

    def wants(self, image: LoadedImage) -> bool:
        """Return whether it may be a photograph."""
        return is_photograph(image.dataset)

    def examine(self, image: LoadedImage, answer: PhotographAnswer) -> PhotographAnswer:
        """Add the reason if the settings leave this photograph alone, or its header names another body part."""
        if not self.grader.is_wanted:
            return replace(answer, reason=Reason.NOT_WANTED)
        if self.grader.landmarks is None and names_another_part(image.dataset):
            return replace(answer, reason=Reason.OTHER_BODY_PART)
        return answer

    def analyse(self, image: LoadedImage, answer: PhotographAnswer) -> tuple[PhotographAnswer, Image]:
        """Return the grade, and the torso with its landmarks. Impossible given landmarks raise `LandmarkError`."""
        graded = _grade_photograph(image.photograph, self.grader)
        picture = draw_torso_picture(facing(image.photograph, graded.landmarks), graded.landmarks)
        return replace(answer, graded=graded), picture

    @classmethod
    def summarise(cls, answer: PhotographAnswer) -> dict[str, Scalar]:
        """Give the grade."""
        assert answer.graded is not None
        return {"grade": answer.graded.assessment.grade.lower()}

    @classmethod
    def set_aside(cls, members: Sequence[Member[PhotographAnswer]]) -> Sequence[Member[PhotographAnswer]]:
        """Set aside each graded photograph but the best."""
        return choose_view(members)

    @classmethod
    def results(cls, study: Study[PhotographAnswer]) -> Iterator[Result]:
        """Yield the overlay and the report of the study's grade."""
        return photograph_results(study)

    @classmethod
    def preview(cls, image: LoadedImage, answer: PhotographAnswer, target: Path) -> PreviewOutcome:
        """Write the working picture as a JPEG, and return where its landmarks lie."""
        return write_preview(image, answer, target)

    def sign(
        self, image: LoadedImage, answer: PhotographAnswer, review: Review
    ) -> tuple[PhotographAnswer, Image | None]:
        """Return the photograph as its reviewer posed, marked and graded it."""
        return analyse_signed(image, answer, review, self.grader.model)

    def measured(self, answer: PhotographAnswer) -> Measured | None:
        """Return the grade and the measures, if there is a grade."""
        if answer.graded is None:
            return None
        assessment = answer.graded.assessment
        return Measured(
            grade=assessment.grade,
            probabilities=assessment.probabilities,
            model=assessment.model_version,
            measures={measure.name: measure.value for measure in assessment.measures},
            extractor=assessment.extractor,
        )


def _grade_photograph(photograph: Photograph, grader: Grader) -> GradedPhotograph:
    """Place or take the landmarks, and grade the photograph.

    Raise `NotSearchedError` to decline, and `LandmarkError` if a person's landmarks are impossible.
    """
    if grader.landmarks is not None:
        working = facing(photograph, grader.landmarks).reduced(WORKING_PX)
        upright = grader.landmarks.moved(working.from_stored)
        return GradedPhotograph(assess(working.rgb, upright, grader.model), grader.landmarks, is_automatic=False)
    working = photograph.reduced(WORKING_PX)
    found = find_gradable(working.rgb, grader.model)
    if photograph.may_be_mirrored:
        raise NotSearchedError(Reason.MIRRORED)
    return GradedPhotograph(
        assess(working.rgb, found.landmarks, grader.model),
        found.landmarks.moved(working.to_stored),
        is_automatic=True,
        frontality=found.frontality,
        tilt_degrees=float(found.tilt_degrees),
    )


def write_preview(image: LoadedImage, answer: PhotographAnswer, target: Path) -> PreviewOutcome:
    """Write the upright working picture as a JPEG, and return its landmarks and how far the body leans in it."""
    working = image.photograph.reduced(WORKING_PX)
    PIL.Image.fromarray(working.rgb).save(target, "JPEG", quality=93, subsampling=0)
    landmarks = answer.graded.landmarks.moved(working.from_stored) if answer.graded else None
    if answer.graded:
        # An analysis from before levelling knows the lean, though its landmarks do not state it.
        tilt_degrees = answer.graded.landmarks.tilt_degrees or answer.graded.tilt_degrees
    else:
        tilt_degrees = estimate_tilt(working.rgb) if answer.reason in DECLINED_TORSO else 0.0
    return PreviewOutcome(
        shape=working.rgb.shape[:2],
        landmarks=landmarks and replace(landmarks, tilt_degrees=tilt_degrees),
        tilt_degrees=tilt_degrees,
        notes=[Reason.MIRRORED.sentence.capitalize()] if working.may_be_mirrored else [],
    )


def analyse_signed(
    image: LoadedImage, automatic: PhotographAnswer, review: Review, model: GradeModel
) -> tuple[PhotographAnswer, Image | None]:
    """Return the signed answer, and its picture if it has landmarks. `automatic` is what the image's own job made.

    The grade is the one that the reviewer saw. Only if that came from `model`, and `model` weighs colour, is it given
    again: colour cannot be measured until the contours are final.
    """
    if review.landmarks is None or review.grading is None:
        return replace(automatic, review=review, graded=None, reason=Reason.NO_LANDMARKS), None
    upright = image.photograph
    working = posed(upright.reduced(WORKING_PX), review.pose)
    assessment = assess(working.rgb, review.landmarks, model)
    if not (model.uses_colour and model.version == review.grading.model_version):
        assessment = Assessment(**vars(review.grading), measures=assessment.measures, extractor=assessment.extractor)
    stored = review.landmarks.moved(working.to_stored)
    leaning = replace(stored, tilt_degrees=stored.tilt_degrees - review.pose.tilt_degrees)
    signed = replace(
        automatic,
        algorithm=_algorithm(review.grading.model_version),
        graded=GradedPhotograph(assessment, leaning, is_automatic=False),
        review=review,
        reason=None,
    )
    return signed, draw_torso_picture(posed(upright, review.pose), stored)


def _algorithm(model_version: str) -> str:
    return f"{__version__}, model {model_version}"
