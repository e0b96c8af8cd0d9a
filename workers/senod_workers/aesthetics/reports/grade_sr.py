"""The measurement report of a study's photographs (TID 1500, in a Comprehensive SR)."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import highdicom as hd
import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from senod_workers.aesthetics.answer import GradedPhotograph, PhotographAnswer
from senod_workers.aesthetics.reports import grade_wording
from senod_workers.arrays import PixelPoint
from senod_workers.contract import Reference
from senod_workers.contract.grade import Grade
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.review import Review
from senod_workers.images.headers import Header, derived_uid
from senod_workers.reports.common import Placement, file_with_source, graphic_data
from senod_workers.reports.measurement_report import image_item, measurement_report, outline_group, own_code
from senod_workers.reports.sr_items import CONTAINS, SELECTED_FROM

ALGORITHM_NAME = "senod aesthetic grading"

_SIDES = {"right": codes.SCT.Right, "left": codes.SCT.Left, "both": codes.SCT.Bilateral}
_PIXELS = Code("{pixels}", "UCUM", "pixels")
_UNITS = {
    "{1:4}": Code("{1:4}", "UCUM", "range: 1:4"),
    "cm": Code("cm", "UCUM", "centimeter"),
    "cm2": Code("cm2", "UCUM", "square centimeter"),
    "1": Code("1", "UCUM", "no units"),
}


def grade_report(
    subject: PhotographAnswer, answers: Sequence[PhotographAnswer], placement: Placement, predecessor: Reference | None
) -> Dataset:
    """Report on the photographs of one study. `subject` is the one that is graded, if any is."""
    assert subject.header is not None
    headers, graded = [answer.header for answer in answers if answer.header], subject.graded
    has_grade = graded or subject.review
    comments = grade_wording.statement(graded, subject.review) if has_grade else [grade_wording.refusal(answers)]
    signed = [answer for answer in answers if answer.review]
    comments += [grade_wording.other_view(each) for each in signed if each.header is not subject.header]
    texts = [
        *((codes.DCM.Comment, comment) for comment in (*comments, grade_wording.NOTICE)),
        *((own_code("NOT_GRADED", "Photograph not graded"), line) for line in grade_wording.not_graded(answers)),
    ]
    report = measurement_report(
        headers,
        placement,
        predecessor,
        algorithm=subject.algorithm,
        groups=_groups(graded, subject.header, subject.algorithm, placement) if graded else (),
        evaluations=[
            *(_opinion(subject.review) if subject.review else ()),
            *(hd.sr.TextContentItem(name, text, CONTAINS) for name, text in texts),
        ],
        person=_observer_context(subject.review) if subject.review else (),
    )
    if subject.review:
        reviews = sorted((each.review for each in signed if each.review), key=lambda review: review.version)
        report.VerifyingObserverSequence = [_verifier(review) for review in reviews]
        report.VerificationFlag, report.PreliminaryFlag = "VERIFIED", "FINAL"
    elif graded is None or graded.is_automatic:
        report.PreliminaryFlag = "PRELIMINARY"
    return file_with_source(report, subject.header)


def _person_name(review: Review) -> str:
    """Return the reviewer's name as a DICOM person name.

    Without a comma to tell its parts apart, the whole name stands as the family name.
    """
    family, _, given = review.reviewer.partition(",")
    return f"{family.strip()}^{given.strip()}"


def _verifier(review: Review) -> Dataset:
    observer = Dataset()
    observer.VerifyingObserverName, observer.VerifyingOrganization = _person_name(review), review.organization
    observer.VerifyingObserverIdentificationCodeSequence = []
    observer.VerificationDateTime = review.signed_at.strftime("%Y%m%d%H%M%S%z")
    return observer


def _observer_context(review: Review) -> Sequence[Dataset]:
    person = hd.sr.PersonObserverIdentifyingAttributes(_person_name(review), login_name=review.account)
    return list(hd.sr.ObserverContext(codes.DCM.Person, person))


def _opinion(review: Review) -> Iterator[Dataset]:
    opinion = review.opinion
    if grade := opinion.own_grade:
        name = own_code("REVIEWER_GRADE", "Reviewer's own grade (Harris scale)")
        yield hd.sr.CodeContentItem(name, own_code(grade.value, grade.title()), CONTAINS)
    if opinion.treated_side:
        yield hd.sr.CodeContentItem(own_code("TREATED_SIDE", "Treated side"), _SIDES[opinion.treated_side], CONTAINS)
    if opinion.surgery_date:
        yield hd.sr.TextContentItem(own_code("SURGERY_DATE", "Date of surgery"), str(opinion.surgery_date), CONTAINS)
    if opinion.radiotherapy is not None:
        answer = codes.SCT.Yes if opinion.radiotherapy else codes.SCT.No
        yield hd.sr.CodeContentItem(own_code("RADIOTHERAPY", "Radiotherapy"), answer, CONTAINS)


def _groups(graded: GradedPhotograph, header: Header, algorithm: str, placement: Placement) -> list[Dataset]:
    """Return the group with the grade, then one for each line to draw, since OHIF draws one shape of a group."""
    marks = graded.landmarks
    lines = {
        "Right breast contour": (marks.right.contour, [_length("RIGHT_LENGTH", "Right contour", marks.right.contour)]),
        "Left breast contour": (marks.left.contour, [_length("LEFT_LENGTH", "Left contour", marks.left.contour)]),
        "Lines from the notch to the nipples": (
            (marks.right.nipple, marks.notch, marks.left.nipple),
            [
                _length("RIGHT_REACH", "To right nipple", (marks.notch, marks.right.nipple)),
                _length("LEFT_REACH", "To left nipple", (marks.notch, marks.left.nipple)),
            ],
        ),
    }
    return [
        _grade_group(graded, header, algorithm, placement),
        *(outline_group(name, graphic_data(line), header, placement, sizes) for name, (line, sizes) in lines.items()),
    ]


def _length(value: str, meaning: str, line: Sequence[PixelPoint]) -> hd.sr.Measurement:
    length_px = sum(math.dist(*step) for step in pairwise(line))
    return hd.sr.Measurement(own_code(value, meaning), round(length_px), _PIXELS)


def _grade_group(graded: GradedPhotograph, header: Header, algorithm: str, placement: Placement) -> Dataset:
    """Return the group (TID 1501) with the grade, the measures and the landmarks.

    OHIF draws its first shape, labels that with its first five numbers, and shows no code.
    """
    assessment = graded.assessment
    stage, whose = ("AUTO", "Preliminary machine") if graded.is_automatic else ("GRADE", "Machine")
    label = own_code(f"{stage}_{assessment.grade}", f"{whose} grade {assessment.grade.lower()}")
    numbers = [
        (label, assessment.grade.number, "{1:4}"),
        *(
            (own_code(f"P_{grade}", f"Probability of the grade {grade.lower()}"), probability, "1")
            for grade, probability in zip(Grade, assessment.probabilities, strict=True)
        ),
        *((own_code(each.name, each.words), each.value, each.unit) for each in assessment.measures),
    ]
    grade = own_code(assessment.grade.value, assessment.grade.title())
    group: Dataset = hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(derived_uid([placement.series_instance_uid, "outcome"]), "Aesthetic outcome"),
        finding_sites=[hd.sr.FindingSite(codes.SCT.Breast)],
        measurements=[hd.sr.Measurement(name, float(f"{value:.6g}"), _UNITS[unit]) for name, value, unit in numbers],
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(own_code("GRADE", "Aesthetic outcome (Harris scale)"), grade)
        ],
        algorithm_id=hd.sr.AlgorithmIdentification(ALGORITHM_NAME, algorithm),
        source_images=[hd.sr.SourceImageForMeasurementGroup(header.sop_class_uid, header.sop_instance_uid)],
    )[0]
    group.ContinuityOfContent = "SEPARATE"
    for name, points in _shapes(graded.landmarks):
        shape = "POINT" if len(points) == 1 else "POLYLINE"
        located = hd.sr.ScoordContentItem(name, shape, graphic_data(points), relationship_type=CONTAINS)
        located.ContentSequence = pydicom.Sequence([image_item(header, SELECTED_FROM)])
        group.ContentSequence.append(located)
    return group


def _shapes(landmarks: Landmarks) -> Iterator[tuple[Code, Sequence[PixelPoint]]]:
    # OHIF writes the grade beside the first shape. The chest is free here, and a point would bring up a dialog.
    toward_nipple = np.subtract(landmarks.right.nipple, landmarks.notch) / 20
    yield own_code("LABEL", "Place for the grade's label"), [landmarks.notch, tuple(landmarks.notch + toward_nipple)]
    yield own_code("NOTCH", "Suprasternal notch"), [landmarks.notch]
    if landmarks.scale_mark:
        yield own_code("SCALE_MARK", "Scale mark, 25 cm below the notch"), [landmarks.scale_mark]
    for side, breast in (("Right", landmarks.right), ("Left", landmarks.left)):
        yield own_code(f"{side.upper()}_NIPPLE", f"{side} nipple"), [breast.nipple]
        yield own_code(f"{side.upper()}_CONTOUR", f"{side} breast contour, lateral to medial"), breast.contour
