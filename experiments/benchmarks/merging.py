"""How close the default merge comes to one learner on all rows. Name the parts to run; by default all."""

import gzip
import time
from pathlib import Path
from statistics import mean
from typing import Any

from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import open_stream
from arbtree.tree.trained import load_tree
from experiments.commands import ask, ask_rows, run_parts
from experiments.datasets import chr19
from experiments.datasets.frames import write_pair
from experiments.datasets.synthetic import clusters
from experiments.datasets.tables import SPLICE, TABLES, path_of
from experiments.report import print_row
from experiments.timing import timed

FOLDER = Path("build/merging")
_COSTS = "largest_arbiter_set", "peak_mb", "seconds", "critical_path", "ns_a_row"


def accuracies(table: Path, options: str) -> list[float]:
    return [100 * row["accuracy"] for row in ask_rows(f"arbtree cv {table} {options}", FOLDER)]


def tables() -> None:
    """Five folds, 32 shards, `boost`. Where the root saw every row, the default says nothing of merging."""
    print_row("table", "baseline", "default", "root_saw_all", "soft_vote", "cap_4", "gap_closed")
    closed = []
    for name in (*TABLES, SPLICE):
        table = path_of(name)
        baseline, default = ask_rows(f"arbtree cv {table} --shards 1,32", FOLDER)
        soft, capped = accuracies(table, "--shards 32 --merge soft-vote,auto --cap 4")
        whole = 100 * baseline["accuracy"]
        closed.append((capped - soft) / (whole - soft))
        print_row(
            name,
            whole,
            100 * default["accuracy"],
            default["largest_arbiter_share"] == 1,
            soft,
            capped,
            closed[-1],
        )
    print_row("mean of the tables", *[""] * 5, mean(closed[:-1]))


def learners() -> None:
    """The paper's learners on the splice data in 32 shards, with arbiters of one shard's size."""
    merges = "auto", "different", "vote", "soft-vote"
    print_row("learner", *merges)
    for learner in ("id3", "cart", "bayes", "wpebls"):
        options = f"--learner {learner} --shards 32 --cap 1 --merge {','.join(merges)}"
        print_row(learner, *accuracies(path_of(SPLICE), options))


def sorted_by_class() -> None:
    """Contiguous shards of a sorted file, of which most know a single class."""
    print_row("table", "baseline", "cap_4")
    for name, separator in (("adult", ","), ("sleep", "\t")):
        header, *rows = gzip.decompress(path_of(name).read_bytes()).decode().splitlines()
        rows.sort(key=lambda row: row.rpartition(separator)[2])
        (FOLDER / "sorted.txt").write_text("\n".join([header, *rows]) + "\n")
        print_row(name, *accuracies(Path("sorted.txt"), "--partition contiguous --shards 1,32 --cap 4"))


def genome() -> None:
    """Trained on the first 40 Mb of chr19 and tested on the rest, with defaults, on one core."""
    chr19.shards(FOLDER / "test", f"--region {chr19.TESTING}")
    print_row("command", "shards", "donor", "acceptor", "log_loss", *_COSTS)
    for command, shards in (("train", 8), ("train", 256), ("train", 32), ("baseline", 32)):
        chr19.shards(FOLDER / "train", f"--region {chr19.TRAINING} --shards {shards}")
        scores, costs = _trained(command)
        precisions = (scores["per_class"][kind]["average_precision"] for kind in ("donor", "acceptor"))
        print_row(command, shards, *precisions, scores["log_loss"], *costs)


def large() -> None:
    """Six million made-up, noisy rows in 32 shards, on one core."""
    train, test = write_pair("made-up", *clusters(6_000_000), FOLDER)
    ask(f"arbtree shard {train.name} -o train", FOLDER)
    ask(f"arbtree shard {test.name} --shards 1 -o test", FOLDER)
    print_row("command", "accuracy", "log_loss", *_COSTS)
    for command in ("train", "baseline"):
        scores, costs = _trained(command)
        print_row(command, 100 * scores["accuracy"], scores["log_loss"], *costs)


def _trained(command: str) -> tuple[Any, tuple[float, ...]]:
    """The scores on `test` of a model of `train`, and its `_COSTS`."""
    facts = ask(f"env ARBTREE_CORES=1 arbtree {command} train -o model.arb", FOLDER)
    sizes, seconds = (facts["largest_arbiter_set"], facts["peak_memory_mb"]), facts["seconds"]
    costs = *sizes, seconds["total"], seconds["critical_path"], _nanoseconds_a_row(FOLDER / "model.arb")
    return ask("arbtree evaluate model.arb test", FOLDER), costs


def _nanoseconds_a_row(path: Path) -> float:
    tree = load_tree(path)
    with open_stream(FOLDER / "test", tree.schema, Reading()) as stream:
        model, rows = tree.model, next(stream.unlabelled()).rows
    model.probabilities(rows[:10])
    return 1e9 * timed(lambda: model.probabilities(rows), time.process_time)[1] / len(rows)


if __name__ == "__main__":
    run_parts([tables, learners, sorted_by_class, genome, large], FOLDER)
