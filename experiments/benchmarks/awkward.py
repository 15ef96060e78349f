"""arbtree's defaults on awkward tables, beside LightGBM with early stopping, both as whole commands.

python -m experiments.benchmarks.awkward [KIND...]
"""

import sys
from pathlib import Path

import numpy as np

from experiments.benchmarks.whole_job import COLUMNS, side_by_side
from experiments.datasets.frames import write_pair
from experiments.datasets.synthetic import AWKWARD
from experiments.report import print_row

FOLDER = Path("build/awkward")


def main(names: list[str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    print_row("kind", "rows", *COLUMNS)
    for make, sizes in AWKWARD.items():
        for rows in sizes if make.__name__ in names or not names else ():
            pair = write_pair("awkward", *make(np.random.default_rng(0), rows), FOLDER)
            print_row(make.__name__, rows, *side_by_side(*pair, "plain"))


if __name__ == "__main__":
    main(sys.argv[1:])
