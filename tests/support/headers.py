"""Headers as devices really write them, each with what its results must say."""

from pydicom import Dataset

from support.encodings import with_bytes
from support.images import changed

JAPANESE, CHINESE = "Yamada^Hanako=山田^花子=やまだ^はなこ", "Wang^XiaoDong=王^小东"
SECRET = "Zwirn"
"""Part of each invalid value, since those are what libraries quote."""


def spelt(name, stated, codec):
    """`stated` is the Specific Character Set, and `codec` gives the bytes."""
    written = name.encode(codec) if isinstance(codec, str) else codec
    return lambda image: with_bytes(changed(image, SpecificCharacterSet=stated), PatientName=written), {
        "PatientName": name
    }


def having(expected=None, **attributes):
    return lambda image: changed(image, **attributes), attributes if expected is None else expected


def holding(expected, **attributes):
    return lambda image: with_bytes(image, **attributes), expected


_ABSENT = ("AccessionNumber", "StudyID", "PatientSex", "PatientBirthDate", "StudyDate", "StudyTime")
_UNNEEDED = ("ContentDate", "ContentTime", "SeriesNumber", "InstanceNumber", "Modality", "Manufacturer", "ImageType")
_QUALIFIERS = [changed(Dataset(), UniversalEntityID="1.2.3", UniversalEntityIDType="ISO")]

NAMES = {
    "latin-1": spelt("Müller^Zoë", "ISO_IR 100", "latin-1"),
    "latin-2": spelt("Dvořák^Růžena", "ISO_IR 101", "iso8859-2"),
    "latin-9": spelt("Lecœur^Šárka", "ISO_IR 203", "iso8859-15"),
    "cyrillic": spelt("Иванова^Мария", "ISO_IR 144", "iso8859-5"),
    "utf-8": spelt("Nguyễn^Thị Hương", "ISO_IR 192", "utf-8"),
    "gb18030": spelt(CHINESE, "GB18030", "gb18030"),
    "iso 2022 japanese": spelt(JAPANESE, ["", "ISO 2022 IR 87"], "iso2022-jp"),
    "iso 2022 korean": spelt("Hong=홍^길동", ["", "ISO 2022 IR 149"], b"Hong=\x1b$)C\xc8\xab^\x1b$)C\xb1\xe6\xb5\xbf"),
    "iso 2022 chinese": spelt("Wang=王^小", ["", "ISO 2022 IR 58"], b"Wang=\x1b$)A\xcd\xf5^\x1b$)A\xd0\xa1"),
    "ideographs only": spelt("=山田^花子", "ISO_IR 192", "utf-8"),
    "ISO IR 192": spelt("Müller^Zoë", "ISO IR 192", "utf-8"),
    "iso_ir144": spelt("Иванова^Мария", "iso_ir144", "iso8859-5"),
    "utf-8, unstated": spelt("Müller^Zoë", None, "utf-8"),
    "latin-1 stated as utf-8": spelt("Müller^Zoë", "ISO_IR 192", "latin-1"),
    "windows-1252 stated as latin-1": spelt("Lecœur^Zoë", "ISO_IR 100", "cp1252"),
}

TIDIED = NAMES | {
    "absent attributes": having(dict.fromkeys(_ABSENT, ""), **dict.fromkeys(_ABSENT + _UNNEEDED)),
    "no patient": having({"PatientID": "", "PatientName": ""}, PatientID=None, PatientName=None),
    "sex U": having({"PatientSex": ""}, PatientSex="U"),
    "sex f": holding({"PatientSex": "F"}, PatientSex=b"f"),
    "zero dates": holding({"PatientBirthDate": "", "StudyDate": ""}, PatientBirthDate=b"0" * 8, StudyDate=b"0" * 8),
    "separators": holding(
        {"PatientBirthDate": "19600101", "StudyTime": "101010"}, PatientBirthDate=b"1960-01-01", StudyTime=b"10:10:10"
    ),
    "odd times": holding({"StudyTime": ""}, StudyTime=b"240000", ContentTime=b"235960"),
    "odd numbers": holding({}, SeriesNumber=b"99999999999", InstanceNumber=SECRET.encode()),
    "issuer": having(IssuerOfPatientID="Hôpital Nord", IssuerOfPatientIDQualifiersSequence=_QUALIFIERS),
    "name without a caret": having(PatientName=f"{SECRET} Quendolin"),
    "names of separators": holding({"PatientName": ""}, PatientName=b"=\\", ReferringPhysicianName=b"^^^^"),
    "long description": having({"StudyDescription": f"{SECRET}{'x' * 59}"}, StudyDescription=SECRET + "x" * 90),
}
"""Each is a change to an image, and attributes that its results then have. The results are valid."""

KEPT = {
    "long identifiers": having(PatientID=SECRET + "7" * 70, AccessionNumber=SECRET * 5, PatientName=SECRET * 20),
    "two patient ids": having(PatientID=[SECRET, "2"]),
    "uid with leading zeros": having(
        {"StudyInstanceUID": "1.02.003"}, StudyInstanceUID="1.02.003", SOPInstanceUID="1.04"
    ),
    "uid that is a path": having(
        {"StudyInstanceUID": f"../../{SECRET}"},
        StudyInstanceUID=f"../../{SECRET}",
        SeriesInstanceUID=f"/{SECRET}/a b",
        SOPInstanceUID=f"../{SECRET}",
    ),
}
"""Invalid identifiers, which results repeat so that the PACS still files them with their source."""


def assert_filed(results, image, expected):
    assert results
    for result in results:
        assert result.StudyInstanceUID == image.StudyInstanceUID
        assert {keyword: result[keyword].value or "" for keyword in expected} == expected
