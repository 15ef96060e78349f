"""Called sites as BED6."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from arbtree.data.genome.windows import CLASSES, Candidates
from arbtree.data.outputs import Kind
from arbtree.data.tables.cells import bytes_of

_LINE = re.compile(rb"\S+\t\d+\t\d+\t(donor|acceptor)\t\d+\t[+-]\n")


def bed_lines(sites: Candidates, probabilities: np.ndarray) -> np.ndarray:
    """The interval is the dinucleotide: from 0, with its end left out."""
    start, end, score = (
        pa.array(numbers).cast(pa.string())
        for numbers in (sites.places, sites.places + 2, np.rint(1000 * probabilities).astype(np.int32))
    )
    name, strand = pa.array(CLASSES).take(sites.classes), pc.if_else(sites.reverse, "-\n", "+\n")
    return bytes_of(pc.binary_join_element_wise(sites.stretch.name, start, end, name, score, strand, "\t"))[0]


def write_sorted(pieces: Iterable[tuple[str, np.ndarray]], file: IO[bytes]) -> None:
    """Each sequence's lines come in order. They wait on disk, to go out as `sort -k1,1 -k2,2n` has them."""
    runs: dict[str, list[tuple[int, int]]] = defaultdict(list)
    with tempfile.TemporaryFile() as spool:
        for name, lines in pieces:
            runs[name].append((spool.tell(), spool.write(lines.data)))
        for name in sorted(runs):
            for offset, size in runs[name]:
                spool.seek(offset)
                file.write(spool.read(size))


def _holds_sites(path: Path) -> bool:
    try:
        with xopen(path, "rb", threads=0) as file:
            line = file.readline(4096)
    except (OSError, EOFError):
        return False
    return not line or bool(_LINE.fullmatch(line))


BED = Kind("a BED file of splice sites", _holds_sites)
