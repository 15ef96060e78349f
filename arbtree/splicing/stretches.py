"""A genome cut into stretches, and the candidate sites in a batch of them.

A site's place is that of its leftmost base on the forward strand, from 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

import native_kernels as kernels
from arbtree.codec import Bytes, stored
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.splicing.windows import CODES, COMPLEMENT, DONOR, NEITHER, bases_before, pairs, translated

GUARDED_BASES = 6  # of an intron; where they are unknown, as at a contig's end, a model calls false sites
_WINDOW_BASES = 2**25  # in all of a stretch's windows, were there one at every place
_OVERHEAD = 100  # letters that a stretch counts for by itself, so that a batch of tiny ones stays small
_APART = 1 << 40


@stored("stretch")
@dataclass(frozen=True, eq=False)
class Stretch:
    """The places of a sequence from `start` to before `stop`, with flanks as far as the sequence has them."""

    name: str
    start: int
    stop: int
    first: int  # the place of the first of `letters`
    letters: Bytes

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def codes(self) -> np.ndarray:
        """Of its own bases, without the flanks."""
        return translated(self.letters[self.start - self.first : self.stop - self.first], CODES)


AnyStretch = TypeVar("AnyStretch", bound=Stretch)


def stretch_size(width: int) -> int:
    """For a stretch whose windows of this width are all held at once."""
    return _WINDOW_BASES // max(width, 64)


def cut(
    name: str, blocks: Iterable[bytes], spans: Iterable[range], size: int, flank: int
) -> Iterator[Stretch]:
    """The ordered `spans` of a sequence whose letters come in `blocks`, of which few are held at a time."""
    blocks, held, held_from = iter(blocks), b"", 0
    for span in spans:
        for start in span[::size]:
            first, stop = max(start - flank, 0), min(start + size, span.stop)
            while held_from + len(held) < stop + flank and (block := next(blocks, None)) is not None:
                passed = min(max(first - held_from, 0), len(held))
                held, held_from = held[passed:] + block, held_from + passed
            letters = held[first - held_from : stop + flank - held_from]
            yield Stretch(name, start, stop, first, np.frombuffer(letters, np.uint8))


def batched(stretches: Iterable[AnyStretch], size: int) -> Iterator[tuple[AnyStretch, ...]]:
    """Runs of at least `size` letters, so that many small scaffolds cost what one long one does."""
    batch, letters = list[AnyStretch](), 0
    for stretch in stretches:
        batch.append(stretch)
        if (letters := letters + len(stretch.letters) + _OVERHEAD) >= size:
            yield tuple(batch)
            batch, letters = [], 0
    if batch:
        yield tuple(batch)


class StretchBatch:
    """Stretches end to end, with `gap` unknown bases around each. An offset is an index into `codes`."""

    def __init__(self, stretches: Sequence[Stretch], gap: int) -> None:
        self.names = [stretch.name for stretch in stretches]
        table = [(each.start, each.stop, each.first, len(each.letters)) for each in stretches]
        self.starts, self.stops, self.firsts, self.lengths = np.array(table, np.int64).T
        self.offsets = np.cumsum(self.lengths + gap) - self.lengths
        unknown = np.zeros(gap, np.uint8)
        parts = [part for stretch in stretches for part in (stretch.letters, unknown)]
        self.codes = translated(np.concatenate([unknown, *parts]), CODES)

    @cached_property
    def strands(self) -> np.ndarray:
        """The codes, and then their reverse complement."""
        return np.concatenate([self.codes, translated(self.codes, COMPLEMENT)[::-1]])

    def holds(self, stretch: np.ndarray, places: np.ndarray, flank: int = 0) -> np.ndarray:
        return (self.starts.take(stretch) - flank <= places) & (places < self.stops.take(stretch) + flank)

    def candidates(self, classes: np.ndarray) -> "Candidates":
        """Also those in the flanks. `classes` is one of the tables of `windows`, such as GT_AG."""
        both = pairs(self.codes[:-1], self.codes[1:])
        found = np.flatnonzero((classes != NEITHER).take(both, axis=0))
        offsets, strand = found >> 1, found & 1
        stretch = self.offsets.searchsorted(offsets, "right") - 1
        places = offsets + (self.firsts - self.offsets).take(stretch)
        kinds = classes.take(2 * both.take(offsets) + strand)
        return Candidates(self, stretch, places, offsets, kinds, strand.astype(bool))


@dataclass(frozen=True, eq=False)
class Candidates:
    """Dinucleotides that could be splice sites, in the order of their offsets."""

    batch: StretchBatch
    stretch: np.ndarray  # its index in the batch
    places: np.ndarray
    offsets: np.ndarray
    classes: np.ndarray  # DONOR or ACCEPTOR
    reverse: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        chosen = np.flatnonzero(which) if which.dtype == bool else which
        columns = self.stretch, self.places, self.offsets, self.classes, self.reverse
        return Candidates(self.batch, *(column.take(chosen) for column in columns))

    @property
    def keys(self) -> np.ndarray:
        return site_keys(self.places, self.reverse)

    @property
    def along(self) -> np.ndarray:
        """Where each starts in the batch's `strands`."""
        return np.where(self.reverse, 2 * len(self.batch.codes) - 2 - self.offsets, self.offsets)

    @property
    def intron_follows(self) -> np.ndarray:
        """Whether its intron would lie at higher places than its exon."""
        return (self.classes == DONOR) != self.reverse

    @property
    def junctions(self) -> np.ndarray:
        """How many of the sequence's bases come before the border of its exon and its intron."""
        return self.places + 2 * ~self.intron_follows

    def within(self, flank: int = 0) -> np.ndarray:
        """Whether each lies in its stretch, or at most so far into a flank."""
        return self.batch.holds(self.stretch, self.places, flank)

    def intron_is_known(self) -> np.ndarray:
        firsts = self.offsets + np.where(self.intron_follows, 2, -GUARDED_BASES)
        return self.batch.codes.take(firsts + np.arange(GUARDED_BASES)[:, None]).all(axis=0)

    def window_starts(self, width: int) -> np.ndarray:
        """In the batch's `strands`."""
        return self.along - bases_before(width)

    def rows(self, schema: Schema) -> Rows:
        """Their windows, each read along its own strand, with no labels."""
        layout = schema.layout
        starts = self.window_starts(len(layout.sizes))
        packed = kernels.windows.pack_windows(layout.packing, self.batch.strands, starts)
        return Rows.unlabelled(layout, packed, self.places)


def spread(stretch: np.ndarray | int, places: np.ndarray) -> np.ndarray:
    """The places or keys of a batch on one line: in order, and none near one of another stretch."""
    return stretch * _APART + places


def between(ordered: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a range, from its low to before its high, and a value that lies in it; both by index."""
    firsts, ends = ordered.searchsorted(lows), ordered.searchsorted(highs)
    ranges = np.repeat(np.arange(len(lows)), ends - firsts)
    return ranges, np.arange(len(ranges)) + (ends - np.cumsum(ends - firsts))[ranges]


def site_keys(places: np.ndarray, reverse: np.ndarray | bool) -> np.ndarray:
    """A number for each site of a sequence. The place is not enough, since GC reads alike on both strands."""
    return 2 * places + reverse
