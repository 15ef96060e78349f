import datetime
import gzip
import uuid
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from sklearn.datasets import dump_svmlight_file

from arbtree.data.tables.readers.arff_header import ArffError, Attribute, read_header
from arbtree.errors import UserError

CSV = "x,pet,y / 1.5,0,low / ,it's,very high / 0,0,mid / 2,,low"
ARFF = r"""% a comment, with a stray ' in it
@RELATION 'my pets'

@ATTRIBUTE x NUMERIC % and another
@attribute	'pet'{0, "it's", unused}
@attribute y { low, 'very high',
               mid }
@DATA
"""
KEEL = """@relation pets
@attribute y {low, 'very high', mid}
@attribute x real[0.0, 2.0]
@attribute pet {0, it's}
@inputs x, pet
@outputs y
@data
low, 1.5, 0 / 'very high', <null>, it's / mid, 0, 0 / low, 2, ?"""


@pytest.mark.parametrize(
    "text",
    [
        ARFF
        + r"1.5, 0, low / % between rows /  / ?,'it\'s', 'very high' % after one / 0	0	mid / 2,?,low",
        ARFF + """{0 1.5} / {0 ?, 1 "it's", 2 'very high'} / {2 mid} / {0 2,1 ?}""",
        KEEL,
    ],
    ids=["dense", "sparse", "KEEL"],
)
def test_arff_as_people_write_it_gives_the_rows_of_the_csv(sharded, write, text):
    assert sharded(write(text, "pets.dat")).content == sharded(write(CSV)).content


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ARFF + "1,0,hig", "line 9: 'hig' is not among the values declared for 'y'"),
        (ARFF + "1,0", "line 9: it has 2 values for 3 attributes"),
        (ARFF + "1,0,'low", "line 9: a quotation mark is never closed"),
        (ARFF + "1,0,low,{2}", "line 9: arbtree reads no {weight}"),
        (ARFF + "{3 1}", "line 9: '3' is no attribute's index"),
        (ARFF.replace("NUMERIC", "relational"), "line 4: an attribute needs"),
        (ARFF.replace("unused}", "unused} oops"), "line 5: an attribute needs"),
        (ARFF.replace("@DATA", ""), "ends before @data"),
    ],
)
def test_a_faulty_arff_line_is_named(arbtree, write, text, cause):
    assert cause in arbtree("shard", write(text, "pets.arff")).error


def weka_quoted(text):
    return "'" + text.translate({ord(c): f"\\{e}" for c, e in zip("\\'\n\r", "\\'nr", strict=True)}) + "'"


texts = st.text("an é\t\n\r,{}%?'\"\\")


@given(texts, st.lists(texts))
def test_any_name_and_values_come_back_from_an_arff_header(name, values):
    line = f"@attribute {weka_quoted(name)} {{{','.join(map(weka_quoted, values))}}}"
    assert read_header(iter([line, "@data"])).attributes == (Attribute(name, tuple(values)),)


@given(st.lists(st.lists(st.sampled_from(["@attribute ", "@data", "@outputs ", " real", *"a{},'\"%\\"]))))
def test_an_arff_header_has_attributes_or_is_refused(lines):
    with suppress(ArffError):
        assert read_header(map("".join, lines)).attributes


def test_parquet_files_with_different_dictionaries_share_one_vocabulary(sharded, write, tmp_path):
    for name, colours in {"1.parquet": ["blue", "red"], "2.parquet": ["red", "white"]}.items():
        table = pa.table({"colour": pa.array(colours).dictionary_encode(), "y": [0, 1]})
        parquet.write_table(table, tmp_path / name)
    expected = sharded(write("colour,y / blue,0 / red,1 / red,0 / white,1"))
    assert sharded("1.parquet", "2.parquet").content == expected.content


def test_parquet_types_give_the_rows_of_their_text(sharded, write, tmp_path):
    columns = {
        "n": pa.array([7, None, 2**40]),
        "flag": [True, False, None],
        "day": [datetime.date(2024, 1, 31), None, datetime.date(1969, 1, 1)],
        "at": pa.array([0, 3600 * 10**9, None], pa.timestamp("ns", "+01:00")),
        "tags": [[1], [], None],
        "y": [1.0, 0.0, 1.0],
        "__index_level_0__": [5, 3, 9],
    }
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    text = "n,flag,day,at,y / 7,true,2024-01-31,1970-01-01,1 / "
    text += f",false,,1970-01-01T01:00Z,0 / {2**40},,1969-01-01,,1"
    table = sharded("t.parquet")
    assert table.content == sharded(write(text)).content and "'tags'" in table.summary["notes"][0]


def test_a_parquet_file_that_is_cut_short_is_refused(arbtree, tmp_path):
    parquet.write_table(pa.table({"x": [1, 2], "y": [0, 1]}), path := tmp_path / "t.parquet")
    path.write_bytes(path.read_bytes()[:-20])
    assert "t.parquet cannot be read as Parquet" in arbtree("shard", path).error


def test_libsvm_gives_the_numbers_that_scikit_learn_wrote(sharded, tmp_path):
    numbers = np.random.default_rng(0).integers(-9, 9, (40, 12)).clip(0) / 4
    with gzip.open(tmp_path / "t.svm.gz", "wb") as file:
        dump_svmlight_file(numbers, np.arange(40) % 3 - 1, file, comment="hello", query_id=np.ones(40, int))
    table = sharded("t.svm.gz")
    assert (table.rows.numbers == numbers).all() and table.labels[:3] == ["-1", "0", "1"]


def test_a_feature_that_a_libsvm_file_never_names_is_zero(sharded, write):
    table = sharded(write("+1 1:5 / -1 10:7", "1.svm"), write("-1 2:3", "2.svm"))
    assert table.rows.numbers.tolist() == [[5, 0, 0], [0, 0, 7], [0, 3, 0]]
    assert table.stream(write("1 2:4 99:1", "new.svm"))[0].numbers.tolist() == [[0, 4, 0]]
    with pytest.raises(UserError, match="lacks the columns 'x', 'pet'"):
        sharded(write(CSV)).stream("new.svm")


def test_a_faulty_libsvm_pair_is_named(arbtree, write):
    assert "line 2: '2=3' is not index:number" in arbtree("shard", write("1 1:5 / 0 2=3", "t.svm")).error


def test_the_three_forms_of_the_splice_data_give_the_same_rows(sharded, data):
    table = sharded(data / "splice/splice.csv")
    assert table.summary["classes"] == {"EI": 767, "IE": 768, "N": 1655} and table.summary["id"] == "name"
    assert sharded(data / "splice/splice.arff").content == table.content
    assert sharded(data / "splice/splice.data", "--no-header", "--label", 1).content == table.content


def test_a_named_index_of_pandas_is_not_taken_for_the_label(sharded):
    table = pa.table({"x": [1, 2], "y": ["a", "b"], "region": ["north", "south"]})
    parquet.write_table(
        table.replace_schema_metadata({"pandas": '{"index_columns": ["region"]}'}), "t.parquet"
    )
    assert sharded("t.parquet").schema.column_order == ("region", "x", "y")


def test_spark_timestamps_reach_the_year_9999(sharded, write):
    table = pa.table({"at": [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1)], "y": [0, 1]})
    parquet.write_table(table, "t.parquet", flavor="spark", store_schema=False)
    assert sharded("t.parquet").content == sharded(write("at,y / 9999-12-31,0 / 1500-01-01,1")).content


def test_uuids_and_bytes_are_ids_and_tensors_are_left_out(sharded):
    keys = [uuid.UUID(int=2**127 + row) for row in range(30)]
    columns = {
        "key": pa.array([key.bytes for key in keys], pa.uuid()),
        "digest": [key.bytes * 2 for key in keys],
        "town": [b"Bath", "Köln".encode()] * 15,
        "y": [0, 1] * 15,
        "image": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((30, 2, 2))),
    }
    parquet.write_table(pa.table(columns), "t.parquet")
    table = sharded("t.parquet")
    assert table.summary["id"] == "key" and table.summary["columns_left_out"] == {"ids": ["digest"]}
    assert "'image'" in table.summary["notes"][0] and table.schema.columns[0].categories == ("Bath", "Köln")
    assert table.batches("t.parquet")[0].names["key"].to_pylist() == list(map(str, keys))
    assert sharded("t.parquet", "--ignore", "image").content == table.content


@pytest.mark.parametrize("pack", [gzip.compress, bytes], ids=["gzipped", "only named so"])
def test_parquet_may_be_named_gz(sharded, write, pack):
    parquet.write_table(pa.table({"x": [1, 2], "y": [0, 1]}), path := write("", "t.parquet"))
    assert sharded(write(pack(path.read_bytes()), "t.parquet.gz")).content == sharded(path).content


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ('"MM.dd.yyyy"', "09.01.2020", "2020-09-01"),
        ("dd/MM/yyyy", "09/01/2020", "2020-01-09"),
        ("yyyyMMdd", "20200901", "2020-09-01"),
        ("yyyy-dd-MM", "2020-01-09", "2020-09-01"),
        ("\"MMM d, yyyy 'at' h:mm a\"", "'Sep 1, 2020 at 6:00 PM'", "2020-09-01T18:00"),
        ('"MM/dd/yyyy HH:mm:ss.SSS"', "'09/01/2020 18:00:00.000'", "2020-09-01T18:00"),
        ("", "2020-09-01T18:00:00", "2020-09-01T18:00"),
    ],
)
def test_an_arff_date_is_read_as_declared(sharded, write, pattern, cell, moment):
    path = write(f"@attribute at date {pattern} / @attribute y {{a,b}} / @data / {cell},a / ?,b", "t.arff")
    table, days = sharded(path), np.datetime64(moment, "m").astype(int) / 1440
    assert table.rows.numbers[0, 0] == table.stream(path)[0].numbers[0, 0] == days


@pytest.mark.parametrize(
    "text", ["# by hand / 0 / 1 1:5 2:7", "0\t1:0 / 1\t1:5\t2:7", "0 1:0 # first / 1.0e0 1:5 2:7 "]
)
def test_libsvm_is_known_by_its_rows(sharded, write, text):
    assert sharded(write(text, "t.txt")).rows.numbers.tolist() == [[0, 0], [5, 7]]
