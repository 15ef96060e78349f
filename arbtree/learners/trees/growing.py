"""Growing one unpruned classification tree on the rows of a group.

The members grow the top of a large tree together, by summing histograms. Below that, leaves are too many and
too small for sums. So each leaf's rows go to one member, which grows its subtree alone, as in PLANET.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.collective import Group, all_rows, kernel_allreduce
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows, by_id, concatenate
from arbtree.learners.numerics.counting import whole_numbers

if TYPE_CHECKING:
    from native_kernels.trees.grower import Limits, Splits
    from native_kernels.trees.impurity import Rule

_SMALL = 50_000  # rows; up to here, one member grows the whole tree
_TOP_LEAF, _TOP_WAVES = 1 / 64, 16  # the share of the rows from which a leaf is split together

Grown = tuple[np.ndarray, ...]  # the arrays of Splits, and the [leaf, class] sums of amounts


def rule_and_limits(
    layout: FeatureLayout, measure: int, unit: float, min_leaf: int, depth: int | None
) -> tuple[Rule, Limits]:
    """For a tree that tries every split. `unit` is the amount that stands for one row."""
    unlimited, least = kernels.trees.grower.UNLIMITED, min(int((min_leaf - 1) * unit) + 1, 2**62)
    counted = layout.bins * layout.classes // len(layout.sizes)  # a histogram for fewer rows is mostly empty
    rows = 2 * min_leaf if unit == 1 else 2
    limits = kernels.trees.grower.Limits(unlimited, unlimited, depth or unlimited, rows, counted, -1)
    return kernels.trees.impurity.Rule(measure, int(unit), least, 0, 0, 0), limits


def is_too_small_to_share(own: Rows, group: Group) -> bool:
    return group.size > 1 and group.allreduce(len(own)) <= _SMALL


def grow_unpruned(
    rows: Rows, measure: int, min_leaf: int, depth: int | None, group: Group
) -> tuple[Splits, np.ndarray]:
    """The splits and the [leaf, class] counts, on every member."""
    sample, unit = whole_numbers(rows, group)
    rule, limits = rule_and_limits(rows.layout, measure, unit, min_leaf, depth)
    rows, count = rows.binned().weighted(sample.amounts.astype(float)), group.allreduce(len(rows))
    if count <= max(_SMALL, limits.counted):
        *splits, sums = _grow_alone(all_rows(rows, group), rule, limits)
    else:
        *splits, sums = _grow_together(rows, count, rule, limits, group)
    return kernels.trees.grower.Splits(*splits), sums / unit


def sums_by_leaf(splits: Splits, leaves: np.ndarray, rows: Rows, amounts: np.ndarray) -> np.ndarray:
    """[leaf, class] int64. Amounts add up to under 2^53, so doubles hold the sums exactly."""
    classes, cells = rows.layout.classes, (len(splits.leaf) + 1) * rows.layout.classes
    sums = np.bincount(leaves * np.int64(classes) + rows.labels, amounts, cells)
    return sums.astype(np.int64).reshape(-1, classes)


def _grow(rows: Rows, rule: Rule, limits: Limits, allreduce: int) -> tuple[Splits, np.ndarray]:
    """The rows' weights are their amounts."""
    layout, sample = rows.layout, kernels.trees.histogram.Sample(rows.packed, rows.weights.astype(np.int64))
    labels = rows.labels.astype(np.uint16)
    return kernels.trees.classification.grow_tree(
        layout.packing, sample, labels, layout.classes, rule, limits, allreduce
    )


def _grow_alone(rows: Rows, rule: Rule, limits: Limits) -> Grown:
    splits, leaves = _grow(rows, rule, limits, 0)
    return *splits, sums_by_leaf(splits, leaves, rows, rows.weights)


def _grow_together(rows: Rows, count: int, rule: Rule, limits: Limits, group: Group) -> Grown:
    least = max(limits.rows, limits.counted, int(_TOP_LEAF * count))
    of_top = limits._replace(leaves=2 + 4 * count // least, waves=_TOP_WAVES, rows=least, counted=0)
    with kernel_allreduce(group) as allreduce:
        top, leaves = _grow(rows, rule, of_top, allreduce)
    sizes = np.bincount(leaves, minlength=len(top.leaf) + 1)
    parts = np.split(np.argsort(leaves.astype(np.uint16), kind="stable"), np.cumsum(sizes)[:-1])
    group.sum(sizes)
    owned = _shared_out(sizes, group.size)
    received = group.all_to_all([tuple(rows[parts[leaf]] for leaf in own) for own in owned])
    below = _limits_below(top, limits)
    subtrees = tuple(
        (leaf, _grow_alone(by_id(concatenate(pieces)), rule, below[leaf]))
        for leaf, *pieces in zip(owned[group.place], *received, strict=True)
    )
    return _grafted(top, [subtree for _, subtree in sorted(group.allreduce(subtrees))])


def _shared_out(sizes: np.ndarray, members: int) -> list[list[int]]:
    """Each member's leaves. The largest go first, each to the member that has the fewest rows so far."""
    owned: list[list[int]] = [[] for _ in range(members)]
    loads = np.zeros(members)
    for leaf in np.argsort(-sizes, kind="stable").tolist():
        owned[member := loads.argmin()].append(leaf)
        loads[member] += sizes[leaf]
    return owned


def _limits_below(top: Splits, limits: Limits) -> list[Limits]:
    """[leaf]."""
    below = [limits]
    for leaf, attribute in zip(top.leaf.tolist(), top.attribute.tolist(), strict=True):
        below[leaf] = below[leaf]._replace(depth=below[leaf].depth - 1, parent_attribute=attribute)
        below.append(below[leaf])
    return below


def _grafted(top: Splits, subtrees: Sequence[Grown]) -> Grown:
    """A subtree's leaf 0 is the top's leaf, and its other leaves follow all the earlier ones."""
    leaves, attributes, members, sums = zip(*subtrees, strict=True)
    earlier = len(top.leaf) + np.cumsum([0, *map(len, leaves)])
    leaves = tuple(np.where(own, own + earlier[root], root) for root, own in enumerate(leaves))
    return (
        np.concatenate([top.leaf, *leaves], dtype=np.int32),
        np.concatenate([top.attribute, *attributes]),
        np.concatenate([top.members, *members]),
        np.concatenate([*(own[:1] for own in sums), *(own[1:] for own in sums)]),
    )
