"""Candidate sites, and their windows as packed rows.

A site's place is that of its leftmost base on the forward strand, from 0. There the four kinds read
GT, AG, AC and CT, so no two sites share a place.
"""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.codec import Bytes, stored
from arbtree.data.rows import Rows
from arbtree.data.schema import BASES, Schema, SequenceColumn

CLASSES = ("acceptor", "donor", "neither")
ACCEPTOR, DONOR, NEITHER = range(3)
MIN_WIDTH, MAX_WIDTH = 4, 20_000
LETTERS = np.frombuffer(b"NACGT", np.uint8)  # by code
CODES = SequenceColumn("sequence", 1).letter_codes  # by letter
COMPLEMENT = CODES[list(b"NTGCA")]  # by code


def pair(letters: bytes) -> int:
    """Two bases as one number, as `pairs` gives them."""
    return int(pairs(*CODES[list(letters)]))


def pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * len(LETTERS) + second


_CLASS = np.full(len(LETTERS) ** 2, NEITHER, np.int32)  # that a site would have if it were used, by pair
_CLASS[[pair(b"AG"), pair(b"CT"), pair(b"GT"), pair(b"AC")]] = ACCEPTOR, ACCEPTOR, DONOR, DONOR
_REVERSE = np.isin(np.arange(len(_CLASS)), [pair(b"CT"), pair(b"AC")])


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


def possible_classes(rows: Rows) -> np.ndarray:
    """DONOR for a window with GT in its middle, ACCEPTOR for one with AG, and else NEITHER."""
    packing, at = rows.layout.packing, bases_before(len(rows.layout.sizes))
    middle = pairs(*(packing.code[base].take(rows.packed[:, packing.byte[base]]) for base in (at, at + 1)))
    return np.where(_REVERSE, NEITHER, _CLASS).take(middle)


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


@stored("stretch")
@dataclass(frozen=True, eq=False)
class Stretch:
    """A part of a sequence, small enough to send, and to hold all the windows of."""

    name: str
    start: int
    width: int  # of a window
    letters: Bytes  # with `width` more on either side, which are N beyond the sequence's ends

    def __len__(self) -> int:
        return len(self.letters) - 2 * self.width

    def candidates(self) -> "Candidates":
        codes = CODES.take(self.letters)
        both = pairs(codes[self.width : -self.width], codes[self.width + 1 : -self.width + 1])
        offsets = np.flatnonzero((_CLASS != NEITHER).take(both))
        return Candidates(self, codes, offsets + self.start, both.take(offsets))


@dataclass(frozen=True, eq=False)
class Candidates:
    """GT and AG on either strand of a stretch, in the order of their places."""

    stretch: Stretch
    codes: np.ndarray  # of the stretch's letters
    places: np.ndarray
    pairs: np.ndarray  # as read on the forward strand

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        return Candidates(self.stretch, self.codes, self.places[which], self.pairs[which])

    @property
    def classes(self) -> np.ndarray:
        """DONOR for a GT, and ACCEPTOR for an AG."""
        return _CLASS.take(self.pairs)

    @property
    def reverse(self) -> np.ndarray:
        return _REVERSE.take(self.pairs)

    def reach_into_introns(self, bases: int) -> np.ndarray:
        """Whether so many bases are known next to each, on the side where its intron would lie."""
        rightward = (self.classes == DONOR) != self.reverse
        firsts = self._offsets + np.where(rightward, 2, -bases)
        return self.codes.take(firsts + np.arange(bases)[:, None], mode="clip").all(axis=0)

    def rows(self, schema: Schema) -> Rows:
        """Their windows, each read along its own strand, with no labels."""
        strands = np.concatenate([self.codes, COMPLEMENT.take(self.codes[::-1])])
        middles = np.where(self.reverse, len(strands) - 2 - self._offsets, self._offsets)
        starts = middles - bases_before(self.stretch.width)
        packed = kernels.windows.pack_windows(schema.layout.packing, strands, starts)
        return Rows.unlabelled(schema.layout, packed, self.places)

    @property
    def _offsets(self) -> np.ndarray:
        """In `codes`."""
        return self.places + (self.stretch.width - self.stretch.start)
