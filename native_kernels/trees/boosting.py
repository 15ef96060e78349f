"""One round of gradient boosting on log loss.

A tree is grown on a sample, by minimal-variance sampling (Ibragimov and Gusev). A row's chance is in
proportion to its gradient, and it is weighted up by that chance. Sums stay unbiased, and the rows that are
already well classified cost almost nothing. All sums over rows are integers, so their order does not matter.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.elementary import exp, log
from native_kernels.runtime.hashing import mix
from native_kernels.runtime.jit import allocating, inner, kernel
from native_kernels.runtime.simd import LANES, copy_row, flag_bits, lowest_bit, prefetch
from native_kernels.trees.ensemble import TILE, Ensemble, add_trees
from native_kernels.trees.grower import SPARE, SPLITS, GrowingTree, Limits, add_up, grow, plant
from native_kernels.trees.histogram import Sample
from native_kernels.trees.newton import Newton, gradient, hessian, newton

# A leaf of a tree, with the split that made it. Zeros stand for a leaf that was not made.
NODE = np.dtype(
    [
        ("is_made", "<i8"),
        ("output", "<i4"),
        ("leaf", "<i4"),
        ("attribute", "<i4"),
        ("gain", "<f4"),
        ("value", "<f4"),
        ("cover", "<f4"),
        ("members", "u1", 32),
    ],
    align=True,
)
MASS_UNIT, LOSS_UNIT = 2.0**30, 2.0**24  # the integers that stand for 1 in the heaviest row

_ONE = np.float32(1)
_LONGEST_STEP = 8.0  # before the rate; a Newton step on a rare class would otherwise overshoot by far


class ScoredRows(NamedTuple):
    """Rows in tiles, with their scores so far. Rows that pad the last tile weigh nothing."""

    tiles: np.ndarray  # [tile, byte, row]
    labels: np.ndarray  # [tile, row] int32
    weights: np.ndarray  # [tile, row] float32
    scores: np.ndarray  # [tile, class, row] float32
    heaviest: float  # the largest weight on any member


class Gradients(NamedTuple):
    """What a round's samples are drawn from."""

    packed: np.ndarray  # [row, byte]
    keys: np.ndarray  # [row] uint32, a hash of its id
    values: np.ndarray  # [output, row] float32: the probability, less 1 for the row's own class
    masses: np.ndarray  # [output] int64: the sum of the weighted absolute values, on all members
    outputs: np.ndarray  # [output] the classes that get trees
    drawn: np.ndarray  # [row] uint32, scratch space


class RoundSettings(NamedTuple):
    rate: float
    l2: float
    least_gradient: float  # see Newton
    least_rows: float
    threshold: float  # a row with so large a gradient is always sampled; 0 for all rows
    least_sample: float  # rows; the threshold is lowered to reach about so many
    most_sample: float  # and raised to stay under so many


@kernel
def to_ensemble(nodes: np.ndarray) -> Ensemble:
    """From [tree, leaf] NODEs."""
    starts = np.zeros(len(nodes) + 1, np.int32)
    outputs, values = np.empty(len(nodes), np.int32), np.empty(nodes.size, np.float32)
    leaf, attribute = np.empty(nodes.size, np.int32), np.empty(nodes.size, np.int32)
    members, count = np.empty((nodes.size, 32), np.uint8), 0
    for tree in range(len(nodes)):
        outputs[tree], values[count + tree] = nodes[tree, 0].output, nodes[tree, 0].value
        for index in range(1, nodes.shape[1]):
            node = nodes[tree, index]
            if node.is_made:
                leaf[count], attribute[count], values[count + tree + 1] = (
                    node.leaf,
                    node.attribute,
                    node.value,
                )
                for byte in range(32):
                    members[count, byte] = node.members[byte]
                count += 1
        starts[tree + 1] = count
    return Ensemble(
        starts, outputs, leaf[:count], attribute[:count], members[:count], values[: count + len(nodes)]
    )


@inner
def _add_and_exponentiate(
    packing: Packing,
    trees: Ensemble,
    rows: ScoredRows,
    tile: int,
    leaves: np.ndarray,
    powers: np.ndarray,
    totals: np.ndarray,
) -> None:
    """The tile's softmax is then `powers / totals`."""
    following, scores, tops = rows.tiles[min(tile + 1, len(rows.tiles) - 1)], rows.scores[tile], totals
    if len(following) <= len(trees.leaf):  # splits read the bytes in an order that the CPU cannot foresee
        for values in following:
            for start in range(0, TILE, LANES):
                prefetch(values[start:])
    add_trees(packing, trees, rows.tiles[tile], scores, leaves)
    for row in range(TILE):
        tops[row] = scores[0, row]
    for label in range(1, len(scores)):
        for row in range(TILE):
            tops[row] = scores[label, row] if scores[label, row] > tops[row] else tops[row]
    for label in range(len(scores)):
        for row in range(TILE):
            powers[label, row] = exp(scores[label, row] - tops[row])
    for row in range(TILE):
        totals[row] = powers[0, row]
    for label in range(1, len(scores)):
        for row in range(TILE):
            totals[row] += powers[label, row]


@kernel
def advance(packing: Packing, trees: Ensemble, rows: ScoredRows, gradients: Gradients) -> None:
    """Add trees to the scores, and renew the gradients. Their masses are then those of this member."""
    leaves, totals = np.empty(TILE, np.uint8), np.empty(TILE, np.float32)
    powers = np.empty(rows.scores.shape[1:], np.float32)
    gradients.masses.fill(0)
    for tile in range(len(rows.tiles)):
        _add_and_exponentiate(packing, trees, rows, tile, leaves, powers, totals)
        _note_gradients(rows, gradients, tile, powers, totals)


@inner
def _note_gradients(
    rows: ScoredRows, gradients: Gradients, tile: int, powers: np.ndarray, totals: np.ndarray
) -> None:
    labels, weights, scale = rows.labels[tile], rows.weights[tile], np.float32(MASS_UNIT / rows.heaviest)
    for index in range(len(gradients.outputs)):
        label, mass = gradients.outputs[index], 0
        own, values = powers[label], gradients.values[index, tile * TILE :]
        for row in range(TILE):
            values[row] = own[row] / totals[row] - np.float32(labels[row] == label)
        for row in range(TILE):
            mass += np.int32(np.ceil(abs(values[row]) * weights[row] * scale))
        gradients.masses[index] += mass


@kernel
def advance_loss(packing: Packing, trees: Ensemble, rows: ScoredRows) -> int:
    """Add trees to the scores, and return the weighted sum of the log losses."""
    leaves, totals = np.empty(TILE, np.uint8), np.empty(TILE, np.float32)
    powers, scale, loss = np.empty(rows.scores.shape[1:], np.float32), LOSS_UNIT / rows.heaviest, 0
    for tile in range(len(rows.tiles)):
        _add_and_exponentiate(packing, trees, rows, tile, leaves, powers, totals)
        for row in range(TILE):
            totals[row] /= powers[np.uint32(rows.labels[tile, row]), row]
        for row in range(TILE):
            loss += np.int32(log(np.float64(totals[row])) * rows.weights[tile, row] * scale + 0.5)
    return loss


@kernel
def grow_trees(
    packing: Packing,
    rows: ScoredRows,
    gradients: Gradients,
    settings: RoundSettings,
    limits: Limits,
    seed: int,
    allreduce: int,
    batches: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Write a tree into [output, leaf] `nodes` for each output between the bounds of `batches`."""
    outputs = len(gradients.outputs)
    rate = settings.rate * (max(outputs - 1, 1) / outputs)  # a softmax has one class to spare
    for batch in range(len(batches) - 1):
        first, last = batches[batch], batches[batch + 1]
        samples = [_sample(rows, gradients, at, settings, mix(seed, at)) for at in range(first, last)]
        trees = [plant(packing, sample, None, 1, limits, allreduce) for sample, _ in samples]
        for tree in trees:
            _note_squares(tree.sample.amounts, tree.own[0])
        add_up(trees)
        criteria = [_criterion(packing, trees[at], settings, samples[at][1]) for at in range(last - first)]
        grow(trees, criteria, packing, None, 1, limits)
        for index in range(len(trees)):
            output, unit = gradients.outputs[first + index], samples[index][1]
            _write(trees[index], output, rate, criteria[index].l2, unit, nodes[first + index])


@inner
def _note_squares(amounts: np.ndarray, histogram: np.ndarray) -> None:
    """It stores the sum itself, since beside a list comprehension Numba drops such a store as dead code."""
    squares = 0
    for index in range(len(amounts)):
        squares += (amounts[index] >> 32) ** 2
    histogram[SPARE] = squares


@allocating
def _criterion(packing: Packing, tree: GrowingTree, settings: RoundSettings, unit: float) -> Newton:
    """The dispersion is the gradients' variance over the hessian: a row's weight, in a calibrated model."""
    tree.totals[0] = 0
    for code in range(packing.size[0]):
        tree.totals[0] += tree.summed[0, code]
    dispersion = tree.summed[0, SPARE] / (hessian(tree.totals[0]) + 1)
    least_gradient = settings.least_gradient * max(unit, dispersion)
    return newton(packing, settings.l2 * unit + 1, dispersion, least_gradient, settings.least_rows)


@inner
def _write(tree: GrowingTree, output: int, rate: float, l2: float, unit: float, nodes: np.ndarray) -> None:
    for leaf in range(tree.counters[SPLITS] + 1):
        node, total = nodes[leaf], tree.totals[leaf]
        node.is_made, node.output, node.cover = 1, output, hessian(total) / unit
        node.value = rate * max(-_LONGEST_STEP, min(-gradient(total) / (hessian(total) + l2), _LONGEST_STEP))
        if leaf:
            node.leaf, node.attribute = tree.splits.leaf[leaf - 1], tree.splits.attribute[leaf - 1]
            node.gain = tree.split_gains[leaf - 1] / unit
            for byte in range(32):
                node.members[byte] = tree.splits.members[leaf - 1, byte]


@allocating
def _sample(
    rows: ScoredRows, gradients: Gradients, output: int, settings: RoundSettings, seed: int
) -> tuple[Sample, float]:
    """The sampled rows, side by side in memory, and the integer that stands for a gradient of 1.

    A sample's absolute gradients add up to about the mass, and never to twice that, so they fit 32 bits.
    """
    values, weights = gradients.values[output], rows.weights.reshape(-1)
    mass = gradients.masses[output] * (rows.heaviest / MASS_UNIT) + 1e-12
    threshold = np.float32(
        max(min(settings.threshold, mass / settings.least_sample), mass / settings.most_sample)
    )
    drawn, unit = gradients.drawn, 2.0**30 / mass
    count = _draw(
        values, weights, gradients.keys, threshold, np.uint32(seed), np.empty(TILE, np.uint8), drawn
    )
    sample = Sample(np.empty((count, gradients.packed.shape[1]), np.uint8), np.empty(count, np.int64))
    _gather(gradients.packed, values, weights, drawn[:count], threshold, np.float32(unit), sample)
    return sample, unit


@inner
def _draw(
    values: np.ndarray,
    weights: np.ndarray,
    keys: np.ndarray,
    threshold: float,
    seed: int,
    flags: np.ndarray,
    drawn: np.ndarray,
) -> int:
    count, scale = np.uint64(0), threshold * np.float32(2.0**-31)
    for start in range(0, len(values), TILE):
        tile_values, tile_weights, tile_keys = values[start:], weights[start:], keys[start:]
        for row in range(TILE):
            noise = np.uint32(np.uint32(seed + tile_keys[row]) * np.uint32(0x9E3779B1))
            noise = np.uint32(np.uint32(noise ^ (noise >> 15)) * np.uint32(0x85EBCA77))
            flags[row] = abs(tile_values[row]) * tile_weights[row] > np.float32(np.int32(noise >> 1)) * scale
        for part in range(0, TILE, LANES):
            bits = flag_bits(flags, part)
            while bits:
                drawn[count] = np.uint64(start + part) + lowest_bit(bits)
                count, bits = count + np.uint64(1), bits & (bits - np.uint64(1))
    return np.int64(count)


@inner
def _gather(
    packed: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    threshold: float,
    unit: float,
    sample: Sample,
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        prefetch(packed[rows[np.uint64(min(index + 16, len(rows) - 1))]])
        copy_row(packed[row], sample.packed[index])
        value = values[row]
        size = max(abs(value) * weights[row], threshold) * unit  # the gradient, over its chance to be drawn
        pull = np.int64(np.copysign(size + np.float32(0.5), value))
        sample.amounts[index] = (pull << 32) + np.int64(size * (_ONE - abs(value)) + np.float32(0.5))
