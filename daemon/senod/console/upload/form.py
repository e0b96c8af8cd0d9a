"""The upload's form: what it holds between requests, and the header that it gives the photographs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from pydicom.uid import generate_uid

from senod.archives import Lookup
from senod.console.upload.pending import UploadError
from senod_workers.contract import Upload

_TEXTS = {
    "patient_id": ("The patient ID", 64),
    "issuer": ("The issuer", 64),
    "family_name": ("The family name", 64),
    "given_names": ("The given names", 64),
    "accession": ("The accession number", 16),
}
"""Each text field's title in a message, and its greatest length."""
_SEXES: dict[str, Literal["F", "M", "O", ""]] = {"F": "F", "M": "M", "O": "O"}
FIELDS = (*_TEXTS, "birth_date", "study_date", "sex", "match")


@dataclass(frozen=True)
class UploadForm:
    """The form as it was last filled in. The session keeps it under a key, so that its page has an address."""

    is_by_hand: bool
    """Whether the patient is typed in, as opposed to looked up."""
    typed: Mapping[str, str] = field(default_factory=lambda: dict.fromkeys(FIELDS, ""))
    lookup: Lookup | None = None
    problem: str | None = None
    """Why it was refused."""

    def header(self, today: date) -> Upload:
        """Return the photographs' header. Raise `UploadError` if the form is wrong."""
        return _typed_in(self.typed, today) if self.is_by_hand else _chosen(self.lookup, self.typed, today)


def _chosen(lookup: Lookup | None, typed: Mapping[str, str], today: date) -> Upload:
    """Return the header for a patient who was looked up. Her details are the source's, and never the form's."""
    matches = lookup.matches if lookup else []
    if (match := {str(index): each for index, each in enumerate(matches)}.get(typed["match"])) is None:
        raise UploadError("Look the patient up, and choose her from the list.")
    order = match.order
    return Upload(
        study_instance_uid=order.study_uid if order else generate_uid(None),
        series_instance_uid=generate_uid(None),
        sop_instance_uid=generate_uid(None),
        patient_id=match.patient_id,
        patient_name=match.patient_name,
        issuer=match.issuer,
        birth_date=match.birth_date,
        sex=_SEXES.get(match.sex, ""),
        study_date=_date(typed["study_date"], "The date of the photographs", today),
        accession=order.accession if order else "",
        is_ordered=order is not None,
        requested_procedure_id=order.requested_procedure_id if order else "",
        requested_procedure=order.description if order else "",
    )


def _typed_in(typed: Mapping[str, str], today: date) -> Upload:
    for name, (title, longest) in _TEXTS.items():
        banned = "\\^=" if "name" in name else "\\"
        if len(typed[name]) > longest or not typed[name].isprintable() or set(typed[name]) & set(banned):
            raise UploadError(f"{title} may have up to {longest} characters, and none of {' '.join(banned)}")
    if not (typed["patient_id"] and typed["family_name"] and typed["study_date"]):
        raise UploadError("The patient ID, the family name and the date of the photographs are needed.")
    if len(name := f"{typed['family_name']}^{typed['given_names']}") > 64:
        raise UploadError("The whole name may have up to 63 characters.")
    taken = _date(typed["study_date"], "The date of the photographs", today)
    return Upload(
        study_instance_uid=generate_uid(None),
        series_instance_uid=generate_uid(None),
        sop_instance_uid=generate_uid(None),
        patient_id=typed["patient_id"],
        patient_name=name,
        issuer=typed["issuer"],
        birth_date=_date(typed["birth_date"], "The date of birth", today) if typed["birth_date"] else None,
        sex=_SEXES.get(typed["sex"], ""),
        study_date=taken,
        accession=typed["accession"],
    )


def _date(written: str, title: str, latest: date) -> date:
    try:
        day = date.fromisoformat(written)
    except ValueError as error:
        raise UploadError(f"{title} must be written as YYYY-MM-DD.") from error
    if not date(1900, 1, 1) <= day <= latest:
        raise UploadError(f"{title} must lie between 1900 and {latest}.")
    return day
