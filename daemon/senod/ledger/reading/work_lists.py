"""The lists that a reader works down, and who is at which exam, so that two readers are not handed the same one."""

import json
import math
from dataclasses import dataclass
from datetime import date
from typing import Literal

from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry
from senod.ledger.queries import search_terms
from senod.ledger.reading import exams

OPEN_SECONDS = 30 * 60
"""An unfinished exam stays with its reader for this long after they last opened or judged it."""

State = Literal["all", "attention", "progress", "review", "signed", "withdrawn"]
Content = Literal["all", "mammograms", "photographs", "marked", "unmarked"]
ReadBy = Literal["all", "nobody", "me", "others", "disputed"]
Order = Literal["newest", "score"]

_EXAM = "SELECT 1 FROM exams AS own WHERE own.case_id = cases.id"
_READ = "SELECT case_id FROM exams WHERE is_read"
"""Few exams are read, so one pass over them is quicker than a look-up for each case."""
_STATES: dict[State, str] = {
    "all": "1",
    "attention": "expired_at IS NULL AND hold IN ('undelivered', 'conflict', 'failed')",
    "progress": "expired_at IS NULL AND hold = 'in_progress'",
    "review": "awaits_review = 1",
    "signed": "EXISTS (SELECT 1 FROM reviews WHERE case_id = cases.id)",
    "withdrawn": "state = 'withdrawn'",
}
_CONTENTS: dict[Content, str] = {
    "all": "1",
    "mammograms": "has_mammograms",
    "photographs": "has_photographs",
    "marked": f"has_mammograms AND EXISTS ({_EXAM} AND marks > 0)",
    "unmarked": f"has_mammograms AND EXISTS ({_EXAM} AND marks = 0 AND counts NOT LIKE '%failed:%')",
}
_DAY = "iif(study_date = '', date(created_at, 'unixepoch', 'localtime'), study_date)"
_IS_FREE = "cases.id NOT IN (SELECT case_id FROM open_exams WHERE reader != ? AND seen_at > ?)"
"""No other reader is at the exam. Its parameters are the reader, and the time since which an exam counts as open."""

_Condition = tuple[str, list[object]]
"""SQL on `cases`, with its parameters."""


@dataclass(frozen=True)
class CaseSearch:
    """Which cases a list holds, and in which order."""

    words: str = ""
    state: State = "all"
    content: Content = "all"
    read_by: ReadBy = "all"
    first: date | None = None
    """The first and the last day of the study. A case without a date has the day of its arrival."""
    last: date | None = None
    order: Order = "newest"


def find_cases(db: Db, search: CaseSearch, reader: str, *, after: int | None, limit: int) -> list[CaseEntry]:
    """Return the list's cases, each with its `place` in the order of arrival, from after the one with that place."""
    return _in_order(db, search, _conditions(search, reader), after, limit)


def next_case(db: Db, search: CaseSearch, reader: str, now: float, *, after_case: str | None) -> CaseEntry | None:
    """Return the next exam of the list that no other reader is at.

    Unless the list asks for exams that have been read, these are passed over.
    """
    conditions = [*_conditions(search, reader), (_IS_FREE, [reader, now - OPEN_SECONDS])]
    is_wanted = "can_be_read AND NOT is_read" if search.read_by == "all" else "can_be_read"
    conditions.append((f"EXISTS ({_EXAM} AND {is_wanted})", []))
    place = db.execute("SELECT rowid FROM cases WHERE id = ?", (after_case,)).fetchone()
    return next(iter(_in_order(db, search, conditions, place[0] if place else None, 1)), None)


def fill_sample(db: Db, reader: str, now: float, *, size: int) -> None:
    """Draw exams by lot until the random sample holds `size` for this reader to read, or none is left to draw.

    An exam leaves the sample's list only by being read or by expiring, so readers cannot choose what figures rest on.
    """
    missing = size - len(unread_sample(db, reader, now, limit=size))
    for case in _in_order_of_lot(db, ("is_sampled = 0", []), missing):
        exams.add_to_sample(db, case.id, now)


def unread_sample(db: Db, reader: str, now: float, *, limit: int) -> list[CaseEntry]:
    """Return the cases that were drawn for the sample, that nobody has read, and that no other reader is at."""
    return _in_order_of_lot(db, (f"is_sampled = 1 AND {_IS_FREE}", [reader, now - OPEN_SECONDS]), limit)


def most_uncertain(db: Db, reader: str, now: float, *, limit: int) -> list[CaseEntry]:
    """Return the cases outside the sample whose unjudged marks the model is least sure of, but for other readers'."""
    return db.all(
        CaseEntry,
        f"""SELECT cases.*, device FROM exams INDEXED BY exams_by_doubt CROSS JOIN cases ON cases.id = case_id
            WHERE doubt > 0 AND NOT is_sampled AND {_IS_FREE} ORDER BY doubt DESC LIMIT ?""",
        (reader, now - OPEN_SECONDS, limit),
    )


def go_to(db: Db, reader: str, case_id: str, now: float) -> None:
    """Note that the reader is at this exam, unless they have finished it. That frees the one that they were at."""
    db.execute("DELETE FROM open_exams WHERE reader = ?", (reader,))
    if (exam := exams.find(db, case_id)) and reader not in exam.finished_by:
        db.execute("INSERT INTO open_exams VALUES (?, ?, ?)", (reader, case_id, now))


def readers_at(db: Db, now: float) -> dict[str, list[str]]:
    """Return, by case, the readers who are at its exam."""
    readers: dict[str, list[str]] = {}
    for row in db.execute("SELECT * FROM open_exams WHERE seen_at > ?", (now - OPEN_SECONDS,)):
        readers.setdefault(row["case_id"], []).append(row["reader"])
    return readers


def _conditions(search: CaseSearch, reader: str) -> list[_Condition]:
    name = json.dumps(reader)
    read_by: dict[ReadBy, _Condition] = {
        "all": ("1", []),
        "nobody": (f"EXISTS ({_EXAM} AND NOT is_read)", []),
        "me": (f"cases.id IN ({_READ} AND instr(finished_by, ?))", [name]),
        "others": (f"cases.id IN ({_READ} AND NOT instr(finished_by, ?))", [name]),
        "disputed": (f"cases.id IN ({_READ} AND is_disputed)", []),
    }
    conditions: list[_Condition] = [(_STATES[search.state], []), (_CONTENTS[search.content], [])]
    if search.words:
        matches, bounds = search_terms.matching(search.words)
        conditions.append((matches, [*bounds]))
    if search.first or search.last:
        conditions.append((f"{_DAY} BETWEEN ? AND ?", _days(search)))
    return [*conditions, read_by[search.read_by]]


def _days(search: CaseSearch) -> list[object]:
    return [str(search.first or date.min), str(search.last or date.max)]


def _in_order(
    db: Db, search: CaseSearch, conditions: list[_Condition], after: int | None, limit: int
) -> list[CaseEntry]:
    """Return one page of the matching cases, in the order asked for.

    By score, the cases that have none come last, so that an exam that was not searched is never out of sight.
    """
    if search.order == "newest":
        return _newest_first(db, conditions, after, limit)
    query = "SELECT score, id FROM cases LEFT JOIN exams ON case_id = id WHERE cases.rowid = ?"
    score, case_id = db.execute(query, (after,)).fetchone() or (math.inf, "")
    has_no_score: _Condition = (f"NOT EXISTS ({_EXAM} AND score IS NOT NULL)", [])
    if score is None:
        return _newest_first(db, [*conditions, has_no_score], after, limit)
    comes_later: _Condition = ("(score, case_id) < (?, ?)", [score, case_id])
    where, parameters = _joined([*conditions, comes_later, ("day BETWEEN ? AND ?", _days(search))])
    index = "exams_by_day" if search.first else "exams_by_score"
    scored = db.all(
        CaseEntry,
        f"""SELECT cases.rowid AS place, cases.* FROM exams INDEXED BY {index} CROSS JOIN cases ON id = case_id
            WHERE {where} ORDER BY score DESC, case_id DESC LIMIT ?""",
        (*parameters, limit),
    )
    return scored + _newest_first(db, [*conditions, has_no_score], None, limit - len(scored))


def _newest_first(db: Db, conditions: list[_Condition], after: int | None, limit: int) -> list[CaseEntry]:
    where, parameters = _joined(conditions if after is None else [*conditions, ("rowid < ?", [after])])
    return db.all(
        CaseEntry,
        f"""SELECT rowid AS place, * FROM cases WHERE rowid IN (
                SELECT rowid FROM cases WHERE {where} ORDER BY rowid DESC LIMIT ?) ORDER BY rowid DESC""",
        (*parameters, limit),
    )


def _in_order_of_lot(db: Db, condition: _Condition, limit: int) -> list[CaseEntry]:
    where, parameters = condition
    return db.all(
        CaseEntry,
        f"""SELECT cases.*, device FROM exams INDEXED BY exams_to_draw CROSS JOIN cases ON cases.id = case_id
            WHERE can_be_read AND NOT (is_sampled AND is_read) AND {where} ORDER BY draw LIMIT ?""",
        (*parameters, limit),
    )


def _joined(conditions: list[_Condition]) -> _Condition:
    return " AND ".join(f"({sql})" for sql, _ in conditions), [each for _, values in conditions for each in values]
