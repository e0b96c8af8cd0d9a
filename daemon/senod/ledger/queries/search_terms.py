"""The words by which the console finds a case."""

import re
import unicodedata

from senod.ledger.database import Db
from senod_workers.words import folded

_MOST_WORDS = 8
_MOST_JOINED = 6
"""Parts of one name that are also stored as one word."""
_HOLDERS = "SELECT case_id FROM terms WHERE term >= ? AND term < ?"
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
"""The letters of European names that Unicode does not split into a plain letter and an accent.

A change needs a migration of the stored words, since `replace` must find them again to erase them.
"""
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
"""How these letters are typed on a keyboard that lacks them. A change needs a migration too."""


def replace(db: Db, old: dict[str, str], new: dict[str, str]) -> None:
    """Make a case be found by the words of its `new` row, and no longer by those of its `old` one."""
    before, after = _terms(old), _terms(new)
    db.executemany("DELETE FROM terms WHERE term = ? AND case_id = ?", [(term, old["id"]) for term in before - after])
    db.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?)", [(term, new["id"]) for term in after - before])


def matching(asked: str) -> tuple[str, list[str]]:
    """Return a condition on `cases`, with its parameters: every word asked begins a word of the case, or is its ID."""
    meanings = dict.fromkeys(words for spelling in _spellings(asked) for words in _meanings(spelling))
    if not meanings:
        return "0", []
    holders = [f"SELECT * FROM ({' INTERSECT '.join([_HOLDERS] * len(words))})" for words in meanings]
    bounds = [bound for words in meanings for word in words for bound in (word, f"{word}\U0010ffff")]
    return f"cases.id IN ({' UNION '.join(holders)} UNION SELECT ?)", [*bounds, asked.strip().lower()]


def _meanings(asked: str) -> list[tuple[str, ...]]:
    """Return the sets of words that a search may mean."""
    typed = _words(asked)[:_MOST_WORDS]
    joined = ["".join(parts) for parts in typed]
    # "mary-jane" also finds Mary Jane. A number stays whole, or "2024-17" would find much else.
    apart = [part for parts in typed for part in (parts if "".join(parts).isalpha() else ["".join(parts)])]
    meanings = [joined, apart[:_MOST_WORDS]]
    if "".join(joined).isalpha():  # "van der berg anna" and "anna van der berg" also find Vanderberg
        meanings += [["".join(joined[:end]), *joined[end:]] for end in range(2, len(joined) + 1)]
        meanings += [[*joined[:start], "".join(joined[start:])] for start in range(1, len(joined) - 1)]
    return [tuple(words) for words in meanings if words]


def _terms(case: dict[str, str]) -> set[str]:
    """Return the words of a case. `O'Brien-Smith` is found as `obrien`, `brien` and `smith`."""
    words = _words(f"{case['accession']} {case['patient_id']} {case['patient_name']}")
    endings = {"".join(parts[start:]) for parts in words for start in range(len(parts))}
    return endings | _run_together(case["patient_name"])


def _run_together(name: str) -> set[str]:
    """Return a name's words as people also type them: `van der Berg` as `vanderberg`, and `Müller` as `mueller`."""
    components = [component for spelling in _spellings(name) for component in re.split(r"[\^=,]", spelling)]
    runs = [[part for parts in _words(component) for part in parts] for component in components]
    return {"".join(parts[start : start + _MOST_JOINED]) for parts in runs for start in range(len(parts))}


def _spellings(text: str) -> tuple[str, str]:
    return text, unicodedata.normalize("NFC", text.casefold()).translate(_SPELT_OUT)


def _words(text: str) -> list[list[str]]:
    """Return each word as its runs of letters and digits, without case or accents."""
    words = re.split(r"[\s^=,]+", folded(text).translate(_PLAIN_LETTERS))
    return [parts for word in words if (parts := re.findall(r"[^\W_]+", word))]
