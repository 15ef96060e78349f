"""Rounds of gradient boosting on log loss.

A tree is grown on a sample, by minimal-variance sampling (Ibragimov and Gusev). A row's chance is in
proportion to its gradient, and it is weighted up by that chance. Sums stay unbiased, and the rows that are
already well classified cost almost nothing. All sums over rows are integers, so their order does not matter.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.callback import allreduce_at
from native_kernels.runtime.elementary import exp, log
from native_kernels.runtime.hashing import mix
from native_kernels.runtime.jit import allocating, inner, kernel
from native_kernels.runtime.simd import LANES, flag_bits, lowest_bit, prefetch
from native_kernels.trees.ensemble import TILE, Ensemble, add_trees, runs_of
from native_kernels.trees.grower import SPARE, GrowingTree, Limits, add_up, grow, plant
from native_kernels.trees.histogram import Sample, clear
from native_kernels.trees.leaf_values import leaf_values
from native_kernels.trees.newton import Newton, hessian, newton
from native_kernels.trees.subspace import Subspace, draw_subspace, lift_split, project_row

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
_MEMORY = 0.9  # of a split's attribute, from one round to the next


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
    sums: np.ndarray  # int64, of all members: each output's mass of weighted absolute values, then the loss
    outputs: np.ndarray  # [output] the classes that get trees
    drawn: np.ndarray  # [row] uint32, scratch space
    uses: np.ndarray  # [byte] float32, how often recent rounds split on it
    signs: np.ndarray  # [attribute] see Newton


class Share(NamedTuple):
    """A member's part in a fit. At most one of the two groups has others."""

    by_rows: int  # the address of the allreduce among members that each hold some rows, or 0
    by_classes: int  # and among those that hold the same rows, and each grow some outputs' trees
    batches: np.ndarray  # bounds of this member's outputs; the trees of a batch grow in step


class RoundSettings(NamedTuple):
    rate: float
    l2: float
    least_gradient: float  # see Newton
    least_rows: float
    threshold: float  # a row with so large a gradient is always sampled; 0 for all rows
    least_sample: float  # rows; the threshold is lowered to reach about so many
    most_sample: float  # and raised to stay under so many
    least_threshold: float  # but never below this, so that a class that is already learned costs little
    columns: float  # see Newton
    width: float  # this and the next are the subspace's
    bins: float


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
    runs: np.ndarray,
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
    add_trees(packing, trees, runs, rows.tiles[tile], scores, leaves)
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


@allocating
def _advance(
    packing: Packing, trees: Ensemble, runs: np.ndarray, rows: ScoredRows, gradients: Gradients
) -> None:
    """Add trees to the scores, and renew the gradients. Their masses are then those of this member."""
    leaves, totals = np.empty(TILE, np.uint8), np.empty(TILE, np.float32)
    powers = np.empty(rows.scores.shape[1:], np.float32)
    clear(gradients.sums)
    for tile in range(len(rows.tiles)):
        _add_and_exponentiate(packing, trees, runs, rows, tile, leaves, powers, totals)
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
        gradients.sums[index] += mass


@allocating
def _advance_loss(packing: Packing, trees: Ensemble, runs: np.ndarray, rows: ScoredRows) -> int:
    """Add trees to the scores, and return the weighted sum of the log losses."""
    leaves, totals = np.empty(TILE, np.uint8), np.empty(TILE, np.float32)
    powers, scale, loss = np.empty(rows.scores.shape[1:], np.float32), LOSS_UNIT / rows.heaviest, 0
    for tile in range(len(rows.tiles)):
        _add_and_exponentiate(packing, trees, runs, rows, tile, leaves, powers, totals)
        for row in range(TILE):
            totals[row] /= powers[np.uint32(rows.labels[tile, row]), row]
        for row in range(TILE):
            loss += np.int32(log(np.float64(totals[row])) * rows.weights[tile, row] * scale + 0.5)
    return loss


@kernel
def boost(
    packing: Packing,
    rows: ScoredRows,
    watched: ScoredRows,
    gradients: Gradients,
    settings: RoundSettings,
    limits: Limits,
    share: Share,
    seed: int,
    first: int,
    pending: np.ndarray,
    nodes: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Fill [round, output, leaf] `nodes`, from round `first` on, and the watched rows' loss before each.

    `pending` has the rounds that are not yet in the scores. Afterwards, that is the last one of `nodes`.
    """
    for turn in range(len(nodes)):
        _note_uses(packing, pending, gradients.uses)
        added = to_ensemble(pending.reshape(-1, pending.shape[2]))
        runs = runs_of(packing, added)
        _advance(packing, added, runs, rows, gradients)
        gradients.sums[-1] = _advance_loss(packing, added, runs, watched)
        if share.by_rows:
            allreduce_at(share.by_rows, gradients.sums)
        losses[turn], drawn = gradients.sums[-1], np.int64(mix(seed, first + turn))
        subspace = draw_subspace(packing, gradients.uses, settings.width, np.int64(settings.bins), drawn)
        for batch in range(len(share.batches) - 1):
            outputs = range(share.batches[batch], share.batches[batch + 1])
            _grow_trees(
                rows, gradients, outputs, subspace, settings, limits, drawn, share.by_rows, nodes[turn]
            )
        pending = nodes[turn : turn + 1]
        if share.by_classes:
            allreduce_at(share.by_classes, pending.reshape(-1).view(np.int64))


@allocating
def _grow_trees(
    rows: ScoredRows,
    gradients: Gradients,
    outputs: range,
    subspace: Subspace,
    settings: RoundSettings,
    limits: Limits,
    seed: int,
    allreduce: int,
    nodes: np.ndarray,
) -> None:
    """Write a tree for each of `outputs` into [output, leaf] `nodes`."""
    samples = [_sample(rows, gradients, output, subspace, settings, mix(~seed, output)) for output in outputs]
    trees = [plant(subspace.packing, sample, None, 1, limits, allreduce) for sample, _ in samples]
    for tree in trees:
        _note_squares(tree.sample.amounts, tree.own[0])
    add_up(trees)
    signs = gradients.signs
    criteria = [
        _criterion(subspace, trees[at], settings, signs, samples[at][1], seed) for at in range(len(trees))
    ]
    grow(trees, criteria, subspace.packing, None, 1, limits)
    for at, output in enumerate(outputs):
        _write(
            trees[at],
            subspace,
            criteria[at],
            gradients.outputs[output],
            settings.rate,
            samples[at][1],
            nodes[output],
        )


@inner
def _note_uses(packing: Packing, rounds: np.ndarray, uses: np.ndarray) -> None:
    for turn in range(len(rounds)):
        for byte in range(len(uses)):
            uses[byte] *= _MEMORY
        for output in range(rounds.shape[1]):
            for leaf in range(1, rounds.shape[2]):
                node = rounds[turn, output, leaf]
                uses[packing.byte[node.attribute]] += node.is_made


@inner
def _note_squares(amounts: np.ndarray, histogram: np.ndarray) -> None:
    """It stores the sum itself, since beside a list comprehension Numba drops such a store as dead code."""
    squares = 0
    for index in range(len(amounts)):
        pull = amounts[index] >> 32
        squares += pull * pull
    histogram[SPARE] = squares


@allocating
def _criterion(
    subspace: Subspace, tree: GrowingTree, settings: RoundSettings, signs: np.ndarray, unit: float, seed: int
) -> Newton:
    """The dispersion is the gradients' variance over the hessian: a row's weight, in a calibrated model."""
    packing, own_signs = subspace.packing, np.empty(len(subspace.attributes), np.int8)
    for attribute in range(len(own_signs)):
        own_signs[attribute] = signs[subspace.attributes[attribute]]
    tree.totals[0] = 0
    for code in range(packing.size[0]):
        tree.totals[0] += tree.summed[0, code]
    dispersion = tree.summed[0, SPARE] / (hessian(tree.totals[0]) + 1)
    least_gradient = settings.least_gradient * max(unit, dispersion)
    l2, least_rows = settings.l2 * unit + 1, settings.least_rows
    return newton(packing, l2, dispersion, least_gradient, least_rows, settings.columns, seed, own_signs)


@allocating
def _write(
    tree: GrowingTree,
    subspace: Subspace,
    criterion: Newton,
    output: int,
    rate: float,
    unit: float,
    nodes: np.ndarray,
) -> None:
    values = leaf_values(tree, criterion)
    for leaf in range(len(values)):
        node, total = nodes[leaf], tree.totals[leaf]
        node.is_made, node.output, node.cover = 1, output, hessian(total) / unit
        node.value = rate * values[leaf]
        if leaf:
            attribute, members = tree.splits.attribute[leaf - 1], tree.splits.members[leaf - 1]
            node.leaf, node.attribute = tree.splits.leaf[leaf - 1], subspace.attributes[attribute]
            node.gain = tree.split_gains[leaf - 1] / unit
            lift_split(subspace, attribute, members, tree.spare_bytes, node.members)


@allocating
def _sample(
    rows: ScoredRows,
    gradients: Gradients,
    output: int,
    subspace: Subspace,
    settings: RoundSettings,
    seed: int,
) -> tuple[Sample, float]:
    """The sampled rows, side by side in memory, and the integer that stands for a gradient of 1.

    A sample's absolute gradients add up to about the mass. Twice that, and 32 rows more, still fit 32 bits.
    """
    values, weights = gradients.values[output], rows.weights.reshape(-1)
    mass = gradients.sums[output] * (rows.heaviest / MASS_UNIT) + 1e-12
    threshold = np.float32(
        max(
            min(settings.threshold, mass / settings.least_sample),
            mass / settings.most_sample,
            settings.least_threshold,
        )
    )
    drawn, unit = gradients.drawn, 2.0**30 / (mass + 16 * threshold)
    count = _draw(
        values, weights, gradients.keys, threshold, np.uint32(seed), np.empty(TILE, np.uint8), drawn
    )
    sample = Sample(np.empty((count, len(subspace.bytes)), np.uint8), np.empty(count, np.int64))
    _gather(gradients.packed, subspace, values, weights, drawn[:count], threshold, np.float32(unit), sample)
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
    subspace: Subspace,
    values: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    threshold: float,
    unit: float,
    sample: Sample,
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        ahead = packed[rows[np.uint64(min(index + 16, len(rows) - 1))]]
        prefetch(ahead)
        prefetch(ahead[-1:])
        project_row(subspace, packed[row], sample.packed[index])
        value = values[row]
        size = max(abs(value) * weights[row], threshold) * unit  # the gradient, over its chance to be drawn
        pull = np.int64(np.copysign(size + np.float32(0.5), value))
        sample.amounts[index] = (pull << 32) + np.int64(size * (_ONE - abs(value)) + np.float32(0.5))
