"""What `summary.json` says of each input file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from senod_workers.aesthetics.grade import Grade
from senod_workers.aesthetics.graded import Graded
from senod_workers.analysis import Analysis
from senod_workers.reasons import AWAITS_LANDMARKS, Reason
from senod_workers.reports import grade_wording


@dataclass(frozen=True)
class Entry:
    path: Path
    reason: Reason | None
    study: str | None = None
    analysis: Analysis | None = None
    outputs: dict[str, str] = field(default_factory=dict)

    @property
    def status(self) -> str:
        if self.reason is None:
            return "analysed"
        return "failed" if self.reason.is_failure else "declined" if self.reason in AWAITS_LANDMARKS else "skipped"

    @property
    def graded(self) -> Graded | None:
        return self.analysis.graded if self.analysis else None

    def as_json(self) -> dict[str, Any]:
        """An image that was not searched has null findings, never empty ones."""
        header, findings = (self.analysis.header, self.analysis.findings) if self.analysis else (None, None)
        return {
            "path": str(self.path),
            "study": self.study,
            "sop_instance_uid": header and header.sop_instance_uid,
            "side": header and header.side,
            "view": header and header.view,
            "status": self.status,
            "reason": self.reason,
            "explanation": self.reason and self.reason.sentence,
            "findings": findings and asdict(findings),
            "aesthetics": self.graded and _aesthetics(self.graded),
            "outputs": self.outputs,
        }


def _aesthetics(graded: Graded) -> dict[str, Any]:
    assessment = graded.assessment
    return {
        "grade": assessment.grade,
        "probabilities": dict(zip(Grade, assessment.probabilities, strict=True)),
        "measures": {measure.name: measure.value for measure in assessment.measures},
        "landmarks": "automatic" if graded.is_automatic else "supplied",
        "model": assessment.model_version,
        "statement": grade_wording.statement(graded),
    }
