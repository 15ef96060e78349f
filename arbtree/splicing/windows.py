"""The classes of splice sites, and what makes rows their windows."""

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.schema import BASES, Schema, SequenceColumn

CLASSES = ("acceptor", "donor", "neither")
ACCEPTOR, DONOR, NEITHER = range(3)
MIN_WIDTH, MAX_WIDTH = 4, 20_000
LETTERS = np.frombuffer(b"NACGT", np.uint8)  # by code
CODES = SequenceColumn("sequence", 1).letter_codes  # by letter
COMPLEMENT = CODES[list(b"NTGCA")]  # by code


def translated(values: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table[values]` for bytes, which NumPy would first widen to indexes."""
    return np.frombuffer(bytearray(values).translate(table.tobytes().ljust(256)), np.uint8)


def pair(letters: bytes) -> int:
    """Two bases as one number, as `pairs` gives them."""
    return int(pairs(*CODES[list(letters)]))


def pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * len(LETTERS) + second


def _classes_by_pair(*donors: bytes) -> np.ndarray:
    """[pair, 1 on the reverse strand] the class of a site that reads so on the forward strand."""
    classes = np.full((len(LETTERS) ** 2, 2), NEITHER, np.int32)
    for letters, kind in {b"AG": ACCEPTOR, **dict.fromkeys(donors, DONOR)}.items():
        codes = CODES[list(letters)]
        classes[pairs(*codes), 0] = classes[pairs(*COMPLEMENT[codes[::-1]]), 1] = kind
    return classes


GT_AG, GC_TOO = _classes_by_pair(b"GT"), _classes_by_pair(b"GT", b"GC")


def site_schema(width: int) -> Schema:
    return Schema((SequenceColumn("sequence", width),), CLASSES, "class")


def is_site_schema(schema: Schema) -> bool:
    """Also of a table of sites that was sharded, whatever its columns are called."""
    match schema.columns:
        case (SequenceColumn(length=width, alphabet=alphabet),):
            return width >= MIN_WIDTH and alphabet == BASES and sorted(schema.classes) == list(CLASSES)
    return False


def labels_in(schema: Schema) -> np.ndarray:
    """Where each of CLASSES stands among a schema's classes."""
    return np.array([schema.classes.index(name) for name in CLASSES])


def possible_classes(rows: Rows, classes: np.ndarray = GT_AG) -> np.ndarray:
    """What each window could be, by the pair of bases in its middle."""
    packing, at = rows.layout.packing, bases_before(len(rows.layout.sizes))
    middle = pairs(*(packing.code[base].take(rows.packed[:, packing.byte[base]]) for base in (at, at + 1)))
    return classes[:, 0].take(middle)


def confine_to_candidates(probabilities: np.ndarray, rows: Rows, schema: Schema) -> np.ndarray:
    """Give `neither` the probability of each kind of site that a window's middle rules out.

    That of its own kind stays as it is, since the thresholds of `scan` were measured on it.
    """
    confined, possible, labels = probabilities.copy(), possible_classes(rows), labels_in(schema)
    neither = confined[:, labels[NEITHER]]
    for kind in ACCEPTOR, DONOR:
        ruled_out = confined[:, labels[kind]] * (possible != kind)
        confined[:, labels[kind]] -= ruled_out
        neither += ruled_out
    np.minimum(neither, 1, out=neither)  # rounding can carry a sum past 1
    return confined


def bases_before(width: int) -> int:
    """How many of a window's bases come before its dinucleotide."""
    return (width - 2) // 2
