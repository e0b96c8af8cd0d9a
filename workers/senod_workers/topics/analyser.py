"""What the pipeline asks of an analysis."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

from senod_workers import __version__
from senod_workers.arrays import Image
from senod_workers.contract import ImageJob, Measured, PreviewOutcome, Scalar
from senod_workers.contract.review import Review
from senod_workers.images.loaded import LoadedImage
from senod_workers.reasons import Reason
from senod_workers.topics.answer import AnyAnswer
from senod_workers.topics.spec import Spec
from senod_workers.topics.study import Member, Result, Study


class Analyser(Protocol[AnyAnswer]):
    """One analysis with its settings and model.

    Subclass it as a frozen dataclass, whose fields are all that decides an answer. An instance analyses images. What
    follows from stored answers alone is done by class methods, so that it cannot depend on settings that have changed.
    """

    spec: Spec
    answer_type: type[AnyAnswer]

    @classmethod
    def configured(cls, settings: Any, model: Any, arrival: ImageJob | None) -> Self:
        """Return the analyser for the spec's settings and model. `arrival` says who sent the image, if anyone did."""
        return cls()

    @property
    def algorithm(self) -> str:
        """The versions of senod and of the model, as results state them."""
        return __version__

    def wants(self, image: LoadedImage) -> bool:
        """Return whether the image belongs to this topic, from its header alone."""
        return image.header.sop_class_uid in self.spec.input_classes

    def examine(self, image: LoadedImage, answer: AnyAnswer) -> AnyAnswer:
        """Add to a blank answer what the header tells, such as a reason to leave the pixels alone."""
        return answer

    @abstractmethod
    def analyse(self, image: LoadedImage, answer: AnyAnswer) -> tuple[AnyAnswer, Image | None]:
        """Return the answer with what the pixels tell, and any RGB picture for the results to show.

        Raise `NotSearchedError` if there is no answer.
        """

    @classmethod
    @abstractmethod
    def summarise(cls, answer: AnyAnswer) -> dict[str, Scalar]:
        """Return what logs, `senod status` and `summary.json` say of an image that was analysed."""

    @classmethod
    def set_aside(cls, members: Sequence[Member[AnyAnswer]]) -> Sequence[Member[AnyAnswer]]:
        """Return the members in the same order, with a reason for each for which another stands."""
        return members

    @classmethod
    @abstractmethod
    def results(cls, study: Study[AnyAnswer]) -> Iterator[Result]:
        """Yield the results of this revision of the study, or none if there is nothing new to say."""

    @classmethod
    def preview(cls, image: LoadedImage, answer: AnyAnswer, target: Path) -> PreviewOutcome:
        """Write the console's picture of the image to `target`, or raise `NotSearchedError`."""
        return PreviewOutcome(reason=Reason.NOT_A_MAMMOGRAM)


@runtime_checkable
class ReviewedAnalyser(Protocol[AnyAnswer]):
    """What an analyser also does if a person reviews and signs its answers in the console."""

    def sign(self, image: LoadedImage, answer: AnyAnswer, review: Review) -> tuple[AnyAnswer, Image | None]:
        """Return the answer and its picture as the reviewer signed them."""

    def measured(self, answer: AnyAnswer) -> Measured | None:
        """Return what the ledger keeps for the reviewer, if anything was measured."""
