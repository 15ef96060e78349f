"""The split search weighs evidence fairly, in whole commands."""

import lightgbm
import numpy as np
import pandas


def accuracy(arbtree, train, test):
    train.to_parquet("train.parquet")
    test.to_parquet("test.parquet")
    assert arbtree("train", "train.parquet").output
    return arbtree("evaluate", "model.arb", "test.parquet", "--json").json["accuracy"]


def test_rare_decisive_flags_are_learned_among_real_columns(arbtree, data):
    adult = pandas.read_csv(next(data.glob("tables/adult.csv*")))
    label = adult.columns[-1]
    rich = adult[label].value_counts().idxmin()
    flags = pandas.DataFrame(np.random.default_rng(0).random((len(adult), 30)) < 0.0014).add_prefix("flag")
    table = pandas.concat([flags.astype(int), adult], axis=1)
    table.loc[flags.any(axis=1), label] = rich
    tested = table.index % 4 == 0
    assert accuracy(arbtree, table[~tested], table[tested & flags.any(axis=1)]) > 0.98


def test_categories_do_not_drown_interactions(arbtree):
    """The peer is spared the search for subsets: it gets each category's true effect as a number."""
    rng = np.random.default_rng(0)
    numbers, values = rng.normal(size=(30_000, 6)), rng.integers(200, size=(30_000, 2))
    effects = rng.normal(0, 0.3, 200)[values]
    scores = 2 * (numbers[:, :3] * np.tanh(numbers[:, 3:])).sum(axis=1) + effects.sum(axis=1)
    labels = scores + rng.logistic(size=30_000) > 0
    table = pandas.DataFrame(numbers).add_prefix("x")
    table = table.assign(
        a=[f"a{code}" for code in values[:, 0]], b=[f"b{code}" for code in values[:, 1]], y=labels
    )
    told = np.c_[numbers, effects]
    peer = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(told[:15_000], labels[:15_000])
    assert (
        accuracy(arbtree, table[:15_000], table[15_000:]) > peer.score(told[15_000:], labels[15_000:]) - 0.02
    )
