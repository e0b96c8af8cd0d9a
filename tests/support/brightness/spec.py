from pydicom import uid

from senod_workers.contract import MAMMOGRAM_CLASSES, Kind
from senod_workers.topics.settings import TopicSettings
from senod_workers.topics.spec import Output, Spec

REPORT = Output(Kind.REPORT, uid.BasicTextSRStorage, series=(21,), title="senod brightness")


class BrightnessSettings(TopicSettings):
    decimals: int = 0


SPEC = Spec(
    topic="brightness",
    input_classes=MAMMOGRAM_CLASSES,
    outputs=(REPORT,),
    analyser="support.brightness.analyser:BrightnessAnalyser",
    settings=BrightnessSettings,
)
