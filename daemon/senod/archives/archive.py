"""What senod asks of an archive, and the searches that C-FIND and QIDO-RS share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal, Protocol

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.uid import BreastTomosynthesisImageStorage

from senod.context import Context
from senod.delivery.transport import PeerError, Setback
from senod.intake.incoming import Incoming
from senod.reasons import FetchTrouble
from senod_workers import analyses

Level = Literal["STUDY", "SERIES", "IMAGE"]
Keys = dict[str, str]
"""The value to match for each attribute's keyword. An empty one asks for the attribute."""
Search = Callable[[Level, Keys], Iterator[Dataset]]

MOST_MATCHES_A_STUDY = 5000
"""Of series, or of images in one series. A tomosynthesis exam stored slice by slice has a few hundred."""

PATIENT_KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex")
_STUDY_KEYWORDS = ("StudyInstanceUID", "StudyDate", "AccessionNumber", "NumberOfStudyRelatedInstances")
_SERIES_KEYWORDS = ("SeriesInstanceUID", "Modality", "BodyPartExamined", "Laterality")
_IMAGE_KEYWORDS = ("SOPInstanceUID", "SOPClassUID", "NumberOfFrames", "ImageLaterality", "ViewPosition")


@dataclass(frozen=True)
class Query:
    """Which studies are wanted. What is left empty matches all."""

    days: tuple[date, date] | None = None
    """The first and the last."""
    hour: int | None = None
    modality: str = ""
    accession: str = ""
    patient_id: str = ""
    patient_id_prefix: str = ""


@dataclass(frozen=True)
class StudyRecord:
    """A study as an archive lists it."""

    uid: str
    day: date | None = None
    accession: str = ""
    instances: int | None = None
    """How many objects the archive has of it, if it says."""
    patient: Dataset | None = None
    """Those of `PATIENT_KEYWORDS` that the archive gives."""

    @property
    def details(self) -> str:
        """What a correction of the study would change in this record."""
        return f"{self.accession}\\{_joined(self.patient or Dataset(), PATIENT_KEYWORDS)}"


@dataclass(frozen=True)
class ImageRecord:
    """An image as an archive lists it."""

    study_uid: str
    series_uid: str
    uid: str
    sop_class_uid: str
    """Empty if the archive does not say."""
    details: str = ""
    """What a correction of the image would change in its record, such as its side."""


class TooManyMatchesError(Exception):
    """The archive has said that its answer is cut short."""


class Intake(Protocol):
    """Where the images of a retrieved study go."""

    context: Context

    def wants(self, image: ImageRecord) -> bool:
        """Return whether to retrieve the image. It may raise, to end the retrieval."""

    def take(self, incoming: Incoming) -> bool:
        """Enter an image that has arrived, and return whether it is safe."""


class Archive(ABC):
    """One PACS. Every method raises `PeerError` if it does not answer as it should."""

    def __init__(self, modalities: Sequence[str]) -> None:
        self._modalities = modalities

    @abstractmethod
    def search(self, level: Level, keys: Keys) -> Iterator[Dataset]:
        """Yield the matches of one query, and then raise `TooManyMatchesError` if the archive says that it has more."""

    @abstractmethod
    def download(self, images: Sequence[ImageRecord], into: Intake) -> None:
        """Bring each of the images that `into` wants, one at a time."""

    @abstractmethod
    def check(self) -> str:
        """Say how the archive answers, retrieving nothing."""

    def find(self, query: Query) -> Iterator[StudyRecord]:
        """Yield what one query gives. A server may ignore a key, or cut its answer short: `paging` deals with both."""
        for match in self.search("STUDY", _study_keys(query)):
            if uid := text(match, "StudyInstanceUID"):
                count, patient = text(match, "NumberOfStudyRelatedInstances"), Dataset()
                patient.update({tag: element for tag, element in match.items() if tag.group == 0x0010})
                instances = int(count) if count.isdecimal() else None
                yield StudyRecord(uid, day_of(match, "StudyDate"), text(match, "AccessionNumber"), instances, patient)

    def retrieve(self, study: StudyRecord, into: Intake) -> None:
        """Bring the breast images of a study, and nothing else of it."""
        if images := list(self._breast_images(study.uid)):
            self.download(images, into)

    def _breast_images(self, study_uid: str) -> Iterator[ImageRecord]:
        study = {"StudyInstanceUID": study_uid}
        for series in self._all("SERIES", study | dict.fromkeys(_SERIES_KEYWORDS, "")):
            modality, series_uid = text(series, "Modality"), text(series, "SeriesInstanceUID")
            is_breast = modality == "MG" or text(series, "BodyPartExamined").upper() in ("", "BREAST")
            if series_uid and modality in self._modalities and is_breast:
                wanted = dict.fromkeys(_IMAGE_KEYWORDS, "")
                for image in self._all("IMAGE", study | {"SeriesInstanceUID": series_uid} | wanted):
                    if _is_analysed(sop_class := text(image, "SOPClassUID"), text(image, "NumberOfFrames")):
                        details = f"{_joined(series, _SERIES_KEYWORDS)}\\{_joined(image, _IMAGE_KEYWORDS)}"
                        yield ImageRecord(study_uid, series_uid, text(image, "SOPInstanceUID"), sop_class, details)

    def _all(self, level: Level, keys: Keys) -> list[Dataset]:
        matches = []
        for match in self.search(level, keys):
            matches.append(match)
            if len(matches) > MOST_MATCHES_A_STUDY:
                raise TooManyMatchesError
        return matches


def bring_each(images: Sequence[ImageRecord], into: Intake, bring: Callable[[ImageRecord], bool]) -> None:
    """Call `bring` for each image that is wanted, and raise `PeerError` if one has not come.

    An image that the archive has lost does not keep the others back. An outage or a hang does.
    """
    failures = []
    for image in filter(into.wants, images):
        try:
            if not bring(image):
                failures.append(PeerError(FetchTrouble.NOT_RETRIEVED))
        except PeerError as error:
            if error.is_outage or error.setback is Setback.TIMED_OUT:
                raise
            failures.append(error)
    if failures:
        raise failures[0]


def check_literal(value: str, longest: int) -> str:
    """Return typed text without its outer spaces, or raise `ValueError` if a query would not take it literally."""
    value = value.strip()
    if not (0 < len(value) <= longest and value.isprintable()) or set(value) & set("*?\\"):
        raise ValueError(f"must have 1 to {longest} characters, and none of * ? \\")
    return value


def text(dataset: Dataset, keyword: str) -> str:
    """Return an attribute of a match as text, which is empty if it is absent or cannot be read."""
    with suppress(Exception):  # a damaged value raises anything
        value = dataset.get(keyword)
        return (
            "\\".join(map(str, value)) if isinstance(value, MultiValue) else "" if value is None else str(value).strip()
        )
    return ""


def day_of(dataset: Dataset, keyword: str) -> date | None:
    """Return a date of a match, or None if it has no valid one."""
    try:
        return date.fromisoformat(re.sub(r"\D", "", text(dataset, keyword)))
    except ValueError:
        return None


def _joined(dataset: Dataset, keywords: Sequence[str]) -> str:
    return "\\".join(text(dataset, keyword) for keyword in keywords)


def _is_analysed(sop_class: str, frames: str) -> bool:
    """Return whether an image may be one that senod analyses. An archive need give neither of the two."""
    is_flat = frames == "1" or (not frames and sop_class != BreastTomosynthesisImageStorage)
    return is_flat and (not sop_class or sop_class in analyses.input_classes())


def _study_keys(query: Query) -> Keys:
    keys = dict.fromkeys((*_STUDY_KEYWORDS, *PATIENT_KEYWORDS), "")
    if query.days:
        keys["StudyDate"] = "-".join(dict.fromkeys(day.isoformat().replace("-", "") for day in query.days))
    if query.hour is not None:
        keys["StudyTime"] = f"{query.hour:02}0000-{query.hour:02}5959.999"
    if query.modality:
        keys["ModalitiesInStudy"] = query.modality
    patient_id = f"{query.patient_id_prefix}*" if query.patient_id_prefix else query.patient_id
    return keys | {"AccessionNumber": query.accession, "PatientID": patient_id}
