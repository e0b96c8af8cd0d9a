"""The words by which the console finds a case."""

import re
import unicodedata

from senod.ledger.database import Db

_MOST_WORDS = 8


def replace(db: Db, old: dict[str, str], new: dict[str, str]) -> None:
    """Make a case be found by the words of its `new` row, and no longer by those of its `old` one."""
    before, after = _terms(old), _terms(new)
    db.executemany("DELETE FROM terms WHERE term = ? AND case_id = ?", [(term, old["id"]) for term in before - after])
    db.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?)", [(term, new["id"]) for term in after - before])


def matching(asked: str) -> tuple[str, list[str]]:
    """Return a condition on `cases`, with its parameters: every word asked begins a word of the case, or is its ID."""
    words = ["".join(parts) for parts in _words(asked)][:_MOST_WORDS]
    if not words:
        return "0", []
    holders = " INTERSECT ".join(["SELECT case_id FROM terms WHERE term >= ? AND term < ?"] * len(words))
    bounds = [bound for word in words for bound in (word, f"{word}\U0010ffff")]
    return f"cases.id IN ({holders} UNION SELECT ?)", [*bounds, asked.strip().lower()]


def _terms(case: dict[str, str]) -> set[str]:
    """Return the words of a case. `O'Brien-Smith` is found as `obrien`, `brien` and `smith`."""
    words = _words(f"{case['accession']} {case['patient_id']} {case['patient_name']}")
    return {"".join(parts[start:]) for parts in words for start in range(len(parts))}


def _words(text: str) -> list[list[str]]:
    """Return each word as its runs of letters and digits, without case or accents."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return [parts for word in re.split(r"[\s^=,]+", plain) if (parts := re.findall(r"[^\W_]+", word))]
