from datetime import date

import numpy as np
import pandas
import pyarrow as pa
import pytest
from pyarrow import parquet

import arbtree as package
from arbtree.errors import UserError

ROWS = range(40)
SHUFFLED = [row * 17 % 40 for row in ROWS]


def day(year, month, day):
    return (date(year, month, day) - date(1970, 1, 1)).days


def in_quotes(cells):
    return [f'"{cell}"' for cell in cells]


@pytest.fixture
def read(write):
    """The numbers that a schema makes of these cells of `x`."""

    def numbers(trained, *cells, **reading):
        path = write(" / ".join(["x,z", *(f'"{cell}",0' for cell in cells)]), "new.csv")
        return trained.stream(path, "unlabelled", **reading)[0].numbers[:, 0].tolist()

    return numbers


@pytest.fixture
def typed(tmp_path):
    def save(**cells):
        count = len(cells["x"])
        parquet.write_table(
            pa.table({"x": cells["x"], "y": [row % 2 for row in range(count)]} | cells),
            tmp_path / "t.parquet",
        )
        return tmp_path / "t.parquet"

    return save


@pytest.mark.parametrize(
    ("form", "start", "step"),
    [
        ("$-{}.50", -0.5, -1),
        ("-${}.50", -0.5, -1),
        ("(1,2{:02}.50)", -1200.5, -1),
        ("$({}.25)", -0.25, -1),
        ("{}.50-", -0.5, -1),
        ("USD {}.5", 0.5, 1),
        ("₹1,23,4{:02}", 123_400, 1),
        ("{},5 €", 0.5, 1),
        ("{}.7 kg", 0.7, 1),
        ("{}ms", 0, 1),
        ("{} m²", 0, 1),
        ("-{}.5°C", -0.5, -1),
        ("12:00:{:02}", 0.5, 1 / 86_400),
        ("12:{:02} AM", 0, 1 / 1440),
        ("6:{:02} PM", 0.75, 1 / 1440),
        ("1970-01-02 00:{:02}:00 UTC", 1, 1 / 1440),
        ("1970-01-02 01:{:02}:00 +0100", 1, 1 / 1440),
        ("1970-1-2 0:{:02}", 1, 1 / 1440),
        ("1970/01/02 00:{:02}:00.000", 1, 1 / 1440),
        ("Fri, 02 Jan 1970 00:{:02}:00 GMT", 1, 1 / 1440),
    ],
)
def test_a_measurement_is_a_number_however_it_is_written(sharded, columns, read, form, start, step):
    cells = [form.format(row) for row in SHUFFLED]
    trained = sharded(columns(x=in_quotes(cells)))
    assert trained.rows.numbers[:, 0] == pytest.approx(start + step * np.array(SHUFFLED))
    assert read(trained, cells[1]) == [trained.rows.numbers[1, 0]]


@pytest.mark.parametrize(
    ("usual", "other", "remedy"),
    [
        ("{}.5 kg", "{}.5 lb", "one unit"),
        ("${}.50", "€{}.50", "one unit"),
        ("{}.5K", "9{}", "one unit"),
        ("1:00:{:02}", "59:{:02}", "one unit"),
        ("{}.5 kg", "unknown", "--missing 'unknown'"),
        ("2021-03-15 01:{:02}:00 PST", "2021-06-15 01:{:02}:00 PDT", "--date-format"),
    ],
)
def test_a_measurement_that_cannot_be_read_is_refused_and_not_dropped(arbtree, columns, usual, other, remedy):
    assert remedy in arbtree("shard", columns(x=[*map(usual.format, SHUFFLED), other.format(1)])).error


def test_new_rows_need_the_model_s_unit_or_none(sharded, columns, read):
    trained = sharded(columns(x=[f"{row} years" for row in SHUFFLED]))
    assert read(trained, "1 year", "3") == [1, 3]
    with pytest.raises(UserError, match="'6 months' is not in 'year'"):
        read(trained, "6 months")


@pytest.mark.parametrize("cells", [["3G", "4G"], [f"{row}{seat}" for row in range(150) for seat in "AB"]])
def test_codes_that_start_with_digits_stay_categories(sharded, columns, cells):
    assert sharded(columns(x=cells * 2)).summary["categories"] == ["x"]


@pytest.mark.parametrize("name", ["day", "Year", "t", "daysSinceStart"])
def test_a_counter_of_time_is_kept_with_a_note(sharded, columns, name):
    summary = sharded(columns(**{name: ROWS})).summary
    assert name in summary["numbers"] and "--id" in summary["notes"][0]


@pytest.mark.parametrize(("form", "remedy"), [("{}", "--numeric 'n'"), ("lot {}/b", "plain numbers")])
def test_an_id_that_the_label_follows_is_left_out_with_a_note(sharded, columns, form, remedy):
    cells = [form.format(row) for row in ROWS]
    summary = sharded(columns(n=cells, y=["a"] * 20 + ["b"] * 20)).summary
    assert summary["id"] == "n" and remedy in summary["notes"][0] and "--id 'n'" in summary["notes"][0]
    assert not sharded(columns(n=cells, y=np.random.default_rng(0).integers(0, 2, 40))).summary["notes"]


def test_further_ids_are_named_as_left_out(sharded, columns):
    summary = sharded(columns(a=[1, 2], b=[3, 4]), "--id", "a", "--id", "b").summary
    assert (summary["id"], summary["columns_left_out"]) == ("a", {"ids": ["b"]})


@pytest.mark.parametrize(
    "cells", [["01234", "1234"], ["1.1", "1.10"], ["7", "8"], ["1" * 18, "1" * 17 + "2"]]
)
def test_codes_that_parquet_calls_text_are_categories(sharded, typed, cells):
    assert set(sharded(typed(x=cells * 3)).schema.columns[0].categories) == set(cells)


@pytest.mark.parametrize(
    ("form", "kind"), [("{}.5", "numbers"), ("{}", "numbers"), ("20{:02}-01-01", "dates")]
)
def test_measurements_that_parquet_calls_text_are_still_measurements(sharded, typed, form, kind):
    assert sharded(typed(x=[form.format(row) for row in SHUFFLED])).summary[kind] == ["x"]


def test_in_a_text_file_leading_zeros_make_codes_unless_they_only_pad(sharded, columns):
    summary = sharded(columns(code=["01234", "1234"], month=["01", "12"])).summary
    assert (summary["categories"], summary["numbers"]) == (["code"], ["month", "z"])
    assert "--numeric" in summary["notes"][0]


def test_long_codes_are_the_same_categories_as_floats(sharded, columns, typed):
    trained = sharded(columns(x=[12345678901, 2 * 10**10]), "--categorical", "x", "--ignore", "z")
    rows, _ = trained.stream(typed(x=[12345678901.0, 2e10]), "unlabelled")
    assert rows.packed.tolist() == trained.rows.packed.tolist()


SPELLINGS = [(False, True), (0, 1), ("f", "t"), ("No", "Yes"), ("FALSE", "TRUE"), (0.0, 1.0)]


@pytest.mark.parametrize("known", SPELLINGS[:4])
def test_yes_and_no_are_the_same_in_any_spelling(sharded, columns, typed, known):
    trained = sharded(typed(x=known, y=known))
    for cells in SPELLINGS:
        for path in columns(x=cells, y=cells), typed(x=cells, y=cells):
            rows, _ = trained.stream(path)
            assert (rows.packed.tolist(), rows.labels.tolist()) == (trained.rows.packed.tolist(), [0, 1])


def test_a_letter_among_other_categories_is_no_truth(sharded, columns, write):
    trained = sharded(columns(x=["F", "M"]))
    assert trained.stream(write("x,z / 0,0", "new.csv"), "unlabelled")[1].unseen == {"x": 1}


def test_labels_that_are_codes_stay_apart_when_told_and_else_get_a_note(sharded, columns, typed):
    codes = ["7", "250", "250.0", "250.00"]
    assert sharded(columns(y=codes), "--categorical", "y").labels == codes
    assert sharded(typed(x=[1, 2, 3, 4], y=codes)).labels == codes
    merged = sharded(columns(y=codes))
    assert merged.schema.classes == ("7", "250") and "--categorical 'y'" in merged.summary["notes"][0]


def test_years_of_two_digits_far_ahead_need_their_century(arbtree, sharded, columns, read):
    path = columns(x=["05/20/65", "02/29/04"])
    assert "--date-format '%m/%d/%y[" in arbtree("shard", path).error
    trained = sharded(path, "--date-format", "%m/%d/%y[1930]")
    assert trained.rows.numbers[:, 0].tolist() == [day(1965, 5, 20), day(2004, 2, 29)]
    assert read(trained, "12/31/30", "1/1/29 00:00") == [day(1930, 12, 31), day(2029, 1, 1)]


def test_a_new_year_of_two_digits_is_refused_where_another_century_fits_the_model(sharded, columns, read):
    trained = sharded(columns(x=["05/20/70", "05/20/72", "05/20/03", "05/20/05"]))
    assert read(trained, "01/02/10") == [day(2010, 1, 2)]
    with pytest.raises(UserError, match=r"century.*--date-format"):
        read(trained, "05/20/45")


def test_a_date_is_read_the_same_beside_any_other(sharded, columns, read):
    trained = sharded(columns(x=["31/01/2024", "30/01/2024"]))
    assert read(trained, "02/01/2024", "2024-01-02", "02-01-2024 00:00") == [day(2024, 1, 2)] * 3
    with pytest.raises(UserError, match="--date-format '%m/%d/%Y'"):
        read(trained, "02/01/2024", "01/31/2024")
    assert read(trained, "02/01/2024", date_format="%m/%d/%Y") == [day(2024, 2, 1)]
    with pytest.raises(UserError, match="'02/01/2024' is no date"):
        read(sharded(columns(x=["2024-01-30", "2024-01-31"])), "31/01/2024", "02/01/2024")


def test_a_given_date_format_settles_the_order_for_other_columns_too(arbtree, sharded, columns):
    path = columns(a=["01/02/2024", "03/04/2024"], b=["01/02/2024 10:00", "03/04/2024 10:00"])
    assert len(sharded(path, "--date-format", "%d/%m/%Y").schema.columns[1].edges) == 1
    assert "is no date" in arbtree("shard", columns(a=["01/30/2024"] * 2), "--date-format", "%d/%m/%Y").error


def test_python_reads_text_with_the_mark_of_the_training_data(arbtree, write):
    write("x;y" + " / 2,5;low / 1.250;high" * 30)
    assert arbtree("train", "table.csv", "--learner", "cart", "--shards", 1).status == 0
    model = package.load("model.arb")
    assert list(model.predict({"x": ["1.250", "1,250"]})) == ["high", "low"]
    assert list(model.predict({"x": [1.125]})) == ["low"]


def test_a_comma_in_another_column_has_no_say_in_the_decimal_mark(sharded, write):
    trained = sharded(write("dose,y" + " / 1.250,low / 2.500,high" * 30))
    rows, _ = trained.stream(write('dose,answers / 1.250,"1,2"', "new.csv"), "unlabelled")
    assert rows.numbers.tolist() == [[1.25]]


def test_codes_that_are_too_long_for_a_double_stay_apart(sharded, columns, typed):
    codes = [2**60 + row % 5 for row in ROWS]
    for path in columns(x=codes), typed(x=codes):
        assert sharded(path).schema.columns[0].categories == tuple(map(str, codes[:5]))
    nanoseconds = [2**60 + row * 10**9 for row in SHUFFLED]
    assert "x" in sharded(typed(x=nanoseconds)).summary["numbers"]


def test_numbers_that_pandas_saved_as_categorical_are_categories(sharded, tmp_path):
    pandas.DataFrame({"x": pandas.Categorical([1, 2] * 5), "y": [*"ab"] * 5}).to_parquet("t.parquet")
    assert sharded("t.parquet").summary["categories"] == ["x"]


def test_a_database_s_null_among_the_labels_gets_a_note(sharded, columns):
    path = columns(x=SHUFFLED, y=["a", "b", "NULL", "None"] * 10)
    (note,) = sharded(path).summary["notes"]
    assert "--missing NULL" in note and sharded(path, "--missing", "NULL").schema.classes == (
        "a",
        "b",
        "None",
    )


def test_a_date_of_no_known_format_is_not_dropped_without_a_note_if_its_year_decides(sharded, columns):
    random = np.random.default_rng(0)
    days, months, years, minutes = random.integers([1, 1, 2000, 10], [29, 13, 2020, 60], (300, 4)).T
    stamps = [f"{d:02}.{m:02}.{y} 10.{n}" for d, m, y, n in zip(days, months, years, minutes, strict=True)]
    assert "the label follows it" in sharded(columns(x=stamps, y=years > 2010)).summary["notes"][0]


@pytest.mark.parametrize(("form", "first"), [("{}:00", 50), ("₫{}", 1200)])
def test_long_durations_and_other_currencies_are_numbers(sharded, columns, form, first):
    assert sharded(columns(x=[form.format(1200 + row) for row in SHUFFLED])).rows.numbers[0, 0] == first
