"""What a worker does for each kind of job: fetch its inputs, run the pipeline, and upload its outputs."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from senod_workers import analyses, pipeline
from senod_workers.analysis_file import Analysis, load_analysis, save_analysis
from senod_workers.contract import (
    CopyJob,
    CopyOutcome,
    ImageJob,
    ImageOutcome,
    JobOutcome,
    MammogramSummary,
    Measured,
    NoteJob,
    NoteOutcome,
    OperatingPoint,
    PreviewJob,
    PreviewOutcome,
    ResultEntry,
    Signing,
    StudyImage,
    StudyJob,
    StudyOutcome,
    WorklistFlag,
)
from senod_workers.images.decoding import decoding_once
from senod_workers.images.fingerprint import likeness, match_format_1
from senod_workers.images.headers import BEFORE_PIXELS, Header, read_until
from senod_workers.images.loaded import LoadedImage
from senod_workers.jobs.client import ClaimedJob
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.model import Detector, Model
from senod_workers.mammography.calcifications.reports.pictures.preview import levels_beside
from senod_workers.mammography.calcifications.summary import searched
from senod_workers.model_files import NamedModel
from senod_workers.reasons import NotSearchedError
from senod_workers.reports.patient_record import filed_together
from senod_workers.reports.rejection_note import rejection_note
from senod_workers.topics.analyser import Analyser, ReviewedAnalyser
from senod_workers.topics.spec import Configuration
from senod_workers.topics.study import Member, Result

_MOST_WAITING_RESULTS = 4
"""So many results may wait in memory to be written and uploaded."""
_models: dict[str, NamedModel] = {}
"""The models that this process has fetched from the daemon, by their hashes."""


def work(job: ClaimedJob, scratch: Path) -> JobOutcome:
    """Do a claimed job with its files in the folder `scratch`, and return what there is to commit."""
    match order := job.claim.job:
        case StudyJob():
            return _study(job, order, scratch)
        case CopyJob():
            return _copy(job, order, scratch)
        case NoteJob():
            rejection_note(order).save_as(scratch / "note", enforce_file_format=True)
            job.upload(0, scratch / "note")
            return NoteOutcome()
        case PreviewJob():
            return _preview(job, scratch)
        case ImageJob():
            return _image(job, order, scratch)


def _analysers(job: ClaimedJob, arrival: ImageJob | None = None) -> list[Analyser[Any]]:
    """Return an analyser for each topic, with the daemon's settings and model rather than the worker's own."""
    found = []
    for topic, setup in job.claim.setup.topics.items():
        spec = analyses.specs()[topic]
        model = _model(job, spec.model, setup.model) if spec.model and setup.model else None
        found.append(
            analyses.analyser(Configuration(spec, spec.settings.model_validate(setup.settings), model), arrival)
        )
    return found


def _model(job: ClaimedJob, kind: type[NamedModel], digest: str) -> NamedModel:
    if digest not in _models:
        model = kind.model_validate_json(job.model(digest))
        if model.digest != digest:
            raise ValueError("the model does not have the hash that it was asked for by")
        _models[digest] = model
    return _models[digest]


@decoding_once()
def _image(job: ClaimedJob, order: ImageJob, scratch: Path) -> ImageOutcome:
    source, spacing_mm = job.fetch(0, scratch / "input"), job.claim.setup.assumed_spacing_mm.get(order.sender)
    analysis = pipeline.analyse_image(source, scratch / "analysis", _analysers(job, order), spacing_mm=spacing_mm)
    job.upload(0, scratch / "analysis")
    answered = [answer for answer in analysis.answers.values() if answer.reason is None]
    summaries = [analyses.analyser_type(answer.topic).summarise(answer) for answer in answered]
    return ImageOutcome(
        reason=analysis.reason,
        view=analysis.header.side_and_view if analysis.header else None,
        topic=analysis.topic,
        findings={name: value for summary in summaries for name, value in summary.items()},
        measured=_measured(job, analysis),
        likeness=analysis.likeness,
        survey=_mammogram_summary(job, source, analysis),
    )


def _mammogram_summary(job: ClaimedJob, source: Path, analysis: Analysis) -> MammogramSummary | None:
    search, setup, shadow = analysis.answer(MammogramAnswer), job.claim.setup, None
    if search is None or analysis.header is None:
        return None
    if search.findings is None:  # its header may be too damaged to be read again
        return MammogramSummary(device=analysis.header.station, searched=None)
    if setup.shadow_model and isinstance(model := _model(job, Model, setup.shadow_model), Model):
        shadow = Detector(model, OperatingPoint(setup.topics[search.topic].settings["operating_point"]))
    return MammogramSummary(
        device=analysis.header.station, searched=searched(_loaded(source, analysis.header), search, shadow)
    )


@decoding_once()
def _copy(job: ClaimedJob, order: CopyJob, scratch: Path) -> CopyOutcome:
    source = job.fetch(0, scratch / "input")
    earlier = [load_analysis(job.fetch(1 + n, scratch / "analysis")).header for n in range(order.analysis_files)]
    matches = match_format_1(source, order.format_1_fingerprints, filter(None, earlier))
    return CopyOutcome(likeness=likeness(source), format_1_matches=matches)


def _preview(job: ClaimedJob, scratch: Path) -> PreviewOutcome:
    analysis = load_analysis(job.fetch(1, scratch / "analysis"))
    if analysis.header is None or analysis.topic is None:
        return PreviewOutcome(reason=analysis.reason)
    try:
        image, answer = _loaded(job.fetch(0, scratch / "input"), analysis.header), analysis.answers[analysis.topic]
        outcome = analyses.analyser_type(analysis.topic).preview(image, answer, scratch / "picture")
    except NotSearchedError as error:
        return PreviewOutcome(reason=error.reason)
    if outcome.reason is None:
        job.upload(0, scratch / "picture")
    if outcome.placing:
        job.upload(1, levels_beside(scratch / "picture"))
    return outcome


def _study(job: ClaimedJob, order: StudyJob, scratch: Path) -> StudyOutcome:
    """Make a study's results from its images' analysis files, unless some must first be analysed again."""
    members = [_member(job, image, job.fetch(i, scratch / str(i))) for i, image in enumerate(order.images)]
    if outdated := [place for place in _outdated(job, members) if order.images[place].can_be_redone]:
        return StudyOutcome(results=[], outdated=outdated)
    members = filed_together(members, order.precedence, case_key=order.case_key, issuer=order.issuer)
    reasons = [member.analysis.reason for member in pipeline.set_aside(members)]
    set_aside = {n: reason for n, reason in enumerate(reasons) if reason and reason != members[n].analysis.reason}
    signed = list(members)
    for place, signing in enumerate(order.signings, start=len(members)):
        source, target = job.fetch(place, scratch / f"input-{place}"), scratch / f"signed-{place}"
        signed[signing.image] = _signed(job, source, members[signing.image].analysis, signing, target)
    results, worklist = _make_results(job, order, members, signed, scratch)
    records = [member.analysis.header.patient_and_study for member in members if member.analysis.header]
    records += [image.header["patient_and_study"] for image in order.unsearched if image.header]
    return StudyOutcome(
        results=results,
        set_aside=set_aside,
        signed=_measured(job, signed[order.signings[0].image].analysis) if order.signings else None,
        filed_under=next(iter(records), None),
        worklist=worklist,
    )


def _make_results(
    job: ClaimedJob, order: StudyJob, members: list[Member[Analysis]], signed: list[Member[Analysis]], scratch: Path
) -> tuple[list[ResultEntry], dict[str, WorklistFlag]]:
    """Make and upload each topic's results. Return their entries, and the worklist flags by topic.

    `signed` is `members` with each signed photograph as its reviewer left it.
    """
    entries: list[Future[ResultEntry]] = []
    flags = {}
    stays_signed = order.is_signed and not order.signings
    # Compressing and uploading release Python's lock, so they run beside the making of the next result.
    with ThreadPoolExecutor(2) as beside:
        for topic, spec in analyses.specs().items():
            is_skipped = stays_signed if spec.is_reviewed else order.is_only_fetched
            if is_skipped:
                continue
            reported = signed if spec.is_reviewed else members
            for result in pipeline.study_results(
                reported,
                revision=order.revision,
                predecessors=order.predecessors,
                topics=[topic],
                kinds=job.claim.setup.kinds,
                stale_topics=order.stale_topics,
                unsearched=order.unsearched,
            ):
                if len(entries) >= _MOST_WAITING_RESULTS:
                    entries[-_MOST_WAITING_RESULTS].result()
                entries.append(beside.submit(_hand_in, job, len(entries), result, reported, scratch))
                if result.flag:
                    flags[topic] = result.flag
    return [entry.result() for entry in entries], flags


def _hand_in(
    job: ClaimedJob, index: int, result: Result, members: list[Member[Analysis]], scratch: Path
) -> ResultEntry:
    file = scratch / f"result-{index}"
    entry = pipeline.write_result(result, file)
    job.upload(index, file)
    file.unlink()
    return entry.model_copy(update={"sources": _sources(result, members)})


def _member(job: ClaimedJob, image: StudyImage, file: Path) -> Member[Analysis]:
    if image.failure:
        return Member(pipeline.unsearched(file, image.failure, _analysers(job)), file, image.is_new)
    return Member(load_analysis(file), file, image.is_new, image.was_set_aside)


def _outdated(job: ClaimedJob, members: list[Member[Analysis]]) -> list[int]:
    """Return the places of the images to analyse again, so that no report mixes two models or settings.

    If all of a topic's answers are alike, they stand, even if the settings have changed since. A reviewed topic reports
    one image's answer, so it cannot mix any.
    """
    places: set[int] = set()
    for analyser in _analysers(job):
        answers = {place: member.analysis.answers.get(analyser.spec.topic) for place, member in enumerate(members)}
        used = {place: answer.algorithm for place, answer in answers.items() if answer and answer.header}
        if len({*used.values()}) > 1 and not analyser.spec.is_reviewed:
            places |= {place for place, algorithm in used.items() if algorithm != analyser.algorithm}
    return sorted(places)


def _sources(result: Result, members: list[Member[Analysis]]) -> list[int]:
    """Return the places of the images that a result speaks of."""
    if result.member:
        return [index for index, member in enumerate(members) if member.file == result.member.file]
    return [index for index, member in enumerate(members) if result.topic in member.analysis.answers]


def _signed(job: ClaimedJob, source: Path, analysis: Analysis, signing: Signing, target: Path) -> Member[Analysis]:
    """Return the image as its reviewer signed it, with a new analysis file."""
    assert analysis.header is not None
    ((topic, analyser),) = _reviewed(job, analysis).items()
    answer, picture = analyser.sign(_loaded(source, analysis.header), analysis.answers[topic], signing.review)
    signed = analysis.with_answer(answer)
    save_analysis(target, signed, {} if picture is None else {topic: picture})
    return Member(signed, target)


def _measured(job: ClaimedJob, analysis: Analysis) -> Measured | None:
    reviewed = _reviewed(job, analysis)
    return next((analyser.measured(analysis.answers[topic]) for topic, analyser in reviewed.items()), None)


def _reviewed(job: ClaimedJob, analysis: Analysis) -> dict[str, ReviewedAnalyser[Any]]:
    analysers = {analyser.spec.topic: analyser for analyser in _analysers(job)}
    return {topic: analyser for topic in analysis.answers if isinstance(analyser := analysers[topic], ReviewedAnalyser)}


def _loaded(source: Path, header: Header) -> LoadedImage:
    return LoadedImage(source, read_until(source, BEFORE_PIXELS), header)
