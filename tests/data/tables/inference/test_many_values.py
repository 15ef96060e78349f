from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from arbtree.data.schema import MAX_CATEGORIES, PAGE, CategoryColumn
from arbtree.data.tables import cells
from arbtree.data.tables.encoding import Encoder
from arbtree.data.tables.inference import column_statistics
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.table import Chunk, Table


def stored_hash(text):
    """FNV-1a, and then the first output of SplitMix64."""
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    state = (state + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        state = (state ^ state >> shift) * factor % 2**64
    return int.from_bytes(state.to_bytes(8), signed=True)


def chunk_of(texts):
    places = np.arange(len(texts))
    return Chunk(Table("t", ("x",), lambda: iter(()), Notation()), {"x": pa.array(texts)}, places, places)


def test_the_hash_of_a_text_is_the_stored_format_s():
    texts = ["a", "Köln", "shop 12345678901234567890"]
    assert cells.text_hashes(pa.array(["cut", *texts, None])[1:]).tolist() == [*map(stored_hash, texts), 0]


def test_every_value_of_a_many_valued_column_is_carried_however_rare(sharded, columns):
    shops = ["b"] * 32 + ["a"] * 32 + ["c"] * 31 + [f"s{place:04}" for place in range(5000)] * 2
    found = sharded(columns(x=[*shops, ""]))
    column, codes = found.schema.columns[0], found.rows.layout.unpack(found.rows.packed)[0]
    assert (column.categories[:4], column.coded) == (("a", "b", "c", "s0000"), 2)
    assert found.rows.hashes[:, 0].tolist() == [*map(stored_hash, shops), 0]
    assert codes.tolist() == [2] * 32 + [1] * 32 + [3] * 10_031 + [0]
    assert found.summary["categories"] == ["x"] and not found.summary["notes"]


@pytest.mark.parametrize(("count", "unseen"), [(PAGE + 1, {"x": 1}), (MAX_CATEGORIES + 1, {})])
def test_a_value_is_new_only_where_all_are_listed(sharded, columns, write, count, unseen):
    trained = sharded(columns(x=[f"s{place}" for place in range(count)] * 2))
    rows, stream = trained.stream(write("x,z / s1,0 / new,0", "new.csv"), "unlabelled")
    assert rows.hashes[:, 0].tolist() == [stored_hash("s1"), stored_hash("new")]
    assert stream.unseen == unseen and rows.layout.unpack(rows.packed)[0].all()


def test_another_spelling_gets_the_hash_of_its_category(sharded, columns, write):
    trained = sharded(columns(x=[f"s{place}" for place in range(300)] * 2))
    assert trained.stream(write("x,z / S1,0", "new.csv"), "unlabelled")[0].hashes == stored_hash("s1")


def test_what_a_full_column_of_plain_categories_lacks_is_not_called_new(sharded, columns):
    full = CategoryColumn("x", tuple(f"s{place}" for place in range(MAX_CATEGORIES)))
    encoder = Encoder(replace(sharded(columns(x=["a", "b"])).schema, columns=(full,), label=""))
    encoder.rows(chunk_of(["s1", "rare", "rare", None]))
    assert (encoder.unseen, encoder.too_rare) == ({}, {"x": 2})


@pytest.mark.parametrize(("values", "is_id"), [(600_000, False), (900_000, True)])
def test_a_column_whose_first_rows_all_differ_is_an_id_only_if_the_rest_do(values, is_id):
    tally = column_statistics.TextStatistics()
    for rows in np.split(np.arange(900_000), 18):
        tally.add(chunk_of(rows % values), "x")
    assert tally.nearly_all_differ == is_id and len(tally.counted()[0]) <= column_statistics.MAX_DISTINCT
