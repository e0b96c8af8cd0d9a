"""How far each fetch has got, and the cases that fetches have made."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, FetchEntry, FetchQuery, ImageEntry
from senod.ledger.studies import images
from senod.reasons import SetAside

_OF_FETCH = """EXISTS (SELECT 1 FROM fetch_images CROSS JOIN fetch_studies ON fetch_studies.id = study_id
                       WHERE case_id = cases.id AND +fetch_id = :id)"""


@dataclass(frozen=True)
class Progress:
    """Where one fetch stands."""

    fetch: FetchEntry
    queries: Counter[str]
    studies: Counter[str]
    """Both by state: `waiting`, `done`, `empty` or `failed`."""
    analysing: int
    delivering: int
    """These two count the cases that have been fetched and are not finished."""


def progress(db: Db, fetch: FetchEntry) -> Progress:
    """Return where a fetch stands."""
    query = "SELECT state, count(*) FROM {} WHERE fetch_id = ? GROUP BY state"
    queries, studies = (
        Counter(dict(map(tuple, db.execute(query.format(table), (fetch.id,)))))
        for table in ("fetch_queries", "fetch_studies")
    )
    return Progress(fetch, queries, studies, held(db, fetch.id, "in_progress"), held(db, fetch.id, "undelivered"))


def held(db: Db, fetch_id: int, hold: str) -> int:
    """Return how many cases of a fetch have this hold."""
    query = f"SELECT count(*) FROM cases WHERE expired_at IS NULL AND hold = :hold AND {_OF_FETCH}"
    return int(db.execute(query, {"id": fetch_id, "hold": hold}).fetchone()[0])


def is_delivery_moving(db: Db, fetch_id: int) -> bool:
    """Return whether a result of the fetch waits that has met no failure, for a destination that is not paused."""
    query = f"""SELECT 1 FROM cases CROSS JOIN results ON results.case_id = cases.id
                CROSS JOIN deliveries ON result_id = results.id
                WHERE expired_at IS NULL AND hold = 'undelivered' AND +deliveries.state = 'waiting' AND {_OF_FETCH}
                AND destination NOT IN paused GROUP BY destination
                HAVING NOT total(deliveries.reason != 'awaiting_commitment')"""
    return db.exists(query, {"id": fetch_id})


def by_key(db: Db, key: str) -> FetchEntry | None:
    """Return the fetch of an order."""
    return db.first(FetchEntry, "SELECT * FROM fetches WHERE key = ?", (key,))


def current(db: Db) -> list[FetchEntry]:
    """Return the polls, and the fetches that are not done."""
    return db.all(FetchEntry, "SELECT * FROM fetches WHERE is_poll OR state != 'done' ORDER BY id")


def failure_reasons(db: Db, fetch_id: int) -> dict[str, int]:
    """Return how many studies of a fetch have failed for each reason."""
    query = "SELECT reason, count(*) FROM fetch_studies WHERE fetch_id = ? AND state = 'failed' GROUP BY reason"
    return dict(map(tuple, db.execute(query, (fetch_id,))))


def unanswered(db: Db, fetch_id: int) -> list[FetchQuery]:
    """Return the queries that failed, and the accession numbers, by their `number`, that matched nothing."""
    query = """SELECT * FROM fetch_queries WHERE fetch_id = ?
               AND (state = 'failed' OR (state = 'empty' AND first_day IS NULL)) ORDER BY number"""
    return db.all(FetchQuery, query, (fetch_id,))


def with_images(db: Db, fetch_id: int) -> Iterator[tuple[CaseEntry, list[ImageEntry]]]:
    """Yield each case of a fetch with its images, by study date, one at a time."""
    query = f"SELECT id FROM cases WHERE {_OF_FETCH} ORDER BY study_date, accession, id"
    for (case_id,) in db.execute(query, {"id": fetch_id}):
        if members := images.of_study(db, case_id):
            yield db.get(CaseEntry, case_id), members


def note_whole(db: Db, study_id: int, now: float) -> None:
    """Note that no more is coming for the cases of a fetched study, so that they need not wait to be reported."""
    query = """UPDATE cases SET fetched_at = ?1 WHERE id IN (SELECT case_id FROM fetch_images WHERE study_id = ?2)
               AND sends_results <= (SELECT is_sent FROM fetches JOIN fetch_studies ON fetch_id = fetches.id
                                     WHERE fetch_studies.id = ?2)"""
    db.execute(query, (now, study_id))


def differing(db: Db, fetch_id: int) -> list[str]:
    """Return the cases of which a fetch without `--send` brought a copy that differs from the live study."""
    query = f"""SELECT id FROM cases WHERE {_OF_FETCH}
                AND EXISTS (SELECT 1 FROM claims WHERE case_id = cases.id AND reason = :reason) ORDER BY rowid"""
    return [case_id for (case_id,) in db.execute(query, {"id": fetch_id, "reason": SetAside.ONLY_FETCHED})]


def surplus(db: Db, *, keep: int, limit: int) -> list[str]:
    """Return up to `limit` finished cases that only a fetch has asked for, sparing the newest `keep`."""
    query = """SELECT id FROM cases INDEXED BY cases_fetched
               WHERE fetched_at IS NOT NULL AND expired_at IS NULL AND hold IS NULL
               AND NOT EXISTS (SELECT 1 FROM images WHERE case_id = cases.id AND NOT is_bulk)
               ORDER BY hold_since DESC LIMIT ? OFFSET ?"""
    return [case_id for (case_id,) in db.execute(query, (limit, keep))]
