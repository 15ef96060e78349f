"""Each row of a delimited file is read as one row, or the file is refused."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.tables.readers import files
from arbtree.data.tables.readers.formats import local_files, open_table
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import Scan


def read(path, **reading):
    """The names, and each row's cells."""
    with local_files([path], "utf-8-sig") as (file,):
        table = open_table(file, Reading(**reading))
        blocks = [
            zip(*(column.to_pylist() for column in cells), strict=True) for cells, _ in table.blocks(Scan())
        ]
    return [table.names, *(row for block in blocks for row in block)]


def test_a_row_of_empty_cells_keeps_its_place_in_the_predictions(arbtree, write):
    rows = "".join(f"{x},{x % 3},{x > 0}\n" for x in (-2, -1, 1, 2) * 30)
    assert arbtree("train", write("x,z,y\n" + rows), "--learner", "cart").status == 0
    answers = arbtree("predict", "model.arb", write("x,z / 2,0 / , /  / -2,0 / ", "new.csv")).output
    first, _, last = (row["prediction"] for row in csv.DictReader(io.StringIO(answers)))
    assert (first, last) == ("True", "False")


def test_training_counts_empty_rows_and_repeated_headers(sharded, write):
    summary = sharded(write("x,y / 1,a / , / \ufeffx,y / 2,b /  / , / ")).summary
    assert summary["rows"] == 2 and summary["rows_left_out"] == {"no label": 2}
    assert summary["notes"][0].endswith("rows that repeat the header are left out: 1")


def test_a_blank_line_is_a_row_only_between_the_rows_of_one_column(write):
    assert read(write("x / 1 /  / x /  /  / ")) == [("x",), ("1",), (None,), ("x",)]
    assert read(write('x,y / "a /  / b",1 /  / , / 2,3'))[1:] == [("a\n\nb", "1"), (None, None), ("2", "3")]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("later", ["plain", '"quoted"', '6"'])
@pytest.mark.parametrize(("place", "stray"), [(0, 9_000), (1, 20), (2, 9_000)])
def test_a_stray_quotation_mark_is_named_beside_cells_of_two_lines(
    arbtree, write, separator, later, place, stray
):
    notes = {5: '"two\nlines"', stray: '"5 inch', stray + 9: later}
    rows = [["x", "y"], *([str(row % 7), "ab"[row % 2]] for row in range(9_100))]
    for number, row in enumerate(rows, 1):
        row.insert(place, notes.get(number, "note" if number == 1 else "plain"))
    path = write(gzip.compress("\n".join(map(separator.join, rows)).encode()), "table.csv.gz")
    assert f"row {stray}, column 'note'" in arbtree("shard", path, "--label", "y").error


def test_no_option_lets_a_quotation_run_to_the_end_of_the_file(arbtree, write):
    path = write('y,note / a,ok / b,ok / a,"5 inch / b,ok')
    assert "row 4, column 'note'" in arbtree("shard", path, "--label", "y", "--quoting", "standard").error


def test_an_address_of_two_lines_is_one_cell(write):
    address = "1 High St, Flat 2\nBath, UK"
    assert read(write(f'x,home,y / 1,"{address}",a / 2,none,b'))[1] == ("1", address, "a")


texts = st.text('ab ,"\\\n', min_size=1).map("x{}".format)


@given(st.lists(st.tuples(texts, texts), min_size=1), st.sampled_from(["standard", "backslash"]), st.data())
def test_cells_come_back_wherever_the_file_is_cut(tmp_path_factory, rows, quoting, data):
    escapes = {'"': '""'} if quoting == "standard" else {'"': '\\"', "\\": "\\\\"}
    lines = (",".join(f'"{cell.translate(str.maketrans(escapes))}"' for cell in row) for row in rows)
    (path := tmp_path_factory.mktemp("cut") / "t.csv").write_text("\r\n".join(["x,y", *lines]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_CHUNK_BYTES", data.draw(st.integers(5, 30)))
        assert read(path, quoting=quoting, separator=",", skip=0)[1:] == rows


@pytest.mark.parametrize("cell", ['pipe 2", steel', 'pipe 2" steel', 'pipe 2"', '"hi"'])
def test_a_quotation_mark_that_spark_escaped_is_read_or_refused_with_the_option(arbtree, write, cell):
    row = '"' + cell.replace('"', '\\"') + '",a\nC:\\bin,b\n'
    assert read(write("item,y\n" + row))[1:] == [(cell, "a"), ("C:\\bin", "b")]
    late = write("item,y\n" + "nail,b\n" * 10_000 + row)
    message = arbtree("shard", late).error
    assert "row 10002" in message and "--quoting backslash" in message
    assert read(late, quoting="backslash")[-2] == (cell, "a")


def test_a_backslash_may_end_a_standard_cell(write):
    assert read(write('dir,y / "C:\\",a / "D:\\",b'))[1:] == [("C:\\", "a"), ("D:\\", "b")]


def test_a_bare_na_among_quoted_texts_is_missing(sharded, write):
    table = sharded(write('"land","y" / "NA","a" / NA,"b" / "DE",NA / "DE","NA"'))
    assert table.labels == ["a", "b", "NA"] and table.summary["rows_left_out"] == {"no label": 1}
    assert table.schema.columns[0].categories == ("DE", "NA") and table.summary["missing"] == {"land": 1}


@pytest.mark.parametrize("text", ["land,y / NA,a / DE,b", '"land","y" / NA,a / DE,b', 'land,y / NA,"a,b"'])
def test_namibia_is_a_value_where_texts_go_unquoted(write, text):
    assert read(write(text))[1][0] == "NA"


@pytest.mark.parametrize("text", ['"x" "y" / "1" 0.5 "a b" / "2" NA "c"', 'x y / 1 0.5 "a b" / 2 NA c'])
def test_r_writes_blanks_and_row_names(write, text):
    assert read(write(text))[:2] == [("column1", "x", "y"), ("1", "0.5", "a b")]


@pytest.mark.parametrize(
    "text", ["town / New York / Le Mans", "start date / 31 Jan 2024 / 1 Feb 2024", "dose / 1,5 / 2,25 / 3"]
)
def test_the_blanks_and_commas_in_one_column_part_nothing(write, text):
    assert read(write(text)) == [(cell,) for cell in text.split(" / ")]


def test_the_separator_can_be_named(write):
    assert read(write("x y\tz / 1 2\ta"), separator="blank") == [("x", "y", "z"), ("1", "2", "a")]
