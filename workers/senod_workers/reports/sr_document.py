"""The header that every structured report has."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes

from senod_workers.contract import Reference
from senod_workers.images.headers import Header
from senod_workers.reports.common import Placement, new_result, reference, study_uid


def sr_document(
    sop_class_uid: str, evidence: Sequence[Header], placement: Placement, predecessor: Reference | None
) -> Dataset:
    """Return a complete, unverified document with no content yet. It replaces its predecessor, of the same class."""
    study = study_uid(evidence[0])
    report = new_result(sop_class_uid, "SR", evidence[0], placement)
    report.ContentDate, report.ContentTime = report.InstanceCreationDate, report.InstanceCreationTime
    report.CompletionFlag = "COMPLETE"
    report.VerificationFlag = "UNVERIFIED"
    report.PerformedProcedureCodeSequence = []
    report.ReferencedPerformedProcedureStepSequence = []
    report.CurrentRequestedProcedureEvidenceSequence = _hierarchy(
        study, ((image.series_instance_uid, image.sop_class_uid, image.sop_instance_uid) for image in evidence)
    )
    if predecessor is not None:
        report.PredecessorDocumentsSequence = _hierarchy(
            study, [(predecessor.series_instance_uid, sop_class_uid, predecessor.sop_instance_uid)]
        )
        (replaced,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
        replaced.PurposeOfReferenceCodeSequence = [hd.sr.CodedConcept.from_code(codes.DCM.ReplacedReport)]
    return report


def _hierarchy(study_instance_uid: str, instances: Iterable[tuple[str, str, str]]) -> list[Dataset]:
    """Return the sequence that refers to objects by study and series. Each is its series, class and instance UID."""
    by_series = defaultdict(list)
    for series_uid, sop_class_uid, sop_instance_uid in instances:
        by_series[series_uid].append(reference(sop_class_uid, sop_instance_uid))
    study = Dataset()
    study.StudyInstanceUID, study.ReferencedSeriesSequence = study_instance_uid, []
    for series_uid, references in by_series.items():
        series = Dataset()
        series.SeriesInstanceUID, series.ReferencedSOPSequence = series_uid, references
        study.ReferencedSeriesSequence.append(series)
    return [study]
