"""What the daemon knows of the aesthetic grade: its inputs, outputs and `[aesthetics]` settings."""

from pathlib import Path

from senod_workers.aesthetics.model import GradeModel, load_model, shipped_model
from senod_workers.constants import uids
from senod_workers.contract import UPLOAD_SENDER, ImageJob, Kind
from senod_workers.topics.settings import AeTitle, TopicSettings
from senod_workers.topics.spec import Output, Spec

AESTHETICS = "aesthetics"

OVERLAY = Output(Kind.OVERLAY, uids.SecondaryCaptureImageStorage, (11,), "senod aesthetic overlay")
REPORT = Output(Kind.REPORT, uids.ComprehensiveSRStorage, (12,), "senod aesthetic report")
PHOTOGRAPH = Output(Kind.PHOTOGRAPH, uids.VLPhotographicImageStorage)
"""The daemon sends an uploaded photograph on as it is."""


class AestheticSettings(TopicSettings):
    """`[aesthetics]`: the grade's model, and whose photographs are graded."""

    model: Path | None = None
    senders: list[AeTitle] | None = None
    called_titles: list[AeTitle] | None = None

    def load_model(self) -> GradeModel:
        """Return the model in the file, or else the shipped one."""
        return load_model(self.model) if self.model else shipped_model()

    def grades(self, arrival: ImageJob) -> bool:
        """Return whether a photograph that arrived in this way is graded. An upload always is."""
        if self.senders is None and self.called_titles is None:
            return True
        senders, titles = (UPLOAD_SENDER, *(self.senders or ())), self.called_titles or ()
        return arrival.sender in senders or arrival.called_title in titles


SPEC = Spec(
    topic=AESTHETICS,
    input_classes=(uids.VLPhotographicImageStorage, uids.SecondaryCaptureImageStorage),
    outputs=(REPORT, OVERLAY, PHOTOGRAPH),
    analyser="senod_workers.aesthetics.analyser:AestheticAnalyser",
    settings=AestheticSettings,
    model=GradeModel,
    model_field="grade_model",
    noun="photograph",
    file_word="aesthetic",
    is_sent_by_default=True,
    is_reviewed=True,
)
