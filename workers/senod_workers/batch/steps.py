"""The calls that `senod analyze` runs in other processes. They write to a scratch folder only."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from senod_workers import analyses, pipeline
from senod_workers.aesthetics import landmark_file
from senod_workers.aesthetics.answer import Appraisal
from senod_workers.analysis import Analysis, load_analysis
from senod_workers.batch.options import Options
from senod_workers.batch.outcome import FileOutcome, StudyFiles
from senod_workers.batch.preview import write_preview
from senod_workers.contract import Kind, Topic
from senod_workers.pipeline import set_aside, study_results
from senod_workers.reasons import Reason
from senod_workers.topics.answer import Answer
from senod_workers.topics.study import Member


@dataclass(frozen=True)
class Source:
    file: Path
    analysis_file: Path
    lost: Reason | None = None
    """Why there is no analysis file."""


def analyse(source: Source, options: Options) -> None:
    pipeline.use_one_core()
    pipeline.analyse_image(source.file, source.analysis_file, options.analysers, spacing_mm=options.spacing_mm)


def conclude(sources: Sequence[Source], options: Options) -> StudyFiles:
    """Say what became of each image, and write nothing."""
    return StudyFiles(tuple(FileOutcome.of(member.analysis, {}) for member in set_aside(_members(sources, options))))


def report(sources: Sequence[Source], options: Options, study_id: str, folder: Path) -> StudyFiles:
    """Write a study's results, previews and landmarks. Their names hold hashes, sides and views only."""
    members = _members(sources, options)
    reports: dict[str, str] = {}
    outputs: dict[Path, dict[str, str]] = defaultdict(dict)
    for result in study_results(members, revision=1, predecessors={}):
        member, word = result.member, analyses.specs()[result.topic].file_word
        words = [study_id, result.topic if word is None else word, *(_image_name(member.analysis) if member else ())]
        stem = "-".join(filter(None, words))
        path = folder / f"{stem}-{result.kind}.dcm"
        pipeline.write_result(result, path)
        if member is None:
            reports[result.topic] = path.name
            continue
        made = outputs[member.file]
        made[result.kind.value] = path.name
        if result.kind is Kind.OVERLAY:
            made["preview"] = write_preview(result.dataset, path).name
        if isinstance(member.analysis, Appraisal) and member.analysis.graded:
            made["landmarks"] = stem + landmark_file.SUFFIX
            landmark_file.write_landmarks(member.analysis.graded.landmarks, folder / made["landmarks"])
    images = tuple(FileOutcome.of(member.analysis, outputs[member.file]) for member in set_aside(members))
    return StudyFiles(images, reports.get(Topic.CALCIFICATIONS), reports.get(Topic.AESTHETICS))


def _members(sources: Sequence[Source], options: Options) -> list[Member[Analysis]]:
    return [
        Member(
            pipeline.unsearched(source.file, source.lost, options.analysers)
            if source.lost
            else load_analysis(source.analysis_file),
            source.analysis_file,
        )
        for source in sources
    ]


def _image_name(analysis: Answer) -> list[str]:
    header = analysis.header
    return [*filter(None, (header.side, header.view) if header else ()), analysis.digest[:8]]
