"""Look up a patient by her ID, in the modality worklists and archives, so that nobody has to type her name."""

import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from typing import Protocol

import structlog
from pydicom import Dataset

from senod.archives.archive import TooManyMatchesError, check_literal, day_of, text_of
from senod.delivery import PeerError

log = structlog.get_logger()

MOST_MATCHES = 500
"""Read from one source. One patient has fewer studies or orders, so more means that the server ignores the ID."""


class PatientSource(Protocol):
    """A modality worklist or an archive."""

    def __call__(self, patient_id: str, name: str = "", /) -> Iterable[Dataset]:
        """Yield the orders or studies for a Patient ID, and a name if one is given. Only an order has a study's UID."""


@dataclass(frozen=True)
class ScheduledOrder:
    """A scheduled procedure that a photograph can join."""

    study_uid: str
    accession: str
    requested_procedure_id: str
    description: str
    modality: str
    day: date | None


@dataclass(frozen=True)
class Match:
    """A patient as one source has her, with one of her orders if the source is a worklist."""

    patient_id: str
    issuer: str
    patient_name: str
    birth_date: date | None
    sex: str
    order: ScheduledOrder | None = None
    source: str = field(default="", compare=False)


@dataclass(frozen=True)
class Lookup:
    """What was found. A person must still confirm the name and birth date, since two issuers can share an ID."""

    patient_id: str
    matches: list[Match]
    """Each order, and then each patient with no order. None is listed twice."""
    problems: list[str]
    """A sentence for each source that could not be asked, had more than it gave, or may have garbled a name."""


def look_up(sources: Mapping[str, PatientSource], patient_id: str) -> Lookup:
    """Ask all sources at once. Raise `ValueError`, with words for the user, if the ID could act as a wildcard."""
    try:
        patient_id = check_literal(patient_id, 64)
    except ValueError as error:
        raise ValueError(f"The patient ID {error}.") from None
    with ThreadPoolExecutor(max(1, len(sources))) as pool:
        answers = list(pool.map(lambda name: _ask(name, sources[name], patient_id), sources))
    found = [match for answer in answers for match in answer.matches]
    orders = [match for match in found if match.order]
    patients = [replace(match, order=None) for match in found]
    matches = dict.fromkeys(orders + patients)
    problems = [problem for answer in answers for problem in answer.problems]
    return Lookup(patient_id, list(matches), problems)


def _ask(name: str, source: PatientSource, patient_id: str) -> Lookup:
    """Ask one source, and keep only exact matches: servers may fold case, or take `%` and `_` for wildcards."""
    found = Lookup(patient_id, [], [])
    try:
        for count, dataset in enumerate(source(patient_id)):
            if count == MOST_MATCHES:
                found.problems.append(f"{name} gave more than {MOST_MATCHES} matches, and the rest were not read.")
                break
            if text_of(dataset, "PatientID") == patient_id:
                found.matches.append(replace(_match(dataset), source=name))
        for patient_name in dict.fromkeys(match.patient_name for match in found.matches):
            if patient_name and not _is_intact(source, patient_id, patient_name):
                found.problems.append(
                    f"{name} gives the name as {patient_name}, which seems to have lost letters that it cannot"
                    " encode. Check the name, and if it is wrong, type the details by hand."
                )
    except TooManyMatchesError:
        found.problems.append(f"{name} has more matches than it gave.")
    except PeerError as error:
        log.warning("lookup_failed", source=name, reason=error.reason)
        found.problems.append(f"{name} could not be asked: {error.words('it')}.")
    return found


def _is_intact(source: PatientSource, patient_id: str, patient_name: str) -> bool:
    """Return whether the source finds the patient under the name that it gave.

    A server that answers in Latin-1, as Orthanc does by default, drops other letters or writes a mark for them.
    """
    if set(patient_name) & {"?", "\N{REPLACEMENT CHARACTER}"}:
        return False
    return bool(list(islice(source(patient_id, patient_name), MOST_MATCHES)))


def _match(dataset: Dataset) -> Match:
    order = None
    if re.fullmatch(r"[\d.]{1,64}", study_uid := text_of(dataset, "StudyInstanceUID")):
        step = (dataset.get("ScheduledProcedureStepSequence") or [Dataset()])[0]
        order = ScheduledOrder(
            study_uid=study_uid,
            accession=text_of(dataset, "AccessionNumber"),
            requested_procedure_id=text_of(dataset, "RequestedProcedureID"),
            description=text_of(dataset, "RequestedProcedureDescription"),
            modality=text_of(step, "Modality"),
            day=day_of(step, "ScheduledProcedureStepStartDate"),
        )
    patient_id, issuer, name = (
        text_of(dataset, keyword) for keyword in ("PatientID", "IssuerOfPatientID", "PatientName")
    )
    return Match(patient_id, issuer, name, day_of(dataset, "PatientBirthDate"), text_of(dataset, "PatientSex"), order)
