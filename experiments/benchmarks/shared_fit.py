"""What a second core buys on large tables, and what 32 ranks would. Whole commands, from shards.

python -m experiments.benchmarks.shared_fit noisy|classes ROWS [RECIPE]
"""

import itertools
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from arbtree.cluster.network import Network
from arbtree.data.store import ShardFolder
from arbtree.validation.runs import TimedRuns
from arbtree.validation.scaling import Speedup
from experiments.benchmarks.whole_job import peer_accuracy
from experiments.commands import ask
from experiments.datasets import synthetic
from experiments.datasets.frames import write_pair
from experiments.report import print_row
from experiments.timing import timed

FOLDER = Path("build/shared_fit")
KINDS = {"noisy": synthetic.categories_and_interactions, "classes": synthetic.long_tail_of_classes}
NETWORKS = Network(2e-6, 10e9), Network(50e-6, 1.2e9)
# Each rank leaves the CPU seconds that the kernel has counted for it.
_ACCOUNTED = "import atexit, os; from arbtree.cli.main import main; "
_ACCOUNTED += "atexit.register(lambda: os.write(2, b'\\ncpu %f\\n' % sum(os.times()[:2]))); main()"


def main(kind: str, rows: str, recipe: str = "boost") -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    train, test = write_pair(kind, *KINDS[kind](np.random.default_rng(0), int(rows)), FOLDER)
    ask(f"arbtree shard {train.name} --shards 32", FOLDER)
    ask(f"arbtree train {test.name} --learner 'boost(rounds=1)'", FOLDER)  # compiles
    options = f"--learner {shlex.quote(recipe)}"
    print_row("ranks", "threads", "seconds", "busiest_cpu_seconds", "same_model")
    models = set()
    for ranks, threads in (1, 1), (1, 2), (2, 1), (8, 1):
        cpu, seconds = timed(lambda: _busiest(ranks, threads, options))  # noqa: B023
        models.add((FOLDER / "model.arb").read_bytes())
        print_row(ranks, threads, seconds, cpu, len(models) == 1)
    print_row("accuracy", 100 * ask(f"arbtree evaluate model.arb {test.name}", FOLDER)["accuracy"])
    _project(options)
    if recipe == "boost":
        _peers(train, test)


def _peers(train: Path, test: Path) -> None:
    """From the Parquet file, as arbtree is once more. Quantized, its workers learn nothing from it."""
    print_row("contender", "seconds", "accuracy")
    _, seconds = timed(lambda: ask(f"arbtree train {train.name}", FOLDER))
    print_row("arbtree", seconds, 100 * ask(f"arbtree evaluate model.arb {test.name}", FOLDER)["accuracy"])
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        ports = [str(server.getsockname()[1]) for server in (one, other)]
    modes: dict[str, list[list[str]]] = {
        "two threads": [["quantized"]],
        "two workers": [["plain", str(worker), *ports] for worker in (0, 1)],
    }
    for name, workers in modes.items():
        start, models = time.monotonic(), (str(FOLDER / "model.txt"), os.devnull)
        peer = [sys.executable, "-m", "experiments.benchmarks.peers.run_lightgbm", str(train)]
        running = [
            subprocess.Popen([*peer, model, *own]) for model, own in zip(models, workers, strict=False)
        ]
        if sum(abs(process.wait()) for process in running):
            raise SystemExit("LightGBM failed")
        print_row(f"LightGBM, {name}", time.monotonic() - start, 100 * peer_accuracy(test))


def _project(options: str) -> None:
    """As `arbtree speedup` does, from one run for both networks."""
    shards = FOLDER / "shards"
    serial = TimedRuns(["mpirun"], FOLDER).run(1, ["train", str(shards), *shlex.split(options)])
    print_row("microseconds", "gigabytes_a_second", "ranks", "projected_seconds", "over_one_rank")
    for network, ranks in itertools.product(NETWORKS, (2, 32)):
        seconds = Speedup(ShardFolder(shards), serial, None, network).projected(ranks).seconds
        print_row(network.latency * 1e6, network.bandwidth / 1e9, ranks, seconds, serial.seconds / seconds)


def _busiest(ranks: int, threads: int, options: str) -> float:
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    command = [*launcher, sys.executable, "-c", _ACCOUNTED, "train", *shlex.split(options)]
    environment = os.environ | {"ARBTREE_CORES": str(threads)}
    run = subprocess.run(command, cwd=FOLDER, env=environment, capture_output=True, text=True, check=True)
    return max(float(line.split()[1]) for line in run.stderr.splitlines() if line.startswith("cpu "))


if __name__ == "__main__":
    main(*sys.argv[1:])
