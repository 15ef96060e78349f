"""Real splice-site windows for the benchmarks, as `arbtree sites` makes them of human chromosome 19."""

import os
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from arbtree.data.rows import Rows
from arbtree.splicing.windows import NEITHER
from experiments.commands import ask
from experiments.datasets import packaged
from experiments.datasets.frames import all_rows

TRAINING, TESTING = "19:1-40,000,000", "19:40,000,001-"
_CANDIDATES_A_BASE = 0.2  # at least


def file(ending: str) -> str:
    """For a command line: from ARBTREE_DATA if that is set."""
    data = os.environ.get("ARBTREE_DATA")
    path = Path(data, "genome", f"human-chr19.{ending}") if data else packaged.chr19(ending)
    return shlex.quote(str(path.resolve()))


def files() -> str:
    """The genome and its annotation."""
    return f"{file('fa.gz')} {file('gff3.gz')}"


def shards(folder: Path, options: str = "") -> Path:
    """Write `folder` with these options of `arbtree sites`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    ask(f"arbtree sites {files()} {options} -o {shlex.quote(folder.name)}", folder.parent)
    return folder


def windows(count: int, start: int, stop: int, share: float = 0.012) -> Rows:
    """So many windows between two places. True sites, labelled 1, make up `share` if there are enough."""
    negatives = min(count / (_CANDIDATES_A_BASE * (stop - start)), 1)
    with tempfile.TemporaryDirectory() as scratch:
        rows = all_rows(
            shards(Path(scratch, "sites"), f"--region 19:{start + 1}-{stop} --negatives {negatives}")
        )
    order, true = np.random.default_rng(0).permutation(len(rows)), rows.labels != NEITHER
    sites = order[true[order]][: round(share * count)]
    chosen = np.r_[sites, order[~true[order]][: count - len(sites)]]
    chosen = chosen[np.argsort(rows.ids[chosen])]
    return replace(
        rows[chosen],
        layout=replace(rows.layout, classes=2),
        labels=true[chosen].astype(np.int32),
        weights=np.ones(len(chosen)),
        ids=np.arange(len(chosen)),
    )
