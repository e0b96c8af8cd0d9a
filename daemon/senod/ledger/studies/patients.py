"""The patient's details on a case. Its name, birth date and accession number always follow from its images' headers."""

from collections.abc import Sequence
from dataclasses import dataclass

from senod.identity import Standing
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ImageEntry
from senod.ledger.queries import search_terms
from senod.ledger.results import retractions
from senod.ledger.studies import histories, images
from senod_workers.contract import Filing

_FROM_FILINGS = ("patient_name", "birth_date", "accession")
_FIELDS = ("patient_id", "issuer", "study_date", *_FROM_FILINGS)


@dataclass(frozen=True)
class Patient:
    """What an image's header says of its case, beside the details of its `Filing`, which a correction may change."""

    patient_id: str = ""
    issuer: str = ""
    study_date: str = ""
    """YYYY-MM-DD."""


def in_precedence(members: Sequence[ImageEntry]) -> list[ImageEntry]:
    """Sort images by whose header counts: the latest correction first, then in the order of arrival."""
    return sorted(members, key=lambda image: (-(image.corrected_at or 0), image.id))


def describe(db: Db, case: CaseEntry, patient: Patient) -> None:
    """Fill in what the case's earlier images left empty, such as an issuer that only the archive knows."""
    write(db, case, {name: getattr(case, name) or value for name, value in vars(patient).items()})


def refresh(db: Db, case_id: str, standing: Standing, now: float) -> None:
    """Set the case's name, birth date and accession number from its images.

    If they change after it has been reported, its results are held back until they have been checked against them.
    """
    case = db.get(CaseEntry, case_id)
    found = details_of(_filings(db, case, standing))
    if any(getattr(case, name) != value for name, value in found.items()):
        if case.revision > case.withdrawn_revision:
            retractions.await_check_of_case(db, case_id)
            images.reopen(db, case_id, now)
        write(db, case, found)


def _filings(db: Db, case: CaseEntry, standing: Standing) -> list[Filing]:
    """Return the filings that a case takes its details from, in the order in which they count."""
    query = f"SELECT * FROM images WHERE case_id = ? AND +{images.IN_STUDY} AND filing IS NOT NULL"
    if members := db.all(ImageEntry, query, (case.id,)):
        return [histories.filing_of(image) for image in in_precedence(members)]
    # With no image, the case is still known by what it disputes, what was dropped of it, or what it once had.
    rivals = [claim for each in standing.exposures for claim in each.rivals.values() if claim.case_id == case.id]
    claims = [claim for claim in standing.fates if claim.case_id == case.id]
    query = "SELECT * FROM images WHERE case_id = ? AND +state = 'dropped' ORDER BY id DESC"
    dropped = [] if claims else [histories.filing_of(image) for image in db.all(ImageEntry, query, (case.id,))]
    known = Filing(**{name: getattr(case, name) for name in _FROM_FILINGS})
    return [*(claim.filing for claim in rivals), *dropped, known, *(claim.filing for claim in claims)]


def details_of(filings: Sequence[Filing]) -> dict[str, str]:
    """Return the name, the birth date and the accession number, each from the first filing that has it."""
    return {name: next(filter(None, (getattr(each, name) for each in filings)), "") for name in _FROM_FILINGS}


def forget(db: Db, case: CaseEntry) -> None:
    """Erase the case's details, and the words by which it is found."""
    write(db, case, dict.fromkeys(_FIELDS, ""))


def visits(db: Db, case: CaseEntry) -> list[CaseEntry]:
    """Return the patient's cases with photographs, oldest first. Without a patient ID, no other case is hers."""
    if not case.patient_id:
        return [case]
    return db.all(
        CaseEntry,
        "SELECT * FROM cases WHERE patient_id = ? AND issuer = ? AND has_photographs ORDER BY study_date, created_at",
        (case.patient_id, case.issuer),
    )


def write(db: Db, case: CaseEntry, values: dict[str, str]) -> None:
    """Change a case's details, and with them the words by which it is found."""
    if any(getattr(case, name) != value for name, value in values.items()):
        columns = ", ".join(f"{name} = :{name}" for name in values)
        db.execute(f"UPDATE cases SET {columns} WHERE id = :id", values | {"id": case.id})
        search_terms.replace(db, vars(case), vars(case) | values)
