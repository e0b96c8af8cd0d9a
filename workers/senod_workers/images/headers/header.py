"""Everything that results need from a source's header, made valid."""

import re
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset, uid

from senod_workers.contract import LOSSLESS_SYNTAXES
from senod_workers.images.headers import views
from senod_workers.images.headers.attributes import date, items, number, numbers, of_frame, sex, text, time
from senod_workers.images.headers.character_sets import copy_undeclared_text
from senod_workers.images.headers.identity import identify
from senod_workers.images.headers.kinds import is_synthetic

_RAW_CLASSES = (uid.DigitalMammographyXRayImageStorageForProcessing, uid.DigitalXRayImageStorageForProcessing)
_ALWAYS_COPIED = ("PatientName", "PatientID", "AccessionNumber", "StudyID", "ReferringPhysicianName")
_LONG_STRING_BYTES = 64
_STUDY_DATE = "00080020"
_ISSUERS = ("IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence")
_ISSUER_PARTS = ("LocalNamespaceEntityID", "UniversalEntityID", "UniversalEntityIDType", "IdentifierTypeCode")
_REQUEST_PARTS = ("RequestedProcedureID", "RequestedProcedureDescription", "AccessionNumber")


@dataclass(frozen=True)
class Header:
    """What senod keeps of an image's header. Absent or invalid text is empty, and anything else is None."""

    sop_class_uid: str
    sop_instance_uid: str
    series_instance_uid: str
    series_number: int
    case_key: str
    patient_and_study: dict[str, Any]
    """The attributes that file a result with its source, as DICOM JSON. `reports.filing.file_under` writes them."""
    side: str | None
    view: str | None
    modifiers: tuple[tuple[str, str], ...]
    """The SNOMED CT value and meaning of each view modifier."""
    orientation: tuple[str, str] | None
    """Patient Orientation: the direction along a row, then down a column."""
    shape: tuple[int, int] | None
    spacing_mm: tuple[float, float] | None
    """Between rows, then between columns, in the breast."""
    content_date: str
    content_time: str
    acquisition_time: str
    source_uids: tuple[str, ...]
    """The UIDs of the For Processing images that this one was made from."""
    is_lossy: bool
    instance_number: int | None = None
    is_spacing_assumed: bool = False
    """`spacing_mm` comes from the site's settings."""
    is_synthetic: bool = False
    """It was computed from a tomosynthesis sweep."""
    stated_spacing_mm: tuple[float, float] | None = None
    """Imager Pixel Spacing, or else the spacing that the header has in its place, with no correction."""
    station: str = ""
    """Station Name, by which the figures know the device."""

    @property
    def for_processing(self) -> bool:
        """Whether this is the detector's raw image, which is not meant to be shown."""
        return self.sop_class_uid in _RAW_CLASSES

    @property
    def side_and_view(self) -> str | None:
        """The label such as `L MLO`, if the header gives both parts."""
        return f"{self.side} {self.view}" if self.side and self.view else None

    @property
    def study_month(self) -> str | None:
        """The month of the study as YYYY-MM, if the header gives its date."""
        day = "".join(self.patient_and_study.get(_STUDY_DATE, {}).get("Value", ()))
        return f"{day[:4]}-{day[4:6]}" if day else None

    @property
    def head(self) -> tuple[int, int] | None:
        """The (row, column) step toward the patient's head, if one of the axes runs that way."""
        across, down = (("H" in axis) - ("F" in axis) for axis in self.orientation or ("", ""))
        return (down, across) if down or across else None


def tidy_header(dataset: Dataset) -> Header:
    """Return the header of a data set, or raise `NotSearchedError` if no result could refer to it."""
    identity = identify(dataset)
    rows, columns = number(dataset, "Rows"), number(dataset, "Columns")
    return Header(
        sop_class_uid=identity.sop_class_uid,
        sop_instance_uid=identity.sop_instance_uid,
        series_instance_uid=text(dataset, "SeriesInstanceUID"),
        series_number=int(number(dataset, "SeriesNumber") or 0),
        case_key=identity.case_key,
        patient_and_study=_patient_and_study(dataset).to_json_dict(),
        side=views.read_side(dataset),
        view=views.read_view(dataset),
        modifiers=tuple((code.value, code.meaning) for code in views.read_modifiers(dataset)),
        orientation=views.read_orientation(dataset),
        shape=(int(rows), int(columns)) if rows and columns else None,
        spacing_mm=_spacing_mm(dataset),
        content_date=date(dataset, "ContentDate"),
        content_time=time(dataset, "ContentTime"),
        acquisition_time=time(dataset, "AcquisitionTime"),
        source_uids=_raw_sources(dataset),
        is_lossy=_is_lossy(dataset),
        instance_number=next(map(int, numbers(dataset, "InstanceNumber")), None),
        is_synthetic=is_synthetic(dataset),
        stated_spacing_mm=_pair(dataset, "ImagerPixelSpacing") or _spacing_mm(dataset),
        station=text(dataset, "StationName")[:_LONG_STRING_BYTES],
    )


def _is_lossy(dataset: Dataset) -> bool:
    """Tell whether compression has lost detail. Where the syntax allows loss, it has, unless the header denies it."""
    syntax, stated = text(dataset.file_meta, "TransferSyntaxUID"), text(dataset, "LossyImageCompression")
    if stated == "01" or syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit):
        return True
    return stated != "00" and syntax not in (*LOSSLESS_SYNTAXES, "")


def _raw_sources(dataset: Dataset) -> tuple[str, ...]:
    """Return the UIDs of the source images that may be raw mammograms.

    An archive that compresses an image names the uncompressed one here too.
    """
    return tuple(
        text(source, "ReferencedSOPInstanceUID")
        for source in items(dataset, "SourceImageSequence")
        if text(source, "ReferencedSOPClassUID") in ("", *_RAW_CLASSES)
    )


def _patient_and_study(source: Dataset) -> Dataset:
    """Return the attributes that file a result with its source, made valid.

    Identifiers stay as they are, even if over-long, so that they still match in the PACS.
    """
    tidy = Dataset()
    for keyword in (*_ALWAYS_COPIED, "StudyInstanceUID"):
        # pydicom cannot serialise an empty name among several.
        setattr(tidy, keyword, "\\".join(part for part in text(source, keyword).split("\\") if part.strip("= ")))
    _copy_present(source, tidy, ("IssuerOfPatientID",))
    if description := re.sub(r"[\x00-\x1f\\]", " ", text(source, "StudyDescription")):
        tidy.StudyDescription = description.encode()[:_LONG_STRING_BYTES].decode(errors="ignore")
    for keyword in _ISSUERS:
        for issuer in items(source, keyword)[:1]:
            setattr(tidy, keyword, [_copy_present(issuer, Dataset(), _ISSUER_PARTS)])
    tidy.PatientSex = sex(source)
    tidy.PatientBirthDate = date(source, "PatientBirthDate")
    tidy.StudyDate = date(source, "StudyDate")
    tidy.StudyTime = time(source, "StudyTime")
    requests = (_copy_present(item, Dataset(), _REQUEST_PARTS) for item in items(source, "RequestAttributesSequence"))
    if named := [request for request in requests if request]:
        tidy.RequestAttributesSequence = named
    copy_undeclared_text(source, tidy)
    return tidy


def _copy_present(source: Dataset, target: Dataset, keywords: tuple[str, ...]) -> Dataset:
    for keyword in keywords:
        if value := text(source, keyword):
            setattr(target, keyword, value)
    return target


def _spacing_mm(dataset: Dataset) -> tuple[float, float] | None:
    """Return the spacing in the breast, which is the detector's over the magnification.

    Pixel Spacing that differs from the detector's has been corrected for that already.
    """
    stated = _pair(of_frame(dataset, "PixelMeasuresSequence"), "PixelSpacing")
    detector = _pair(dataset, "ImagerPixelSpacing")
    if detector is None:
        return stated or _pair(dataset, "NominalScannedPixelSpacing")
    if stated not in (None, detector):
        return stated
    magnification = max(1.0, number(dataset, "EstimatedRadiographicMagnificationFactor") or 1.0)
    return detector[0] / magnification, detector[1] / magnification


def _pair(dataset: Dataset, keyword: str) -> tuple[float, float] | None:
    """Return a spacing, or None if it is absent or is the 0 or 1 mm that converters write where they know nothing."""
    found = numbers(dataset, keyword)
    return (found[0], found[-1]) if found and min(found) > 0 and set(found) != {1} else None
