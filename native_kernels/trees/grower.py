"""The one tree grower. Learners differ in the criterion, which overloads `choose_split` by its type.

A tree is a list of splits. It starts as leaf 0, and split k moves some rows of an existing leaf, those
whose byte is in a set of values, to the new leaf k + 1. Going through the list backwards climbs the tree.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from native_kernels.packing import Packing
from native_kernels.runtime.jit import UNCOUNTED, allocating, inner, view
from native_kernels.trees.histogram import Sample, every_row, fill

UNLIMITED = 2**31 - 1
_STACK = 36  # with the smaller child first, open leaves number at most log2(rows) + 2


class Splits(NamedTuple):
    leaf: np.ndarray  # [split] int32
    attribute: np.ndarray  # [split] int32
    members: np.ndarray  # [split, 32] uint8, see simd.route


class Limits(NamedTuple):
    leaves: int  # unless UNLIMITED, the leaf with the highest gain is split first
    depth: int
    rows: int  # a leaf with fewer is not split
    counted: int  # a leaf with fewer rows gets no histogram, and its criterion goes through the rows


class Leaf(NamedTuple):
    """What a criterion is told of the leaf to split."""

    histogram: np.ndarray
    rows: np.ndarray
    parent_attribute: int  # -1 at the root


class _Growth(NamedTuple):
    order: np.ndarray  # the rows, leaf by leaf
    spans: np.ndarray  # [leaf, 2] each leaf's part of `order`
    spare_rows: np.ndarray
    spare_bytes: np.ndarray
    scratch: np.ndarray
    slots: np.ndarray  # an open leaf has a slot in each array below; those in use come first here
    histograms: np.ndarray
    facts: np.ndarray  # [slot] its leaf, depth and best attribute
    gains: np.ndarray
    sides: np.ndarray  # [slot, code] 1 where the best split sends the code to the new leaf


def choose_split(criterion: Any, packing: Packing, leaf: Leaf, sides: np.ndarray) -> tuple[float, int]:
    """The best split's gain and attribute, with `sides` set by code. A gain of 0 closes the leaf."""
    raise NotImplementedError("only for kernels, through an overload")


def splits_by(kind: type) -> Callable[[Any], Any]:
    """Makes a function the `choose_split` for criteria of one kind."""

    def register(choose: Any) -> None:
        @overload(choose_split, jit_options=UNCOUNTED)
        def _(criterion, packing, leaf, sides):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
            if criterion.instance_class is kind:
                return lambda criterion, packing, leaf, sides: choose(criterion, packing, leaf, sides)
            return None

    return register


@inner
def is_member(members: np.ndarray, value: int) -> int:
    return members[np.uint8((value & 15) | (value >> 7 << 4))] >> (value >> 4 & 7) & 1


@allocating
def grow(
    packing: Packing, sample: Sample, lane_of: np.ndarray | None, lanes: int, criterion: Any, limits: Limits
) -> tuple[Splits, np.ndarray, np.ndarray]:
    """The splits, the rows in order of leaf, and each leaf's span of that order."""
    rows = len(sample.amounts)
    most = min(limits.leaves - 1, 2 * rows)  # a criterion may split off an empty leaf before each real split
    splits = Splits(np.empty(most, np.int32), np.empty(most, np.int32), np.empty((most, 32), np.uint8))
    lanes *= rows >= limits.counted
    growth = _start(packing, rows, lanes, most + 1, _STACK if limits.leaves == UNLIMITED else most + 2)
    count = _split_leaves(growth, splits, packing, sample, lane_of, lanes, criterion, limits)
    made = Splits(splits.leaf[:count], splits.attribute[:count], splits.members[:count])
    return made, growth.order, growth.spans[: count + 1]


@allocating
def _start(packing: Packing, rows: int, lanes: int, leaves: int, slots: int) -> _Growth:
    return _Growth(
        every_row(rows),
        np.empty((leaves, 2), np.int64),
        np.empty(rows, np.uint32),
        np.empty(256, np.uint8),
        np.empty(packing.first_value[-1] * lanes, np.int64),
        every_row(slots),
        np.empty((slots, packing.first_bin[-1] * lanes), np.int64),
        np.empty((slots, 3), np.int64),
        np.empty(slots, np.float64),
        np.empty((slots, 256), np.uint8),
    )


@inner
def _split_leaves(
    growth: _Growth,
    splits: Splits,
    packing: Packing,
    sample: Sample,
    lane_of: np.ndarray | None,
    lanes: int,
    criterion: Any,
    limits: Limits,
) -> int:
    slots, spans, facts = growth.slots, growth.spans, growth.facts
    spans[0, 0], spans[0, 1] = 0, len(growth.order)
    facts[0, 0], facts[0, 1], facts[0, 2] = 0, 0, -1
    if len(growth.order) >= limits.counted:
        fill(growth.histograms[0], growth.scratch, packing, sample, growth.order, lane_of, lanes)
    count, open_leaves, fresh = 0, 1, 1  # the last `fresh` open leaves have no best split yet
    while True:
        for place in range(open_leaves - 1, open_leaves - fresh - 1, -1):
            if not _appraise(growth, slots[place], packing, criterion, limits):
                open_leaves -= 1
                slots[place], slots[open_leaves] = slots[open_leaves], slots[place]
        if open_leaves == 0 or len(splits.leaf) == 0:
            return count
        top = open_leaves - 1
        for place in range(0 if limits.leaves == UNLIMITED else top):
            if growth.gains[slots[place]] > growth.gains[slots[top]]:
                slots[place], slots[top] = slots[top], slots[place]
        large, small = slots[top], slots[top + 1]  # the larger child takes over its parent's slot
        _apply(growth, large, small, splits, count, packing, sample.packed)
        count += 1
        if count == len(splits.leaf):
            return count
        if _may_split(growth, large, limits) and len(_rows_in(growth, large)) >= limits.counted:
            _count_children(growth, large, small, packing, sample, lane_of, lanes)
        open_leaves, fresh = open_leaves + 1, 2


@view
def _rows_in(growth: _Growth, slot: int) -> np.ndarray:
    leaf = growth.facts[slot, 0]
    return growth.order[growth.spans[leaf, 0] : growth.spans[leaf, 1]]


@inner
def _may_split(growth: _Growth, slot: int, limits: Limits) -> bool:
    return len(_rows_in(growth, slot)) >= limits.rows and growth.facts[slot, 1] < limits.depth


@inner
def _appraise(growth: _Growth, slot: int, packing: Packing, criterion: Any, limits: Limits) -> bool:
    if not _may_split(growth, slot, limits):
        return False
    facts = growth.facts[slot]
    leaf = Leaf(growth.histograms[slot], _rows_in(growth, slot), facts[2])
    growth.gains[slot], facts[2] = choose_split(criterion, packing, leaf, growth.sides[slot])
    return growth.gains[slot] > 0


@inner
def _apply(
    growth: _Growth, large: int, small: int, splits: Splits, split: int, packing: Packing, packed: np.ndarray
) -> None:
    """Record the best split of the leaf in the slot `large`, and share out its rows."""
    facts, spans, moves = growth.facts, growth.spans, growth.spare_bytes
    leaf, attribute = facts[large, 0], facts[large, 2]
    byte, members = packing.byte[attribute], splits.members[split]
    splits.leaf[split], splits.attribute[split] = leaf, attribute
    for value in range(256):
        moves[value] = growth.sides[large, packing.code[attribute, value]]
    for half in range(2):
        for column in range(16):
            bits = 0
            for bit in range(8):
                bits |= moves[128 * half + 16 * bit + column] << bit
            members[16 * half + column] = bits

    rows, spare = _rows_in(growth, large), growth.spare_rows
    stayed, moved = np.uint64(0), np.uint64(0)
    for row in rows:  # both stores always happen, so that there is no branch to mispredict
        move = np.uint64(moves[packed[row, byte]])
        rows[stayed], spare[moved] = row, row
        stayed, moved = stayed + (move ^ np.uint64(1)), moved + move
    for index in range(moved):
        rows[stayed + np.uint64(index)] = spare[index]

    middle = spans[leaf, 0] + np.int64(stayed)
    spans[split + 1, 0], spans[split + 1, 1], spans[leaf, 1] = middle, spans[leaf, 1], middle
    facts[large, 0], facts[small, 0] = (leaf, split + 1) if stayed >= moved else (split + 1, leaf)
    facts[large, 1] += 1
    for fact in range(1, 3):
        facts[small, fact] = facts[large, fact]


@inner
def _count_children(
    growth: _Growth,
    large: int,
    small: int,
    packing: Packing,
    sample: Sample,
    lane_of: np.ndarray | None,
    lanes: int,
) -> None:
    """Count the smaller child, and subtract it from its parent."""
    histograms = growth.histograms
    fill(histograms[small], growth.scratch, packing, sample, _rows_in(growth, small), lane_of, lanes)
    for cell in range(histograms.shape[1]):
        histograms[large, cell] -= histograms[small, cell]


@inner
def sort_codes(codes: np.ndarray, keys: np.ndarray) -> None:
    """Shell sort of up to 256 codes by `keys[code]`."""
    for gap in (23, 4, 1):
        for index in range(gap, len(codes)):
            code, place = codes[index], index
            while place >= gap and keys[codes[np.uint64(place - gap)]] > keys[code]:
                codes[np.uint64(place)] = codes[np.uint64(place - gap)]
                place -= gap
            codes[np.uint64(place)] = code
