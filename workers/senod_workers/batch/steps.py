"""The steps of a study that read pixels. `senod analyze` runs them in other processes, in a scratch folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import PIL.Image
from PIL.PngImagePlugin import PngInfo
from pydicom import Dataset

from senod_workers import analyses, pipeline
from senod_workers.aesthetics import landmark_file
from senod_workers.aesthetics.answer import PhotographAnswer
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.aesthetics.posing import facing
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.analysis_file import Analysis, load_analysis
from senod_workers.batch.discovery import InputFile, read_start
from senod_workers.batch.grouping import StudyInputs
from senod_workers.batch.options import Options
from senod_workers.batch.outcome import AnalysedStudy, describe_study
from senod_workers.contract import Kind, Unsearched
from senod_workers.images.fingerprint import likeness
from senod_workers.images.headers import BEFORE_PIXELS, file_digest, side_and_view, tidy_header
from senod_workers.images.photographs import OWN_MARK, is_photograph, read_photograph
from senod_workers.images.same_person import changed_details
from senod_workers.images.xray import is_grey_picture, mammogram_stand_in, read_grey_picture
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS
from senod_workers.reasons import NotSearchedError, Reason
from senod_workers.reports.patient_record import filed_together
from senod_workers.topics.study import Member, Result


@dataclass(frozen=True)
class ImageFiles:
    """The file of one image, and the working files of its analysis."""

    file: Path
    analysis_file: Path
    lost: Reason | None = None
    """Why there is no analysis file."""

    @property
    def stand_in(self) -> Path:
        """The DICOM file that is analysed in place of a grey picture. No other image has one."""
        return self.analysis_file.with_suffix(".dcm")

    @property
    def readable(self) -> Path:
        """The file that the pipeline reads."""
        return self.stand_in if self.stand_in.exists() else self.file


def judge_copies(files: Mapping[str, InputFile]) -> dict[str, Reason]:
    """Return why each of these files with one UID is left out, by its digest. The first that decodes stands for all."""
    likenesses = {digest: likeness(Path(file.path)) for digest, file in files.items()}
    decoded = [digest for digest, each in likenesses.items() if each and each.pixels]
    first = next(iter(decoded or files))

    def is_repeat(digest: str) -> bool:
        known, new = files[first].filing, files[digest].filing
        assert known is not None and new is not None
        return digest in decoded and likenesses[digest] == likenesses[first] and not changed_details(known, new)

    return {digest: Reason.DUPLICATE if is_repeat(digest) else Reason.CONFLICT for digest in files if digest != first}


def analyse_image(source: ImageFiles, options: Options) -> Reason | None:
    """Write the image's analysis file, or return why there is none."""
    pipeline.use_one_core()
    if options.spacing_mm and is_grey_picture(source.file):
        digest = file_digest(source.file)
        mammogram_stand_in(digest).save_as(source.stand_in, enforce_file_format=True)  # for the report of a failure
        try:
            dataset = mammogram_stand_in(digest, read_grey_picture(source.file))
        except NotSearchedError as error:
            return error.reason
        dataset.save_as(source.stand_in, enforce_file_format=True)
    pipeline.analyse_image(source.readable, source.analysis_file, options.analysers, spacing_mm=options.spacing_mm)
    return None


def outcome_only(study: StudyInputs, sources: Sequence[ImageFiles], options: Options) -> AnalysedStudy:
    """Return what became of a study for the tables without identifiers, and write nothing."""
    members = pipeline.set_aside([_member(source, options) for source in sources])
    outcome = describe_study(members, [*_unsearched(study)], {})
    return replace(outcome, images=tuple(replace(image, device=None, month=None) for image in outcome.images))


def write_results(
    study: StudyInputs, sources: Sequence[ImageFiles], options: Options, name: str, folder: Path
) -> AnalysedStudy:
    """Write a study's results, previews and landmarks. Their names hold hashes, sides and views only."""
    members = [_member(source, options) for source in sources]
    precedence = sorted(range(len(members)), key=lambda index: members[index].analysis.digest)  # not by their paths
    members = filed_together(members, precedence, case_key=study.key, issuer=study.issuer)
    unsearched = [*_unsearched(study)]
    reports: dict[str, str] = {}
    outputs: dict[Path, dict[str, str]] = defaultdict(dict)
    for result in pipeline.study_results(members, revision=1, predecessors={}, unsearched=unsearched):
        written = _write(result, name, folder)
        if result.member is None or result.topic not in (CALCIFICATIONS, AESTHETICS):
            written = {f"{result.topic}_{kind}": file for kind, file in written.items()}
        (outputs[result.member.file] if result.member else reports).update(written)
    members = pipeline.set_aside(members)
    for member in members:  # an exam with no mark has one overlay, which stands for each view's
        search = member.analysis.answer(MammogramAnswer)
        if search and search.findings and Kind.OVERLAY not in outputs[member.file]:
            outputs[member.file] |= {kind: reports[f"{CALCIFICATIONS}_{kind}"] for kind in ("overlay", "preview")}
    return replace(
        describe_study(members, unsearched, outputs),
        report=reports.pop(f"{CALCIFICATIONS}_{Kind.REPORT}", None),
        aesthetic_report=reports.pop(f"{AESTHETICS}_{Kind.REPORT}", None),
        other_reports=reports,
    )


def _member(source: ImageFiles, options: Options) -> Member[Analysis]:
    """Return the image as a member of its study, with its analysis or with one that says why it has none."""
    if source.lost:
        analysis = pipeline.unsearched(source.readable, source.lost, options.analysers)
    else:
        analysis = load_analysis(source.analysis_file)
    if source.readable != source.file:  # results and tables go by the user's file
        digest = file_digest(source.file)
        answers = {topic: replace(answer, digest=digest) for topic, answer in analysis.answers.items()}
        analysis = replace(analysis, digest=digest, answers=answers)
    return Member(analysis, source.analysis_file)


def _unsearched(study: StudyInputs) -> Iterator[Unsearched]:
    """Yield each breast X-ray that the study holds and that was left out, once however many copies it has."""
    told = set()
    for file in study.unsearched:
        assert file.reason is not None
        view = None
        with suppress(NotSearchedError, OSError):
            if is_photograph(dataset := read_start(Path(file.path), BEFORE_PIXELS)):
                continue
            view = side_and_view(dataset)
        if (file.sop_instance_uid, view) not in told:
            told.add((file.sop_instance_uid, view))
            yield Unsearched(reason=file.reason, view=view)


def _write(result: Result, study_name: str, folder: Path) -> dict[str, str]:
    """Write a result with any preview and landmarks, and return the names of the files by their kinds."""
    answer = result.member.analysis if result.member else None
    topic_word = analyses.specs()[result.topic].file_word
    words: list[str | None] = [study_name, result.topic if topic_word is None else topic_word]
    if answer and answer.header:
        words += [answer.header.side, answer.header.view]
    if answer:
        words.append(answer.digest[:8])
    stem = "-".join(filter(None, words))
    path = folder / f"{stem}-{result.kind}.dcm"
    written = {result.kind.value: path.name}
    if result.kind is Kind.OVERLAY:
        written["preview"] = write_preview(result.dataset, path).name
    pipeline.write_result(result, path)
    if isinstance(answer, PhotographAnswer) and answer.graded:
        written["landmarks"] = stem + landmark_file.SUFFIX
        landmark_file.write_landmarks(answer.graded.landmarks, folder / written["landmarks"])
    return written


def write_preview(overlay: Dataset, beside: Path) -> Path:
    """Write the overlay's picture next to the file `beside`, marked as senod's own, and return its path."""
    path, mark = beside.with_suffix(".png"), PngInfo()
    mark.add_text(*OWN_MARK)
    PIL.Image.fromarray(overlay.pixel_array).save(path, compress_level=1, pnginfo=mark)
    return path


def check_landmarks_fit(options: Options, images: Iterable[InputFile]) -> str | None:
    """Return why the options' landmarks cannot be used, if so. A damaged photograph is left to fail in its analysis."""
    landmarks, photographs = options.grader.landmarks, dict[str, list[Path]]()
    assert landmarks is not None
    for image in images:
        if options.spacing_mm and is_grey_picture(Path(image.path)):
            continue
        with suppress(NotSearchedError):
            if is_photograph(read_start(Path(image.path), BEFORE_PIXELS)):
                photographs.setdefault(image.sop_instance_uid, []).append(Path(image.path))
    if len(photographs) != 1:
        return f"--landmarks needs exactly one photograph, and there are {len(photographs)}"
    ((path, *_),) = photographs.values()
    try:
        with suppress(NotSearchedError):
            dataset = read_start(path, BEFORE_PIXELS)
            facing(read_photograph(path, dataset, tidy_header(dataset)), landmarks)
    except LandmarkError as error:
        return str(error)
    return None
