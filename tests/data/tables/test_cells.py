import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import tidy


def test_accents_are_composed_even_with_an_arrow_that_only_decomposes(monkeypatch):
    """As Arrow does up to version 25."""
    normalize = pc.utf8_normalize
    monkeypatch.setattr(pc, "utf8_normalize", lambda texts, form: normalize(texts, form.replace("C", "D")))
    cells = pa.array(["sliced off", "café", None, "tea", unicodedata.normalize("NFD", " café"), "한"])[1:]
    assert tidy(cells, ()).to_pylist() == ["café", None, "tea", "café", "한"]
