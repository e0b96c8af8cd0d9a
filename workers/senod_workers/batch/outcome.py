"""What became of each file, in the form that the summary, the tables and a later run all read."""

from dataclasses import dataclass, field
from typing import Self

from senod_workers.aesthetics.answer import Appraisal
from senod_workers.aesthetics.graded import Graded
from senod_workers.aesthetics.reports import grade_wording
from senod_workers.analysis import Analysis
from senod_workers.mammography.calcifications.answer import Search
from senod_workers.mammography.calcifications.findings import Findings
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.reasons import AWAITS_LANDMARKS, Reason


@dataclass(frozen=True)
class FileOutcome:
    """It holds nothing that names a patient, a study or a file."""

    digest: str | None
    reason: Reason | None
    is_photograph: bool | None = None
    """False for a mammogram. None if it is neither, or its header was not read."""
    side: str | None = None
    view: str | None = None
    findings: Findings | None = None
    graded: Graded | None = None
    caveats: tuple[str, ...] = ()
    outputs: dict[str, str] = field(default_factory=dict)
    """The name of each file that was made of it, by kind."""

    @classmethod
    def of(cls, analysis: Analysis, outputs: dict[str, str]) -> Self:
        """Return what the tables and the summary need of an analysis."""
        header, search, appraisal = analysis.header, analysis.answer(Search), analysis.answer(Appraisal)
        graded = appraisal.graded if appraisal else None
        return cls(
            digest=analysis.digest,
            reason=analysis.reason,
            is_photograph=bool(appraisal) if header and (search or appraisal) else None,
            side=header.side if header else None,
            view=header.view if header else None,
            findings=search.findings if search else None,
            graded=graded,
            caveats=tuple(grade_wording.caveats(graded) if graded else wording.caveats(search) if search else ()),
            outputs=outputs,
        )

    @property
    def status(self) -> str:
        if self.reason is None:
            return "analysed"
        return "failed" if self.reason.is_failure else "declined" if self.reason in AWAITS_LANDMARKS else "skipped"


@dataclass(frozen=True)
class StudyFiles:
    images: tuple[FileOutcome, ...]
    report: str | None = None
    aesthetic_report: str | None = None

    @property
    def file_names(self) -> list[str]:
        made = (name for image in self.images for name in image.outputs.values())
        return [*filter(None, (self.report, self.aesthetic_report)), *made]


@dataclass(frozen=True)
class Study:
    id: str
    """The start of the names of its results."""
    number: int
    patient_number: int | None
    report: str | None
    aesthetic_report: str | None


@dataclass(frozen=True)
class Entry:
    """One input of this run."""

    path: str
    outcome: FileOutcome
    study: Study | None = None
    sop_instance_uid: str | None = None

    @property
    def is_image(self) -> bool:
        """What failed may have been one."""
        return self.study is not None or self.outcome.status == "failed"
