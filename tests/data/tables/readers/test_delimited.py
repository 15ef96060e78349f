import bz2
import gzip
import lzma

import pytest

from arbtree.data.tables.table import MAX_COLUMNS, MAX_LINE_BYTES

CLEAN = "size,town,y\n1234.5,Köln,no\n2,Le Mans,yes\n,Köln,yes\n-0.25,Bath,no\n"
LONGER = CLEAN + "3,Bath,no\n4,Bath,no\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "tabs": CLEAN.replace(",", "\t"),
    "Hive's separator": CLEAN.replace(",", "\x01"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency and percent": CLEAN.replace("1234.5", "$1234.50").replace("-0.25", "−25%"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("yes\n", "yes\n\n  \n"),
    "empty rows at the end": CLEAN + ",,\n , , \n",
    "blanks": 'size town y\n1234.5 Köln no\n2 "Le Mans" yes\nNA Köln yes\n-0.25 Bath no\n',
    "aligned columns": ' size town\t y\n1234.5 Köln  no \n  2 "Le Mans" yes\n\n  ? Köln  yes\n -0.25 Bath no',
    "blanks and decimal commas": 'size town y\n1234,5 Köln no\n2,0 "Le Mans" yes\n? Köln yes\n-0,25 Bath no',
    "padded cells": CLEAN.replace(",", " ,\xa0 "),
    "quotes after a space": CLEAN.replace(",Le Mans", ', "Le Mans"'),
    "separate accents": CLEAN.replace("ö", "o\u0308", 1),
    "a title": "Sales\n\n" + CLEAN,
    "a padded title of two lines": '"Sales\nof 2024",,\n,,\n' + CLEAN,
    "a comment": "# made by x, on Monday, at noon, by hand\n" + CLEAN,
    "a hint for Excel": "sep=;\n" + SEMICOLONS,
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "a separator after the header": CLEAN.replace("\n", ",\n", 1),
    "a separator after the data": CLEAN.replace("no\n", "no,\n").replace("yes\n", "yes,\n"),
    "the header again": CLEAN.replace("-0.25", "size,town,y\n-0.25"),
    "NA among numbers": CLEAN.replace("\n,", "\nNA,"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAME_TABLE)
def test_a_table_as_people_save_it_gives_the_rows_of_the_clean_one(sharded, write, way):
    clean, saved = sharded(write(CLEAN)), sharded(write(SAME_TABLE[way], "a [1].CSV"))
    assert saved.content == clean.content and saved.schema.columns[1] == clean.schema.columns[1]
    assert saved.rows.numbers[[0, 1, 3], 0].tolist() == [1234.5, 2, -0.25]


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        (CLEAN.encode("cp1252"), "is not utf-8 text", ["--encoding", "cp1252"]),
        (CLEAN.encode("utf-16"), "is not utf-8 text", ["--encoding", "utf-16"]),
        ("Sales,2024,\n" + CLEAN, "row 1: column 3 has no name", ["--skip", "1"]),
        ("Sales,2024,final\n" + LONGER, "row 2, column 'Sales': 'size' is no number", ["--skip", "1"]),
        (LONGER.replace("\n,", "\nlost,"), "row 4, column 'size'", ["--missing", "lost"]),
        ("3,a,no\n" + "1,a,no\n2,b,yes\n" * 3, "looks like data", ["--no-header"]),
        ("0,0,1\n0,5,2\n", "two columns called '0'", ["--no-header"]),
        ("x;y\n1.234;a\n7;b\n", "'1.234' may be a fraction", ["--decimal", ","]),
        ('x,y\n"1,234",a\n7,b\n', "row 2, column 'x': '1,234'", ["--decimal", "."]),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "two ways", ["--date-format", "%d/%m/%Y"]),
    ],
)
def test_an_unclear_file_is_refused_with_the_option_that_settles_it(arbtree, write, content, cause, remedy):
    message = arbtree("shard", write(content)).error
    assert cause in message and remedy[0] in message
    assert arbtree("shard", "table.csv", *remedy).status == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows of data"),
        ('x,"size,y\n1,5,a\n2,6",b\n3,7,a\n4,8,b\n', "in the header: a quotation mark"),
        ('x,y\n"1,a\n2,b\n', "row 2, column 'x': the quotation mark"),
        ("x,y", "no rows of data"),
        ("x:y\n1:a\n2:b\n", "Separate its columns"),
        (CLEAN + "\n \n5,Paris, Texas,no\n", "row 8: it has 4 cells where the table has 3"),
        (CLEAN + "5,Bath", "row 6: it has 2 cells"),
        ("x,y\n1,5,a\n2,5,b\n", "row 2: it has 3 cells"),
        (CLEAN.replace(",yes", ',"yes', 1), "Close the quotation mark"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\3" + b"\xff" * 40, "cannot be read"),
        (
            "town,size,y\nBath,1,1\nKöln,2,0\nRome,2,1\nTotal,5,2\n",
            "row 5, column 'town': 'Total' starts a row",
        ),
        (b"PK\3\4", "workbook"),
        ('[{"x":1,"y":2},{"x":1,"y":3}]', "is JSON"),
        (b"ARROW1\0\0\xff", "Feather"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(arbtree, write, content, cause):
    assert cause in arbtree("shard", write(content)).error


def test_a_file_past_a_limit_is_refused(arbtree, write):
    assert "limit is 100,000" in arbtree("shard", write("a," * MAX_COLUMNS + "y")).error
    assert "over 4 MB" in arbtree("shard", write("x,y\n" + "a" * MAX_LINE_BYTES)).error
    assert "over 4 MB" in arbtree("shard", write(CLEAN + '1,"a' + ",b\n" * MAX_LINE_BYTES)).error


def test_a_quoted_line_break_stays_in_its_cell(sharded, write):
    table = sharded(write('"x\n(m)",y\n"a,\n""b""",no\nc,yes\n'))
    assert (table.schema.columns[0].name, table.schema.columns[0].categories) == ("x\n(m)", ('a,\n"b"', "c"))


def test_a_row_that_equals_a_header_of_column_numbers_is_data(sharded, write):
    table = sharded(write("0,1,2 / 0,1,2 / 1,1,0 / 0,1,2"))
    assert table.labels == ["2", "0", "2"]
    assert len(table.stream(write("0,1 / 1,1 / 0,1", "new.csv"), "unlabelled")[0]) == 2


def test_r_leaves_its_row_names_without_a_header(sharded, write):
    table = sharded(
        write('"x"\t"y"\n' + "".join(f'"{row + 1}"\t{row % 3}\t{row % 2}\n' for row in range(30)))
    )
    assert (table.summary["id"], table.summary["numbers"]) == ("column1", ["x"])


def test_several_files_are_one_table_whatever_the_order_of_their_columns(sharded, write, arbtree):
    first = write("size,town,y / 1234.5,Köln,no / 2,Le Mans,yes", "1.csv")
    second = write("Y;Town;Size / yes;Köln; / no;Bath;-0,25", "2.csv")
    assert sharded(first, second).content == sharded(write(CLEAN)).content
    assert "lacks the column 'town'" in arbtree("shard", first, write("size,y / 1,no")).error
    assert "has the column 'town'" in arbtree("shard", "table.csv", first).error


def screens(separator, sizes, before=0):
    rows = [
        ("x", "size", "y"),
        *((row % 7, size, "ab"[row % 2]) for row, size in enumerate(["0"] * before + sizes)),
    ]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


STRAYS = [['"5 inch', "none", '6"', "none"], ['"5 inch', '"6 inch'], ['"', '"'], ["none", '"5 inch', "none"]]


@pytest.mark.parametrize("sizes", STRAYS)
def test_a_stray_quotation_mark_in_a_tsv_is_text(sharded, write, sizes):
    table = sharded(write(screens("\t", sizes)))
    assert len(table.rows) == len(sizes) and set(table.schema.columns[1].categories) == set(sizes)


@pytest.mark.parametrize("sizes", STRAYS)
@pytest.mark.parametrize(("separator", "before"), [(",", 0), (";", 3), ("\t", 12_000)])
def test_a_stray_quotation_mark_never_merges_rows(arbtree, sharded, write, sizes, separator, before):
    path = write(screens(separator, sizes, before))
    message = arbtree("shard", path, "--ignore", "size").error
    assert f"row {before + 2 + (sizes[0] == 'none')}" in message and "--quoting none" in message
    assert len(sharded(path, "--ignore", "size", "--quoting", "none").rows) == before + len(sizes)


def test_a_quotation_mark_in_the_last_column_does_not_swallow_the_rest(arbtree, write):
    path = write('y,x,note / a,1,ok / b,2,ok / a,3,"5 inch / b,4,ok / ')
    assert "row 4, column 'note'" in arbtree("shard", path, "--label", "y").error


def test_prose_may_have_the_shape_of_rows(arbtree, sharded, write):
    alone = 'text,y\n"Well,no\nthanks",a\nfine,b\n'
    assert "--quoting standard" in arbtree("shard", write(alone)).error
    assert len(sharded(write(alone), "--quoting", "standard").rows) == 2
    assert len(sharded(write(alone + '"Yes\nplease",b\n')).rows) == 3


def test_a_tsv_keeps_its_quoted_tabs_and_line_breaks(sharded, write):
    table = sharded(write(screens("\t", ['"a\tb"', '"c\nd"', '"5"" wide"'])))
    assert table.schema.columns[1].categories == ('5" wide', "a\tb", "c\nd")


def test_a_mistyped_column_gets_the_nearest(arbtree, write):
    assert arbtree("shard", write(CLEAN), "--label", "tonw").error.endswith("Did you mean 'town'?")
    assert "its own --ignore" in arbtree("shard", "table.csv", "--ignore", "size,town").error


def test_skipping_past_the_limit_is_not_taken_for_the_end_of_the_file(arbtree, write):
    path = write(("#" * 1023 + "\n") * 5000 + CLEAN)
    assert "over 4 MB above its data" in arbtree("shard", path, "--skip", 5000).error


@pytest.mark.parametrize("day", ["29/02/2023", "31/04/2030"])
def test_a_day_past_the_end_of_its_month_is_no_date(arbtree, write, day):
    path = write(f"x,y / 29/02/2024,a / 01/03/2030,b / 30/04/2023,a / {day},b")
    assert f"row 5, column 'x': '{day}' is no date" in arbtree("shard", path).error


def test_a_message_of_two_lines_with_one_comma_is_one_cell(sharded, write):
    table = sharded(write('text,y\n"Hi John, thanks\nSee you",ham\nWin now,spam\n'))
    assert table.schema.columns[0].categories == ("Hi John, thanks\nSee you", "Win now")
