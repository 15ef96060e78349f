from dataclasses import replace
from functools import cache

import numpy as np
import pandas
import pytest

from arbtree.cli.main import run
from arbtree.cluster.communicator import Communicator
from arbtree.learners.boost.recipe import Corrected
from arbtree.learners.ensembles.vote import Constant, Mean, Pool
from arbtree.tree.trained import load_tree


@pytest.fixture(scope="package")
def frame():
    """A column of every kind, each with gaps, and each with a bearing on the three classes."""
    rng, rows = np.random.default_rng(0), 4000
    dose, (visits, pet, shop, day) = rng.normal(size=rows), rng.integers([4, 50, 400, 900], size=(rows, 4)).T
    bases = rng.choice([*"ACGTN"], (rows, 24), p=[0.245] * 4 + [0.02])
    scores = dose + visits % 2 + (pet % 3 - 1) + 3 * (shop % 2) + day / 400 + 2 * (bases[:, 3] == "G")
    frame = pandas.DataFrame(
        {
            "dose": np.where(pet == 0, -999, dose),
            "visits": visits,
            "pet": [f"Pet {code}" for code in pet],
            "shop": [f"s{code}" for code in np.where(shop < 40, rng.integers(400, 900, rows), shop)],
            "insured": np.where(dose + rng.normal(size=rows) > 0, "true", "false"),
            "day": (np.datetime64("2020-01-01") + day).astype(str),
            "dna": [*map("".join, bases)],
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05).assign(y=np.digitize(scores, [2.5, 4.5]))


@pytest.fixture(scope="package")
def trained(frame, tmp_path_factory):
    """`trained("--learner", "cart")` is a model of `frame`."""
    folder = tmp_path_factory.mktemp("serving")
    frame.to_csv(folder / "table.csv", index=False)

    def command(*arguments):
        assert run([*map(str, arguments)], Communicator()).announce() == 0

    @cache
    def train(*options):
        command("train", folder / "shards", *options, "-o", folder / "model.arb")
        return load_tree(folder / "model.arb")

    command("shard", folder / "table.csv", "--missing", "-999", "--shards", 2, "-o", folder / "shards")
    return train


@pytest.fixture(scope="package")
def ensembles(trained):
    """One model with every part that the default merge can make, behind the target statistics."""
    recipes = "boost(rounds=8)", "cart(folds=0)", "forest(trees=3)"
    trees = [trained("--learner", recipe) for recipe in recipes]
    boosted, cart, forest = (tree.model.model for tree in trees)
    mean = Mean((boosted, cart, Constant(np.float32([0.2, 0.3, 0.5]))), (3.0, 2.0, 1.0))
    model = Corrected(Pool((mean, forest), (0.7, 0.6)), boosted)
    return replace(trees[0], model=replace(trees[0].model, model=model))
