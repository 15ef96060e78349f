"""Counts of k-mers on each side of a window's middle, which tell exon from intron."""

from dataclasses import dataclass, replace

import numpy as np

import native_kernels as kernels
from arbtree.codec import stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows, concatenate
from arbtree.data.schema import BASES
from arbtree.errors import UserError, require
from arbtree.learners.numerics.tiles import batches
from arbtree.learners.recipe import Ability, parameter
from arbtree.learners.transform import Mapping, Transform

_LONGEST_WORD = 5
_LEVELS = 15  # of a count; with "missing", two counts share a byte
_USUAL_LEVEL = 5  # of a word that is as frequent as chance makes it, unless it is rarer than that
_BLOCK = 2000  # rows, whose counts stay in the cache


@stored("composition")
@dataclass(frozen=True)
class Composed(Mapping):
    k: int
    keep: int

    def apply(self, rows: Rows) -> Rows:
        layout = self.image(rows.layout)
        blocks = (rows[first : first + _BLOCK] for first in range(0, len(rows) or 1, _BLOCK))
        return concatenate([self._applied(block, layout) for block in blocks])

    def check(self, layout: FeatureLayout) -> FeatureLayout:
        fits = _holds_bases(layout) and 1 <= self.k <= _LONGEST_WORD and self.keep >= 0
        require(fits, "a count of words does not suit its rows")
        return self.image(layout)

    def image(self, layout: FeatureLayout) -> FeatureLayout:
        kept, words = layout.sizes[: self.keep], 2 * len(BASES) ** self.k
        return FeatureLayout(
            kept + (_LEVELS + 1,) * words, (False,) * len(kept) + (True,) * words, layout.classes
        )

    def _applied(self, rows: Rows, layout: FeatureLayout) -> Rows:
        """The levels stand for the exact numbers too. As doubles they would take ten times the memory."""
        codes = rows.layout.unpack(rows.packed)
        halves = np.array_split(codes, 2)
        counts = [kernels.windows.count_words(half, self.k) for half in halves]
        self._fill_in(halves, counts, np.flatnonzero(~codes.all(axis=0)))
        levels = np.concatenate([*map(_levels, counts, map(len, halves))])
        middle = codes[max(len(codes) - self.keep, 0) // 2 :][: self.keep]
        packed = layout.pack(np.concatenate([middle, levels + 1]))
        return replace(rows, layout=layout, packed=packed, numbers=np.ascontiguousarray(levels.T))

    def _fill_in(self, halves: list[np.ndarray], counts: list[np.ndarray], gapped: np.ndarray) -> None:
        """Unknown words count like the window's known ones. Else a sequence's end looks like an exon's."""
        known = counts[0][:, gapped] + counts[1][:, gapped]
        shares = known / known.sum(axis=0).clip(min=1)
        for half, own in zip(halves, counts, strict=True):
            unknown = max(len(half) - self.k + 1, 0) - own[:, gapped].sum(axis=0)
            own[:, gapped] += np.rint(unknown * shares).astype(own.dtype)


def _levels(counts: np.ndarray, bases: int) -> np.ndarray:
    every = np.arange(bases + 1)
    scaled = every * _USUAL_LEVEL * len(counts) // max(bases, 1)
    return np.minimum(every, scaled).clip(max=_LEVELS - 1).astype(np.uint8).take(counts)


def _holds_bases(layout: FeatureLayout) -> bool:
    return set(layout.sizes) == {len(BASES) + 1} and not any(layout.ordered)


@dataclass(frozen=True)
class Composition(Transform):
    """A sequence's middle bases, and counts of the short words in each of its halves."""

    name = "composition"
    abilities = Ability.ALL

    k: int = parameter(3, "bases in a word", int, (1, _LONGEST_WORD), (2, 4))
    keep: int = parameter(60, "middle bases that stay as they are", int, (0, 10**9))

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        self.outcome(rows.layout, len(rows))
        mapping = Composed(self.k, self.keep)
        return mapping, concatenate([mapping.apply(batch) for batch in batches(rows, len(rows.layout.sizes))])

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        if not _holds_bases(layout):
            raise UserError(
                "composition needs one column of bases and no other. Leave others out with --ignore."
            )
        return Composed(self.k, self.keep).image(layout), rows
