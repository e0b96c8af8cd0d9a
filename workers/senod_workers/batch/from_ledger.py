"""Turn the analysis files that a daemon has stored into entries for the tables."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

from senod_workers.analysis_file import Analysis, load_analysis
from senod_workers.batch.outcome import FileOutcome, InputRecord, NumberedStudy, StudyNames, Versions, describe_study
from senod_workers.contract import OperatingPoint, Unsearched
from senod_workers.pipeline import set_aside
from senod_workers.reasons import Reason
from senod_workers.topics.study import Member

_STUDY_UID = "0020000D"


@dataclass(frozen=True)
class LedgerImage:
    """One image of a case."""

    sop_instance_uid: str | None
    view: str | None
    """Side and view, such as `L MLO`."""
    analysis_file: Path | None
    reason: Reason | None
    """Why it has no analysis file, if it has none."""


@dataclass(frozen=True)
class LedgerCase:
    """One case, without its photographs."""

    names: StudyNames
    """The study's UID may be left empty, for the analysis files to give."""
    issuer: str
    images: Sequence[LedgerImage]


def entries_of(cases: Iterable[LedgerCase]) -> Iterator[InputRecord]:
    """Yield an entry for each image, reading one case's analyses at a time. The accession number stands for a path."""
    patients: dict[tuple[str, str], int] = {}
    for number, case in enumerate(cases, start=1):
        members = dict(_members(case.images))
        chosen = set_aside([*members.values()])
        lost = [Unsearched(reason=_why_lost(image), view=image.view) for image in case.images if image not in members]
        described = describe_study(chosen, lost, {})
        outcomes = dict(zip(members, described.images, strict=True))
        patient = case.names.patient_id, case.issuer
        study = NumberedStudy(
            id="",
            number=number,
            patient_number=patients.setdefault(patient, len(patients) + 1) if case.names.patient_id else None,
            outcome=described,
            names=case.names._replace(study_uid=case.names.study_uid or _study_uid(chosen)),
        )
        for image in case.images:
            outcome = outcomes.get(image) or _lost(image)
            versions = _versions(members[image].analysis) if image in members else None
            yield InputRecord(case.names.accession, outcome, study, image.sop_instance_uid, versions)


def _members(images: Sequence[LedgerImage]) -> Iterator[tuple[LedgerImage, Member[Analysis]]]:
    for image in images:
        if image.analysis_file:
            with suppress(FileNotFoundError, BadZipFile):
                yield image, Member(load_analysis(image.analysis_file), image.analysis_file)


def _why_lost(image: LedgerImage) -> Reason:
    return image.reason or Reason.CANNOT_OPEN


def _lost(image: LedgerImage) -> FileOutcome:
    """Describe an image that has no analysis. One that was passed over as a kind of mammogram is known to be one."""
    outcome = FileOutcome(None, _why_lost(image), is_photograph=None if _why_lost(image).is_failure else False)
    side, _, view = (image.view or "").partition(" ")
    return replace(outcome, side=side or None, view=view or None)


def _study_uid(members: Sequence[Member[Analysis]]) -> str:
    headers = (member.analysis.header for member in members)
    return next(("".join(header.patient_and_study[_STUDY_UID]["Value"]) for header in headers if header), "")


def _versions(analysis: Analysis) -> Versions | None:
    """Return what analysed an image. Its answer's `algorithm` says that, such as `0.1.0, model 2-1a2b3c balanced`."""
    if analysis.topic is None:
        return None
    senod, _, model = analysis.answers[analysis.topic].algorithm.partition(", model ")
    name, _, point = model.rpartition(" ")
    return Versions(senod, name, point) if point in tuple(OperatingPoint) else Versions(senod, model, None)
