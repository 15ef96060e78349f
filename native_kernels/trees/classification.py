"""Classification trees of any size: growing, pruning and walking. See the grower for their form."""

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import inner, kernel
from native_kernels.trees.class_counts import new_class_counts
from native_kernels.trees.grower import SPLITS, Limits, Splits, add_up, grow, is_member, plant
from native_kernels.trees.histogram import Sample
from native_kernels.trees.impurity import Rule, impurity

_ABREAST = 16  # rows that walk at once, so that their cache misses overlap


@kernel
def grow_tree(
    packing: Packing,
    sample: Sample,
    labels: np.ndarray,
    classes: int,
    rule: Rule,
    limits: Limits,
    allreduce: int,
) -> tuple[Splits, np.ndarray]:
    """The splits, and the leaf of each row. Labels are uint16."""
    criterion = impurity(rule, new_class_counts(sample, labels, classes, limits.counted), len(packing.byte))
    tree = plant(packing, sample, labels, classes, limits, allreduce)
    add_up([tree])
    grow([tree], [criterion], packing, labels, classes, limits)
    count, leaves = tree.counters[SPLITS], np.empty(len(labels), np.int32)
    for leaf in range(count + 1):
        for row in tree.order[tree.spans[leaf, 0] : tree.spans[leaf, 1]]:
            leaves[row] = leaf
    return Splits(
        tree.splits.leaf[:count], tree.splits.attribute[:count], tree.splits.members[:count]
    ), leaves


@kernel
def link(leaf: np.ndarray) -> np.ndarray:
    """[split, side] the next split on each side, or the complement of the leaf that is reached."""
    following, links = np.empty(len(leaf) + 1, np.int32), np.empty((len(leaf), 2), np.int32)
    for index in range(len(following)):
        following[index] = ~index
    for split in range(len(leaf) - 1, -1, -1):
        links[split, 0], links[split, 1] = following[leaf[split]], following[split + 1]
        following[leaf[split]] = split
    return links


@kernel
def walk(packing: Packing, splits: Splits, links: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """The leaf of each row."""
    places = np.full(len(packed), 0 if len(links) else ~0, np.int32)
    for start in range(0, len(packed), _ABREAST):
        while _step(packing, splits, links, packed[start:], places[start : start + _ABREAST]):
            pass
    for row in range(len(places)):
        places[row] = ~places[row]
    return places


@inner
def _step(
    packing: Packing, splits: Splits, links: np.ndarray, packed: np.ndarray, places: np.ndarray
) -> bool:
    moved = False
    for row in range(len(places)):
        if places[row] >= 0:
            split = np.uint32(places[row])
            value = packed[row, packing.byte[np.uint32(splits.attribute[split])]]
            places[row], moved = links[split, np.uint8(is_member(splits.members[split], value))], True
    return moved


@kernel
def climb(leaf: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """From [leaf, class] counts to [node, class]. Node 0 is the root; split k has nodes 2k + 1 and 2k + 2."""
    nodes, counts = np.empty((2 * len(leaf) + 1, counts.shape[1])), counts.copy()
    for split in range(len(leaf) - 1, -1, -1):
        for label in range(counts.shape[1]):
            nodes[2 * split + 1, label] = counts[leaf[split], label]
            nodes[2 * split + 2, label] = counts[split + 1, label]
            counts[leaf[split], label] += counts[split + 1, label]
    for label in range(counts.shape[1]):
        nodes[0, label] = counts[0, label]
    return nodes


@kernel
def descend(leaf: np.ndarray, nodes: np.ndarray, prior: float) -> np.ndarray:
    """[leaf, class] probabilities. A node counts `prior` further rows, shared out as in its parent."""
    classes = nodes.shape[1]
    shares = np.empty((len(leaf) + 1, classes), np.float32)
    shares[0].fill(1 / classes)
    _smooth(nodes[0], shares[0], prior, shares[0])
    for split in range(len(leaf)):
        _smooth(nodes[2 * split + 2], shares[leaf[split]], prior, shares[split + 1])
        _smooth(nodes[2 * split + 1], shares[leaf[split]], prior, shares[leaf[split]])
    return shares


@inner
def _smooth(counts: np.ndarray, parent: np.ndarray, prior: float, shares: np.ndarray) -> None:
    total = prior
    for count in counts:
        total += count
    for label in range(len(counts)):
        shares[label] = max((counts[label] + prior * parent[label]) / total, 1e-12)


@kernel
def prune(leaf: np.ndarray, gains: np.ndarray, price: float) -> np.ndarray:
    """The splits of the subtree with the most gain, when each split costs `price`."""
    worth, kept = np.zeros(len(leaf) + 1), np.empty(len(leaf), np.bool_)
    for split in range(len(leaf) - 1, -1, -1):
        worth[leaf[split]] = max(0.0, gains[split] - price + worth[leaf[split]] + worth[split + 1])
        kept[split] = worth[leaf[split]] > 0
    alive = np.ones(len(leaf) + 1, np.bool_)
    for split in range(len(leaf)):
        kept[split] = alive[leaf[split]] = alive[split + 1] = kept[split] and alive[leaf[split]]
    return kept


@kernel
def add_votes(
    reached: np.ndarray, firsts: np.ndarray, labels: np.ndarray, shares: np.ndarray, sums: np.ndarray
) -> None:
    """Add to [row, class] `sums` the shares of each row's leaf, which start at `firsts[leaf]`."""
    for row in range(len(reached)):
        for vote in range(firsts[reached[row]], firsts[reached[row] + 1]):
            sums[row, labels[vote]] += shares[vote]


@kernel
def leaf_votes(
    leaves: np.ndarray, count: int, labels: np.ndarray, amounts: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each row's leaf, the last three tables that `add_votes` reads."""
    last, earlier = np.full(count, -1, np.int32), np.empty(len(leaves), np.int32)  # a chain for each leaf
    for row in range(len(leaves)):
        earlier[row], last[leaves[row]] = last[leaves[row]], row
    firsts, voted = np.empty(count + 1, np.int32), np.empty(len(leaves), np.int32)
    shares, sums, votes = np.empty(len(leaves), np.float32), np.zeros(classes, np.int64), 0
    for leaf in range(count):
        firsts[leaf], row, total = votes, last[leaf], 0
        while row >= 0:
            if sums[labels[row]] == 0:
                voted[votes], votes = labels[row], votes + 1
            sums[labels[row]] += amounts[row]
            row, total = earlier[row], total + amounts[row]
        for vote in range(firsts[leaf], votes):
            shares[vote], sums[voted[vote]] = sums[voted[vote]] / total, 0
    firsts[count] = votes
    return firsts, voted[:votes], shares[:votes]
