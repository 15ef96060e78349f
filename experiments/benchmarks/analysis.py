"""Validation in time and Shapley values, beside LightGBM's.

python -m experiments.benchmarks.analysis [later_rows] [contributions]
"""

import time
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from arbtree.data.store import ShardFolder
from arbtree.inspection.contributions import Explainer
from arbtree.tree.trained import load_tree
from experiments.commands import ask, run_parts
from experiments.datasets.tables import path_of
from experiments.report import print_row
from experiments.timing import best_timed

FOLDER = Path("build/analysis")
CUT_OFFS = (0.45, 0.6, 0.75)  # the share of the rows that are learned from
ROUNDS, EXPLAINED_ROWS = 100, 2000


def table(name: str) -> Any:
    """In order of time where there is one, with texts as pandas categories. The label is called `y`."""
    frame = pandas.read_csv(path_of(name), sep="\t" if ".tsv" in path_of(name).name else ",", na_values="?")
    frame = frame.rename(columns={frame.columns[-1]: "y"})
    frame = frame.sort_values(["month", "day"], kind="stable") if name == "flights" else frame
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def peer(rounds: int) -> Any:
    return lightgbm.LGBMClassifier(n_estimators=rounds, reg_lambda=1, n_jobs=1, verbose=-1)


def peer_loss(past: Any, later: Any) -> float:
    """LightGBM, stopped on a random tenth of the past rows."""
    learned, held = train_test_split(past, test_size=0.1, random_state=0)
    stopping = {
        "eval_set": (held.drop(columns="y"), held.y),
        "callbacks": [lightgbm.early_stopping(20, verbose=False)],
    }
    model = peer(3000).fit(learned.drop(columns="y"), learned.y, **stopping)
    return log_loss(later.y, model.predict_proba(later.drop(columns="y")))


def later_rows() -> None:
    """Log loss on all rows after a cut-off, and what `cv --time` promised from the rows before it."""
    print_row("table", "cut_off", "arbtree", "lightgbm", "ratio", "constant", "cv")
    for name in ("flights", "electricity"):
        frame = table(name)
        for share in CUT_OFFS:
            past, later = frame[: int(share * len(frame))], frame[int(share * len(frame)) :]
            past.to_parquet(FOLDER / "past.parquet", index=False)
            later.to_parquet(FOLDER / "later.parquet", index=False)
            ask("python -m arbtree train past.parquet --time row", FOLDER)
            ours = ask("python -m arbtree evaluate model.arb later.parquet", FOLDER)["log_loss"]
            promised = ask("python -m arbtree cv past.parquet --time row", FOLDER)["log_loss"]
            prior, theirs = past.y.value_counts(normalize=True).sort_index(), peer_loss(past, later)
            print_row(
                name,
                share,
                ours,
                theirs,
                ours / theirs,
                log_loss(later.y, np.tile(prior, (len(later), 1))),
                promised,
            )


def contributions() -> None:
    """CPU microseconds a row, on one core, for 100 rounds of up to 31 leaves."""
    print_row(
        "table", "leaves", "lightgbm_leaves", "arbtree", "lightgbm", "times_as_fast", "largest_gap_in_the_sum"
    )
    for name in ("adult", "electricity", "flights", "connect-4"):
        frame = table(name).sample(40_000, random_state=0)
        frame.to_parquet(FOLDER / "table.parquet", index=False)
        ask("python -m arbtree shard table.parquet --shards 1", FOLDER)
        ask(f"python -m arbtree train --learner 'boost(rounds={ROUNDS}, leaves=31)'", FOLDER)
        tree, rows = load_tree(FOLDER / "model.arb"), ShardFolder(FOLDER / "shards").read(0)[:EXPLAINED_ROWS]
        shares, explainer = tree.model.probabilities(rows).astype(float), Explainer(tree.model, tree.schema)
        found, ours = best_timed(
            partial(explainer.contributions, rows, shares.argmax(axis=1)), time.process_time
        )
        own = np.arange(shares.shape[1]) == (shares.argmax(axis=1)[:, None] if shares.shape[1] > 2 else 1)
        gap = np.abs(
            found.sum(axis=1) - np.log((shares * own).sum(axis=1) / (shares * ~own).sum(axis=1))
        ).max()
        booster = peer(ROUNDS).fit(frame.drop(columns="y"), frame.y).booster_
        asked = frame.drop(columns="y")[:EXPLAINED_ROWS]
        _, theirs = best_timed(
            partial(booster.predict, asked, pred_contrib=True, num_threads=1), time.process_time
        )
        leaves = (
            len(getattr(tree.model, "covers", ())),
            sum(each["num_leaves"] for each in booster.dump_model()["tree_info"]),
        )
        print_row(name, *leaves, 1e6 * ours / len(rows), 1e6 * theirs / len(rows), theirs / ours, float(gap))


if __name__ == "__main__":
    run_parts([later_rows, contributions], FOLDER)
