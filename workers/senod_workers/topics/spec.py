"""All that the daemon needs to know of an analysis."""

from dataclasses import dataclass

from senod_workers.contract import Kind, TopicSetup
from senod_workers.model_files import NamedModel
from senod_workers.topics.settings import TopicSettings


@dataclass(frozen=True)
class Output:
    """One kind of result that a topic makes."""

    kind: Kind
    sop_class_uid: str
    series: tuple[int, ...] = ()
    """The last two digits of the numbers of its series. No other output may have them."""
    title: str = ""
    """How the description of its series begins."""


@dataclass(frozen=True)
class Spec:
    """The description of one analysis. It is the `SPEC` of its package's `spec` module."""

    topic: str
    """Its name in the settings, the ledger and analysis files."""
    input_classes: tuple[str, ...]
    """The storage classes that the daemon keeps for it. Of some, `images.headers.is_kept` drops a part."""
    outputs: tuple[Output, ...]
    analyser: str
    """Where its `Analyser` is, as `module:Class`. Only workers import it."""
    settings: type[TopicSettings] = TopicSettings
    model: type[NamedModel] | None = None
    """The class of the model that its settings load. Workers fetch the model from the daemon."""
    model_field: str | None = None
    """The field of the `daemon_started` event that names its model, if not `TOPIC_model`."""
    noun: str = "image"
    """What the console calls its input."""
    file_word: str | None = None
    """What the names of its results hold in `senod analyze`, if not the topic."""
    is_sent_by_default: bool = False
    """Whether a destination that names no topics gets its results."""
    reports_unsearched: bool = False
    """Whether it reports on a study that has only breast images with no analysis."""
    is_reviewed: bool = False
    """Whether its results are preliminary until a person signs them. Its analyser is then a `ReviewedAnalyser`."""


@dataclass(frozen=True)
class Configuration:
    """How one topic is configured: its settings, and the model that they choose."""

    spec: Spec
    settings: TopicSettings
    model: NamedModel | None

    @property
    def version(self) -> str | None:
        """The model's version under these settings, if there is a model."""
        return self.settings.version(self.model) if self.model else None

    @property
    def setup(self) -> TopicSetup:
        """The message from which a worker makes the same configuration."""
        settings = self.settings.model_dump(mode="json", exclude={"model"})
        return TopicSetup(settings=settings, model=self.model.digest if self.model else None)
