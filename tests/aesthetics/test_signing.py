"""What a worker makes of a signed review."""

from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from senod_workers.aesthetics.analyser import analyse_signed
from senod_workers.aesthetics.answer import PhotographAnswer
from senod_workers.aesthetics.grade import grade_landmarks
from senod_workers.aesthetics.measuring.asymmetry import asymmetry
from senod_workers.aesthetics.model import shipped_model
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.contract.grade import Grade
from senod_workers.contract.review import Opinion, Pose, Review
from senod_workers.images.photographs import Photograph
from senod_workers.orientation import Orientation
from support.chests import SHAPE, chest, colour_model, picture


def signed(*, seen_by, configured, tilt_degrees=0):
    review = Review(
        version=1,
        account="a",
        reviewer="A",
        organization="O",
        signed_at=datetime.now(UTC),
        opinion=Opinion(),
        pose=Pose(tilt_degrees=tilt_degrees),
        landmarks=chest(),
        grading=grade_landmarks(chest(), seen_by),
    )
    image = SimpleNamespace(photograph=Photograph(picture(darker_left=0.25)[0], SHAPE, Orientation(), False))
    answer, _ = analyse_signed(
        image, PhotographAnswer(topic=AESTHETICS, digest="", algorithm="", header=None, reason=None), review, configured
    )
    return answer.graded


def test_a_signed_grade_uses_the_colour_terms_of_the_model_that_the_reviewer_saw():
    assessment = signed(seen_by=colour_model(), configured=colour_model()).assessment
    assert assessment.uses_colour and assessment.grade is Grade.POOR


def test_a_model_that_was_configured_later_does_not_change_a_signed_grade():
    assessment = signed(seen_by=shipped_model(), configured=colour_model()).assessment
    assert not assessment.uses_colour and assessment.grade is Grade.EXCELLENT


def test_stored_landmarks_state_the_tilt_that_the_reviewer_took_out():
    landmarks = signed(seen_by=shipped_model(), configured=shipped_model(), tilt_degrees=4).landmarks
    assert asymmetry(landmarks) == pytest.approx(asymmetry(chest()), abs=1e-6)
    assert asymmetry(replace(landmarks, tilt_degrees=0))["pLBC"] > 0.03
