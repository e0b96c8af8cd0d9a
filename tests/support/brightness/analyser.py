from dataclasses import dataclass, replace

import highdicom as hd
from pydicom.sr.codedict import codes

from senod_workers.reports.common import file_with_source, place, series_block
from senod_workers.reports.sr_document import sr_document
from senod_workers.topics.analyser import Analyser
from senod_workers.topics.answer import Answer
from senod_workers.topics.study import Result
from support.brightness.spec import REPORT, SPEC


@dataclass(frozen=True, kw_only=True)
class Brightness(Answer):
    mean: float | None = None


@dataclass(frozen=True)
class BrightnessAnalyser(Analyser[Brightness]):
    spec = SPEC
    answer_type = Brightness

    decimals: int

    @classmethod
    def configured(cls, settings, model, arrival):
        return cls(settings.decimals)

    def analyse(self, image, answer):
        return replace(answer, mean=round(float(image.stored.mean()), self.decimals)), None

    @classmethod
    def summarise(cls, answer):
        return {"brightness": answer.mean}

    @classmethod
    def results(cls, study):
        answers = [member.analysis for member in study.members if member.analysis.reason is None]
        if not answers or not (study.is_stale or any(member.is_new for member in study.members)):
            return
        headers = [answer.header for answer in answers]
        placement = place(
            REPORT,
            headers[0],
            block=series_block(header.series_number for header in headers),
            instance_number=study.revision,
            made_from=[str(study.revision), *(f"{answer.content_key} {answer.mean}" for answer in answers)],
        )
        report = sr_document(REPORT.sop_class_uid, headers, placement, study.predecessor)
        report.update(hd.sr.ContainerContentItem(codes.DCM.Findings, is_content_continuous=False))
        report.ContentSequence = [
            hd.sr.TextContentItem(codes.DCM.Finding, f"Mean value {answer.mean}", "CONTAINS") for answer in answers
        ]
        yield Result(SPEC.topic, REPORT.kind, file_with_source(report, headers[0]))
