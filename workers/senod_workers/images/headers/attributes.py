"""Typed values from headers as devices really write them."""

import math
import re
from contextlib import suppress
from typing import Any

from pydicom import Dataset
from pydicom.multival import ConstrainedList
from pydicom.sr.coding import Code, snomed_mapping  # type: ignore[attr-defined]
from pydicom.valuerep import DA, TM


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """Return an attribute's values or items: none if it is absent, empty or malformed."""
    try:
        value = dataset.get(keyword)
    except Exception:  # noqa: BLE001 - pydicom converts on first use, and damaged bytes raise anything
        return []
    if isinstance(value, ConstrainedList | list):
        return list(value)
    return [] if value is None or value == "" else [value]


def text(dataset: Dataset, keyword: str) -> str:
    """Return an attribute as trimmed text, with a backslash between values. It is empty if absent."""
    return "\\".join(str(value) for value in values(dataset, keyword)).strip(" \0")


def words(dataset: Dataset, keyword: str) -> list[str]:
    """Return every value of an attribute, trimmed and in capitals."""
    return [str(value).strip().upper() for value in values(dataset, keyword)]


def word(dataset: Dataset, keyword: str) -> str:
    """Return an attribute's text in capitals, or nothing if it is absent."""
    return text(dataset, keyword).upper()


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Return every value, or none if one is not a finite number. Some devices write a decimal comma."""
    try:
        found = [float(str(value).replace(",", ".")) for value in values(dataset, keyword)]
    except (TypeError, ValueError):
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str) -> float | None:
    """Return an attribute's first number, or None."""
    return next(iter(numbers(dataset, keyword)), None)


def stored_value(dataset: Dataset, value: float) -> float:
    """Give a 16-bit value the sign of the pixels. Writers, and readers of implicit VR, confuse US and SS."""
    return (value + 2**15) % 2**16 - 2**15 if number(dataset, "PixelRepresentation") == 1 else value % 2**16


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """Return the items of a sequence, or none if it is absent or is no sequence."""
    return [item for item in values(dataset, keyword) if isinstance(item, Dataset)]


def of_frame(dataset: Dataset, group: str) -> Dataset:
    """Return the first frame's item of a functional group, or `dataset` itself, where other classes have the same."""
    frames = items(dataset, "PerFrameFunctionalGroupsSequence")[:1] + items(dataset, "SharedFunctionalGroupsSequence")
    return next((item for frame in frames for item in items(frame, group)), dataset)


def date(dataset: Dataset, keyword: str) -> str:
    """Return YYYYMMDD, or nothing for a date that does not exist."""
    digits = re.sub(r"(?<=^\d{4})[-./](\d\d)[-./]", r"\1", text(dataset, keyword))
    with suppress(ValueError):
        if len(digits) == 8 and DA(digits):
            return digits
    return ""


def time(dataset: Dataset, keyword: str) -> str:
    """Return HHMMSS.FFFFFF, as far as it is given, or nothing for a time that does not exist."""
    digits = re.sub(r"(?<=^\d{4})60", "59", text(dataset, keyword).replace(":", ""))  # validators refuse a leap second
    with suppress(ValueError):
        if TM(digits) is not None:
            return digits
    return ""


def sex(dataset: Dataset) -> str:
    """Return F, M or O, or nothing if Patient's Sex is anything else."""
    stated = word(dataset, "PatientSex")
    return stated if stated in ("F", "M", "O") else ""


def sop_class(dataset: Dataset) -> str:
    """Return the SOP Class UID. Research copies may have it only in the file's meta information."""
    return text(dataset, "SOPClassUID") or text(getattr(dataset, "file_meta", Dataset()), "MediaStorageSOPClassUID")


def known_code(item: Dataset, known: list[Code]) -> Code | None:
    """Find the SNOMED CT concept that `item` means: by its code, its retired SRT or SNM3 code, or else its words."""
    value, meaning = word(item, "CodeValue"), letters(text(item, "CodeMeaning"))
    value = snomed_mapping["SRT"].get(value, value)
    by_words = next((code for code in known if letters(code.meaning) == meaning), None)
    return next((code for code in known if code.value == value), by_words)


def letters(phrase: str) -> str:
    """Return the letters of `phrase` in capitals, so that spellings can be compared."""
    return re.sub("[^A-Z]", "", phrase.upper())
