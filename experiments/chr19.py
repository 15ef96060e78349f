"""Real splice-site windows for the benchmarks."""

import gzip
import os
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.schema import Schema, SequenceColumn

SCHEMA = Schema((SequenceColumn("sequence", 60),), ("neither", "site"), "class")


def windows(count: int, start: int, stop: int, share: float = 0.012) -> Rows:
    """So many GT and AG windows of the forward strand between two places, `share` of them true sites."""
    folder = Path(os.environ["ARBTREE_DATA"], "genome")
    with gzip.open(folder / "human-chr19.fa.gz") as file:
        bases = np.frombuffer(file.read().partition(b"\n")[2].replace(b"\n", b""), np.uint8)
    exons = defaultdict(list)
    with gzip.open(folder / "human-chr19.gff3.gz", "rt") as file:
        for first, last, parent in re.findall(
            r"\texon\t(\d+)\t(\d+)\t\S+\t\+\t\S+\tParent=([^;]+)", file.read()
        ):
            exons[parent].append((int(first), int(last)))
    introns = [(left[1], right[0] - 3) for parts in exons.values() for left, right in pairwise(sorted(parts))]

    pairs = bases[start:stop].astype(np.uint16) << 8 | bases[start + 1 : stop + 1]
    places = start + np.flatnonzero(np.isin(pairs, [int.from_bytes(pair) for pair in (b"GT", b"AG")]))
    true = np.isin(places, introns)
    chances = (
        np.where(true, share / true.mean(), 1) * np.random.default_rng(0).exponential(size=len(places)) ** -1
    )
    chosen = np.sort(np.argsort(-chances)[:count])
    packed, numbers = SCHEMA.encode(
        [np.lib.stride_tricks.sliding_window_view(bases, 60)[places[chosen] - 29]]
    )
    return Rows(
        SCHEMA.space, packed, numbers, true[chosen].astype(np.int32), np.ones(count), np.arange(count)
    )
