"""What senod asks of an archive, and the searches that C-FIND and QIDO-RS share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Literal, Protocol

from pydicom import Dataset
from pydicom.uid import BreastTomosynthesisImageStorage

from senod.context import Context
from senod.delivery import NO_STUDY_UID, PeerError, Setback
from senod.intake.incoming import Incoming
from senod.reasons import FetchTrouble
from senod_workers import analyses
from senod_workers.images import headers

Level = Literal["STUDY", "SERIES", "IMAGE"]
Keys = dict[str, str]
"""The value to match for each attribute's keyword. An empty one asks for the attribute."""

MOST_MATCHES_A_STUDY = 5000
"""Of series, or of images in one series. A tomosynthesis exam stored slice by slice has a few hundred."""
SMALLEST_SILENT_LIMIT = 5
"""An answer with fewer matches is taken to be whole, unless the archive says otherwise. Real limits are 50 and up."""

PATIENT_KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex")
_STUDY_KEYWORDS = ("StudyInstanceUID", "StudyDate", "AccessionNumber", "NumberOfStudyRelatedInstances")
_SERIES_KEYWORDS = ("SeriesInstanceUID", "Modality", "BodyPartExamined", "Laterality")
_SERIES_COUNT = "NumberOfSeriesRelatedInstances"
_IMAGE_KEYWORDS = ("SOPInstanceUID", "SOPClassUID", "NumberOfFrames", "ImageLaterality", "ViewPosition")


@dataclass(frozen=True)
class Query:
    """Which studies are wanted. What is left empty matches all."""

    days: tuple[date, date] | None = None
    """The first and the last."""
    minutes: range | None = None
    """Of the day, counted from midnight."""
    modality: str = ""
    accession: str = ""
    patient_id: str = ""
    """Both may hold the wildcard `*`."""
    patient_name: str = ""
    study_uid: str = ""


NO_STUDY = Query(study_uid=NO_STUDY_UID)
"""Matches nothing, so an archive that answers any query answers this one."""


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
    modalities: tuple[str, ...] = ()
    """Of its series, if the archive says."""

    @property
    def details(self) -> str:
        """Its accession number and patient as one text, which changes if the study is corrected."""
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
    """Its listed attributes, such as its side, as one text, which changes if the image is corrected."""


class TooManyMatchesError(Exception):
    """An answer of the archive is known to lack matches."""


class FetchIntake(Protocol):
    """Where the images of a retrieved study go."""

    context: Context

    def wants(self, image: ImageRecord) -> bool:
        """Return whether to retrieve the image. It may raise, to end the retrieval."""

    def take(self, incoming: Incoming) -> bool:
        """Enter an image that has arrived, and return whether it is safe."""


class ArchiveClient(ABC):
    """One PACS. Every method raises `PeerError` if it does not answer as it should."""

    def __init__(self, modalities: Sequence[str]) -> None:
        self._modalities = modalities

    @abstractmethod
    def search(self, level: Level, keys: Keys) -> Iterator[Dataset]:
        """Yield the matches of one query, and then raise `TooManyMatchesError` if the archive says that it has more."""

    @abstractmethod
    def download(self, images: Sequence[ImageRecord], into: FetchIntake) -> None:
        """Bring each of the images that `into` wants, one at a time."""

    def check(self) -> None:
        """Make sure that the archive answers, retrieving nothing."""
        await_answer(self.find(NO_STUDY))

    def find(self, query: Query) -> Iterator[StudyRecord]:
        """Yield what one query gives. The archive may ignore a key or cut its answer: `listing` allows for both."""
        is_whole = True
        for match in self.search("STUDY", _study_keys(query)):
            if uid := text_of(match, "StudyInstanceUID"):
                patient = Dataset()
                patient.update({tag: element for tag, element in match.items() if tag.group == 0x0010})
                yield StudyRecord(
                    uid,
                    day_of(match, "StudyDate"),
                    text_of(match, "AccessionNumber"),
                    _count(match, "NumberOfStudyRelatedInstances"),
                    patient,
                    tuple(re.findall(r"\w+", text_of(match, "ModalitiesInStudy"))),
                )
            else:
                is_whole = False
        if not is_whole:
            raise TooManyMatchesError

    def retrieve(self, study: StudyRecord, into: FetchIntake) -> None:
        """Bring the breast images of a study, and nothing else of it. Then raise if the archive hides some."""
        images, is_whole = self.breast_images(study)
        if images:
            self.download(images, into)
        if not is_whole:
            raise TooManyMatchesError

    def breast_images(self, study: StudyRecord) -> tuple[list[ImageRecord], bool]:
        """Return the images of a study that senod may analyse, and whether the archive has listed them all."""
        in_study = {"StudyInstanceUID": study.uid}
        found = []
        all_series, is_whole = self._all("SERIES", in_study, (*_SERIES_KEYWORDS, _SERIES_COUNT))
        counts = [_count(series, _SERIES_COUNT) for series in all_series]
        if None not in counts:
            is_whole &= not _is_cut(all_series, sum(filter(None, counts)), study.instances)
        for series in filter(self._may_show_breasts, all_series):
            series_uid = text_of(series, "SeriesInstanceUID")
            images, has_all = self._all("IMAGE", in_study | {"SeriesInstanceUID": series_uid}, _IMAGE_KEYWORDS)
            is_whole &= has_all and not _is_cut(images, len(images), _count(series, _SERIES_COUNT))
            for image in images:
                uid, sop_class = text_of(image, "SOPInstanceUID"), text_of(image, "SOPClassUID")
                if _is_analysed(sop_class, text_of(image, "NumberOfFrames")):
                    details = f"{_joined(series, _SERIES_KEYWORDS)}\\{_joined(image, _IMAGE_KEYWORDS)}"
                    found.append(ImageRecord(study.uid, series_uid, uid, sop_class, details))
        return found, is_whole

    def _may_show_breasts(self, series: Dataset) -> bool:
        modality = text_of(series, "Modality")
        is_breast = modality == "MG" or text_of(series, "BodyPartExamined").upper() in ("", "BREAST")
        return is_breast and modality in ("", *self._modalities)

    def _all(self, level: Level, within: Keys, keywords: Sequence[str]) -> tuple[list[Dataset], bool]:
        """Return the matches that have a UID, which is the first of `keywords`, and whether they are all."""
        matches: list[Dataset] = []
        try:
            matches.extend(islice(self.search(level, within | dict.fromkeys(keywords, "")), MOST_MATCHES_A_STUDY + 1))
            is_whole = len(matches) <= MOST_MATCHES_A_STUDY
        except TooManyMatchesError:
            is_whole = False
        usable = [match for match in matches if text_of(match, keywords[0])]
        return usable, is_whole and len(usable) == len(matches)


def bring_each(images: Sequence[ImageRecord], into: FetchIntake, bring: Callable[[ImageRecord], bool]) -> None:
    """Call `bring` for each image that is wanted, and raise `PeerError` if one has not come.

    An image that the archive has lost does not keep the others back. An outage or a hang does.
    """
    failures = []
    for image in filter(into.wants, images):
        try:
            if not bring(image):
                failures.append(PeerError(FetchTrouble.NOT_RETRIEVED))
        except PeerError as error:
            if not is_refusal(error):
                raise
            failures.append(error)
    if failures:
        raise failures[0]


def await_answer(matches: Iterable[object]) -> None:
    """Run a search only to learn that it is answered, or raise `PeerError`. An answer that is cut short is one too."""
    with suppress(TooManyMatchesError):
        next(iter(matches), None)


def is_refusal(error: PeerError) -> bool:
    """Return whether the archive is there and has failed this one request, so that another may fare better."""
    return not error.is_outage and error.setback is not Setback.TIMED_OUT


def is_refused(request: Callable[[], object]) -> bool:
    """Make a request, and return whether it meets a refusal. An outage or a hang still raises `PeerError`."""
    try:
        request()
    except PeerError as error:
        if not is_refusal(error):
            raise
        return True
    return False


def check_literal(value: str, longest: int) -> str:
    """Return typed text without its outer spaces, or raise `ValueError` if a query would not take it literally."""
    value = value.strip()
    if not (0 < len(value) <= longest and value.isprintable()) or set(value) & set("*?\\"):
        raise ValueError(f"must have 1 to {longest} characters, and none of * ? \\")
    return value


def text_of(dataset: Dataset, keyword: str) -> str:
    """Return an attribute of a match as text, or an empty one. In JSON it may come with line breaks around it."""
    return headers.text(dataset, keyword).strip()


def day_of(dataset: Dataset, keyword: str) -> date | None:
    """Return a date of a match, or None if it has no valid one."""
    try:
        return date.fromisoformat(re.sub(r"\D", "", text_of(dataset, keyword)))
    except ValueError:
        return None


def _count(dataset: Dataset, keyword: str) -> int | None:
    count = text_of(dataset, keyword)
    return int(count) if count.isdecimal() else None


def _is_cut(matches: Sequence[Dataset], listed: int, stated: int | None) -> bool:
    """Return whether an answer holds fewer objects than the archive counts. With few matches, the count is wrong."""
    return len(matches) >= SMALLEST_SILENT_LIMIT and stated is not None and listed < stated


def _joined(dataset: Dataset, keywords: Sequence[str]) -> str:
    return "\\".join(text_of(dataset, keyword) for keyword in keywords)


def _is_analysed(sop_class: str, frames: str) -> bool:
    """Return whether an image may be one that senod analyses. An archive need give neither of the two."""
    is_flat = frames == "1" or (not frames and sop_class != BreastTomosynthesisImageStorage)
    return is_flat and (not sop_class or sop_class in analyses.input_classes())


def _study_keys(query: Query) -> Keys:
    keys = dict.fromkeys((*_STUDY_KEYWORDS, *PATIENT_KEYWORDS), "")
    if query.days:
        keys["StudyDate"] = "-".join(dict.fromkeys(day.isoformat().replace("-", "") for day in query.days))
    if query.minutes:
        first, last = ("{:02}{:02}".format(*divmod(minute, 60)) for minute in (query.minutes[0], query.minutes[-1]))
        keys["StudyTime"] = f"{first}00-{last}59.999"
    if query.days or query.modality:
        keys["ModalitiesInStudy"] = query.modality
    patient = {"PatientID": query.patient_id, "PatientName": query.patient_name}
    return keys | patient | {"AccessionNumber": query.accession, "StudyInstanceUID": query.study_uid}
