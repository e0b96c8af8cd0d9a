"""Decode a header's text in the character set that it was written in, which is not always the one that it names."""

import re
from contextlib import suppress

from pydicom import Dataset
from pydicom.charset import convert_encodings, python_encoding
from pydicom.config import IGNORE
from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.dataelem import DataElement, RawDataElement, convert_raw_data_element
from pydicom.tag import BaseTag
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

_DEFAULT, _UTF_8, _WESTERN = python_encoding[""], python_encoding["ISO_IR 192"], "cp1252"
_GB_2312_ESCAPE = b"\x1b$)A"

UNDECLARED_TEXT = "NonconformingModifiedAttributesSequence"
"""The sequence that holds the bytes of text in an unknown character set. DICOM defines it for such originals."""


def _bare(term: str) -> str:
    return re.sub("[^A-Z0-9]", "", term.upper())


# pydicom 3.0 does not know Latin-9.
_BY_BARE_TERM = {_bare(term): codec for term, codec in python_encoding.items()} | dict.fromkeys(
    ("ISOIR203", "ISO2022IR203"), "iso8859_15"
)


def decode_text(dataset: Dataset) -> Dataset:
    """Decode each standard top-level text that is not plain ASCII. `dataset` is fresh from its file.

    If the header names no character set, the decoding is only a guess: the bytes of a Czech name also spell Western
    letters. The bytes are then kept under `UNDECLARED_TEXT`, for results to repeat.
    """
    stated = dataset.get("SpecificCharacterSet") or ""
    terms = [stated] if isinstance(stated, str) else stated
    codecs = [_BY_BARE_TERM.get(_bare(term)) or convert_encodings(term)[0] for term in terms]
    dataset.pop(UNDECLARED_TEXT, None)
    written: dict[BaseTag, bytes] = {}
    for tag in list(dataset.keys()):
        raw = dataset.get_item(tag, keep_deferred=True)
        is_text = tag in DicomDictionary and DicomDictionary[tag][0] in CUSTOMIZABLE_CHARSET_VR
        if is_text and isinstance(raw, RawDataElement) and raw.value and re.search(rb"[\x1b\x80-\xff]", raw.value):
            written[tag] = raw.value.rstrip(b" \0")
            value, used = _as_written(raw.value, codecs)
            with suppress(Exception):  # damaged bytes raise anything, and the value then counts as absent
                dataset[tag] = convert_raw_data_element(raw._replace(value=value, length=len(value)), encoding=used)
    if codecs == [_DEFAULT] and written:
        setattr(dataset, UNDECLARED_TEXT, [_original(tag, value) for tag, value in written.items()])
    return dataset


def copy_undeclared_text(source: Dataset, target: Dataset) -> None:
    """Give `target` the source's bytes of the attributes that it has, unless they are all UTF-8."""
    originals = [item for item in source.get(UNDECLARED_TEXT, ()) if item.SelectorAttribute in target]
    if not all(_is_utf_8(item.NonconformingDataElementValue) for item in originals):
        setattr(target, UNDECLARED_TEXT, originals)


def restore_undeclared_text(dataset: Dataset) -> bool:
    """Put the bytes that `dataset` keeps under `UNDECLARED_TEXT` back in place. Return whether it had any."""
    originals = dataset.get(UNDECLARED_TEXT, ())
    dataset.pop(UNDECLARED_TEXT, None)
    for item in originals:
        tag = item.SelectorAttribute
        dataset[tag] = DataElement(tag, dataset[tag].VR, item.NonconformingDataElementValue, validation_mode=IGNORE)
    return bool(originals)


def _original(tag: BaseTag, value: bytes) -> Dataset:
    item = Dataset()
    item.SelectorAttribute, item.NonconformingDataElementValue = tag, value
    return item


def _is_utf_8(value: bytes) -> bool:
    """Tell whether bytes are UTF-8. ISO 2022 text is not, though its bytes can all be ASCII: its escapes show it."""
    return b"\x1b" not in value and value.decode(errors="ignore").encode() == value


def _as_written(value: bytes, codecs: list[str]) -> tuple[bytes, list[str]]:
    """Return a value's bytes and the codecs to read them with, given the `codecs` that the header names.

    Western text is almost never valid UTF-8 by chance, so the bytes tell the two apart.
    """
    if _GB_2312_ESCAPE in value:  # pydicom leaves this escape sequence in the text
        return value.replace(_GB_2312_ESCAPE, b"").replace(b"\x1b(B", b""), ["gbk"]
    if len(codecs) == 1 and codecs[0] in (_DEFAULT, _UTF_8, python_encoding["ISO_IR 100"]) and b"\x1b" not in value:
        for codec in (_UTF_8, _WESTERN):
            with suppress(UnicodeError):
                value.decode(codec)
                return value, [codec]
    return value, codecs
