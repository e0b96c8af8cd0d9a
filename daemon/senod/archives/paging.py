"""List every study that a query matches, on a server that limits its answers, whether or not it says so.

An answer is known to be whole if the server has given a longer one. Any other is asked for again in parts: halves
of the range of days, then the hours of one day, then by the first characters of the Patient ID.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import islice

from senod.archives.archive import Archive, Query, StudyRecord, TooManyMatchesError, text

SMALLEST_SILENT_LIMIT = 5
"""An answer with fewer matches is taken to be whole, unless the server says otherwise. Real limits are 50 and up."""

_ID_CHARACTERS = "".join(chr(code) for code in range(0x20, 0x7F) if chr(code) not in "*?\\%,")
"""Printable ASCII, less the wildcards and what some servers take for operators."""
_WIDER = timedelta(weeks=4)
_LONGEST_ID = 64


@dataclass(frozen=True)
class _Answer:
    count: int
    is_cut_short: bool
    is_off_topic: bool
    """It has a study whose Patient ID does not start as was asked."""


class Pager:
    """Finds studies in one archive, and remembers how long an answer the archive can give."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._longest = archive, SMALLEST_SILENT_LIMIT

    def find_all(self, query: Query) -> Iterator[StudyRecord]:
        """Yield every match, some more than once, or raise `TooManyMatchesError` if some cannot be reached."""
        answer = yield from self._ask(query)
        if not self._may_be_cut(answer):
            return
        if query.days is None:
            if answer.is_cut_short:
                raise TooManyMatchesError
        elif query.days[0] < query.days[1]:
            first, last = query.days
            middle = first + (last - first) // 2
            yield from self.find_all(replace(query, days=(first, middle)))
            yield from self.find_all(replace(query, days=(middle + timedelta(days=1), last)))
        else:
            self._try_for_longer(query.days[0], query)
            if self._may_be_cut(answer):
                yield from self._by_hour(query, answer)

    def _by_hour(self, day: Query, whole: _Answer) -> Iterator[StudyRecord]:
        hours = []
        for hour in range(24):
            answer = yield from self._ask(replace(day, hour=hour))
            hours.append(answer)
        total = sum(answer.count for answer in hours)
        # A study with no time is in no hour, so the hours must account for all that the day gave.
        if any(map(self._may_be_cut, hours)) or total < whole.count + whole.is_cut_short:
            yield from self._by_patient(day, whole)

    def _by_patient(self, query: Query, whole: _Answer) -> Iterator[StudyRecord]:
        total, prefix = 0, query.patient_id_prefix
        if not whole.is_off_topic and len(prefix) < _LONGEST_ID:
            for character in _ID_CHARACTERS if prefix else _ID_CHARACTERS.lstrip():
                part = replace(query, patient_id_prefix=prefix + character)
                answer = yield from self._ask(part)
                total += answer.count
                if self._may_be_cut(answer):
                    yield from self._by_patient(part, answer)
        if whole.is_cut_short and total < whole.count:
            raise TooManyMatchesError

    def _try_for_longer(self, day: date, query: Query) -> None:
        """See whether the weeks before a day give a longer answer, which spares the many queries for its parts."""
        weeks = replace(query, days=(day - _WIDER, day))
        with suppress(TooManyMatchesError):
            self._longest = max(self._longest, sum(1 for _ in islice(self._archive.find(weeks), 2 * self._longest)))

    def _ask(self, query: Query) -> Generator[StudyRecord, None, _Answer]:
        count, is_cut_short, is_off_topic = 0, False, False
        try:
            for study in self._archive.find(query):
                count += 1
                patient_id = text(study.patient, "PatientID") if study.patient else ""
                is_off_topic |= not patient_id.lower().startswith(query.patient_id_prefix.lower())
                if _matches(study, query):
                    yield study
        except TooManyMatchesError:
            is_cut_short = True
        self._longest = max(self._longest, count)
        return _Answer(count, is_cut_short, is_off_topic)

    def _may_be_cut(self, answer: _Answer) -> bool:
        return answer.is_cut_short or answer.count >= self._longest


def _matches(study: StudyRecord, query: Query) -> bool:
    """Return whether the study was asked for. A server that ignores a key gives others too."""
    is_in_range = query.days is None or study.day is None or query.days[0] <= study.day <= query.days[1]
    return is_in_range and query.accession.casefold() in ("", study.accession.casefold())
