"""What is still to be fetched from each archive.

A fetch is a list of *queries*, each for a range of days or one accession number. Their answers give its *studies*,
which are then retrieved one by one. A *poll* is a fetch that lists the last few days over and over.

An accession number or a study's UID is kept only until it has been used. A hash then stands for it.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from senod.ledger.database import Db, key_of
from senod.ledger.entries import FetchEntry, FetchQuery, FetchStudy
from senod.settings.archives import Hours

MOST_ACCESSIONS = 200_000
"""In one fetch: ten years of a large screening unit."""
ATTEMPTS = 3
RETRY_SECONDS = 5
"""The wait before a study or a query is tried again."""
RELIST_SECONDS = 1800
"""A poll lists a known study's images again after this long, since not every change shows in the study's own record."""

_DAYS_A_QUERY = 31
_POLL = "poll"
_NOT_LISTED = -1
"""In place of a study's number of objects, until this run of its fetch has listed it."""
_DUE = f"state = 'waiting' AND due_at NOT BETWEEN :now + 0.001 AND :now + {RETRY_SECONDS}"
"""A time further off was set before the clock was put back."""


class FetchOrder(BaseModel, frozen=True, extra="forbid"):
    """Starts, resumes or stops the fetch of a range of days or of a list of accession numbers."""

    action: Literal["fetch", "stop_fetch"]
    archive: str
    first: date | None = None
    last: date | None = None
    """None stands for the day on which the order is given, so that the same order resumes on a later day."""
    accessions: list[str] = Field([], max_length=MOST_ACCESSIONS)
    send: bool = False
    hours: Hours | None = None

    @property
    def key(self) -> str:
        """The same for every order that asks for the same studies in the same way."""
        return key_of(self.model_dump_json(include={"archive", "first", "last", "accessions", "send"}))


def start(db: Db, order: FetchOrder, today: date, now: float) -> None:
    """Start a fetch, or start it again. Its studies are listed anew, and each is checked for what has changed."""
    (fetch_id,) = db.execute(
        """INSERT INTO fetches (key, archive, is_sent, hours, started_at) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET state = 'running', hours = excluded.hours, started_at = excluded.started_at,
               reason = NULL, troubled_since = NULL
           RETURNING id""",
        (order.key, order.archive, order.send, order.hours, now),
    ).fetchone()
    db.execute("UPDATE fetch_studies SET instances = ? WHERE fetch_id = ?", (_NOT_LISTED, fetch_id))
    _ask(db, fetch_id, (order.first, order.last or today) if order.first else None, order.accessions)


def start_poll(db: Db, archive: str, days: tuple[date, date], now: float) -> None:
    """Have these days listed, and any since the last poll. Forget the studies that no poll will list again."""
    poll = db.one(
        FetchEntry,
        """INSERT INTO fetches (key, archive, is_sent, is_poll, started_at) VALUES (?, ?, 1, 1, ?)
           ON CONFLICT DO UPDATE SET state = 'running' RETURNING *""",
        (f"{_POLL} {archive}", archive, now),
    )
    if db.exists("SELECT 1 FROM fetch_queries WHERE fetch_id = ? AND state = 'waiting'", (poll.id,)):
        return
    query = "SELECT min(first_day) FROM fetch_queries WHERE fetch_id = ? AND state = 'failed'"
    owed = filter(None, (poll.polled_from, db.execute(query, (poll.id,)).fetchone()[0]))
    first = min([days[0], *map(date.fromisoformat, owed)])
    db.execute("UPDATE fetches SET polled_from = ? WHERE id = ?", (str(days[0]), poll.id))
    db.execute("DELETE FROM fetch_studies WHERE fetch_id = ? AND day < ? AND uid IS NULL", (poll.id, str(first)))
    _ask(db, poll.id, (first, days[1]), [])


def stop(db: Db, key: str, reason: str | None = None) -> bool:
    """Stop a fetch, and return whether it was running. The study that is on its way is finished."""
    db.execute(
        "DELETE FROM fetch_queries WHERE state = 'waiting' AND fetch_id = (SELECT id FROM fetches WHERE key = ?)",
        (key,),
    )
    query = "UPDATE fetches SET state = 'stopped', reason = ? WHERE key = ? AND state = 'running'"
    return bool(db.execute(query, (reason, key)).rowcount)


def running(db: Db, archive: str) -> list[FetchEntry]:
    """Return the fetches of an archive that have work left. Its poll comes first, since that is fresh work."""
    query = "SELECT * FROM fetches WHERE archive = ? AND state = 'running' ORDER BY is_poll DESC, id"
    return db.all(FetchEntry, query, (archive,))


def waiting(db: Db) -> dict[str, int]:
    """Return how many studies the running fetches of each archive have yet to bring."""
    query = """SELECT archive, count(*) FROM fetches CROSS JOIN fetch_studies ON fetch_id = fetches.id
               WHERE fetches.state = 'running' AND fetch_studies.state = 'waiting' GROUP BY archive"""
    return dict(map(tuple, db.execute(query)))


def next_query(db: Db, fetch_id: int, now: float) -> FetchQuery | None:
    """Return the next range of days or accession number that is due to be listed."""
    query = f"SELECT * FROM fetch_queries WHERE fetch_id = :id AND {_DUE} ORDER BY attempts, id LIMIT 1"
    return db.first(FetchQuery, query, {"id": fetch_id, "now": now})


def next_study(db: Db, fetch_id: int, now: float) -> FetchStudy | None:
    """Return the next study that is due. New ones come first, then known ones, then those that have failed."""
    query = f"SELECT * FROM fetch_studies WHERE fetch_id = :id AND {_DUE} ORDER BY attempts, retrieved_at, id LIMIT 1"
    return db.first(FetchStudy, query, {"id": fetch_id, "now": now})


def add_studies(
    db: Db, fetch: FetchEntry, studies: Iterable[tuple[str, date | None, int | None, str]], now: float
) -> None:
    """Enter the studies that a query has listed, each as its UID, day, number of objects and details.

    A known study waits again if it has failed, or may have changed.
    """
    db.executemany(
        f"""INSERT INTO fetch_studies (fetch_id, key, uid, day, instances, details) VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET state = 'waiting', uid = excluded.uid, instances = excluded.instances,
                details = excluded.details
            WHERE state = 'failed' OR instances IS NOT excluded.instances OR details != excluded.details
                OR (? AND (instances IS NULL OR abs(? - retrieved_at) > {RELIST_SECONDS}))""",
        [
            (fetch.id, key_of(uid), uid, day and str(day), count, key_of(uid + details), fetch.is_poll, now)
            for uid, day, count, details in studies
        ],
    )


def listed(db: Db, query_id: int, *, has_matches: bool) -> None:
    """Note that a query has been answered in full."""
    query = "UPDATE fetch_queries SET state = ?, accession = NULL WHERE id = ?"
    db.execute(query, ("done" if has_matches else "empty", query_id))


def narrow(db: Db, query_id: int, first: date, last: date) -> None:
    """Note that a query has been answered in full but for these days."""
    db.execute("UPDATE fetch_queries SET first_day = ?, last_day = ? WHERE id = ?", (str(first), str(last), query_id))


def note_image(db: Db, study_id: int, image_key: str, case_id: str | None, details: str) -> None:
    """Note that an image of a study has been taken in, so that it is not retrieved again while its details hold."""
    db.execute("INSERT OR REPLACE INTO fetch_images VALUES (?, ?, ?, ?)", (study_id, image_key, case_id, details))


def images_of(db: Db, study_id: int) -> dict[str, str]:
    """Return the hashed details of each image that has been taken in, by the hash of its UID."""
    return dict(map(tuple, db.execute("SELECT key, details FROM fetch_images WHERE study_id = ?", (study_id,))))


def keep_images(db: Db, study_id: int, listed: Set[str]) -> None:
    """Forget the images of a study that the archive no longer lists."""
    gone = images_of(db, study_id).keys() - listed
    db.executemany("DELETE FROM fetch_images WHERE study_id = ? AND key = ?", [(study_id, key) for key in gone])


def retrieved(db: Db, study_id: int, now: float) -> None:
    """Note that every breast image of a study has been taken in."""
    db.execute(
        """UPDATE fetch_studies SET uid = NULL, reason = NULL, retrieved_at = ?,
               state = iif(EXISTS (SELECT 1 FROM fetch_images WHERE study_id = id), 'done', 'empty') WHERE id = ?""",
        (now, study_id),
    )


def postpone(db: Db, task: FetchQuery | FetchStudy, reason: str, now: float) -> bool:
    """Note that an attempt at a query or a study has failed, and return whether it was the last."""
    table, secret = ("fetch_studies", "uid") if isinstance(task, FetchStudy) else ("fetch_queries", "accession")
    is_last = (task.attempts + 1) % ATTEMPTS == 0
    db.execute(
        f"""UPDATE {table} SET attempts = attempts + 1, reason = :reason, due_at = :due_at,
                state = iif(:is_last, 'failed', state), {secret} = iif(:is_last, NULL, {secret}) WHERE id = :id""",
        {"id": task.id, "reason": reason, "due_at": now + RETRY_SECONDS, "is_last": is_last},
    )
    return is_last


def forget(db: Db, accessions: Iterable[str], study_keys: Iterable[str]) -> None:
    """Erase a withdrawn study's accession numbers and UID from the fetches that have yet to bring it."""
    query = """UPDATE fetch_queries SET state = 'done', accession = NULL
               WHERE ltrim(accession, '0') COLLATE NOCASE = ltrim(?, '0') AND accession NOT NULL"""
    db.executemany(query, [(accession,) for accession in accessions])
    query = "UPDATE fetch_studies SET state = 'empty', uid = NULL WHERE key = ? AND uid IS NOT NULL"
    db.executemany(query, [(key,) for key in study_keys])


def note_trouble(db: Db, fetch_id: int, reason: str | None, now: float) -> None:
    """Note why a fetch is held up, or with None that it is not."""
    db.execute(
        """UPDATE fetches SET reason = :reason,
               troubled_since = iif(:reason IS NULL, NULL, coalesce(troubled_since, :now))
           WHERE id = :id AND state = 'running'""",
        {"id": fetch_id, "reason": reason, "now": now},
    )


def finish_if_done(db: Db, fetch_id: int) -> bool:
    """Mark a fetch as done if nothing of it waits, and return whether it is. It forgets the studies that are gone."""
    query = """UPDATE fetches SET state = 'done' WHERE id = :id AND state = 'running'
               AND NOT EXISTS (SELECT 1 FROM fetch_queries WHERE fetch_id = :id AND state = 'waiting')
               AND NOT EXISTS (SELECT 1 FROM fetch_studies WHERE fetch_id = :id AND state = 'waiting')"""
    is_done = bool(db.execute(query, {"id": fetch_id}).rowcount)
    query = "SELECT 1 FROM fetch_queries WHERE fetch_id = ? AND state = 'failed'"
    if is_done and not db.exists(query, (fetch_id,)):
        db.execute("DELETE FROM fetch_studies WHERE fetch_id = ? AND instances = ?", (fetch_id, _NOT_LISTED))
    return is_done


def _ask(db: Db, fetch_id: int, days: tuple[date, date] | None, accessions: Sequence[str]) -> None:
    """Replace a fetch's queries with one for each accession number, and one for each month of these days."""
    rows: list[tuple[str | None, ...]] = [(None, None, accession) for accession in accessions]
    rows += [(str(first), str(last), None) for first, last in _months(*days)] if days else []
    db.execute("DELETE FROM fetch_queries WHERE fetch_id = ?", (fetch_id,))
    db.executemany(
        "INSERT INTO fetch_queries (fetch_id, number, first_day, last_day, accession) VALUES (?, ?, ?, ?, ?)",
        [(fetch_id, number, *row) for number, row in enumerate(rows)],
    )


def _months(first: date, last: date) -> Iterator[tuple[date, date]]:
    for start in range(first.toordinal(), last.toordinal() + 1, _DAYS_A_QUERY):
        yield date.fromordinal(start), date.fromordinal(min(start + _DAYS_A_QUERY - 1, last.toordinal()))
