"""One round of gradient boosting on log loss.

A tree is grown on a sample. A row joins it with a chance in proportion to its gradient, and is weighted up
by that chance, so sums stay unbiased while the rows that are already well classified cost almost nothing.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.elementary import exp, log
from native_kernels.runtime.hashing import mix
from native_kernels.runtime.jit import allocating, inner, kernel
from native_kernels.runtime.simd import LANES, copy_row, flag_bits, lowest_bit, prefetch
from native_kernels.trees.ensemble import TILE, Ensemble, add_trees
from native_kernels.trees.grower import UNLIMITED, Limits, grow
from native_kernels.trees.histogram import Sample
from native_kernels.trees.newton import dispersion, gradient, hessian, newton

_ONE = np.float32(1)
_LONGEST_STEP = 8.0  # before the rate; a Newton step on a rare class would otherwise overshoot by far


class Progress(NamedTuple):
    """Rows in tiles, with their scores so far. Rows that pad the last tile weigh nothing."""

    tiles: np.ndarray  # [tile, byte, row]
    labels: np.ndarray  # [tile, row] int32
    weights: np.ndarray  # [tile, row] float32
    scores: np.ndarray  # [tile, class, row] float32
    errors: np.ndarray  # [class, tile, row] float32: the probability, less 1 for the row's own class
    masses: np.ndarray  # [part, class, row] float32: weighted absolute errors, summed over a part's tiles


class RoundSettings(NamedTuple):
    leaves: int
    rate: float
    l2: float
    least_gradient: float  # see Newton
    least_rows: float
    sure_gradient: float  # a row with so large a gradient is always sampled
    least_sample: float  # rows; the sure gradient is lowered to reach about so many
    most_sample: float  # and raised to stay under so many


@inner
def _exponentiate(scores: np.ndarray, powers: np.ndarray, totals: np.ndarray) -> None:
    """A tile's softmax is `powers / totals`."""
    tops = totals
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


@inner
def _add_and_exponentiate(
    packing: Packing,
    trees: Ensemble,
    progress: Progress,
    tile: int,
    leaves: np.ndarray,
    powers: np.ndarray,
    totals: np.ndarray,
) -> None:
    following = progress.tiles[min(tile + 1, len(progress.tiles) - 1)]
    if len(following) <= len(trees.leaf):  # splits read the bytes in an order that the CPU cannot foresee
        for values in following:
            for start in range(0, TILE, LANES):
                prefetch(values[start:])
    add_trees(packing, trees, progress.tiles[tile], progress.scores[tile], leaves)
    _exponentiate(progress.scores[tile], powers, totals)


@inner
def _span(count: int, parts: int, part: int) -> tuple[int, int]:
    return count * part // parts, count * (part + 1) // parts


@kernel
def advance(packing: Packing, trees: Ensemble, progress: Progress, outputs: np.ndarray, part: int) -> None:
    """Add trees to a part's scores, and renew its errors and masses, which cover the classes in `outputs`."""
    leaves, totals = np.empty(TILE, np.uint8), np.empty(TILE, np.float32)
    powers = np.empty(progress.scores.shape[1:], np.float32)
    progress.masses[part].fill(0)
    for tile in range(*_span(len(progress.tiles), len(progress.masses), part)):
        _add_and_exponentiate(packing, trees, progress, tile, leaves, powers, totals)
        _note_errors(progress, part, tile, outputs, powers, totals)


@inner
def _note_errors(
    progress: Progress, part: int, tile: int, outputs: np.ndarray, powers: np.ndarray, totals: np.ndarray
) -> None:
    labels, weights = progress.labels[tile], progress.weights[tile]
    for index in range(len(outputs)):
        label = outputs[index]
        own, errors, masses = powers[label], progress.errors[index, tile], progress.masses[part, index]
        for row in range(TILE):
            errors[row] = own[row] / totals[row] - np.float32(labels[row] == label)
        for row in range(TILE):
            masses[row] += abs(errors[row]) * weights[row]


@kernel
def advance_loss(packing: Packing, trees: Ensemble, progress: Progress, part: int) -> float:
    """Add trees to a part's scores, and return the weighted sum of its log losses."""
    leaves, totals = np.empty(TILE, np.uint8), np.empty(TILE, np.float32)
    powers, losses = np.empty(progress.scores.shape[1:], np.float32), np.zeros(TILE)
    for tile in range(*_span(len(progress.tiles), len(progress.masses), part)):
        _add_and_exponentiate(packing, trees, progress, tile, leaves, powers, totals)
        for row in range(TILE):
            totals[row] /= powers[np.uint32(progress.labels[tile, row]), row]
        for row in range(TILE):
            losses[row] += log(np.float64(totals[row])) * progress.weights[tile, row]
    return losses.sum()


@kernel
def grow_round(
    packing: Packing,
    packed: np.ndarray,
    progress: Progress,
    outputs: np.ndarray,
    settings: RoundSettings,
    seed: int,
    parts: int,
    part: int,
) -> Ensemble:
    """A tree for each class in one part of `outputs`."""
    low, high = _span(len(outputs), parts, part)
    count, most = high - low, (high - low) * (settings.leaves - 1)
    starts, steps = np.zeros(count + 1, np.int32), np.empty(most + count, np.float32)
    leaf, attribute = np.empty(most, np.int32), np.empty(most, np.int32)
    members = np.empty((most, 32), np.uint8)
    limits = Limits(settings.leaves, UNLIMITED, max(2, int(2 * settings.least_rows)), 0)
    rate = settings.rate * (max(len(outputs) - 1, 1) / len(outputs))  # a softmax has one class to spare
    for tree in range(count):
        sample, unit = _sample(packed, progress, low + tree, settings, mix(seed, low + tree))
        l2, noise = settings.l2 * unit + 1, dispersion(sample.amounts)
        criterion = newton(
            packing, l2, noise, settings.least_gradient * max(unit, noise), settings.least_rows
        )
        splits, order, spans = grow(packing, sample, None, 1, criterion, limits)
        first = starts[tree]
        starts[tree + 1] = first + len(splits.leaf)
        for split in range(len(splits.leaf)):
            leaf[first + split], attribute[first + split] = splits.leaf[split], splits.attribute[split]
            for byte in range(32):
                members[first + split, byte] = splits.members[split, byte]
        for index in range(len(spans)):
            total = 0
            for row in order[spans[index, 0] : spans[index, 1]]:
                total += sample.amounts[row]
            step = -gradient(total) / (hessian(total) + l2)
            steps[first + tree + index] = rate * max(-_LONGEST_STEP, min(step, _LONGEST_STEP))
    made, own = starts[count], outputs[low:high]
    return Ensemble(starts, own, leaf[:made], attribute[:made], members[:made], steps[: made + count])


@allocating
def _sample(
    packed: np.ndarray, progress: Progress, tree: int, settings: RoundSettings, seed: int
) -> tuple[Sample, float]:
    """The sampled rows, side by side in memory, and the integer that stands for a gradient of 1."""
    errors, weights = progress.errors[tree].reshape(-1), progress.weights.reshape(-1)
    mass = 1e-12
    for part in range(len(progress.masses)):
        for row in range(TILE):
            mass += progress.masses[part, tree, row]
    sure = max(min(settings.sure_gradient, mass / settings.least_sample), mass / settings.most_sample)
    sure = np.float32(sure if len(packed) > settings.least_sample else 0)
    rows = np.empty(len(errors), np.uint32)
    count = _draw(errors, weights, sure, np.uint32(seed), np.empty(TILE, np.uint8), rows)
    sample = Sample(np.empty((count, packed.shape[1]), np.uint8), np.empty(count, np.int64))
    unit = 2.0**30 / (mass + sure * count)  # bounds the sum of the sample's absolute gradients
    _gather(packed, errors, weights, rows[:count], sure, np.float32(unit), sample)
    return sample, unit


@inner
def _draw(
    errors: np.ndarray, weights: np.ndarray, sure: float, seed: int, flags: np.ndarray, rows: np.ndarray
) -> int:
    count, scale = np.uint64(0), sure * np.float32(2.0**-31)
    for start in range(0, len(errors), TILE):
        tile_errors, tile_weights = errors[start : start + TILE], weights[start : start + TILE]
        for row in range(TILE):
            noise = np.uint32(np.uint32(seed + np.uint32(start + row)) * np.uint32(0x9E3779B1))
            noise = np.uint32(np.uint32(noise ^ (noise >> 15)) * np.uint32(0x85EBCA77))
            flags[row] = abs(tile_errors[row]) * tile_weights[row] > np.float32(np.int32(noise >> 1)) * scale
        for part in range(0, TILE, LANES):
            bits = flag_bits(flags, part)
            while bits:
                rows[count] = np.uint64(start + part) + lowest_bit(bits)
                count, bits = count + np.uint64(1), bits & (bits - np.uint64(1))
    return np.int64(count)


@inner
def _gather(
    packed: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    sure: float,
    unit: float,
    sample: Sample,
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        prefetch(packed[rows[np.uint64(min(index + 16, len(rows) - 1))]])
        copy_row(packed[row], sample.packed[index])
        error = errors[row]
        size = max(abs(error) * weights[row], sure) * unit  # the gradient, over its chance to be drawn
        pull = np.int64(np.copysign(size + np.float32(0.5), error))
        sample.amounts[index] = (pull << 32) + np.int64(size * (_ONE - abs(error)) + np.float32(0.5))
