"""Decode a header's text in the character set that it was written in, which is not always the one that it names."""

import re
from contextlib import suppress

from pydicom import Dataset
from pydicom.charset import convert_encodings, python_encoding
from pydicom.datadict import DicomDictionary  # type: ignore[attr-defined]
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

_DEFAULT, _UTF_8, _WESTERN = python_encoding[""], python_encoding["ISO_IR 192"], "cp1252"
_GB_2312_ESCAPE = b"\x1b$)A"


def _bare(term: str) -> str:
    return re.sub("[^A-Z0-9]", "", term.upper())


# pydicom 3.0 does not know Latin-9.
_BY_BARE_TERM = {_bare(term): codec for term, codec in python_encoding.items()} | dict.fromkeys(
    ("ISOIR203", "ISO2022IR203"), "iso8859_15"
)


def decode_text(dataset: Dataset) -> Dataset:
    """Decode each standard top-level text that is not plain ASCII. `dataset` is fresh from its file."""
    stated = dataset.get("SpecificCharacterSet") or ""
    terms = [stated] if isinstance(stated, str) else stated
    codecs = [_BY_BARE_TERM.get(_bare(term)) or convert_encodings(term)[0] for term in terms]
    for tag in list(dataset.keys()):
        raw = dataset.get_item(tag, keep_deferred=True)
        is_text = tag in DicomDictionary and DicomDictionary[tag][0] in CUSTOMIZABLE_CHARSET_VR
        if is_text and isinstance(raw, RawDataElement) and raw.value and re.search(rb"[\x1b\x80-\xff]", raw.value):
            value, used = _as_written(raw.value, codecs)
            with suppress(Exception):  # damaged bytes raise anything, and the value then counts as absent
                dataset[tag] = convert_raw_data_element(raw._replace(value=value, length=len(value)), encoding=used)
    return dataset


def _as_written(value: bytes, codecs: list[str]) -> tuple[bytes, list[str]]:
    """Western text is almost never valid UTF-8 by chance, so the bytes tell the two apart."""
    if _GB_2312_ESCAPE in value:  # pydicom leaves this escape sequence in the text
        return value.replace(_GB_2312_ESCAPE, b"").replace(b"\x1b(B", b""), ["gbk"]
    if len(codecs) == 1 and codecs[0] in (_DEFAULT, _UTF_8, python_encoding["ISO_IR 100"]) and b"\x1b" not in value:
        for codec in (_UTF_8, _WESTERN):
            with suppress(UnicodeError):
                value.decode(codec)
                return value, [codec]
    return value, codecs
