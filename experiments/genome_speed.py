"""`sites` beside `gzip -dc`, and `scan` beside `predict`, on all of chr19."""

import os
import shlex
import subprocess
import tempfile
import time

from experiments import chr19


def measure(command: str, folder: str) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB as Linux counts it."""
    start = time.perf_counter()
    process = subprocess.Popen(shlex.split(command), cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    files = chr19.files()
    genome = shlex.quote(shlex.split(files)[0])
    commands = {
        "gzip -dc": f"gzip -dc {files}",
        "sites": f"arbtree sites {files} --shards 64",
        "sites, 2 ranks": f"mpirun -n 2 arbtree sites {files} --shards 64",
        "predict": "arbtree predict baseline.arb shards",
        "scan": f"arbtree scan baseline.arb {genome}",
        "scan, every row": f"arbtree scan baseline.arb {genome} --min-probability 0",
    }
    with tempfile.TemporaryDirectory() as folder:
        measure(f"arbtree sites {files} --negatives 0.02 -o sample", folder)
        measure("arbtree baseline sample", folder)
        print("command\tseconds\tpeak_mb")
        for name, command in commands.items():
            print("{}\t{:.2f}\t{:.0f}".format(name, *measure(command, folder)), flush=True)


if __name__ == "__main__":
    main()
