"""Whose study a case is, and the words by which it is found."""

import re
import unicodedata
from dataclasses import dataclass

from senod.ledger.database import Db, Row

_FIELDS = ("accession", "patient_id", "issuer", "patient_name", "study_date")
_MOST_WORDS = 8


@dataclass(frozen=True)
class Patient:
    patient_id: str = ""
    issuer: str = ""
    patient_name: str = ""
    study_date: str = ""


def describe(db: Db, case: Row, accession: str, patient: Patient) -> None:
    """Fill in what the case's earlier images left empty."""
    given = vars(patient) | {"accession": accession}
    known = {name: case[name] or given[name] for name in _FIELDS}
    if any(known[name] != case[name] for name in _FIELDS):
        _write(db, case["id"], known)
        db.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?)", [(term, case["id"]) for term in _terms(known)])


def forget(db: Db, case: Row) -> None:
    db.executemany(
        "DELETE FROM terms WHERE term = ? AND case_id = ?", [(term, case["id"]) for term in _terms({**case})]
    )
    _write(db, case["id"], dict.fromkeys(_FIELDS, ""))


def matching(asked: str) -> tuple[str, list[str]]:
    """Return a condition on `cases`, with its parameters: every word asked begins a word of the case, or is its ID."""
    words = ["".join(parts) for parts in _words(asked)][:_MOST_WORDS]
    if not words:
        return "0", []
    holders = " INTERSECT ".join(["SELECT case_id FROM terms WHERE term >= ? AND term < ?"] * len(words))
    bounds = [bound for word in words for bound in (word, f"{word}\U0010ffff")]
    return f"cases.id IN ({holders} UNION SELECT ?)", [*bounds, asked.strip().lower()]


def visits(db: Db, case: Row) -> list[Row]:
    """Return the patient's cases with photographs, oldest first. Without a patient ID, no other case is hers."""
    if not case["patient_id"]:
        return [case]
    return db.execute(
        "SELECT * FROM cases WHERE patient_id = ? AND issuer = ? AND has_photographs ORDER BY study_date, created_at",
        (case["patient_id"], case["issuer"]),
    ).fetchall()


def _write(db: Db, case_id: str, values: dict[str, str]) -> None:
    columns = ", ".join(f"{name} = :{name}" for name in _FIELDS)
    db.execute(f"UPDATE cases SET {columns} WHERE id = :id", values | {"id": case_id})


def _terms(case: dict[str, str]) -> set[str]:
    """`O'Brien-Smith` is found as `obrien`, `brien` and `smith`."""
    words = _words(f"{case['accession']} {case['patient_id']} {case['patient_name']}")
    return {"".join(parts[start:]) for parts in words for start in range(len(parts))}


def _words(text: str) -> list[list[str]]:
    """Return each word as its runs of letters and digits, without case or accents."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return [parts for word in re.split(r"[\s^=,]+", plain) if (parts := re.findall(r"[^\W_]+", word))]
