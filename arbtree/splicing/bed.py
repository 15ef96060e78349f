"""Called sites as BED6."""

import re
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from arbtree.data.outputs.atomic import Kind
from arbtree.data.tables.cells import bytes_of
from arbtree.data.temporary import spooled
from arbtree.splicing.windows import CLASSES, Candidates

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
    names: list[str] = []

    def texts() -> Iterator[memoryview]:
        for name, lines in pieces:
            names.append(name)
            yield lines.data

    with spooled(texts()) as readers:
        for _, read in sorted(zip(names, readers, strict=True), key=itemgetter(0)):
            file.write(read())


def _holds_sites(path: Path) -> bool:
    try:
        with xopen(path, "rb", threads=0) as file:
            line = file.readline(4096)
    except (OSError, EOFError):
        return False
    return not line or bool(_LINE.fullmatch(line))


BED = Kind("a BED file of splice sites", _holds_sites)
