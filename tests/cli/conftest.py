from pathlib import Path

import numpy as np
import pytest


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
    assert arbtree("train", "--learner", "bayes", "--merge", "different").status == 0
    return Path("doses.csv")
