"""The two steps that the daemon's jobs and `senod analyze` both run: an image, then its study."""

import ctypes
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
from pydicom import Dataset
from threadpoolctl import threadpool_limits

from senod_workers import analyses
from senod_workers.analysis_file import Analysis, save_analysis
from senod_workers.contract import USUAL_KINDS, Kind, Reference, ResultEntry, Unsearched
from senod_workers.images.decoding import decoding_once
from senod_workers.images.fingerprint import likeness, likeness_of
from senod_workers.images.headers import AFTER_IDENTITY, BEFORE_PIXELS, file_digest, identify, read_until, tidy_header
from senod_workers.images.loaded import LoadedImage
from senod_workers.images.photographs import first_bytes, is_photograph, is_picture_file, stand_in_header
from senod_workers.reasons import NotSearchedError, Reason
from senod_workers.reports.compression import compress
from senod_workers.topics.analyser import Analyser
from senod_workers.topics.answer import Answer, ImageFacts
from senod_workers.topics.study import Member, Result, Study

_TRIM_THRESHOLD, _MOST_MAPPINGS, _MOST_ARENAS = -1, -4, -8
"""M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX of <malloc.h>."""
_KEPT_BYTES = 256 << 20
"""More than a full-size mammogram needs. What a larger image has needed goes back to the system."""


@cache
def use_one_core() -> None:
    """Hold the numerical libraries to one thread. Work is spread by process, so more would only contend."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """Have glibc reuse freed memory. Fresh pages from the system for each large array cost a third of an analysis."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MOST_MAPPINGS, 0)
        mallopt(_MOST_ARENAS, 1)  # or each thread would keep memory of its own
        mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)


@decoding_once()
def analyse_image(
    source: Path, target: Path, analysers: Sequence[Analyser[Any]] | None = None, *, spacing_mm: float | None = None
) -> Analysis:
    """Have each analyser that wants the image answer, and write the analysis file to `target`.

    Without `analysers`, every analysis runs with its defaults. `spacing_mm` is for an X-ray whose header gives none.
    """
    analysers = analyses.default_analysers() if analysers is None else analysers
    facts, image, damage = _read(source, spacing_mm)
    if not is_picture_file(source):
        facts = replace(facts, likeness=likeness_of(image) if image and not damage else likeness(source))
    analysis, pictures = _examine(facts, image, damage, analysers), {}
    for analyser in analysers:
        answer = analysis.answers.get(analyser.spec.topic)
        if image is None or answer is None or answer.reason:
            continue
        try:
            answer, picture = analyser.analyse(image, answer)
        except NotSearchedError as error:
            answer, picture = replace(answer, reason=error.reason), None
        analysis = analysis.with_answer(answer)
        if picture is not None:
            pictures[answer.topic] = picture
    save_analysis(target, analysis, pictures)
    return analysis


def unsearched(source: Path, reason: Reason, analysers: Sequence[Analyser[Any]]) -> Analysis:
    """Describe an image whose own job gave no answer, from its header alone."""
    facts, image, damage = _read(source, None)
    return _examine(facts, image, damage or reason, analysers)


def set_aside(members: Sequence[Member[Analysis]]) -> list[Member[Analysis]]:
    """Return the members with a reason in each answer for which another image's stands."""
    members = list(members)
    for topic in analyses.specs():
        own = _of_topic(members, topic)
        for index, member in zip(own, analyses.analyser_type(topic).set_aside([*own.values()]), strict=True):
            members[index] = replace(members[index], analysis=members[index].analysis.with_answer(member.analysis))
    return members


def study_results(
    members: Sequence[Member[Analysis]],
    *,
    revision: int,
    predecessors: Mapping[str, Reference],
    topics: Sequence[str] | None = None,
    kinds: Set[Kind] = USUAL_KINDS,
    stale_topics: Sequence[str] = (),
    unsearched: Sequence[Unsearched] = (),
) -> Iterator[Result]:
    """Yield the results of one revision of a study, for `topics` or else for all.

    Each topic has its own chain of reports. `stale_topics` report even if none of their images is new.
    """
    if len({member.analysis.header.case_key for member in members if member.analysis.header}) > 1:
        raise ValueError("images of different patients or studies cannot share a result")
    members = set_aside(members)
    for topic in analyses.specs() if topics is None else topics:
        own = [*_of_topic(members, topic).values()]
        if own or (unsearched and analyses.specs()[topic].reports_unsearched):
            study = Study(own, revision, predecessors.get(topic), kinds, topic in stale_topics, unsearched)
            yield from analyses.analyser_type(topic).results(study)


def write_result(result: Result, path: Path) -> ResultEntry:
    """Write a result as a DICOM file, and return what the ledger keeps of it. An overlay is compressed in place."""
    dataset = result.dataset
    if result.kind is Kind.OVERLAY:
        compress(dataset)
    dataset.save_as(path, enforce_file_format=True)
    return ResultEntry(
        kind=result.kind,
        topic=result.topic,
        sop_class_uid=dataset.SOPClassUID,
        sop_instance_uid=dataset.SOPInstanceUID,
        series_instance_uid=dataset.SeriesInstanceUID,
    )


def _of_topic(members: Sequence[Member[Analysis]], topic: str) -> dict[int, Member[Answer]]:
    """Return the members that the topic wants, each with its answer, by their places."""
    return {
        index: Member(member.analysis.answers[topic], member.file, member.is_new, member.was_set_aside)
        for index, member in enumerate(members)
        if topic in member.analysis.answers
    }


def _read(source: Path, spacing_mm: float | None) -> tuple[ImageFacts, LoadedImage | None, Reason | None]:
    """Read the header, and say why it is damaged if it is. There is no image if nothing identifies it."""
    digest = file_digest(source)
    try:
        dataset, damage = _read_header(source, digest)
        header = tidy_header(dataset)
    except NotSearchedError as error:
        return ImageFacts(digest=digest, header=None), None, error.reason
    if spacing_mm and not header.spacing_mm and not is_photograph(dataset):
        header = replace(header, spacing_mm=(spacing_mm, spacing_mm), is_spacing_assumed=True)
    return ImageFacts(digest=digest, header=header), LoadedImage(source, dataset, header), damage


def _read_header(source: Path, digest: str) -> tuple[Dataset, Reason | None]:
    """Of a damaged header, return the part that identifies the image."""
    if is_picture_file(source):
        return stand_in_header(digest, first_bytes(source)), None
    try:
        dataset = read_until(source, BEFORE_PIXELS)
        identify(dataset)
    except NotSearchedError:
        return read_until(source, AFTER_IDENTITY), Reason.UNREADABLE
    return dataset, None


def _examine(
    facts: ImageFacts, image: LoadedImage | None, failure: Reason | None, analysers: Sequence[Analyser[Any]]
) -> Analysis:
    """Begin each topic's answer from the header. One that has no reason of its own to stop gets `failure`."""
    if image and identify(image.dataset).is_own_result:
        return Analysis(**vars(facts), answers={}, unwanted=Reason.OWN_RESULT)
    answers = {}
    for analyser in analysers:
        if image is None or analyser.wants(image):
            answer = analyser.answer_type(**vars(facts), topic=analyser.spec.topic, algorithm=analyser.algorithm)
            answer = analyser.examine(image, answer) if image else answer
            answers[answer.topic] = replace(answer, reason=answer.reason or failure)
    return Analysis(**vars(facts), answers=answers, unwanted=None if answers else Reason.NOT_A_MAMMOGRAM)
