"""Write the fixtures of a new format version: `python -m tests.formats.write tests/formats/N`.

A released version's folder never changes. Between them, the models hold every stored type of model.
"""

import sys
from pathlib import Path

import numpy as np

from experiments.commands import ask, show

LEARNERS = [
    *("boost(rounds=2)", "cart", "bayes", "wpebls", "forest(trees=2)", "standardize | svm", "fsm"),
    *("one_hot | pca(keep=2) | knn", "select(keep=2) | knn(distance=manhattan)", "class_shares | linear"),
    *("discretize | knn(distance=value_difference)", "rescale(over=row) | id3", "edit | id3"),
    *("stack(id3, bayes)", "competence(id3, bayes)"),
]
MODELS = {
    "learners": f"--merge soft-vote --shards 15 --learner 'mix({', '.join(LEARNERS)})'",
    "composed": "--learner 'composition(k=2, keep=4) | id3' --ignore dose --ignore pet --ignore day",
    "corrected": "--cap 1 --learner 'boost(rounds=2)' --shards 2",
    "pooled": "--cap 1 --learner id3 --shards 2",
    "arbitrated": "--merge different --learner id3 --shards 2",
    "combined": "--merge combiner --learner id3 --shards 2",
    "voted": "--merge weighted-vote --learner id3 --shards 2",
}


def table():
    rng = np.random.default_rng(0)
    yield "name,dose,pet,day,bases,row_weight,class"
    for row in range(240):
        dose, pet, bases = (
            rng.integers(20),
            rng.choice(["cat", "dog", ""]),
            "".join(rng.choice(list("ACGT"), 20)),
        )
        label = "abc"[(dose > 9) + (bases[9] in "AG") * (pet != "dog")]
        yield f"r{row},{dose / 4},{pet},2024-01-{row % 9 + 10},{bases},{1 + row % 2},{label}"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    (folder / "table.csv").write_text("\n".join(table()) + "\n")
    ask("arbtree shard table.csv --shards 2 --id name", folder)
    for name, options in MODELS.items():
        ask(f"arbtree train table.csv --id name {options} -o {name}.arb", folder)
        show(f"arbtree predict {name}.arb table.csv -o {name}.parquet", folder)
    ask(
        "arbtree search table.csv --trials 4 --scheme bayes --scheme id3 --knowledge knowledge -o /dev/null",
        folder,
    )
