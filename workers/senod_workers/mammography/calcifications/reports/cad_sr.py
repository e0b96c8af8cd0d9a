"""The Mammography CAD structured report of a study (TID 4000)."""

from collections.abc import Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import MammographyCADSRStorage

from senod_workers.contract import Reference
from senod_workers.images.headers import VIEWS, Header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.mammography.calcifications.reports.exam import Exam
from senod_workers.mammography.calcifications.reports.sr_findings import (
    CLUSTER,
    MM,
    PERCENT,
    SINGLE,
    LibraryPlace,
    algorithm,
    impressions,
)
from senod_workers.reports import sr_items as sr
from senod_workers.reports.common import Placement, file_with_source, reference
from senod_workers.reports.sr_document import sr_document

DCM = codes.DCM

_SIDES = {
    "L": Code("80248007", "SCT", "Left breast"),
    "R": Code("73056007", "SCT", "Right breast"),
    "B": Code("63762007", "SCT", "Both breasts"),
}
_SUMMARIES = {  # by (the exam has a gap, something was found)
    (False, True): Code("111242", "DCM", "All algorithms succeeded; with findings"),
    (False, False): Code("111241", "DCM", "All algorithms succeeded; without findings"),
    (True, True): Code("111244", "DCM", "Not all algorithms succeeded; with findings"),
    (True, False): Code("111243", "DCM", "Not all algorithms succeeded; without findings"),
}
_NONE_SUCCEEDED = Code("111245", "DCM", "No algorithms succeeded; without findings")


def cad_report(coverage: Coverage, exam: Exam, placement: Placement, predecessor: Reference | None) -> Dataset:
    """Return the report on the mammograms of one study, of which at least one was attempted and has a header."""
    library = [(answer, answer.header) for answer in coverage.answers if answer.header]
    headers = [header for _, header in library]
    located = [(answer, (1, 2, n)) for n, (answer, _) in enumerate(library, start=1)]
    report = sr_document(MammographyCADSRStorage, headers, placement, predecessor)
    template = Dataset()
    template.MappingResource, template.TemplateIdentifier = "DCMR", "4000"
    report.ContentTemplateSequence = [template]
    content = [
        sr.code(sr.CONCEPT_MOD, DCM.LanguageOfContentItemAndDescendants, Code("en", "RFC5646", "English")),
        sr.container(sr.CONTAINS, DCM.ImageLibrary, [_library_entry(header) for header in headers]),
        _summary(coverage, exam, located),
        _detections(coverage, located),
        _analyses(exam, located),
    ]
    report.update(hd.sr.ContainerContentItem(DCM.MammographyCADReport, is_content_continuous=False))
    return sr.adopt(file_with_source(report, headers[0]), content)


def _library_entry(header: Header) -> sr.Item:
    """TID 4020."""
    context = []
    if header.side:
        context.append(sr.code(sr.ACQ_CONTEXT, DCM.ImageLaterality, _SIDES[header.side]))
    if header.view:
        modifiers = [
            sr.code(sr.CONCEPT_MOD, DCM.ImageViewModifier, Code(value, "SCT", meaning))
            for value, meaning in header.modifiers
        ]
        context.append(sr.code(sr.ACQ_CONTEXT, DCM.ImageView, VIEWS[header.view], modifiers))
    if header.orientation:
        context.append(sr.text(sr.ACQ_CONTEXT, DCM.PatientOrientationRow, header.orientation[0]))
        context.append(sr.text(sr.ACQ_CONTEXT, DCM.PatientOrientationColumn, header.orientation[1]))
    study = Dataset.from_json(header.patient_and_study)
    moments = (
        (hd.sr.DateContentItem, DCM.StudyDate, study.StudyDate),
        (hd.sr.TimeContentItem, DCM.StudyTime, study.StudyTime),
        (hd.sr.DateContentItem, DCM.ContentDate, header.content_date),
        (hd.sr.TimeContentItem, DCM.ContentTime, header.content_time),
    )
    context += [sr.item(kind(name, value, sr.ACQ_CONTEXT)) for kind, name, value in moments if value]
    # The entry describes the image as its header does. An analysis of format 1 kept only the corrected spacing.
    if (spacing_mm := header.stated_spacing_mm or header.spacing_mm) and not header.is_spacing_assumed:
        vertical, horizontal = (round(step, 6) for step in spacing_mm)
        context.append(sr.number(sr.ACQ_CONTEXT, DCM.HorizontalPixelSpacing, horizontal, MM))
        context.append(sr.number(sr.ACQ_CONTEXT, DCM.VerticalPixelSpacing, vertical, MM))
    entry = Dataset()
    entry.RelationshipType, entry.ValueType = sr.CONTAINS, "IMAGE"
    entry.ReferencedSOPSequence = [reference(header.sop_class_uid, header.sop_instance_uid)]
    return sr.item(entry, context)


def _summary(coverage: Coverage, exam: Exam, located: Sequence[tuple[MammogramAnswer, LibraryPlace]]) -> sr.Item:
    """TID 4001. Outlines are formally findings, but only calcifications make it "with findings"."""
    answers = coverage.answers
    found = [answer.findings for answer in answers if answer.findings]
    any_marks = any(findings.clusters or findings.calcifications for findings in found)
    lines = [wording.NOTICE, f"{coverage.sentence}."]
    lines += [f"{wording.describe_finding(finding)}." for finding in exam.findings]
    lines += [_in_words(answer, exam) for answer in answers]
    lines += wording.describe_unsearched(coverage.unsearched) + wording.describe_scores(exam)
    children = [sr.text(sr.PROPERTIES, DCM.ImpressionDescription, "\r\n".join(lines))]
    if exam.score is not None:
        children.append(sr.number(sr.PROPERTIES, DCM.CertaintyOfImpression, round(100 * exam.score), PERCENT))
    children += algorithm(answers[0]) + impressions(exam, located)
    value = _SUMMARIES[bool(coverage.gaps), any_marks] if found else _NONE_SUCCEEDED
    return sr.code(sr.CONTAINS, DCM.CADProcessingAndFindingsSummary, value, children)


def _in_words(answer: MammogramAnswer, exam: Exam) -> str:
    """Cluster lengths are here because PixelMed's validator takes a count or a length in TID 4010, not both."""
    marks = [wording.describe_cluster(mark, finding.number) for mark, finding in exam.marks_on(answer)]
    others = [wording.describe_cluster(each, n) for n, each in exam.other_groups.items() if each.answer is answer]
    return " ".join([wording.describe(answer), *marks, *others])


def _analyses(exam: Exam, located: Sequence[tuple[MammogramAnswer, LibraryPlace]]) -> sr.Item:
    """TID 4016 and 4018: the matching of marks between views, on the images that have a pair."""
    paired = [mark.answer for finding in exam.findings if len(finding.marks) > 1 for mark in finding.marks]
    if not paired:
        return sr.code(sr.CONTAINS, DCM.SummaryOfAnalyses, DCM.NotAttempted)
    images = [sr.by_reference(sr.PROPERTIES, image) for answer, image in located if answer in paired]
    matching = codes.CID6043.SpatialCollocationAnalysis
    performed = sr.code(sr.CONTAINS, DCM.AnalysisPerformed, matching, algorithm(paired[0]) + images)
    successes = sr.container(sr.INFERRED_FROM, DCM.SuccessfulAnalyses, [performed])
    return sr.code(sr.CONTAINS, DCM.SummaryOfAnalyses, DCM.Succeeded, [successes])


def _detections(coverage: Coverage, located: Sequence[tuple[MammogramAnswer, LibraryPlace]]) -> sr.Item:
    """TID 4015. A skipped image counts as failed if it leaves a gap in the exam, and is otherwise in neither list."""
    succeeded = [(answer, image) for answer, image in located if answer.findings]
    failed = [(answer, image) for answer, image in located if answer in coverage.gaps]
    lists = [
        sr.container(sr.INFERRED_FROM, name, _performed(images))
        for name, images in ((DCM.SuccessfulDetections, succeeded), (DCM.FailedDetections, failed))
        if images
    ]
    value = DCM.Succeeded if not coverage.gaps else DCM.PartiallySucceeded if succeeded else DCM.Failed
    return sr.code(sr.CONTAINS, DCM.SummaryOfDetections, value, lists)


def _performed(images: Sequence[tuple[MammogramAnswer, LibraryPlace]]) -> list[sr.Item]:
    """TID 4017, for each kind of finding and each version of the algorithm."""
    performed = []
    for example in {answer.algorithm: answer for answer, _ in images}.values():
        paths = [image for answer, image in images if answer.algorithm == example.algorithm]
        children = algorithm(example) + [sr.by_reference(sr.PROPERTIES, path) for path in paths]
        performed += [sr.code(sr.CONTAINS, DCM.DetectionPerformed, kind, children) for kind in (CLUSTER, SINGLE)]
    return performed
