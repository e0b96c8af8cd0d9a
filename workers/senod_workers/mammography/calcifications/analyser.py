"""The search for calcifications, as the pipeline runs it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from senod_workers import __version__
from senod_workers.arrays import Image
from senod_workers.contract import ImageJob, PreviewOutcome, Scalar
from senod_workers.images.headers import reason_to_skip
from senod_workers.images.loaded import LoadedImage
from senod_workers.images.photographs import is_photograph
from senod_workers.images.xray import read_display
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.detector import search_image
from senod_workers.mammography.calcifications.duplicates import set_aside_duplicates
from senod_workers.mammography.calcifications.model import Detector, Model
from senod_workers.mammography.calcifications.reports import mammogram_results
from senod_workers.mammography.calcifications.reports.pictures.picture import draw_picture
from senod_workers.mammography.calcifications.reports.pictures.preview import write_preview
from senod_workers.mammography.calcifications.spec import SPEC, CalcificationSettings
from senod_workers.mammography.shading import Shading
from senod_workers.reasons import Reason
from senod_workers.topics.analyser import Analyser
from senod_workers.topics.study import Member, Result, Study


@dataclass(frozen=True)
class CalcificationAnalyser(Analyser[MammogramAnswer]):
    """Searches mammograms with one detector."""

    spec = SPEC
    answer_type = MammogramAnswer

    detector: Detector
    has_rings: bool = False

    @classmethod
    def configured(cls, settings: CalcificationSettings, model: Model, arrival: ImageJob | None) -> Self:
        """Return the analyser with the model at the settings' operating point."""
        return cls(Detector(model, settings.operating_point), settings.rings)

    @property
    def algorithm(self) -> str:
        """The versions of senod and of the model, and the operating point."""
        return f"{__version__}, model {self.detector.version}"

    def wants(self, image: LoadedImage) -> bool:
        """Return whether it is a mammogram, even of a kind that is not searched."""
        return not is_photograph(image.dataset) and reason_to_skip(image.dataset) is not Reason.NOT_A_MAMMOGRAM

    def examine(self, image: LoadedImage, answer: MammogramAnswer) -> MammogramAnswer:
        """Add the header's window, and the reason if this kind of mammogram is not searched."""
        return replace(answer, display=read_display(image.dataset), reason=reason_to_skip(image.dataset))

    def analyse(self, image: LoadedImage, answer: MammogramAnswer) -> tuple[MammogramAnswer, Image]:
        """Return the findings, and the picture of the breast."""
        findings = search_image(image, self.detector)
        mammogram = image.shown_mammogram
        shading = Shading(mammogram, findings.breast)
        answer = replace(answer, findings=findings, display=shading.display, has_rings=self.has_rings)
        return answer, draw_picture(mammogram, findings, shading)

    @classmethod
    def summarise(cls, answer: MammogramAnswer) -> dict[str, Scalar]:
        """Count the attention marks, and the calcifications outside them."""
        assert answer.findings is not None
        marks = answer.findings.attention_marks
        outside = len(answer.findings.specks) - sum(len(mark.members) for mark in marks)
        return {"clusters": len(marks), "calcifications": outside}

    @classmethod
    def set_aside(cls, members: Sequence[Member[MammogramAnswer]]) -> Sequence[Member[MammogramAnswer]]:
        """Set aside each For Processing image or synthetic view for which another image stands."""
        return set_aside_duplicates(members)

    @classmethod
    def results(cls, study: Study[MammogramAnswer]) -> Iterator[Result]:
        """Yield the results of each new image, and then the CAD report."""
        return mammogram_results(study)

    @classmethod
    def preview(cls, image: LoadedImage, answer: MammogramAnswer, target: Path) -> PreviewOutcome:
        """Write the breast as a PNG, and return where its marks lie."""
        return write_preview(image, answer, target)
