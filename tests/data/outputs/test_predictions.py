import csv
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from arbtree.data.outputs.predictions import PredictionColumns, format_of, predictions_with


def written(name, ids, classes=("no", "yes"), id_column="name"):
    """The same batch twice, in which every row gives the second class three quarters."""
    columns, form = PredictionColumns(classes, None, numbered=False), format_of(Path(name))
    probabilities = np.tile([0.25, 0.75], (len(ids), 1))
    table = columns.table(
        probabilities, np.arange(len(ids)), pa.table({id_column: pa.array(ids, pa.string())})
    )
    form.write(
        columns.schema(pa.schema({id_column: pa.string()})), [form.encode(table)] * 2, file := io.BytesIO()
    )
    return file.getvalue()


def test_csv_has_one_header_and_no_needless_quotes():
    assert written("p.csv", ["a"]) == b"name,prediction,p_no,p_yes\na,yes,0.25,0.75\na,yes,0.25,0.75\n"


@given(st.lists(st.text('ab,\t"\r\n=é '), max_size=5))
def test_any_id_comes_back_from_parquet_as_it_was_and_from_tsv_unless_it_is_a_formula(ids):
    text = io.StringIO(written("p.tsv", ids).decode(), newline="")
    escaped = [f"'{name}" if name.startswith(("=", "\t", "\r")) else name for name in ids]
    assert [row["name"] for row in csv.DictReader(text, delimiter="\t")] == escaped * 2
    assert parquet.read_table(io.BytesIO(written("p.parquet", ids)))["name"].to_pylist() == ids * 2


def test_csv_disarms_formulas_but_not_numbers_or_signs():
    ids = ["=1+1", "@x", "-2+3", "\t=a,b", "-2.5e3", "+", "-", "a=b"]
    header, *rows = csv.reader(io.StringIO(written("p.csv", ids, ("a", "=b"), "@id").decode()))
    assert header == ["'@id", "prediction", "p_a", "p_=b"]
    assert [row[0] for row in rows[:8]] == ["'=1+1", "'@x", "'-2+3", "'\t=a,b", "-2.5e3", "+", "-", "a=b"]
    assert rows[0][1] == "'=b"


def test_an_id_column_gives_way_to_a_column_of_the_same_name():
    assert written("p.csv", [], id_column="prediction") == b"id_prediction,prediction,p_no,p_yes\n"


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.parquet", "p.xlsx"])
def test_earlier_predictions_are_known_by_their_header(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(written(name, ["a"]))
    assert predictions_with(1).recognises(path)
    for other in (b"name,prediction\n", b"prediction,p_a,notes\n", b"\xff\x00"):
        path.write_bytes(other)
        assert not predictions_with(1).recognises(path)
