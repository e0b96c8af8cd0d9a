"""The Mammography CAD structured report of a study (TID 4000)."""

from collections.abc import Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import MammographyCADSRStorage

from senod_workers.contract import Reference
from senod_workers.images.header import Header
from senod_workers.images.views import VIEWS
from senod_workers.mammography.calcifications.answer import Search
from senod_workers.mammography.calcifications.findings import Calcification, Cluster, Findings
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.reports import sr_items as sr
from senod_workers.reports.common import Placement, file_with_source, graphic_data, reference
from senod_workers.reports.sr_document import sr_document

DCM = codes.DCM
ALGORITHM_NAME = "senod calcification detection"

_CLUSTER = Code("129769006", "SCT", "Calcification Cluster")
_SINGLE = Code("129770007", "SCT", "Individual Calcification")
# pydicom's meaning for this code holds a zero-width space.
_IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")
_LONG_AXIS = Code("103339001", "SCT", "Long Axis")
_SIDES = {
    "L": Code("80248007", "SCT", "Left breast"),
    "R": Code("73056007", "SCT", "Right breast"),
    "B": Code("63762007", "SCT", "Both breasts"),
}
_REQUIRED = Code("111150", "DCM", "Presentation Required: Rendering device is expected to present")
_OPTIONAL = Code("111151", "DCM", "Presentation Optional: Rendering device may present")
_SUMMARIES = {  # by (the exam has a gap, something was found)
    (False, True): Code("111242", "DCM", "All algorithms succeeded; with findings"),
    (False, False): Code("111241", "DCM", "All algorithms succeeded; without findings"),
    (True, True): Code("111244", "DCM", "Not all algorithms succeeded; with findings"),
    (True, False): Code("111243", "DCM", "Not all algorithms succeeded; without findings"),
}
_NONE_SUCCEEDED = Code("111245", "DCM", "No algorithms succeeded; without findings")
_MM = Code("mm", "UCUM", "millimeter")
_PERCENT = Code("%", "UCUM", "Percent")
_NO_UNITS = Code("1", "UCUM", "no units")

Path = tuple[int, ...]


def cad_report(coverage: Coverage, placement: Placement, predecessor: Reference | None) -> Dataset:
    """Return the report on the mammograms of one study, of which at least one was attempted and has a header."""
    library = [(analysis, analysis.header) for analysis in coverage.searches if analysis.header]
    headers = [header for _, header in library]
    located = [(analysis, (1, 2, n)) for n, (analysis, _) in enumerate(library, start=1)]
    report = sr_document(MammographyCADSRStorage, headers, placement, predecessor)
    template = Dataset()
    template.MappingResource, template.TemplateIdentifier = "DCMR", "4000"
    report.ContentTemplateSequence = [template]
    content = [
        sr.code(sr.CONCEPT_MOD, DCM.LanguageOfContentItemAndDescendants, Code("en", "RFC5646", "English")),
        sr.container(sr.CONTAINS, DCM.ImageLibrary, [_library_entry(header) for header in headers]),
        _summary(coverage, located),
        _detections(coverage, located),
        sr.code(sr.CONTAINS, DCM.SummaryOfAnalyses, DCM.NotAttempted),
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
    if header.spacing_mm:
        vertical, horizontal = (round(step, 6) for step in header.spacing_mm)
        context.append(sr.number(sr.ACQ_CONTEXT, DCM.HorizontalPixelSpacing, horizontal, _MM))
        context.append(sr.number(sr.ACQ_CONTEXT, DCM.VerticalPixelSpacing, vertical, _MM))
    entry = Dataset()
    entry.RelationshipType, entry.ValueType = sr.CONTAINS, "IMAGE"
    entry.ReferencedSOPSequence = [reference(header.sop_class_uid, header.sop_instance_uid)]
    return sr.item(entry, context)


def _algorithm(analysis: Search) -> list[sr.Item]:
    """TID 4019."""
    return [
        sr.text(sr.PROPERTIES, DCM.AlgorithmName, ALGORITHM_NAME),
        sr.text(sr.PROPERTIES, DCM.AlgorithmVersion, analysis.algorithm),
    ]


def _summary(coverage: Coverage, located: Sequence[tuple[Search, Path]]) -> sr.Item:
    """TID 4001. Outlines are formally findings, but only calcifications make it "with findings"."""
    analyses = coverage.searches
    found = [analysis.findings for analysis in analyses if analysis.findings]
    any_marks = any(findings.clusters or findings.calcifications for findings in found)
    lines = [wording.NOTICE, f"{coverage.sentence}.", *map(_in_words, analyses)]
    lines += wording.describe_unsearched(coverage.unsearched)
    children = [sr.text(sr.PROPERTIES, DCM.ImpressionDescription, "\r\n".join(lines)), *_algorithm(analyses[0])]
    for analysis, image in located:
        if analysis.findings:
            children += _ImageFindings(_algorithm(analysis), image).impressions(analysis.findings)
    value = _SUMMARIES[bool(coverage.gaps), any_marks] if found else _NONE_SUCCEEDED
    return sr.code(sr.CONTAINS, DCM.CADProcessingAndFindingsSummary, value, children)


def _in_words(analysis: Search) -> str:
    """Cluster lengths are here because PixelMed's validator takes a count or a length in TID 4010, not both."""
    sizes = (
        f" Cluster {number}: {len(cluster.members)} calcifications, {cluster.long_axis_mm:.1f} mm across."
        for number, cluster in enumerate(analysis.findings.clusters if analysis.findings else (), start=1)
    )
    return wording.describe(analysis) + "".join(sizes)


def _detections(coverage: Coverage, located: Sequence[tuple[Search, Path]]) -> sr.Item:
    """TID 4015. A skipped image counts as failed if it leaves a gap in the exam, and is otherwise in neither list."""
    succeeded = [(analysis, image) for analysis, image in located if analysis.findings]
    failed = [(analysis, image) for analysis, image in located if analysis in coverage.gaps]
    lists = [
        sr.container(sr.INFERRED_FROM, name, _performed(images))
        for name, images in ((DCM.SuccessfulDetections, succeeded), (DCM.FailedDetections, failed))
        if images
    ]
    value = DCM.Succeeded if not coverage.gaps else DCM.PartiallySucceeded if succeeded else DCM.Failed
    return sr.code(sr.CONTAINS, DCM.SummaryOfDetections, value, lists)


def _performed(images: Sequence[tuple[Search, Path]]) -> list[sr.Item]:
    """TID 4017, for each kind of finding and each version of the algorithm."""
    performed = []
    for example in {analysis.algorithm: analysis for analysis, _ in images}.values():
        paths = [image for analysis, image in images if analysis.algorithm == example.algorithm]
        children = _algorithm(example) + [sr.by_reference(sr.PROPERTIES, path) for path in paths]
        performed += [sr.code(sr.CONTAINS, DCM.DetectionPerformed, kind, children) for kind in (_CLUSTER, _SINGLE)]
    return performed


class _ImageFindings:
    """Writes the findings of one library image (TID 4003 and 4006)."""

    def __init__(self, algorithm: list[sr.Item], image: Path) -> None:
        self._algorithm, self._image = algorithm, image
        self._intents = {i: sr.code(sr.CONCEPT_MOD, DCM.RenderingIntent, i) for i in (_REQUIRED, _OPTIONAL)}

    def impressions(self, findings: Findings) -> list[sr.Item]:
        items = [
            *((_REQUIRED, self._cluster(cluster)) for cluster in findings.clusters),
            *((_OPTIONAL, self._single(sr.CONTAINS, speck)) for speck in findings.calcifications),
            (_OPTIONAL, self._geometry(findings)),
        ]
        return [sr.container(sr.INFERRED_FROM, _IMPRESSION, [self._intents[intent], item]) for intent, item in items]

    def _finding(self, relationship: str, kind: Code, intent: Code, details: list[sr.Item]) -> sr.Item:
        children = [self._intents[intent], *self._algorithm, *details]
        return sr.code(relationship, DCM.SingleImageFinding, kind, children)

    def _located(self, finding: Calcification | Cluster) -> list[sr.Item]:
        return [
            sr.number(sr.PROPERTIES, DCM.CertaintyOfFinding, round(100 * finding.certainty), _PERCENT),
            sr.coordinates(DCM.Center, graphic_data([finding.centre]), self._image),
        ]

    def _single(self, relationship: str, speck: Calcification) -> sr.Item:
        size = sr.number(sr.PROPERTIES, _LONG_AXIS, round(speck.long_axis_mm, 2), _MM)
        return self._finding(relationship, _SINGLE, _OPTIONAL, [*self._located(speck), size])

    def _cluster(self, cluster: Cluster) -> sr.Item:
        details = [
            *self._located(cluster),
            sr.coordinates(DCM.Outline, graphic_data(cluster.outline, closed=True), self._image),
            sr.number(sr.PROPERTIES, DCM.NumberOfCalcifications, len(cluster.members), _NO_UNITS),
            *(self._single(sr.INFERRED_FROM, member) for member in cluster.members),
        ]
        return self._finding(sr.CONTAINS, _CLUSTER, _REQUIRED, details)

    def _geometry(self, findings: Findings) -> sr.Item:
        outlines = (
            (DCM.BreastOutlineIncludingPectoralMuscleTissue, findings.breast),
            (DCM.PectoralMuscleOutline, findings.pectoral),
        )
        details = [
            sr.coordinates(name, graphic_data(outline, closed=True), self._image)
            for name, outline in outlines
            if outline
        ]
        return self._finding(sr.CONTAINS, DCM.BreastGeometry, _OPTIONAL, details)
