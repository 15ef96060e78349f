"""What `scan` costs with the model of `site_models`: on chr19, on a fifth of it, and on two ranks."""

import os

from experiments.benchmarks.genome.site_models import FOLDER, children_cpu_seconds
from experiments.datasets import chr19
from experiments.report import print_row
from experiments.timing import timed_command


def main() -> None:
    scan = f"arbtree scan model.arb {chr19.file('fa.gz')} -o {os.devnull}"
    timed_command(f"{scan} --region 19:1-1Mb", FOLDER)  # compiles the kernels
    os.environ["ARBTREE_CORES"] = "1"  # or one rank would use every core
    print_row("ranks", "megabases", "seconds", "cpu_seconds_a_megabase", "peak_mb")
    for ranks, megabases in (1, 12), (1, 58), (2, 58):
        start = children_cpu_seconds()
        run = timed_command(f"mpirun -n {ranks} {scan} --region 19:1-{megabases}Mb", FOLDER)
        print_row(ranks, megabases, run.seconds, (children_cpu_seconds() - start) / megabases, run.peak_mb)


if __name__ == "__main__":
    main()
