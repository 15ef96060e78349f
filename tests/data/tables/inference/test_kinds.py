import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.schema import CategoryColumn, SequenceColumn
from arbtree.data.tables.inference.column_statistics import Reservoir
from arbtree.errors import UserError

ROWS = range(40)


def test_words_that_look_missing_stay_values_but_not_among_numbers(sharded, write):
    found = sharded(write("region,x,y / NA,1,None / EU,NA,Some / ?,2,Some"))
    assert found.schema.columns[0] == CategoryColumn("region", ("EU", "NA"))
    assert found.labels == ["None", "Some", "Some"] and found.summary["missing"] == {"region": 1, "x": 1}


def test_numbers_keep_their_precision_and_their_infinities(sharded, columns):
    numbers = [1_700_000_000.001, 1_700_000_000.002, 1e-300, np.inf, -np.inf]
    rows = sharded(columns(x=numbers)).rows
    assert rows.numbers[:, 0].tolist() == numbers
    assert rows.layout.unpack(rows.packed)[0].tolist() == [3, 4, 2, 5, 1]


@pytest.mark.parametrize(
    ("cells", "stray", "complaint"),
    [
        ([row / 2 for row in ROWS], "12 kg", "is no number"),
        ([row % 2 for row in ROWS], "l", "is no number"),
        ([f"2024-01-{row % 28 + 1:02}" for row in ROWS], "2024-02-30", "is no date"),
        (["ACGTACGTACGT"] * 40, "ACGTACGTACG", "has 11 letters, where the sequences have 12"),
        (["ACGTACGTACGT"] * 40, "failed", "has 6 letters"),
    ],
)
def test_a_stray_cell_in_the_last_chunk_is_named(arbtree, columns, small_chunks, cells, stray, complaint):
    assert f"row 42, column 'x': {stray!r} {complaint}" in arbtree("shard", columns(x=[*cells, stray])).error


def test_a_column_is_categories_of_all_its_rows_when_words_follow_numbers(sharded, columns, small_chunks):
    found = sharded(columns(doors=[""] * 20 + ["02"] * 20 + ["10"] * 20 + ["5more"] * 20))
    assert found.schema.columns[0].categories == ("02", "10", "5more")
    assert found.rows.layout.unpack(found.rows.packed)[0].tolist() == np.repeat([0, 1, 2, 3], 20).tolist()
    assert "'doors' is read as categories" in found.summary["notes"][0]


@pytest.mark.parametrize("form", ["2024-01-{}", "{}/01/2024", "1/{}/24", "{}.01.2024 00:00", "{} Jan 2024"])
def test_dates_are_days_in_the_format_that_all_rows_fit(sharded, columns, write, small_chunks, form):
    found = sharded(columns(day=[form.format(day) for day in ["02"] * 20 + ["31"]]))
    assert found.rows.numbers[-2:, 0].tolist() == [19724, 19753]
    assert found.stream(write("day,z / 2024/01/03,0"), "unlabelled")[0].numbers[0, 0] == 19725


def test_dates_that_read_two_ways_follow_the_training_data_or_are_refused(sharded, columns, write):
    unclear = write("day,z / 02/01/2024,0", "new.csv")
    assert sharded(columns(day=["31/01/2024"] * 2)).stream(unclear, "unlabelled")[0].numbers[0, 0] == 19724
    with pytest.raises(UserError, match="--date-format"):
        sharded(columns(day=["2024-01-31"] * 2)).stream(unclear, "unlabelled")


def test_a_given_date_format_makes_dates_of_numbers(sharded, columns):
    found = sharded(columns(day=[19700102, 19700201], n=[2011, 1999]), "--date-format", "%Y%m%d")
    assert found.rows.numbers[:, :2].tolist() == [[1, 2011], [31, 1999]]


def test_dates_in_several_formats_do_not_turn_into_categories(arbtree, columns):
    assert (
        "is no date like"
        in arbtree("shard", columns(day=["2024-01-30", "31/01/2024", "1 Feb 2024"] * 9)).error
    )


def test_files_that_write_a_date_in_two_formats_are_refused(arbtree, write):
    files = write("day,y / 2024-01-30,a / 2024-01-31,b", "1.csv"), write("day,y / 13/02/2024,a", "2.csv")
    assert "is no date like" in arbtree("shard", *files, "--date-format", "%d/%m/%Y").error


def test_names_and_row_numbers_are_ids_but_dates_sequences_and_measurements_are_not(sharded, columns):
    found = sharded(
        columns(
            n=[f"{row + 7:03}" for row in ROWS],
            name=[f"case {row}" for row in ROWS],
            CustomerID=[row * 37 % 101 for row in ROWS],
            price=[row * 37 % 101 for row in ROWS],
            day=[f"{2000 + row}-01-01" for row in ROWS],
            dna=[f"{row:06b}".replace("0", "a").replace("1", "U") for row in ROWS],
        )
    )
    assert (found.schema.id, found.summary["columns_left_out"]) == ("n", {"ids": ["name", "CustomerID"]})
    assert [column.name for column in found.schema.columns] == ["price", "day", "dna", "z"]
    assert {name for batch in found.batches("shards") for name in batch.names[0].to_pylist()} >= {
        "007",
        "046",
    }


def test_bases_are_coded_in_either_case_and_an_ambiguous_one_is_missing(sharded, columns):
    rows = sharded(columns(dna=["ACGTNacgu", "TTTTTTTTR", ""] * 100)).rows
    expected = [[1, 2, 3, 4, 0, 1, 2, 3, 4], [4] * 8 + [0], [0] * 9] * 100
    assert rows.layout.unpack(rows.packed)[:9].T.tolist() == expected


def test_options_overrule_what_a_column_looks_like(sharded, columns):
    path = columns(year=ROWS, zip=["01", "2"] * 20, protein=["MKV", "MLV"] * 20)
    found = sharded(path, "--numeric", "YEAR", "--categorical", 2, "--sequence", "protein", "--ignore", "z")
    assert found.summary["numbers"] == ["year"]
    assert found.schema.columns[1:] == (
        CategoryColumn("zip", ("01", "2")),
        SequenceColumn("protein", 3, "KLMV"),
    )


@pytest.mark.parametrize(("letters", "kind"), [("ACGT", SequenceColumn), ("YN", CategoryColumn)])
def test_a_run_of_one_letter_columns_is_a_sequence_only_if_they_are_bases(sharded, columns, letters, kind):
    found = sharded(columns(**{f"p{place}": list(letters) for place in range(8)}))
    assert {type(column) for column in found.schema.columns[:8]} == {kind}


def test_two_spellings_are_pointed_out(sharded, columns):
    notes = sharded(columns(town=["New York", "new_york", "Rome"], y=[">50K", ">50K.", "low"])).summary[
        "notes"
    ]
    assert "'>50K' and '>50K.'" in notes[0] and "'New York' and 'new_york'" in notes[1]


def test_rows_without_a_label_or_weight_are_counted_and_left_out(sharded, columns):
    found = sharded(columns(row_weight=[1, 2.5, 1, 1, 0, 1], y=["10", "2", "", "NA", "2", "2.0"]))
    assert found.summary["rows_left_out"] == {"no label": 2, "a weight of 0": 1}
    assert (found.schema.classes, found.labels) == (("2", "10"), ["10", "2", "2"])
    assert (found.rows.ids.tolist(), found.rows.weights.tolist()) == ([0, 1, 5], [1, 2.5, 1])


@pytest.mark.parametrize("weight", ["-1", "", "inf", "1e306", "heavy"])
def test_a_weight_is_a_number_from_0_to_the_limit(arbtree, columns, weight):
    assert "row 3, column 'w'" in arbtree("shard", columns(w=[1, weight]), "--weight", "w").error


def test_rows_share_a_group_when_they_share_its_name(sharded, columns):
    groups = sharded(columns(g=["p", "q", "p", "", ""]), "--group", "g").rows.groups
    assert groups[0] == groups[2] and len(set(groups)) == 4


@pytest.mark.parametrize(
    ("labels", "likeness"),
    [
        ([f"case {row}" for row in ROWS], "looks like an id"),
        ([row % 30 / 4 for row in range(90)], "looks like a measurement"),
        (["ACGTACGTACGT", "ACGTACGTACGA"] * 20, "looks like a sequence"),
        (["same"] * 40, "only the value 'same'"),
        (list(range(10_001)) * 3, "over 10,000 different values"),
    ],
)
def test_a_label_that_is_no_class_is_refused_with_the_likely_column(arbtree, columns, labels, likeness):
    message = arbtree("shard", columns(Class=[row % 5 for row in range(len(labels))], y=labels)).error
    assert likeness in message and "--label 'Class'" in message


def test_a_column_that_is_not_there_or_has_two_parts_is_refused(arbtree, columns):
    assert "no column 'kind' for --label" in arbtree("shard", columns(x=[1, 2]), "--label", "kind").error
    assert "--id and --ignore" in arbtree("shard", "table.csv", "--id", "x", "--ignore", 1).error


@given(st.integers(0, 300))
def test_the_sample_for_bin_edges_is_bounded_and_the_same_however_the_rows_are_chunked(cut):
    numbers, keys = np.random.default_rng(0).random((2, 300))
    whole, in_two = Reservoir(50), Reservoir(50)
    whole.add(numbers, keys)
    in_two.add(numbers[:cut], keys[:cut])
    in_two.add(numbers[cut:], keys[cut:])
    expected = [numbers.min(), numbers.max(), *numbers[keys < 1 / 8]]
    assert whole.numbers().tolist() == in_two.numbers().tolist() == expected


@pytest.mark.parametrize("index", ["", "Unnamed: 0"])
def test_a_frame_s_index_is_no_attribute_though_it_repeats(sharded, write, index):
    rows = [f"{row},{row % 3},{label}" for label, count in (("a", 20), ("b", 60)) for row in range(count)]
    assert sharded(write(" / ".join([f"{index},x,y", *rows]))).summary["numbers"] == ["x"]
    assert len(sharded(write(" / ".join(["column1,column2,y", *rows]))).summary["numbers"]) == 2


def test_a_column_that_is_called_an_id_goes_before_the_index_and_free_text(sharded, write):
    rows = [f"{row},said {row},{row * 37 % 101},{row % 3},{row % 2}" for row in range(40)]
    assert sharded(write(" / ".join([",notes,customer_id,x,y", *rows]))).summary["id"] == "customer_id"
