"""Scored splice sites as lines of BED6, or of the splice scores that minimap2 and miniprot read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from arbtree.data.outputs.atomic import Kind
from arbtree.data.tables.cells import bytes_of
from arbtree.errors import UserError

_LINE = re.compile(rb"\S+\t\d+\t(\d+\t(donor|acceptor)\t\d+\t[+-]|[+-]\t[DA]\t-?\d+)\n")


def bed_lines(
    names: pa.Array, places: np.ndarray, donor: np.ndarray, reverse: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """The interval is the dinucleotide: from 0, with its end left out."""
    kinds = pc.if_else(donor, "donor", "acceptor")
    return _lines(names, places, places + 2, kinds, scores, pc.if_else(reverse, "-", "+"))


def spsc_lines(
    names: pa.Array, offsets: np.ndarray, donor: np.ndarray, reverse: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """An offset counts the bases before the junction."""
    return _lines(names, offsets, pc.if_else(reverse, "-", "+"), pc.if_else(donor, "D", "A"), scores)


def _lines(*columns: pa.Array | np.ndarray) -> np.ndarray:
    *cells, last = (pc.cast(column, pa.string()) for column in columns)
    return bytes_of(pc.binary_join_element_wise(*cells, pc.binary_join_element_wise(last, "", "\n"), "\t"))[0]


@contextmanager
def bgzf_writer(path: Path, name: Path) -> Iterator[Any]:
    """`name` is what a message calls it."""
    import pysam

    try:
        with pysam.BGZFile(str(path.absolute()), "wb", None) as file:
            yield file
    except OSError as error:
        if "BGZFile" not in str(error):  # pysam's own errors name neither the file nor the cause
            raise
        raise UserError(
            f"Cannot write {name}. Check that its disk has room, or choose another place."
        ) from error


def first_bytes(path: Path) -> bytes | None:
    """Of an earlier output, compressed or not. None where it cannot be read."""
    try:
        with xopen(path, "rb", threads=0) as file:
            return file.read(1 << 22)
    except (OSError, EOFError):
        return None


def _holds_sites(path: Path) -> bool:
    start = first_bytes(path)
    return start is not None and (not start or bool(_LINE.match(start)))


SCORES = Kind("a file of scored splice sites", _holds_sites)
