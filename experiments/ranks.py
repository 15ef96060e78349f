"""What ranks, threads and start-up cost.

python -m experiments.ranks crowd SHARDS [TRAIN OPTIONS]     32 ranks against 2
python -m experiments.ranks threads SHARDS [TRAIN OPTIONS]   one core, one process on all, and two ranks
python -m experiments.ranks start SHARDS [TRAIN OPTIONS]     a small job against importing its libraries
"""

import json
import shlex
import subprocess
import sys
import tempfile
import time

_IMPORTS = "python -c 'import numba, h5py, mpi4py.MPI'"
_LAUNCHERS = {
    "crowd": ["mpirun -n 2", "mpirun -n 32"],
    "threads": ["env ARBTREE_CORES=1", "env", "mpirun -n 2"],
}
_REPEATS = 5


def timed(command: str) -> tuple[float, bytes]:
    start = time.monotonic()
    output = subprocess.run(shlex.split(command), capture_output=True, check=True).stdout
    return time.monotonic() - start, output


def compare(launchers: list[str], train: str) -> None:
    print("launcher\twhole command\tits own total\tpeak MB")
    for launcher in launchers:
        seconds, output = timed(f"{launcher} {train}")
        facts = json.loads(output)
        print(
            f"{launcher}\t{seconds:.1f}\t{facts['seconds']['total']:.1f}\t{facts['peak_memory_mb']}",
            flush=True,
        )


def start_up(train: str) -> None:
    rounds = [(timed(train)[0], timed(_IMPORTS)[0]) for _ in range(_REPEATS)]
    ours, imports = map(min, zip(*rounds, strict=True))
    print(f"train {ours:.2f} s, imports {imports:.2f} s, ratio {ours / imports:.2f}")


if __name__ == "__main__":
    _, name, *arguments = sys.argv
    with tempfile.TemporaryDirectory() as folder:
        train = shlex.join(["arbtree", "train", *arguments, "--json", "-o", f"{folder}/model.arb"])
        start_up(train) if name == "start" else compare(_LAUNCHERS[name], train)
