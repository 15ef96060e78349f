"""`sites` beside `gzip -dc`, `train`, and `scan` beside `predict` with its model, on all of chr19."""

import subprocess
import tempfile
from pathlib import Path

import click

from arbtree.data.store import ShardFolder
from experiments.datasets import chr19
from experiments.timing import CommandRun, timed_command

_WARM_UP = "19:1-1.5Mb"  # compiles the kernels, with rows enough to grow a tree


def measure(command: str, folder: str) -> CommandRun:
    return timed_command(command, Path(folder), stdout=subprocess.DEVNULL)


def commands(region: str) -> dict[str, str]:
    """Each uses what those before it wrote."""
    files = chr19.files()
    sites = f"arbtree sites {files} --region {region} --shards 64"
    scan = f"arbtree scan model.arb {chr19.file('fa.gz')} --region {region}"
    return {
        "gzip -dc": f"gzip -dc {files}",
        "sites": sites,
        "sites, 2 ranks": f"mpirun -n 2 {sites}",
        "train": "arbtree train",
        "predict": "arbtree predict model.arb shards",
        "scan": scan,
        "scan, every row": f"{scan} --min-probability 0",
    }


@click.command(help=__doc__)
@click.option("--region", default="19", help="A part of it, for a quick look.")
def main(region: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for command in commands(_WARM_UP).values():
            measure(command, folder)
        figures = {name: measure(command, folder) for name, command in commands(region).items()}
        print(f"{sum(ShardFolder(Path(folder, 'shards')).sizes):,} windows")
    print("command\tseconds\ttimes_gzip\tpeak_mb")
    for name, (seconds, peak, *_) in figures.items():
        print(f"{name}\t{seconds:.2f}\t{seconds / figures['gzip -dc'].seconds:.1f}\t{peak:.0f}")


if __name__ == "__main__":
    main()
