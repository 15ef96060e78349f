"""The one tree grower. Learners differ in the criterion, which overloads `choose_split` by its type.

A tree is a list of splits. It starts as leaf 0, and split k moves some rows of an existing leaf, those
whose byte is in a set of values, to the new leaf k + 1. Going through the list backwards climbs the tree.

The members of a group grow one tree together, each on its own rows. They split several leaves in a wave,
and then add up the new leaves' histograms in one allreduce. A member that is alone never stops.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from native_kernels.packing import Packing
from native_kernels.runtime.callback import allreduce_at
from native_kernels.runtime.jit import UNCOUNTED, allocating, inner, view
from native_kernels.runtime.simd import prefetch
from native_kernels.trees.histogram import Sample, every_row, fill

UNLIMITED = 2**31 - 1
SPARE, ROWS = -2, -1  # the cells after a histogram: one for the caller, and the leaf's number of rows
_AHEAD = 32  # rows between a prefetch and its use
_STACK = 36  # with the smaller child first, open leaves number at most log2(rows) + 2
_LEAF, _DEPTH, _ATTRIBUTE = range(3)  # a slot's facts
SPLITS, _OPEN, _FRESH, _WAVES = range(4)  # a tree's counters


class Splits(NamedTuple):
    leaf: np.ndarray  # [split] int32
    attribute: np.ndarray  # [split] int32
    members: np.ndarray  # [split, 32] uint8, see simd.route


class Limits(NamedTuple):
    leaves: int  # unless UNLIMITED, the leaves with the highest gains are split first
    waves: int  # among which the splits are shared out; with a wave for each, the growth is best-first
    depth: int
    rows: int  # a leaf with fewer is not split
    counted: int  # a leaf with fewer rows gets no histogram, and its criterion goes through the rows
    parent_attribute: int  # of the split above the root, or -1


class Leaf(NamedTuple):
    """What a criterion is told of the leaf to split."""

    histogram: np.ndarray
    size: int  # rows, on all members
    rows: np.ndarray  # this member's
    parent_attribute: int


class GrowingTree(NamedTuple):
    sample: Sample
    allreduce: int  # the address of the group's, or 0 for a member that is alone
    counters: np.ndarray  # the last `_FRESH` of the `_OPEN` leaves have no best split yet
    splits: Splits
    split_gains: np.ndarray
    totals: np.ndarray  # [leaf] the sum of its amounts, where there is one channel
    order: np.ndarray  # the rows, leaf by leaf
    spans: np.ndarray  # [leaf, 2] each leaf's part of `order`
    spare_rows: np.ndarray
    spare_bytes: np.ndarray
    scratch: np.ndarray
    pairs: np.ndarray  # [split of this wave, 2] the slots of the larger and the smaller child
    slots: np.ndarray  # an open leaf has a slot in each array below; those in use come first here
    own: np.ndarray  # [slot] the histogram of this member's rows
    summed: np.ndarray  # [slot] and of all members'
    facts: np.ndarray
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


@inner
def set_members(flags: np.ndarray, members: np.ndarray) -> None:
    """The set of the byte values whose flag is 1."""
    for half in range(2):
        for column in range(16):
            bits = 0
            for bit in range(8):
                bits |= flags[128 * half + 16 * bit + column] << bit
            members[16 * half + column] = bits


@allocating
def plant(
    packing: Packing,
    sample: Sample,
    channel_of: np.ndarray | None,
    channels: int,
    limits: Limits,
    allreduce: int,
) -> GrowingTree:
    """A root, with this member's rows counted. `add_up` and `grow` come next."""
    rows, is_unlimited = len(sample.amounts), limits.leaves == UNLIMITED
    most = 2 * rows if is_unlimited else limits.leaves - 1  # a criterion may split off empty leaves
    slots, is_counted = _STACK if is_unlimited else most + 2, allreduce != 0 or rows >= limits.counted
    held = channels * is_counted  # `channels` stays a constant, or `_count` would be compiled twice
    own = np.empty((slots, packing.first_bin[-1] * held + 2), np.int64)
    tree = GrowingTree(
        sample,
        allreduce,
        np.zeros(4, np.int64),
        Splits(np.empty(most, np.int32), np.empty(most, np.int32), np.empty((most, 32), np.uint8)),
        np.empty(most, np.float64),
        np.empty(most + 1, np.int64),
        every_row(rows),
        np.empty((most + 1, 2), np.int64),
        np.empty(rows, np.uint32),
        np.empty(256, np.uint8),
        np.empty(packing.first_value[-1] * held, np.int64),
        np.empty((slots, 2), np.int64),
        every_row(slots),
        own,
        np.empty(own.shape, np.int64) if allreduce else own,
        np.empty((slots, 3), np.int64),
        np.empty(slots, np.float64),
        np.empty((slots, 256), np.uint8),
    )
    tree.spans[0, 0], tree.spans[0, 1] = 0, rows
    tree.facts[0, _LEAF], tree.facts[0, _DEPTH], tree.facts[0, _ATTRIBUTE] = 0, 0, limits.parent_attribute
    tree.counters[_OPEN] = tree.counters[_FRESH] = 1
    if is_counted:
        _count(tree, 0, packing, channel_of, channels)
    return tree


@allocating
def grow(
    trees: list[GrowingTree],
    criteria: list[Any],
    packing: Packing,
    channel_of: np.ndarray | None,
    channels: int,
    limits: Limits,
) -> None:
    """Grow the trees in step, so that a wave of all of them takes one allreduce."""
    allreduce, is_growing = trees[0].allreduce, True
    while is_growing:
        for index in range(len(trees)):
            _appraise(trees[index], packing, criteria[index], limits)
        if allreduce:
            allreduce_at(
                allreduce, trees[0].totals[:0]
            )  # tells that the work which all members repeat is done
        is_growing = False
        for index in range(len(trees)):
            is_growing |= _split_on(trees[index], packing, channel_of, channels, criteria[index], limits)
        if is_growing:
            add_up(trees)


@allocating
def add_up(trees: list[GrowingTree]) -> None:
    """Sum the members' histograms of the root, or of each new leaf. Its sibling's follows by subtraction."""
    allreduce, cells, count = trees[0].allreduce, trees[0].own.shape[1], 0
    if not allreduce:
        return
    for tree in trees:
        count += (tree.counters[_FRESH] + 1) // 2
    flat = np.empty(count * cells, np.int64)
    message, start = flat.reshape(count, cells), 0
    for tree in trees:
        start += _post(tree, message[start:])
    allreduce_at(allreduce, flat)
    start = 0
    for tree in trees:
        start += _collect(tree, message[start:])


@inner
def _post(tree: GrowingTree, message: np.ndarray) -> int:
    if tree.counters[_FRESH] == 1:
        _copy(tree.own[0], message[0])
        return 1
    for pair in range(tree.counters[_FRESH] // 2):
        large, small = tree.pairs[pair, 0], tree.pairs[pair, 1]
        _copy(
            tree.own[small if tree.facts[small, _LEAF] > tree.facts[large, _LEAF] else large], message[pair]
        )
    return tree.counters[_FRESH] // 2


@inner
def _collect(tree: GrowingTree, message: np.ndarray) -> int:
    if tree.counters[_FRESH] == 1:
        _copy(message[0], tree.summed[0])
        return 1
    for pair in range(tree.counters[_FRESH] // 2):
        large, small = tree.pairs[pair, 0], tree.pairs[pair, 1]
        is_small_new = tree.facts[small, _LEAF] > tree.facts[large, _LEAF]
        parent, other, new = tree.summed[large], tree.summed[small], message[pair]
        for cell in range(len(new)):
            other[cell] = new[cell] if is_small_new else parent[cell] - new[cell]
            parent[cell] -= other[cell]
    return tree.counters[_FRESH] // 2


@inner
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for cell in range(len(source)):
        target[cell] = source[cell]


@inner
def _split_on(
    tree: GrowingTree,
    packing: Packing,
    channel_of: np.ndarray | None,
    channels: int,
    criterion: Any,
    limits: Limits,
) -> bool:
    """Split until the tree is done, or until new histograms must be summed, in which case it is True."""
    while _split_wave(tree, packing, channel_of, channels, limits):
        if tree.allreduce:
            return True
        _appraise(tree, packing, criterion, limits)
    tree.counters[_OPEN] = tree.counters[_FRESH] = 0
    return False


@inner
def _split_wave(
    tree: GrowingTree, packing: Packing, channel_of: np.ndarray | None, channels: int, limits: Limits
) -> bool:
    """Whether the tree may grow further."""
    counters, slots = tree.counters, tree.slots
    splits_left, waves_left = len(tree.splits.leaf) - counters[SPLITS], limits.waves - counters[_WAVES]
    due = min((splits_left + waves_left - 1) // max(waves_left, 1), counters[_OPEN])
    is_last, waiting = due <= 0 or due == splits_left or waves_left == 1, counters[_OPEN]
    for pair in range(due):
        waiting -= 1
        for place in range(0 if limits.leaves == UNLIMITED else waiting):
            if _is_better(tree, slots[place], slots[waiting]):
                slots[place], slots[waiting] = slots[waiting], slots[place]
        large, small = slots[waiting], slots[counters[_OPEN]]  # the larger child takes its parent's slot
        tree.pairs[pair, 0], tree.pairs[pair, 1] = large, small
        _record(tree, large, packing, channel_of)
        if channel_of is not None or not is_last:  # boosting does not ask where its rows went
            _partition(tree, large, small, packing)
        counters[SPLITS], counters[_OPEN] = counters[SPLITS] + 1, counters[_OPEN] + 1
        if not is_last and (tree.allreduce or _needs_histogram(tree, large, limits)):
            _count(tree, small, packing, channel_of, channels)
            parent, child = tree.own[large], tree.own[small]
            for cell in range(len(parent)):
                parent[cell] -= child[cell]
    counters[_FRESH], counters[_WAVES] = 2 * due, counters[_WAVES] + 1
    return not is_last


@inner
def _is_better(tree: GrowingTree, slot: int, other: int) -> bool:
    """A tie goes by the leaves' numbers, on which all members agree."""
    if tree.gains[slot] == tree.gains[other]:
        return tree.facts[slot, _LEAF] < tree.facts[other, _LEAF]
    return tree.gains[slot] > tree.gains[other]


@view
def _rows_in(tree: GrowingTree, slot: int) -> np.ndarray:
    leaf = tree.facts[slot, _LEAF]
    return tree.order[tree.spans[leaf, 0] : tree.spans[leaf, 1]]


@inner
def _needs_histogram(tree: GrowingTree, slot: int, limits: Limits) -> bool:
    is_large = len(_rows_in(tree, slot)) >= max(limits.rows, limits.counted)
    return is_large and tree.facts[slot, _DEPTH] < limits.depth


@inner
def _appraise(tree: GrowingTree, packing: Packing, criterion: Any, limits: Limits) -> None:
    """Find the best split of each fresh leaf, and close those that have none."""
    counters, slots = tree.counters, tree.slots
    for place in range(counters[_OPEN] - 1, counters[_OPEN] - counters[_FRESH] - 1, -1):
        slot = slots[place]
        facts, rows, gain = tree.facts[slot], _rows_in(tree, slot), 0.0
        size = tree.summed[slot, ROWS] if tree.allreduce else len(rows)
        if size >= limits.rows and facts[_DEPTH] < limits.depth:
            leaf = Leaf(tree.summed[slot], size, rows, facts[_ATTRIBUTE])
            gain, facts[_ATTRIBUTE] = choose_split(criterion, packing, leaf, tree.sides[slot])
        tree.gains[slot] = gain
        if not gain > 0:
            counters[_OPEN] -= 1
            slots[place], slots[counters[_OPEN]] = slots[counters[_OPEN]], slots[place]
    counters[_FRESH] = 0


@inner
def _record(tree: GrowingTree, slot: int, packing: Packing, channel_of: np.ndarray | None) -> None:
    """Add the best split of a leaf to the tree. `spare_bytes` then says which byte values move."""
    split, moves, sides = tree.counters[SPLITS], tree.spare_bytes, tree.sides[slot]
    leaf, attribute = tree.facts[slot, _LEAF], tree.facts[slot, _ATTRIBUTE]
    tree.splits.leaf[split], tree.splits.attribute[split] = leaf, attribute
    tree.split_gains[split] = tree.gains[slot]
    for value in range(256):
        moves[value] = sides[packing.code[attribute, value]]
    set_members(moves, tree.splits.members[split])
    if channel_of is None:
        bins = tree.summed[slot, packing.first_bin[attribute] : packing.first_bin[attribute + 1]]
        whole = moved = 0
        for code in range(len(bins)):
            whole, moved = whole + bins[code], moved + bins[code] * sides[code]
        tree.totals[leaf], tree.totals[split + 1] = whole - moved, moved


@inner
def _partition(tree: GrowingTree, large: int, small: int, packing: Packing) -> None:
    """Share out the rows of the leaf that `_record` has just split."""
    facts, spans, moves, packed = tree.facts, tree.spans, tree.spare_bytes, tree.sample.packed
    leaf, new, byte = facts[large, _LEAF], tree.counters[SPLITS] + 1, packing.byte[facts[large, _ATTRIBUTE]]
    rows, spare = _rows_in(tree, large), tree.spare_rows
    stayed, moved = np.uint64(0), np.uint64(0)
    for index in range(len(rows)):  # both stores always happen, so that there is no branch to mispredict
        row = rows[index]
        prefetch(packed[rows[np.uint64(min(index + _AHEAD, len(rows) - 1))], byte:])
        move = np.uint64(moves[packed[row, byte]])
        rows[stayed], spare[moved] = row, row
        stayed, moved = stayed + (move ^ np.uint64(1)), moved + move
    for index in range(moved):
        rows[stayed + np.uint64(index)] = spare[index]

    middle = spans[leaf, 0] + np.int64(stayed)
    spans[new, 0], spans[new, 1], spans[leaf, 1] = middle, spans[leaf, 1], middle
    facts[large, _LEAF], facts[small, _LEAF] = (leaf, new) if stayed >= moved else (new, leaf)
    facts[large, _DEPTH] += 1
    facts[small, _DEPTH], facts[small, _ATTRIBUTE] = facts[large, _DEPTH], facts[large, _ATTRIBUTE]


@inner
def _count(
    tree: GrowingTree, slot: int, packing: Packing, channel_of: np.ndarray | None, channels: int
) -> None:
    histogram, rows = tree.own[slot], _rows_in(tree, slot)
    fill(histogram, tree.scratch, packing, tree.sample, rows, channel_of, channels)
    histogram[SPARE], histogram[ROWS] = 0, len(rows)
