"""What ranks, threads and start-up cost.

    python -m experiments.benchmarks.ranks PART SHARDS [TRAIN OPTIONS]

crowd     32 ranks against 2
threads   one core, one process on all cores, and two ranks
start     a small job against importing its libraries
"""

import json
import shlex
import sys
import tempfile

from experiments.timing import timed_command

_IMPORTS = "python -c 'import numba, h5py, mpi4py.MPI'"
_LAUNCHERS = {
    "crowd": ["mpirun -n 2", "mpirun -n 32"],
    "threads": ["env ARBTREE_CORES=1", "env", "mpirun -n 2"],
}
_REPEATS = 5


def compare(launchers: list[str], train: str) -> None:
    print("launcher\twhole command\tits own total\tpeak MB")
    for launcher in launchers:
        seconds, _, output, _ = timed_command(f"{launcher} {train}")
        facts = json.loads(output)
        print(
            f"{launcher}\t{seconds:.1f}\t{facts['seconds']['total']:.1f}\t{facts['peak_memory_mb']}",
            flush=True,
        )


def start_up(train: str) -> None:
    rounds = [(timed_command(train).seconds, timed_command(_IMPORTS).seconds) for _ in range(_REPEATS)]
    ours, imports = map(min, zip(*rounds, strict=True))
    print(f"train {ours:.2f} s, imports {imports:.2f} s, ratio {ours / imports:.2f}")


if __name__ == "__main__":
    _, name, *arguments = sys.argv
    with tempfile.TemporaryDirectory() as folder:
        train = shlex.join(["arbtree", "train", *arguments, "--json", "-o", f"{folder}/model.arb"])
        start_up(train) if name == "start" else compare(_LAUNCHERS[name], train)
