"""arbtree's defaults on awkward tables, beside LightGBM with early stopping, both as whole commands.

python -m experiments.awkward [KIND...]
"""

import sys
from pathlib import Path

import numpy as np

from experiments.awkward_tables import KINDS
from experiments.frames import write_pair
from experiments.tables import line
from experiments.whole_job import COLUMNS, side_by_side

FOLDER = Path("build/awkward")


def main(names: list[str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    line("kind", "rows", *COLUMNS)
    for make, sizes in KINDS.items():
        for rows in sizes if make.__name__ in names or not names else ():
            pair = write_pair("awkward", *make(np.random.default_rng(0), rows), FOLDER)
            line(make.__name__, rows, *side_by_side(*pair, "plain"))


if __name__ == "__main__":
    main(sys.argv[1:])
