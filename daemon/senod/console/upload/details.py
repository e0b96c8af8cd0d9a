"""Compare the details typed for an upload with earlier ones: is it the same visit, and the same patient?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

from senod.console.rendering import person
from senod.ledger.studies.uploads import KnownPatient
from senod_workers.contract import Upload

_OPTIONAL = ("issuer", "birth_date", "sex", "accession")


@dataclass(frozen=True)
class Remark:
    """What the confirmation page says about the details."""

    tone: str
    """`good`, `warn` or `bad`, or empty for plain information."""
    text: str


def same_visit(typed: Upload, earlier: Sequence[Upload]) -> Upload | None:
    """Return the typed details as part of an earlier upload's study, if they are of that visit.

    A detail that either upload left out contradicts nothing, and is filled in from the other.
    """
    studies: dict[str, list[Upload]] = {}
    for each in earlier:
        studies.setdefault(each.study_instance_uid, []).append(each)
    fullest_details = (reduce(_filled_in, uploads) for uploads in studies.values())
    visits = [visit for visit in fullest_details if _is_same_visit(typed, visit)]
    if not visits:
        return None
    closest = max(visits, key=lambda visit: sum(getattr(visit, name) == getattr(typed, name) for name in _OPTIONAL))
    return _filled_in(typed, closest).model_copy(update={"study_instance_uid": closest.study_instance_uid})


def is_same_patient(typed: Upload, known: KnownPatient) -> bool:
    """Return whether nothing that was typed contradicts what senod knows of a patient."""
    return (
        typed.patient_id == known.patient_id
        and _can_be_one_name(typed.patient_name, known.name)
        and _agree(typed.issuer, known.issuer)
        and _agree(typed.birth_date, known.birth_date)
    )


def birth_date(typed: Upload, known: Iterable[KnownPatient]) -> date | None:
    """Return the patient's date of birth: the one that was given, else the one in her earlier cases."""
    earlier = [each.birth_date for each in known if each.birth_date and is_same_patient(typed, each)]
    return typed.birth_date or min(earlier, default=None)


def remarks(typed: Upload, known: Iterable[KnownPatient]) -> list[Remark]:
    """Say how the details compare with those of earlier cases under the same ID. A doubt hides all that agrees."""
    found = list(dict.fromkeys(remark for each in known for remark in _compare(typed, each)))
    if not found:
        return [Remark("", "senod has no earlier case with this ID.")]
    doubts = [each for each in found if each.tone != "good"]
    return doubts or found[:1]


def _compare(typed: Upload, known: KnownPatient) -> Iterator[Remark]:
    if person(known.name).casefold() != person(typed.patient_name).casefold():
        tone = "warn" if _can_be_one_name(known.name, typed.patient_name) else "bad"
        yield Remark(tone, f"senod knows this ID under another name: {person(known.name)}.")
    if not _agree(known.birth_date, typed.birth_date):
        yield Remark("bad", f"senod knows this ID with another date of birth: {known.birth_date}.")
    if known.issuer != typed.issuer:
        issuer = f"the issuer {known.issuer}" if known.issuer else "no issuer"
        yield Remark("warn", f"senod knows this ID with {issuer}. Unless the issuers agree, visits are not matched.")
    compared = "ID, the name and the date of birth" if known.birth_date and typed.birth_date else "ID and the name"
    yield Remark("good", f"The {compared} agree with an earlier case.")


def _is_same_visit(first: Upload, second: Upload) -> bool:
    return (
        (first.patient_id, first.study_date) == (second.patient_id, second.study_date)
        and _can_be_one_name(first.patient_name, second.patient_name)
        and all(_agree(getattr(first, name), getattr(second, name)) for name in _OPTIONAL)
    )


def _filled_in(upload: Upload, other: Upload) -> Upload:
    missing = {name: getattr(other, name) for name in _OPTIONAL if not getattr(upload, name)}
    return upload.model_copy(update=missing | {"patient_name": max(other.patient_name, upload.patient_name, key=len)})


def _can_be_one_name(first: str, second: str) -> bool:
    """Return whether two names may be one person's. The given names are optional in the form."""
    (family, _, given), (other_family, _, other_given) = (person(n).casefold().partition(", ") for n in (first, second))
    return family == other_family and _agree(given, other_given)


def _agree(first: object, second: object) -> bool:
    return not first or not second or first == second
