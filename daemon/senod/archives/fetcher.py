"""Work through the fetches and the poll of one archive: list its studies, and bring them in one at a time."""

import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

import structlog

from senod import metrics
from senod.archives.archive import ArchiveClient, Query, StudyRecord, TooManyMatchesError
from senod.archives.listing import IncompleteListError, Lister
from senod.archives.study_intake import StudyIntake
from senod.context import Context
from senod.delivery import PeerError, Setback
from senod.intake.accept import Origin
from senod.ledger.entries import FetchEntry, FetchQuery, FetchStudy
from senod.ledger.fetching import fetched_cases, fetches
from senod.reasons import FetchTrouble, Hold
from senod.settings import archives

log = structlog.get_logger()

MOST_UNFINISHED = 16
"""A fetch is no more than this many studies ahead of the workers and the destinations. It keeps 64 workers busy."""
MOST_FAILURES_IN_A_ROW = 30
"""After this many failed attempts at studies a fetch stops, since the fault is then not with the studies."""
LONGEST_WAIT_SECONDS = 60

_ROWS_AT_ONCE = 200
_OF_ONE_LIST = (FetchTrouble.TOO_MANY_MATCHES, FetchTrouble.AMBIGUOUS_NUMBER)
"""These failures say nothing of the other queries and studies."""
_ACCESSION_CHARACTERS = 16


class Fetcher:
    """Serves one archive. All that it has done is in the ledger, so it may be stopped at any moment."""

    def __init__(self, context: Context, settings: archives.Archive, archive: ArchiveClient) -> None:
        self._context, self._settings, self._archive = context, settings, archive
        self._lister, self._lister_period = Lister(archive), (0.0, 0.0)
        self._poll_at = self._retry_at = 0.0
        self._outages = self._failures = 0

    def work(self) -> None:
        """Do all that is due, until the daemon stops or the archive's settings change."""
        while not self._context.stopping.is_set() and self._settings in self._context.settings.archives:
            if time.monotonic() < self._retry_at:
                return
            self._poll_if_due()
            with self._context.ledger.transaction() as db:
                running = fetches.running(db, self._settings.name)
            if not any(map(self._advance, running)):
                return

    def _poll_if_due(self) -> None:
        settings, today = self._settings, self._now().date()
        if settings.poll_seconds and time.monotonic() >= self._poll_at:
            self._poll_at = time.monotonic() + settings.poll_seconds
            # Where the daemon's clock is in UTC, a scanner further east dates its morning's studies tomorrow.
            days = today - timedelta(days=settings.poll_days - 1), today + timedelta(days=1)
            with self._context.ledger.transaction() as db:
                fetches.start_poll(db, settings.name, days, self._context.clock())

    def _advance(self, fetch: FetchEntry) -> bool:
        """Take one step of a fetch, and return whether there was one to take."""
        context = self._context
        with context.ledger.transaction() as db:
            if fetches.finish_if_done(db, fetch.id):
                if not fetch.is_poll:
                    log.info("fetch_finished", **self._log_fields(fetch))
                return False
            query = fetches.next_query(db, fetch.id, context.clock())
            task = query or fetches.next_study(db, fetch.id, context.clock())
            unfinished = sum(fetched_cases.held(db, fetch.id, hold) for hold in (Hold.IN_PROGRESS, Hold.UNDELIVERED))
        obstacle = self._obstacle(fetch, needs_room=query is None)
        if obstacle or fetch.reason in (FetchTrouble.OUTSIDE_HOURS, FetchTrouble.NO_ROOM):
            self._note_trouble(fetch, obstacle)
        is_too_far_ahead = unfinished >= MOST_UNFINISHED and not query and not fetch.is_poll
        if obstacle or task is None or is_too_far_ahead:
            return False
        try:
            if isinstance(task, FetchQuery):
                self._list(fetch, task)
            else:
                self._retrieve(fetch, task)
        except TooManyMatchesError:
            self._fail(fetch, task, PeerError(FetchTrouble.TOO_MANY_MATCHES))
        except PeerError as error:
            self._fail(fetch, task, error)
        else:
            self._outages = 0
            self._note_trouble(fetch, None)
        return True

    def _obstacle(self, fetch: FetchEntry, *, needs_room: bool) -> FetchTrouble | None:
        """Return why the fetch must wait. A poll is fresh work, and waits only when a sender would have to."""
        if not fetch.is_poll and not archives.is_within(fetch.hours or self._settings.hours, self._now().time()):
            return FetchTrouble.OUTSIDE_HOURS
        has_room = self._context.has_room if fetch.is_poll else self._context.has_room_to_fetch
        return FetchTrouble.NO_ROOM if needs_room and not has_room() else None

    def _list(self, fetch: FetchEntry, row: FetchQuery) -> None:
        """Enter the studies of one query. If the list may be cut, narrow the query to the days in doubt, and raise."""
        first, last = row.first_day, row.last_day
        days = (date.fromisoformat(first), date.fromisoformat(last)) if first and last else None
        # What is known of the archive's limits holds for one run and one hour, since they may be changed.
        period = fetch.started_at, self._context.clock() // 3600
        if period != self._lister_period:
            self._lister, self._lister_period = Lister(self._archive), period
        has_matches, in_doubt = False, []
        for modality in self._settings.modalities if days else [""]:
            query = Query(days, modality=modality, accession=row.accession or "")
            try:
                has_matches |= self._enter(fetch, self._lister.find_all(query))
            except IncompleteListError as error:
                in_doubt.append(error.days)
        if not (has_matches or in_doubt or days):
            has_matches = self._enter(fetch, self._with_leading_zeros(row.accession or ""))
        with self._context.ledger.transaction() as db:
            if not in_doubt:
                fetches.listed(db, row.id, has_matches=has_matches)
            elif edges := [day for span in in_doubt for day in span or ()]:
                fetches.narrow(db, row.id, min(edges), max(edges))
        if in_doubt:
            raise TooManyMatchesError

    def _with_leading_zeros(self, number: str) -> Iterator[StudyRecord]:
        """Yield the studies of an accession number whose leading zeros a spreadsheet may have dropped."""
        if not (number.isdecimal() and number[0] != "0"):
            return
        padded = (number.zfill(width) for width in range(len(number) + 1, _ACCESSION_CHARACTERS + 1))
        studies = [study for each in padded for study in self._lister.find_all(Query(accession=each))]
        if len({study.accession for study in studies}) > 1:
            raise PeerError(FetchTrouble.AMBIGUOUS_NUMBER)
        yield from studies

    def _enter(self, fetch: FetchEntry, studies: Iterator[StudyRecord]) -> bool:
        """Enter studies as they are listed, even if the listing then fails. Return whether there were any."""
        rows: list[tuple[str, date | None, int | None, str]] = []

        def write() -> None:
            with self._context.ledger.transaction() as db:
                fetches.add_studies(db, fetch, rows, self._context.clock())
            rows.clear()

        try:
            for study in studies:
                if len(rows) == _ROWS_AT_ONCE:
                    write()
                rows.append((study.uid, study.day, study.instances, study.details))
            return bool(rows)
        finally:
            write()

    def _retrieve(self, fetch: FetchEntry, study: FetchStudy) -> None:
        """Bring the images of one study that senod lacks."""
        context, is_bulk = self._context, not fetch.is_poll
        started = context.clock()
        sender = self._settings.ae_title or self._settings.name
        origin = Origin(sender, is_bulk=is_bulk, is_asked_for=is_bulk, sends_results=fetch.is_sent, connection=object())
        into = StudyIntake(context, origin, fetch, study)
        context.activity.opened(origin.connection)
        try:
            self._archive.retrieve(StudyRecord(study.uid, instances=study.instances), into)
        finally:
            context.activity.closed(origin.connection)
        self._failures = 0
        with context.ledger.transaction() as db:
            fetches.keep_images(db, study.id, into.listed.keys())
            fetches.retrieved(db, study.id, context.clock())
            if is_bulk:
                fetched_cases.note_whole(db, study.id, context.clock())
        if count := len(into.case_ids):
            case_id, duration_s = into.case_ids[-1], context.clock() - started
            log.info("study_fetched", **self._log_fields(fetch), case_id=case_id, images=count, duration_s=duration_s)
            metrics.FETCHED.labels(self._settings.name).inc()

    def _fail(self, fetch: FetchEntry, task: FetchQuery | FetchStudy, error: PeerError) -> None:
        """Wait out an outage. Try anything else a few times, and stop a fetch that only a person can mend."""
        if not error.is_outage and error.reason not in _OF_ONE_LIST:
            self._failures += 1
        is_hopeless = self._failures >= MOST_FAILURES_IN_A_ROW or (error.is_outage and error.setback is Setback.REFUSED)
        label = "refused" if error.reason.startswith("refused_") else error.reason
        metrics.FETCH_FAILURES.labels(self._settings.name, label).inc()
        self._note_trouble(fetch, error.reason)
        with self._context.ledger.transaction() as db:
            is_last = not error.is_outage and fetches.postpone(db, task, error.reason, self._context.clock())
            is_stopped = is_hopeless and not fetch.is_poll and fetches.stop(db, fetch.key, error.reason)
        if is_stopped:
            self._failures = 0
        elif error.is_outage:
            self._retry_at = time.monotonic() + min(LONGEST_WAIT_SECONDS, 2 ** min(self._outages, 12))
            self._outages += 1
        if is_last or is_stopped:
            log.error("fetch_failed", **self._log_fields(fetch), reason=error.reason)
        else:
            log.warning("fetch_postponed", **self._log_fields(fetch), reason=error.reason)

    def _note_trouble(self, fetch: FetchEntry, reason: str | None) -> None:
        if reason != fetch.reason:
            with self._context.ledger.transaction() as db:
                fetches.note_trouble(db, fetch.id, reason, self._context.clock())

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._context.clock(), UTC).astimezone()

    def _log_fields(self, fetch: FetchEntry) -> dict[str, object]:
        return {"archive": self._settings.name, "fetch": "poll" if fetch.is_poll else fetch.id}
