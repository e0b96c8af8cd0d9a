"""File all results of a study under one patient record, though its images' headers may differ."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from senod_workers.analysis_file import Analysis
from senod_workers.topics.study import Member

# Tags, as DICOM JSON writes them.
_STUDY_UID, _PATIENT_ID, _ISSUER = "0020000D", "00100020", "00100021"
_NAME, _UNDECLARED_TEXT, _REQUESTS = "00100010", "04000551", "00400275"


def filed_together(
    members: Sequence[Member[Analysis]], precedence: Sequence[int], *, case_key: str, issuer: str = ""
) -> list[Member[Analysis]]:
    """Return the members with one set of patient and study attributes in every header.

    Each attribute comes from the first member in `precedence` that has a value for it. `issuer` serves where none
    names one. Raise `ValueError` if the members are not all of one study and Patient ID.
    """
    headers = [header for index in precedence if (header := members[index].analysis.header)]
    records = [header.patient_and_study for header in headers]
    if issuer:
        records.append({_ISSUER: {"vr": "LO", "Value": [issuer]}})
    record: dict[str, Any] = {}
    for attributes in records:
        record |= {tag: element for tag, element in attributes.items() if not _has_value(record.get(tag))}
    # These two repeat a header's name and accession number, so an outdated header must not supply them.
    named = next((attributes for attributes in records if _has_value(attributes.get(_NAME))), record)
    record = {tag: value for tag, value in record.items() if tag in named or tag not in (_UNDECLARED_TEXT, _REQUESTS)}
    record |= {tag: named[tag] for tag in (_UNDECLARED_TEXT, _REQUESTS) if tag in named}
    for tag in (_STUDY_UID, _PATIENT_ID, _ISSUER):
        if any(header.patient_and_study.get(tag, record.get(tag)) != record.get(tag) for header in headers):
            raise ValueError("images of different patients or studies cannot share a result")

    def refiled(member: Member[Analysis]) -> Member[Analysis]:
        if member.analysis.header is None:
            return member
        header = replace(member.analysis.header, patient_and_study=record, case_key=case_key)
        return replace(member, analysis=member.analysis.with_header(header))

    return [refiled(member) for member in members]


def _has_value(element: dict[str, Any] | None) -> bool:
    return element is not None and element.keys() != {"vr"}
