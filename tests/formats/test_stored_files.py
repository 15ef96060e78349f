"""What users have stored must open in every later release, and mean what it meant."""

import json
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

from arbtree.search.knowledge import Knowledge

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("*/*.arb"))
KNOWLEDGE = sorted(HERE.glob("*/knowledge/*.json"))


def answers(path):
    table = parquet.read_table(path).sort_by("name")
    return np.array([table[f"p_{label}"] for label in "abc"])


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
@pytest.mark.parametrize("source", ["table.csv", "shards"])
def test_a_stored_model_predicts_as_it_did(arbtree, tmp_path, model, source):
    assert arbtree("predict", model, model.parent / source, "-o", "now.parquet").status == 0
    np.testing.assert_allclose(
        answers(tmp_path / "now.parquet"), answers(model.with_suffix(".parquet")), atol=1e-6
    )


@pytest.mark.parametrize("folder", sorted(HERE.glob("*/shards")), ids=lambda path: path.parent.name)
def test_stored_shards_keep_their_labels_and_weights(arbtree, folder):
    model = folder.with_name("voted.arb")
    from_shards, from_table = (
        arbtree("evaluate", model, data, "--json").json for data in (folder, folder.with_name("table.csv"))
    )
    assert from_shards["confusion"] == from_table["confusion"] and np.sum(from_shards["confusion"]) == 360


@pytest.mark.parametrize("path", KNOWLEDGE, ids=lambda path: path.parents[1].name)
def test_stored_knowledge_opens_whole(path):
    document = json.loads(path.read_text())
    del document["arbtree knowledge"]
    stored = sum(len(items) for table in document.values() for items in table.values())
    assert len(Knowledge.read(path).statistics) == stored > 0
