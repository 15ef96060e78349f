from pathlib import Path

import numpy as np
import pytest

from arbtree import codec
from arbtree.cluster.team import Team
from arbtree.data.store import ShardFolder
from arbtree.learners.bayes import Bayes
from arbtree.tree.grow import Growth, leaf_a_shard
from arbtree.tree.settings import Settings
from arbtree.tree.trained import TrainedTree


@pytest.fixture
def doses(arbtree):
    """doses.csv, its 4 shards and their model.arb. The dose decides the class, but for some noise."""
    rng = np.random.default_rng(0)
    lines = ["name,dose,pet,y"]
    for row, dose in enumerate(rng.integers(0, 100, 400)):
        label = "high" if dose + rng.normal(0, 8) > 50 else "low"
        lines.append(f"case{row},{dose},{rng.choice(['cat', 'dog'])},{label}")
    Path("doses.csv").write_text("\n".join(lines) + "\n")
    assert arbtree("shard", "doses.csv", "--shards", 4).status == 0
    folder = ShardFolder(Path("shards"))
    top = Growth(folder, leaf_a_shard(folder), Settings(Bayes(), merge="different"), Team()).grow()
    tree = TrainedTree(folder.schema, "bayes", "bayes", "different", 0, top.model, top.outline)
    Path("model.arb").write_bytes(codec.encode(tree))
    return Path("doses.csv")
