"""Say which row of the outcomes belongs to which exam, though a spreadsheet may have dropped leading zeros."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set

from senod_workers.learning import DatasetError
from senod_workers.learning.exams.outcomes import ExamOutcome, OutcomeTable
from senod_workers.learning.tables import plain_id


def match_accessions(outcomes: OutcomeTable, accessions: Iterable[str]) -> dict[str, ExamOutcome]:
    """Return the outcome of each of the exams' accession numbers that has one.

    Letter case and spaces do not count. `4101` matches `004101` if nothing else could be meant, and otherwise
    raises `DatasetError`.
    """
    plain = {accession: plain_id(accession) for accession in accessions}
    rows = {plain_id(exam.accession): exam for exam in outcomes.exams if exam.accession}
    exams = set(plain.values())
    matched = {number: rows[number] for number in rows.keys() & exams}
    keeps_zeros = any(map(_has_zeros, rows))

    for bare, padded in _padded_forms(exams - matched.keys()):
        if bare not in rows or (bare in matched and keeps_zeros):
            continue
        if len(padded) > 1 or bare in matched:
            raise _ambiguous(outcomes, rows[bare], "its accession number may have lost its leading zeros", "exams")
        matched[padded[0]] = rows[bare]

    for bare, padded in _padded_forms(rows.keys() - exams):  # a spreadsheet may also have saved senod's table
        if bare in exams and bare not in matched:
            if len(padded) > 1:
                raise _ambiguous(outcomes, rows[padded[0]], "its exam's number has lost its leading zeros", "rows")
            matched[bare] = rows[padded[0]]
    return {accession: matched[number] for accession, number in plain.items() if number in matched}


def _has_zeros(number: str) -> bool:
    return len(number) > 1 and number.startswith("0") and number.isdecimal()


def _padded_forms(numbers: Set[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield what a spreadsheet makes of the numbers with leading zeros, each with those that give it."""
    forms = defaultdict(list)
    for number in sorted(filter(_has_zeros, numbers)):
        forms[number.lstrip("0") or "0"].append(number)
    yield from forms.items()


def _ambiguous(outcomes: OutcomeTable, row: ExamOutcome, cause: str, rivals: str) -> DatasetError:
    return DatasetError(
        f"{outcomes.path}, line {row.lines[0]}: {cause}, and several {rivals} fit."
        " Format the column as text, and enter the numbers in full"
    )
