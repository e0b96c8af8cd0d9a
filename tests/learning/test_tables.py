import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from senod_workers.learning import DatasetError, tables

COLUMNS = ("image_id", "x0", "y0")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        rows = tables.read_table(path, COLUMNS, numeric=COLUMNS[1:])
        return [(row.text("image_id"), row.number("x0"), row.number("y0")) for row in rows]

    return read


hundredths = st.integers(0, 500_000).map(lambda n: n / 100)
records = st.lists(st.tuples(st.from_regex(r"[a-zç0-9][a-z0-9;,]{0,5}", fullmatch=True), hundredths, hundredths))


@given(records=records, data=st.data())
def test_any_way_of_saving_a_table_gives_the_clean_table(read, records, data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    decimal, pad, order = pick(".", ","), pick("", " ", "\xa0"), data.draw(st.permutations(range(4)))
    rows = [[pick("image_id", "Image ID", "IMAGE-ID"), pick("x0", "X0"), "y0", pick("notes", "")]]
    for name, *numbers in records:
        rows.append([name, *(str(n).replace(".", decimal) for n in numbers), pick("", 'a 5" b', "c;d,e", "f\ng")])
        rows += [["", "", "", ""]] * pick(0, 0, 1)
    text = io.StringIO(newline="")
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=pick(*",;\t"), lineterminator=pick("\n", "\r\n"), quoting=quoting)
    writer.writerows([pad + row[index] + pad for index in order] for row in rows)
    title = pick("", "sep=;\n", "Marks, by reader; 2024\n\n", '"an open quote\n')
    assert read(pick("", "\ufeff") + title + text.getvalue() + pick("", "\n\n")) == records


@given(st.binary(max_size=60) | st.text('1,;."\t\n\r e-\0', max_size=40).map(str.encode), st.booleans())
def test_any_bytes_give_rows_or_an_error_that_names_the_file(read, body, has_header):
    try:
        read(b"image_id,x0,y0\n" * has_header + body)
    except DatasetError as error:
        message = str(error)
    else:
        return
    assert "table.csv" in message


@pytest.mark.parametrize(
    ("content", "x0"),
    [
        ("image_id;x0;y0\na;1,250;2,5", 1.25),
        ("image_id;x0;y0\na;1.250,5;2", 1250.5),
        ('image_id,x0,y0\na,"1,250.5",2', 1250.5),
        ("image_id,x0,y0\na,1.250,2", 1.25),
        ('image_id , x0 , y0\r"a" , "1e2" , 2,,\r', 100),
        ("image_id;x0;y0;notes\na;7;2;calcificação".encode("cp1252"), 7),
    ],
)
def test_a_number_with_one_meaning_is_read(read, content, x0):
    assert read(content)[0][:2] == ("a", x0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "table.csv: the table is empty"),
        ("image_id,x0\na,1", "the header lacks y0"),
        ("image_id,x0,y0\na,1,2".encode("utf-16"), "UTF-8"),
        ("image_id,x0,y0\nç1,1,2".encode("cp1252"), "line 2: image_id is not UTF-8"),
        ("image_id,x0,X0,y0\na,1,2,3", "line 1: two columns are named x0"),
        ("image_id,x0,y0\na,1,5,2", "line 2: more cells"),
        ("image_id,x0,y0,notes\na,1,5,2,", "line 2: more cells"),
        ("image_id;x0;y0\na;1.250;700", "line 2: x0 is ambiguous"),
        ('image_id,x0,y0\na,"1,250",700', "line 2: x0 is ambiguous"),
        ("image_id;x0;y0\na;1.250;2,5", "line 2: x0 is ambiguous"),
        ('image_id,x0,y0,notes\na,1,2,"open\nb,3,4,', "line 2: a quote is not closed"),
        ("Title\n\nimage_id,x0,y0\n\na,1", "line 5: y0 is empty"),
        *((f"image_id,x0,y0\na,{bad},2", "line 2: x0 is not a finite") for bad in ("NaN", "inf", "1e999", "1_0")),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(read, content, message):
    with pytest.raises(DatasetError, match=message):
        read(content)


@pytest.mark.parametrize(("limit", "message"), [("MAX_ROWS", "more than 2 rows"), ("MAX_BYTES", "larger than")])
def test_a_table_over_a_limit_is_refused(read, monkeypatch, limit, message):
    monkeypatch.setattr(tables, limit, 2)
    with pytest.raises(DatasetError, match=message):
        read("image_id,x0,y0\n" + "a,1,2\n" * 3)
