"""Whole jobs with arbtree's defaults on two cores, beside LightGBM with early stopping on two threads.

python -m experiments.benchmarks.whole_job [genome] [tables]
"""

import shlex
import sys
from pathlib import Path

import lightgbm
import numpy as np

from arbtree.cluster.resources import allowed_cores, peak_resident_bytes
from experiments.benchmarks.genome import splice_sites
from experiments.benchmarks.peers import run_lightgbm
from experiments.commands import ask, run_parts
from experiments.datasets import chr19
from experiments.datasets.frames import write_pair, write_split
from experiments.datasets.synthetic import clusters
from experiments.datasets.tables import TABLES
from experiments.report import print_row
from experiments.timing import timed, timed_command

FOLDER = Path("build/whole_job")
MADE_UP = {"made-up": 1_000_000}  # rows
COLUMNS = "arbtree_seconds", "lightgbm_seconds", "ratio", "arbtree_accuracy", "lightgbm_accuracy"


def genome() -> None:
    """chr19's first 40 Mb, tested on the rest. Putting the windows into LightGBM's form is not timed."""
    chr19.shards(FOLDER / "train", f"--region {chr19.TRAINING}")
    chr19.shards(FOLDER / "test", f"--region {chr19.TESTING}")
    facts, seconds = timed(lambda: ask("mpirun -n 2 arbtree train train", FOLDER))
    megabytes = 2 * facts["peak_memory_mb"]
    print_row("contender", "seconds", "megabytes", "donor", "acceptor")
    print_row("arbtree", seconds, megabytes, *splice_sites.precisions("model.arb", FOLDER))

    inputs = splice_sites.peer_inputs(FOLDER)
    Path("/proc/self/clear_refs").write_text("5")  # the peak so far is that of preparing the inputs
    boosters, seconds = timed(lambda: [splice_sites.fit_peer(*pair, threads=2) for pair in inputs])
    costs = seconds, round(peak_resident_bytes() / 1e6)
    print_row("LightGBM", *costs, *splice_sites.peer_precisions(boosters, FOLDER))


def tables() -> None:
    """Whole commands, from a Parquet file to a saved model."""
    print_row("table", *COLUMNS)
    for name in (*TABLES, *MADE_UP):
        pair = (
            write_pair(name, *clusters(MADE_UP[name]), FOLDER)
            if name in MADE_UP
            else write_split(name, FOLDER)
        )
        print_row(name, *side_by_side(*pair, "quantized"))


def side_by_side(train: Path, test: Path, peer_mode: str) -> tuple[float, ...]:
    """The figures of COLUMNS. Both files lie in one folder, where the models go too."""
    folder = train.parent
    ask(f"arbtree train {test.name} --learner 'boost(rounds=1)'", folder)  # compiles
    ours = _seconds("arbtree", "train", train, "-o", folder / "model.arb")
    theirs = _seconds("experiments.benchmarks.peers.run_lightgbm", train, folder / "model.txt", peer_mode)
    accuracy = ask(f"arbtree evaluate model.arb {test.name}", folder)["accuracy"]
    return ours, theirs, theirs / ours, 100 * accuracy, 100 * peer_accuracy(test)


def _seconds(*module: str | Path) -> float:
    """On one core they are CPU seconds, which other work on the machine disturbs less."""
    run = timed_command(shlex.join([sys.executable, "-m", *map(str, module)]))
    return run.seconds if len(allowed_cores()) > 1 else run.cpu_seconds


def peer_accuracy(test: Path) -> float:
    frame, truth, _ = run_lightgbm.read(str(test))
    shares = np.asarray(lightgbm.Booster(model_file=test.with_name("model.txt")).predict(frame))
    return float(np.mean(truth == (shares.argmax(axis=1) if shares.ndim > 1 else shares > 0.5)))


if __name__ == "__main__":
    run_parts([genome, tables], FOLDER)
