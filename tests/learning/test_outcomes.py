"""A spreadsheet of outcomes, however it was saved, and the exams that its rows belong to."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from senod_workers.learning import DatasetError
from senod_workers.learning.exams import match_accessions, read_accessions, read_outcomes


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("outcomes") / "outcomes.csv"

    def saved(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return saved


def stated(path):
    return [(e.accession, e.outcome, e.sides, e.calcifications) for e in read_outcomes(path).exams]


@settings(derandomize=True, max_examples=60)
@given(st.data())
def test_any_way_of_saving_gives_the_same_outcomes_and_accession_numbers(saved, data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    case = pick(str.lower, str.upper, str.title)
    rows = [
        [
            pick("accession", "Accession Number", "AccessionNo."),
            case("outcome"),
            pick("Side (L/R)", "laterality"),
            pick("Calcifications?", "calcifications"),
            "Notes",
        ],
        [
            pick("004101", "'004101", '="004101"'),
            case("cancer"),
            case(pick("l", "left")),
            case(pick("yes", "y", "true")),
            "a;b,c|d",
        ],
        ["", "", "", "", ""],
        [pick("77", "77.0", " 77 "), case("normal"), pick("", "n/a"), pick("", "none"), ""],
        ["23/0042", pick("", "N/A"), "", "", "moved\naway"],
    ]
    order, text = data.draw(st.permutations(range(5))), io.StringIO(newline="")
    csv.writer(text, delimiter=pick(*",;\t|")).writerows([row[index] for index in order] for row in rows)
    path = saved(pick("", "\ufeff") + pick("", "sep=;\n", "Outcomes, by accession; 2024\n\n") + text.getvalue())
    assert stated(path) == [("004101", "cancer", "L", True), ("77", "normal", "", None), ("23/0042", None, "", None)]
    assert read_accessions(path) == ["004101", "77", "23/0042"]


def test_a_plain_list_needs_no_header(saved):
    assert read_accessions(saved('\ufeff"A0"\r\n\r\n A99 \r\n007')) == ["A0", "A99", "007"]


@pytest.mark.parametrize(
    ("rows", "merged"),
    [
        ("A,normal,R,\na,cancer,L,no", ("cancer", "L", False)),
        ("A,cancer,R,yes\nA,cancer,L,yes", ("cancer", "RL", True)),
        ("A,cancer,R,no\nA,cancer,L,yes", ("cancer", "L", True)),
        ("A,benign,,\nA,recalled,,\nA,,,", ("benign", "", None)),
    ],
)
def test_the_gravest_of_an_exams_rows_count(saved, rows, merged):
    assert stated(saved(f"accession,outcome,side,calcifications\n{rows}")) == [("A", *merged)]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_outcomes, "accession,result\nA,cancer", "the header lacks outcome"),
        (read_outcomes, "accession,outcome\n", "no row below its header"),
        (read_outcomes, "accession,outcome\nA,DCIS", "line 2: outcome must be one of normal, recalled, benign, cancer"),
        (read_outcomes, "accession,outcome,side\nA,cancer,D", "line 2: side must be"),
        (read_outcomes, "accession,outcome,calcifications\nA,cancer,few", "line 2: calcifications must be"),
        (read_outcomes, "accession,outcome\nA,normal\nB,normal\nA,cancer", "lines 2 and 4: .* both normal and cancer"),
        (read_outcomes, "accession;outcome\n1,23457E+15;cancer", "line 2: accession was rounded"),
        (read_outcomes, b"PK\x03\x04\x14\0", "must be CSV"),
        (read_accessions, "number,outcome\nA,cancer", "line 1: there are several columns"),
        (read_accessions, "A1\nA2".encode("utf-16"), "not UTF-8"),
        (read_accessions, "accession\n\n", "no accession number"),
    ],
)
def test_a_doubtful_spreadsheet_is_refused_with_the_cause(saved, read, content, message):
    with pytest.raises(DatasetError, match=message):
        read(saved(content))


def matches(saved, rows, exams):
    outcomes = read_outcomes(saved("accession,outcome\n" + "".join(f"{row},normal\n" for row in rows.split())))
    return {accession: row.accession for accession, row in match_accessions(outcomes, exams.split()).items()}


@pytest.mark.parametrize(
    ("rows", "exams", "matched"),
    [
        ("ab1 4101 5", "AB1 004101 6", {"AB1": "ab1", "004101": "4101"}),
        ("004101", "4101", {"4101": "004101"}),
        ("4101 004101", "004101", {"004101": "004101"}),
        ("4101 004101", "04101 004101", {"004101": "004101", "04101": "4101"}),
        ("4101 007", "4101 004101", {"4101": "4101"}),
        ("04101 A1", "004101 0A1", {}),
    ],
)
def test_a_number_without_its_zeros_matches_where_nothing_else_could_be_meant(saved, rows, exams, matched):
    assert matches(saved, rows, exams) == matched


@pytest.mark.parametrize(("rows", "exams"), [("4101", "04101 004101"), ("4101", "4101 004101"), ("01 001", "1")])
def test_a_number_that_fits_two_is_refused(saved, rows, exams):
    with pytest.raises(DatasetError, match=r"line \d: .*lost its leading zeros, and several"):
        matches(saved, rows, exams)
