"""Group files into studies.

The case key and the comparisons in `images.same_person` are those that the daemon uses. A folder has no senders and no
order of arrival, so nothing in it counts as a correction.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from senod_workers.batch.discovery import InputFile
from senod_workers.images.same_person import is_same_person
from senod_workers.reasons import Reason


@dataclass(frozen=True)
class StudyInputs:
    """The files of one study of one patient."""

    key: str
    """The case key, with `issuer` in it."""
    issuer: str
    """The Issuer of Patient ID, which only some of the files may name."""
    images: list[InputFile] = field(default_factory=list)
    """Copies of one image are among them, for the study's analysis to tell apart."""
    unsearched: list[InputFile] = field(default_factory=list)
    """The images that its report must list as left out, since another study has their UID."""

    @property
    def has_two_patients(self) -> bool:
        """Whether the images name different people, so that no report could be filed under the right one."""
        filings = {file.filing for file in self.images if file.filing}
        return not all(is_same_person(*pair) for pair in combinations(filings, 2))


def group_into_studies(files: Sequence[InputFile]) -> tuple[list[StudyInputs], list[InputFile]]:
    """Return each study that has an image to analyse, and all files that are no such image.

    A file that names no issuer belongs with those that do, unless they name more than one.
    """
    issuers = defaultdict(set)
    for file in files:
        if file.identity and file.identity.issuer:
            issuers[file.identity.key_under("")].add(file.identity.issuer)
    studies: dict[str, StudyInputs] = {}
    study_of: dict[str, str] = {}
    others = []
    for file in files:
        if file.identity is None:
            others.append(file)
            continue
        named = issuers[file.identity.key_under("")]
        issuer = next(iter(named)) if len(named) == 1 else file.identity.issuer
        key = file.identity.key_under(issuer)
        study = studies.setdefault(key, StudyInputs(key, issuer))
        if study_of.setdefault(file.sop_instance_uid, key) == key:
            study.images.append(file)
        else:
            others.append(replace(file, reason=Reason.CONFLICT))
            study.unsearched.append(others[-1])
    unseen = [image for dicomdir in others for image in dicomdir.listed if image.sop_instance_uid not in study_of]
    with_images = [study for study in studies.values() if study.images]
    if unseen:
        others = _with_missing(others, unseen, files)
    return with_images, others


def _with_missing(others: list[InputFile], unseen: list[InputFile], files: Iterable[InputFile]) -> list[InputFile]:
    """Return `others` with the images that a DICOMDIR lists and that were not found.

    A listed file that is no DICOM counts as a ruined image, and not as a stray.
    An image at the listed path counts whatever its UID, since anonymisers leave the index as it was.
    """
    missing = {_on_disc(image.path): image for image in unseen}
    ruined = set()
    for file in files:
        if missing.pop(_on_disc(file.path), None) and file.reason is Reason.NOT_DICOM:
            ruined.add(file.path)
    return [*(InputFile(f.path, Reason.UNREADABLE) if f.path in ruined else f for f in others), *missing.values()]


def _on_disc(path: str) -> str:
    """Return a path without its letter case or ISO 9660 version, in which systems differ when they show a disc."""
    return os.path.normpath(path).casefold().removesuffix(";1").removesuffix(".")
