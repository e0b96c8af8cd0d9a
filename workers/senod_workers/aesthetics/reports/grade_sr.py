"""The measurement report of a study's photographs (TID 1500, in a Comprehensive SR)."""

from collections.abc import Iterator, Sequence

import highdicom as hd
import pydicom
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage

from senod_workers.aesthetics.answer import Appraisal
from senod_workers.aesthetics.grade import Grade
from senod_workers.aesthetics.graded import Graded
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.reports import grade_wording
from senod_workers.aesthetics.review import Review
from senod_workers.arrays import PixelPoint
from senod_workers.contract import Reference
from senod_workers.images.header import Header
from senod_workers.images.identity import derived_uid
from senod_workers.reports.common import Placement, file_with_source, graphic_data
from senod_workers.reports.sr_document import sr_document
from senod_workers.reports.sr_items import CONCEPT_MOD, CONTAINS, SELECTED_FROM

SCHEME = "99SENOD"
ALGORITHM_NAME = "senod aesthetic grading"

_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_SIDES = {"right": codes.SCT.Right, "left": codes.SCT.Left, "both": codes.SCT.Bilateral}
_UNITS = {
    "cm": Code("cm", "UCUM", "centimeter"),
    "cm2": Code("cm2", "UCUM", "square centimeter"),
    "1": Code("1", "UCUM", "no units"),
}


def grade_report(
    subject: Appraisal, analyses: Sequence[Appraisal], placement: Placement, predecessor: Reference | None
) -> Dataset:
    """Report on the photographs of one study. `subject` is the one that is graded, if any is."""
    assert subject.header is not None
    headers, graded = [analysis.header for analysis in analyses if analysis.header], subject.graded
    report = sr_document(ComprehensiveSRStorage, headers, placement, predecessor)
    if subject.review:
        _verify(report, subject.review)
    elif graded is None or graded.is_automatic:
        report.PreliminaryFlag = "PRELIMINARY"
    report.CodingSchemeIdentificationSequence = [
        hd.coding_schemes.CodingSchemeIdentificationItem(SCHEME, name="senod", responsible_organization="senod")
    ]
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        derived_uid([subject.algorithm]), name="senod", model_name=f"senod {subject.algorithm}"
    )
    library = [_image(header, CONTAINS) for header in headers]
    content = [
        *hd.sr.LanguageOfContentItemAndDescendants(hd.sr.CodedConcept("en", "RFC5646", "English")),
        *hd.sr.ObserverContext(codes.DCM.Device, device),
        *(_person(subject.review) if subject.review else ()),
        hd.sr.CodeContentItem(codes.DCM.ProcedureReported, _PROCEDURE, CONCEPT_MOD),
        _container(codes.DCM.ImageLibrary, [_container(codes.DCM.ImageLibraryGroup, library)]),
    ]
    if graded:
        group = _group(graded, subject.header, subject.algorithm, placement)
        content.append(_container(codes.DCM.ImagingMeasurements, [group]))
    comments = (
        grade_wording.statement(subject.graded, subject.review)
        if graded or subject.review
        else [grade_wording.refusal(analyses)]
    )
    texts = [
        *((codes.DCM.Comment, comment) for comment in (*comments, grade_wording.NOTICE)),
        *((_own("NOT_GRADED", "Photograph not graded"), line) for line in grade_wording.not_graded(analyses)),
    ]
    evaluations = [hd.sr.TextContentItem(name, text, CONTAINS) for name, text in texts]
    content.append(_container(_EVALUATIONS, [*(_opinion(subject.review) if subject.review else ()), *evaluations]))
    report.update(hd.sr.ContainerContentItem(codes.DCM.ImagingMeasurementReport, False, template_id="1500"))
    report.ContentSequence = content
    return file_with_source(report, subject.header)


def _person_name(review: Review) -> str:
    """Without a comma to tell its parts apart, the whole name stands as the family name."""
    family, _, given = review.reviewer.partition(",")
    return f"{family.strip()}^{given.strip()}"


def _verify(report: Dataset, review: Review) -> None:
    observer = Dataset()
    observer.VerifyingObserverName, observer.VerifyingOrganization = _person_name(review), review.organization
    observer.VerifyingObserverIdentificationCodeSequence = []
    observer.VerificationDateTime = review.signed_at.strftime("%Y%m%d%H%M%S%z")
    report.VerifyingObserverSequence = [observer]
    report.VerificationFlag, report.PreliminaryFlag = "VERIFIED", "FINAL"


def _person(review: Review) -> Sequence[Dataset]:
    person = hd.sr.PersonObserverIdentifyingAttributes(_person_name(review), login_name=review.account)
    return list(hd.sr.ObserverContext(codes.DCM.Person, person))


def _opinion(review: Review) -> Iterator[Dataset]:
    opinion = review.opinion
    if grade := opinion.own_grade:
        name = _own("REVIEWER_GRADE", "Reviewer's own grade (Harris scale)")
        yield hd.sr.CodeContentItem(name, _own(grade.value, grade.title()), CONTAINS)
    if opinion.treated_side:
        yield hd.sr.CodeContentItem(_own("TREATED_SIDE", "Treated side"), _SIDES[opinion.treated_side], CONTAINS)
    if opinion.surgery_date:
        yield hd.sr.TextContentItem(_own("SURGERY_DATE", "Date of surgery"), str(opinion.surgery_date), CONTAINS)
    if opinion.radiotherapy is not None:
        answer = codes.SCT.Yes if opinion.radiotherapy else codes.SCT.No
        yield hd.sr.CodeContentItem(_own("RADIOTHERAPY", "Radiotherapy"), answer, CONTAINS)


def _own(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


def _container(name: Code, children: Sequence[Dataset]) -> Dataset:
    container = hd.sr.ContainerContentItem(name, False, relationship_type=CONTAINS)
    container.ContentSequence = pydicom.Sequence(children)
    return container


def _image(header: Header, relationship: str) -> Dataset:
    return hd.sr.ImageContentItem(
        codes.SCT.Source, header.sop_class_uid, header.sop_instance_uid, relationship_type=relationship
    )


def _group(graded: Graded, header: Header, algorithm: str, placement: Placement) -> Dataset:
    """TID 1501."""
    assessment = graded.assessment
    numbers = [(_own(each.name, each.words), each.value, each.unit) for each in assessment.measures] + [
        (_own(f"P_{grade}", f"Probability of the grade {grade.lower()}"), probability, "1")
        for grade, probability in zip(Grade, assessment.probabilities, strict=True)
    ]
    grade = _own(assessment.grade.value, assessment.grade.title())
    group: Dataset = hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(derived_uid([placement.series_instance_uid, "outcome"]), "Aesthetic outcome"),
        finding_sites=[hd.sr.FindingSite(codes.SCT.Breast)],
        measurements=[hd.sr.Measurement(name, float(f"{value:.6g}"), _UNITS[unit]) for name, value, unit in numbers],
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(_own("GRADE", "Aesthetic outcome (Harris scale)"), grade)],
        algorithm_id=hd.sr.AlgorithmIdentification(ALGORITHM_NAME, algorithm),
        source_images=[hd.sr.SourceImageForMeasurementGroup(header.sop_class_uid, header.sop_instance_uid)],
    )[0]
    group.ContinuityOfContent = "SEPARATE"
    for name, points in _shapes(graded.landmarks):
        shape = "POINT" if len(points) == 1 else "POLYLINE"
        located = hd.sr.ScoordContentItem(name, shape, graphic_data(points), relationship_type=CONTAINS)
        located.ContentSequence = pydicom.Sequence([_image(header, SELECTED_FROM)])
        group.ContentSequence.append(located)
    return group


def _shapes(landmarks: Landmarks) -> Iterator[tuple[Code, Sequence[PixelPoint]]]:
    yield _own("NOTCH", "Suprasternal notch"), [landmarks.notch]
    if landmarks.scale_mark:
        yield _own("SCALE_MARK", "Scale mark, 25 cm below the notch"), [landmarks.scale_mark]
    for side, breast in (("Right", landmarks.right), ("Left", landmarks.left)):
        yield _own(f"{side.upper()}_NIPPLE", f"{side} nipple"), [breast.nipple]
        yield _own(f"{side.upper()}_CONTOUR", f"{side} breast contour, lateral to medial"), breast.contour
