"""List every study that a query matches, or say which days could not be listed. C-FIND and QIDO-RS share this.

An archive may cut an answer short, with or without saying so, or refuse to give a long one. An answer is known to be
whole only if the archive has given a longer one. Any other is asked for again in parts: by halves of its days, and
within one day by the time, the Patient ID or the accession number. An archive may be unable to search by any of
those, so a set of parts counts only if it holds every study that its whole, or another set, has shown.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import islice
from string import ascii_letters, digits, punctuation

from senod.archives.archive import (
    NO_STUDY,
    SMALLEST_SILENT_LIMIT,
    ArchiveClient,
    Query,
    StudyRecord,
    TooManyMatchesError,
    await_answer,
    is_refusal,
    is_refused,
)
from senod.delivery import PeerError

MOST_PARTS = 2000
"""The queries that one day may cost, for each key. That reaches a thousand studies under a limit of 50."""

_LONG_ANSWER = 2000
"""An archive that gives this many is trusted with the modality, since listing a whole hospital would be a burden."""
_WIDER_DAYS = (28, 366, 36_600)
_CHARACTERS = [each for each in f"{digits}{ascii_letters}{punctuation} " if each not in "*?\\%,"]
"""Printable ASCII, less the wildcards and what some archives take for operators."""
_LONGEST_PATTERN = 16
_UNLIKELY_TEXT, _UNLIKELY_MINUTE = "SENOD-NONE", 3 * 60 + 33


class IncompleteListError(TooManyMatchesError):
    """The archive may have more studies than it has listed."""

    def __init__(self, days: tuple[date, date] | None) -> None:
        self.days = days
        """The first and the last day in doubt. None if the query named no days."""


@dataclass
class _Answer:
    """What one query gave."""

    uids: set[str] = field(default_factory=set)
    """Of all that the archive gave, whether or not it was asked for."""
    count: int = 0
    """The length at which the archive may have cut it."""
    has_more: bool = False
    """The archive has said that there is more, or has refused the query."""


@dataclass(frozen=True)
class _Split:
    """A way to ask for studies in parts. Each field makes narrower queries of a query."""

    parts: Callable[[Query], list[Query]]
    """Returns none for a query that is as narrow as can be."""
    unlikely: Callable[[Query], Query]
    """Returns one that matches next to nothing, unless the archive ignores the key."""


def _times(query: Query) -> list[Query]:
    """Return the hours of a day, the ten minutes of an hour, or the single minutes of those."""
    minutes = query.minutes or range(24 * 60)
    step = next((step for step in (60, 10, 1) if step < len(minutes)), None)
    return [replace(query, minutes=range(start, start + step)) for start in minutes[::step]] if step else []


def _by_wildcard(key: str, *, from_end: bool) -> _Split:
    """Return the split by one character after another of a key. Serial numbers differ soonest at their end."""

    def with_value(query: Query, value: str) -> Query:
        return replace(query, **{key: value})  # type: ignore[arg-type]

    def pattern(known: str) -> str:
        return f"*{known}" if from_end else f"{known}*"

    def parts(query: Query) -> list[Query]:
        value: str = getattr(query, key) or "*"
        if "*" not in value or len(value) >= _LONGEST_PATTERN:
            return []
        known = value.strip("*")
        longer = (character + known if from_end else known + character for character in _CHARACTERS)
        patterns = [pattern(text) for text in longer if text != " "]
        return [with_value(query, each) for each in (known.strip(), *patterns) if each]

    return _Split(parts, lambda query: with_value(query, pattern(_UNLIKELY_TEXT)))


_BY_TIME = _Split(_times, lambda query: replace(query, minutes=range(_UNLIKELY_MINUTE, _UNLIKELY_MINUTE + 1)))
_BY_PATIENT = [_by_wildcard("patient_id", from_end=True), _by_wildcard("patient_id", from_end=False)]
_BY_ACCESSION = _by_wildcard("accession", from_end=True)


class Lister:
    """Lists studies in one archive, and remembers how long an answer the archive can give."""

    def __init__(self, archive: ArchiveClient) -> None:
        self._archive = archive
        self._longest = SMALLEST_SILENT_LIMIT
        """The length of the longest answer so far. A shorter one has not been cut."""
        self._limit = 0
        """The length at which an answer has been seen to be cut."""
        self._takes_modality = True
        """False once it has refused a query for naming a modality."""
        self._trusts_modality = False
        """It is known not to cut an answer silently before it applies the modality, as some Orthancs do."""

    def find_all(self, query: Query) -> Iterator[StudyRecord]:
        """Yield every match that can be reached, some more than once.

        Then raise `IncompleteListError` if there may be more. Raise `PeerError` if the archive answers no query at all.
        """
        in_doubt: list[Query] = []
        yield from (study for study in self._by_days(query, in_doubt) if _matches(study, query))
        if in_doubt:
            first, last = in_doubt[0].days, in_doubt[-1].days
            raise IncompleteListError((first[0], last[1]) if first and last else None)

    def _by_days(self, query: Query, in_doubt: list[Query]) -> Iterator[StudyRecord]:
        """Yield the matches, halving the days until each answer is whole. Add to `in_doubt` each day that is not."""
        answer = yield from self._ask(query)
        if self._is_whole(answer):
            return
        if query.days and query.days[0] < query.days[1]:
            first, last = query.days
            middle = (first.toordinal() + last.toordinal()) // 2
            yield from self._by_days(replace(query, days=(first, date.fromordinal(middle))), in_doubt)
            yield from self._by_days(replace(query, days=(date.fromordinal(middle + 1), last)), in_doubt)
            return
        self._seek_longer_answer(query, answer)
        if self._is_whole(answer) or (yield from self._by_other_keys(query, answer)):
            return
        if query.modality and self._takes_modality:  # what was cut off may all be of other modalities
            studies = self._by_days(replace(query, modality=""), in_doubt)
            yield from (study for study in studies if query.modality in study.modalities or not study.modalities)
        else:
            in_doubt.append(query)

    def _by_other_keys(self, query: Query, whole: _Answer) -> Generator[StudyRecord, None, bool]:
        """Ask by time and by one more key, since a study may lack either. Return whether one of them gave all."""
        shown = set(whole.uids)
        fewest = max(1, len(whole.uids) + whole.has_more)

        def holds_all(uids: set[str] | None) -> bool:
            return uids is not None and uids >= shown and len(uids) >= fewest

        by_time = yield from self._in_parts(query, _BY_TIME, shown)
        for split in _BY_PATIENT if query.accession else [*_BY_PATIENT, _BY_ACCESSION]:
            by_key = yield from self._in_parts(query, split, shown)
            if is_complete := holds_all(by_key):
                break
        if len(shown) > len(whole.uids) and not whole.has_more:
            self._limit = whole.count
        return is_complete or holds_all(by_time)

    def _in_parts(self, query: Query, split: _Split, shown: set[str]) -> Generator[StudyRecord, None, set[str] | None]:
        """Return the UIDs in all the parts of a query, or None if a part stays in doubt. Add each UID to `shown`."""
        unlikely = yield from self._ask(split.unlikely(query))
        if not self._is_whole(unlikely):  # the key is refused or ignored
            return None
        found: set[str] = set()
        too_long, asked = [query], 0
        while too_long:
            parts = split.parts(too_long.pop())
            asked += len(parts)
            if not parts or asked > MOST_PARTS:
                return None
            for part in reversed(parts):  # an exact value is popped first, and is the soonest end of a hopeless split
                answer = yield from self._ask(part)
                found |= answer.uids
                shown |= answer.uids
                if not self._is_whole(answer):
                    too_long.append(part)
        return found

    def _seek_longer_answer(self, query: Query, answer: _Answer) -> None:
        """Ask for ever more days around a query, until an answer is longer. That spares the many queries for parts."""
        day = (query.days[0] if query.days else date(2000, 1, 1)).toordinal()
        for days in _WIDER_DAYS:
            if answer.has_more or answer.count == self._limit or self._is_whole(answer):
                return
            span = date.fromordinal(max(1, day - days)), date.fromordinal(day + days)
            with suppress(TooManyMatchesError, PeerError):
                for count, _ in enumerate(islice(self._archive.find(Query(span)), 2 * self._longest), start=1):
                    self._longest = max(self._longest, count)

    def _ask(self, query: Query) -> Generator[StudyRecord, None, _Answer]:
        """Yield the matches of one query, and return what is known of its length. A refusal counts as too long."""
        answer = _Answer()
        try:
            for study in self._archive.find(query if self._takes_modality else replace(query, modality="")):
                answer.uids.add(study.uid)
                answer.count += 1
                yield study
        except TooManyMatchesError:
            answer.has_more = True
        except PeerError as error:
            if not is_refusal(error) or self._refuses(NO_STUDY):
                raise
            if query.modality and self._takes_modality and self._refuses(replace(NO_STUDY, modality=query.modality)):
                self._takes_modality = False
                return (yield from self._ask(query))
            answer.has_more = True
        if query.modality and self._takes_modality and not (self._trusts_modality or answer.has_more):
            answer.count = self._length_before_modality(query, answer)
        self._longest = max(self._longest, answer.count)
        return answer

    def _length_before_modality(self, query: Query, answer: _Answer) -> int:
        """Return the length at which an answer may have been cut, by asking the same for every modality."""
        try:
            uids = [study.uid for study in islice(self._archive.find(replace(query, modality="")), _LONG_ANSWER)]
        except (TooManyMatchesError, PeerError) as error:
            if isinstance(error, PeerError) and not is_refusal(error):
                raise
            self._trusts_modality = True  # this archive says when it has too many
        else:
            self._trusts_modality = len(uids) == _LONG_ANSWER or not answer.uids.issubset(uids)
        return answer.count if self._trusts_modality else max(answer.count, len(uids))

    def _refuses(self, query: Query) -> bool:
        return is_refused(lambda: await_answer(self._archive.find(query)))

    def _is_whole(self, answer: _Answer) -> bool:
        return not answer.has_more and answer.count < self._longest


def _matches(study: StudyRecord, query: Query) -> bool:
    """Return whether the study was asked for. An archive that ignores a key gives others too."""
    is_in_range = query.days is None or study.day is None or query.days[0] <= study.day <= query.days[1]
    return is_in_range and query.accession.casefold() in ("", study.accession.casefold())
