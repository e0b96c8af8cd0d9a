"""What became of each file, in the form that the summary, the tables and a later run all read.

`describe_study` copies it from the analyses' answers. The fields of `FileOutcome`, `OtherAnswer` and `AnalysedStudy`
are keys of stored records, and a test pins them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from senod_workers import analyses
from senod_workers.aesthetics.answer import GradedPhotograph, PhotographAnswer
from senod_workers.aesthetics.reports import grade_wording
from senod_workers.analysis_file import Analysis
from senod_workers.contract import Scalar, Unsearched, WorklistState
from senod_workers.contract.grade import Grade
from senod_workers.contract.reported import (
    ReportedCalcification,
    ReportedCluster,
    ReportedFindings,
    ReportedGrade,
    ReportedRegion,
)
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Artefact, Calcification, Cluster, Findings
from senod_workers.mammography.calcifications.reports import Coverage, Exam, ExamFinding, PlacedCluster, wording
from senod_workers.reasons import AWAITS_LANDMARKS, Reason
from senod_workers.topics.study import Member


@dataclass(frozen=True)
class OtherAnswer:
    """The answer of an analysis that has no columns or keys of its own."""

    reason: Reason | None
    summary: dict[str, Scalar] | None
    """None if it did not analyse the image."""


@dataclass(frozen=True)
class FileOutcome:
    """What became of one file. It holds nothing that names a patient, a study or a file."""

    digest: str | None
    reason: Reason | None
    is_photograph: bool | None = None
    """False for a mammogram. None if it is neither, or its header was not read."""
    side: str | None = None
    view: str | None = None
    findings: ReportedFindings | None = None
    aesthetics: ReportedGrade | None = None
    other_topics: dict[str, OtherAnswer] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()
    outputs: dict[str, str] = field(default_factory=dict)
    """The name of each file that was made of it, by kind."""
    device: str | None = None
    month: str | None = None
    """Station Name, and the study's month as YYYY-MM. Only a table that identifies has them."""

    @property
    def status(self) -> str:
        """`analysed`, or else `failed`, `declined` or `skipped`."""
        if self.reason is None:
            return "analysed"
        if self.reason.is_failure:
            return "failed"
        return "declined" if self.reason in AWAITS_LANDMARKS else "skipped"


@dataclass(frozen=True)
class AnalysedStudy:
    """What became of a study's images, and the names of its reports."""

    images: tuple[FileOutcome, ...]
    report: str | None = None
    aesthetic_report: str | None = None
    other_reports: dict[str, str] = field(default_factory=dict)
    """Every other result about the whole study, by its topic and kind."""
    state: WorklistState = WorklistState.NOT_FULLY_SEARCHED
    """What a worklist would be told of its mammograms."""

    @property
    def file_names(self) -> list[str]:
        """The name of every file that was made of the study."""
        made = (name for image in self.images for name in image.outputs.values())
        return [*filter(None, (self.report, self.aesthetic_report)), *self.other_reports.values(), *made]


class StudyNames(NamedTuple):
    """What identifies a study, as the columns of these names in `exams.csv` give it. No record holds these."""

    accession: str
    patient_id: str
    study_uid: str
    study_date: str
    """As YYYY-MM-DD. Each of the four may be empty."""


@dataclass(frozen=True)
class NumberedStudy:
    """One study of this run, with the running numbers that the tables give it and its patient."""

    id: str
    """The start of the names of its results."""
    number: int
    patient_number: int | None
    outcome: AnalysedStudy
    names: StudyNames


class Versions(NamedTuple):
    """What analysed an image, as the tables' columns of these names give it."""

    senod: str
    model: str
    operating_point: str | None


@dataclass(frozen=True)
class InputRecord:
    """One input of this run, with its study and what became of it."""

    path: str
    outcome: FileOutcome
    study: NumberedStudy | None = None
    sop_instance_uid: str | None = None
    versions: Versions | None = None
    """None for an image that has no stored analysis, which takes those of the run."""

    @property
    def is_image(self) -> bool:
        """Whether it gets a row in `images.csv`. What failed may have been an image."""
        return self.study is not None or self.outcome.status == "failed"


def describe_study(
    members: Sequence[Member[Analysis]], unsearched: Sequence[Unsearched], outputs: Mapping[Path, dict[str, str]]
) -> AnalysedStudy:
    """Return what became of a study, without the names of its reports. `outputs` is by analysis file."""
    searches = [search for member in members if (search := member.analysis.answer(MammogramAnswer))]
    exam = Exam(searches)
    images = tuple(_image(member.analysis, exam, outputs.get(member.file, {})) for member in members)
    return AnalysedStudy(images, state=Coverage(searches, unsearched).state)


def _image(analysis: Analysis, exam: Exam, outputs: dict[str, str]) -> FileOutcome:
    header, search, photograph = analysis.header, analysis.answer(MammogramAnswer), analysis.answer(PhotographAnswer)
    graded = photograph.graded if photograph else None
    caveats: Iterable[str] = ()
    if graded:
        caveats = grade_wording.caveats(graded)
    elif search:
        caveats = wording.caveats(search)
    return FileOutcome(
        digest=analysis.digest,
        reason=analysis.reason,
        is_photograph=bool(photograph) if header and (search or photograph) else None,
        side=header.side if header else None,
        view=header.view if header else None,
        findings=_in_exam(search, exam) if search else None,
        aesthetics=_grade(graded) if graded else None,
        other_topics={
            topic: OtherAnswer(
                answer.reason, None if answer.reason else analyses.analyser_type(topic).summarise(answer)
            )
            for topic, answer in analysis.answers.items()
            if answer is not search and answer is not photograph
        },
        caveats=tuple(caveats),
        outputs=outputs,
        device=header.station if header else None,
        month=header.study_month if header else None,
    )


def _grade(graded: GradedPhotograph) -> ReportedGrade:
    """Return the grade with its measures and its words."""
    assessment = graded.assessment
    return ReportedGrade(
        grade=assessment.grade,
        probabilities=dict(zip(Grade, assessment.probabilities, strict=True)),
        measures={measure.name: measure.value for measure in assessment.measures},
        landmarks="automatic" if graded.is_automatic else "supplied",
        model=assessment.model_version,
        statement=tuple(grade_wording.statement(graded)),
        tilt_degrees=graded.landmarks.tilt_degrees,
    )


def describe_findings(findings: Findings) -> ReportedFindings:
    """Return the findings with only the clusters that need attention as `clusters`, as release 0.1.0 meant them."""
    others = [group for group in findings.clusters if not group.needs_attention]
    specks = [*findings.calcifications, *(member for group in others for member in group.members)]
    return ReportedFindings(
        breast=findings.breast,
        pectoral=findings.pectoral,
        clusters=tuple(map(_cluster, findings.attention_marks)),
        calcifications=tuple(map(_calcification, sorted(specks, key=lambda speck: -speck.certainty))),
        other_groups=tuple(map(_region, others)),
        artefacts=tuple(map(_region, findings.artefacts)),
        score=findings.score,
        nipple=findings.nipple,
    )


def _in_exam(search: MammogramAnswer, exam: Exam) -> ReportedFindings | None:
    """Return an image's findings, with the places and scores that its exam gives them."""
    if search.findings is None:
        return None
    return replace(
        describe_findings(search.findings),
        clusters=tuple(_placed(mark, finding) for mark, finding in exam.marks_on(search)),
        breast_score=exam.breast_score_of(search),
        exam_score=exam.score,
    )


def _placed(mark: PlacedCluster, finding: ExamFinding) -> ReportedCluster:
    partner = next((other for other in finding.marks if other is not mark), None)
    return replace(
        _cluster(mark.cluster),
        depth=mark.location.depth.value if mark.location else None,
        from_nipple_mm=round(mark.location.distance_mm, 1) if mark.location else None,
        paired_with=wording.cluster_name(partner, finding.number) if partner else None,
        region=finding.region.name if finding.region else None,
        number=finding.number,
    )


def _cluster(cluster: Cluster) -> ReportedCluster:
    members = tuple(map(_calcification, cluster.members))
    return ReportedCluster(
        cluster.centre,
        cluster.outline,
        cluster.long_axis_mm,
        cluster.certainty,
        members,
        cluster.score,
        strength="strong" if cluster.is_strong else "faint",
    )


def _region(found: Cluster | Artefact) -> ReportedRegion:
    return ReportedRegion(found.centre, found.outline, found.long_axis_mm, found.kind and found.kind.value)


def _calcification(speck: Calcification) -> ReportedCalcification:
    return ReportedCalcification(speck.centre, speck.long_axis_mm, speck.certainty, speck.kind and speck.kind.value)
