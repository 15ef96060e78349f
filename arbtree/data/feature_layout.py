"""What a learner sees of a schema: attributes with small integer codes, and a number of classes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import stored
from arbtree.errors import require

if TYPE_CHECKING:
    from native_kernels.packing import Packing

MISSING = 0
BYTE_VALUES = 256
MAX_CLASSES = 10_000
_FEWEST_BIN_ROWS, _LEAST_BIN_SHARE, _TAIL_GROWTH = 8, 2**-14, 0.4  # at most 15 bins go to each tail


@stored("space")
@dataclass(frozen=True)
class FeatureLayout:
    sizes: tuple[int, ...]  # codes of each attribute, MISSING included
    ordered: tuple[bool, ...]  # true for the bins of a number, false for categories and letters
    classes: int
    many_valued: int = 0  # columns whose values are also carried as `Rows.hashes`

    def __post_init__(self) -> None:
        require(len(self.sizes) == len(self.ordered) > 0, "it has no attributes")
        require(min(self.sizes) >= 1 and max(self.sizes) <= BYTE_VALUES, "an attribute overflows its byte")
        require(1 <= self.classes <= MAX_CLASSES, "its number of classes is out of range")
        require(0 <= self.many_valued <= len(self.sizes), "its many-valued columns are miscounted")

    @cached_property
    def packing(self) -> Packing:
        """Attributes with few codes share a byte, so one histogram update counts them all.

        Three bases share one, each with a code for the ambiguous letters, so no row needs a slower path.
        """
        values: list[int] = []  # how many each byte takes so far
        places = []
        emptiest = 0
        for size in self.sizes:
            byte = emptiest if values and 1 < values[emptiest] <= BYTE_VALUES // size else len(values)
            if byte == len(values):
                values.append(1)
            places.append((byte, values[byte]))
            values[byte] *= size
            if values[emptiest] == 1 or 1 < values[byte] <= values[emptiest]:
                emptiest = byte  # kernels take a stride of 1 to mean the first attribute of its byte
        holder, stride, sizes = np.array([*zip(*places, strict=True), self.sizes], np.uint32)
        code = np.arange(BYTE_VALUES, dtype=np.uint16) // stride[:, None] % sizes[:, None]
        parts = holder, stride, sizes, self.ordered, np.cumsum([0, *self.sizes]), np.cumsum([0, *values])
        arrays = [np.array(part, np.uint32) for part in parts]
        return kernels.packing.Packing._make([*arrays, code.astype(np.uint8)])

    @property
    def width(self) -> int:
        """Bytes in a packed row."""
        return len(self.packing.first_value) - 1

    @property
    def bins(self) -> int:
        """Codes of all attributes together."""
        return int(self.packing.first_bin[-1])

    def pack(self, codes: np.ndarray) -> np.ndarray:
        """[attribute, row] codes, each below its attribute's size, to [row, byte]."""
        return kernels.packing.pack(self.packing, np.ascontiguousarray(codes, np.uint8))

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """[row, byte] to [attribute, row] codes."""
        return kernels.packing.unpack(self.packing, packed)

    def check(self, packed: np.ndarray) -> None:
        """Refuse stored rows that would lead a kernel out of its histogram."""
        require(packed.shape[1] == self.width, "its rows have the wrong width")
        whole = len(packed) - len(packed) % 64  # NumPy reduces long rows far faster than short ones
        tops = packed[:whole].reshape(-1, 64, self.width).max(axis=0, initial=0)
        limits = np.diff(self.packing.first_value)
        require((np.vstack([tops, packed[whole:]]) < limits).all(), "a code is out of range")


def bin_edges(numbers: np.ndarray) -> np.ndarray:
    """Edges of up to 255 bins: one for each value where they are few, else by `_bin_ends`."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    last = np.arange(len(values) - 1)  # the value that ends each bin
    if len(values) >= BYTE_VALUES:
        # A frequent value is worth one bin, so that it leaves the others to the rest.
        for _ in range(8):
            if counts.max() <= (widest := np.diff(_bin_ends(counts.sum())).max()):
                break
            counts = np.minimum(counts, widest)
        reached = np.cumsum(counts)
        marks = _bin_ends(reached[-1])[1:-1]
        last = np.unique(np.searchsorted(reached - counts / 2, marks).clip(1, len(values) - 1) - 1)
    low, high = values[last], values[last + 1]
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


@lru_cache(1)  # the columns of a table often have as many rows
def _bin_ends(rows: float) -> np.ndarray:
    """The 256 ranks that bound the bins. Bins are of equal frequency, but narrower in both tails.

    Rare classes often lie in a tail, so there a bin's width follows its distance from the end.
    """
    tail, narrowest = [0.0], max(_FEWEST_BIN_ROWS, rows * _LEAST_BIN_SHARE)
    while (width := max(narrowest, _TAIL_GROWTH * tail[-1])) < rows / (BYTE_VALUES - 1):
        tail.append(tail[-1] + width)
    *outer, inner = tail
    middle = np.linspace(inner, rows - inner, BYTE_VALUES - 2 * len(outer))
    return np.concatenate([outer, middle, rows - np.array(outer[::-1])])


def bin_numbers(edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The code of each number: MISSING for NaN, else its bin, counted from 1."""
    return kernels.packing.bin_numbers(edges, np.require(numbers, np.float64, ["C", "W"]))
