"""Boosting's criterion: the fall in loss after a Newton step on each side.

An amount packs a gradient into its upper 32 bits and a hessian into the lower, so one addition sums both.
"""

from typing import Any, NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.hashing import mix, uniform
from native_kernels.runtime.jit import allocating, inner, view
from native_kernels.trees.grower import Leaf, splits_by
from native_kernels.trees.subsets import sort_codes, sort_key, subset_cost

_FEW = 5  # up to so many codes, every subset is tried
_FREE = 255  # tries; a number has as many cuts, and pays nothing
_PRIOR_ROWS = 10.0  # rows of no effect that a category is credited with, when many are put in order


class Newton(NamedTuple):
    l2: float  # this and the next two are in the amounts' integer units
    dispersion: float  # what one given split gains on noise
    least_gradient: float  # a side needs this, or `least_rows`, or a share of each that adds up
    least_rows: float
    columns: float  # the share of the attributes that a leaf tries
    seed: int
    signs: np.ndarray  # [attribute] int8: 1 where the score must not fall as the code rises, -1 not rise
    lefts: np.ndarray  # the rest is scratch space: [candidate] the sum on one side
    gains: np.ndarray  # [candidate] float32
    starts: np.ndarray  # [attribute + 1] its first candidate
    codes: np.ndarray
    keys: np.ndarray


@allocating
def newton(
    packing: Packing,
    l2: float,
    dispersion: float,
    least_gradient: float,
    least_rows: float,
    columns: float,
    seed: int,
    signs: np.ndarray,
) -> Newton:
    most = 4 * packing.first_bin[-1]
    lefts, gains = np.empty(most, np.int64), np.empty(most, np.float32)
    starts = np.empty(len(packing.first_bin), np.int64)
    codes, keys = np.empty(256, np.uint8), np.empty(256, np.int32)
    return Newton(
        l2, dispersion, least_gradient, least_rows, columns, seed, signs, lefts, gains, starts, codes, keys
    )


@inner
def gradient(amount: int) -> float:
    return np.float32(np.int32(amount >> 32))


@inner
def hessian(amount: int) -> float:
    return np.float32(np.int32(amount))


@inner
def _fall(amount: int, l2: float) -> float:
    """Twice the fall in loss after a leaf's step."""
    return gradient(amount) * gradient(amount) / (hessian(amount) + l2)


@splits_by(Newton)
@inner
def _best_split(criterion: Newton, packing: Packing, leaf: Leaf, sides: np.ndarray) -> tuple[float, int]:
    """List the candidates of all attributes, then rate them in one loop that vectorises."""
    total = 0
    for code in range(packing.size[0]):
        total += leaf.histogram[code]
    row_hessian = (hessian(total) + 1) / leaf.size
    count, attributes, seed = np.int64(0), len(packing.byte), mix(criterion.seed, total)
    due = np.ceil(criterion.columns * attributes)
    for attribute in range(attributes):  # by selection sampling (Knuth's Algorithm S)
        criterion.starts[attribute] = count
        if uniform(seed, attribute) * (attributes - attribute) < due:
            bins = leaf.histogram[packing.first_bin[attribute] : packing.first_bin[attribute + 1]]
            count += _list(criterion, bins, packing.ordered[attribute], row_hessian, criterion.lefts[count:])
            due -= 1
    criterion.starts[-1] = count

    _rate(criterion, count, total, row_hessian)
    _charge_for_subsets(criterion, packing)
    _constrain(criterion, total)
    best = _highest(criterion.gains[:count])
    gain = best - _fall(total, np.float32(criterion.l2)) * (1 + 1e-6)
    if not gain > 0:
        return 0.0, 0
    winner, attribute = 0, 0
    while criterion.gains[np.uint64(winner)] != best:
        winner += 1
    while criterion.starts[attribute + 1] <= winner:
        attribute += 1
    bins = leaf.histogram[packing.first_bin[attribute] : packing.first_bin[attribute + 1]]
    larger = hessian(criterion.lefts[winner]) < hessian(total) / 2
    candidate = winner - criterion.starts[attribute]
    _mark(criterion, bins, packing.ordered[attribute], row_hessian, candidate, larger, sides)
    return gain, attribute


@inner
def _list(criterion: Newton, bins: np.ndarray, ordered: int, row_hessian: float, lefts: np.ndarray) -> int:
    """Write the left side of each of an attribute's candidates, and count them."""
    size, missing = len(bins), bins[0]
    if ordered:
        running = 0
        for code in range(size - 1):
            running += bins[code + 1]
            lefts[code] = running
        if missing == 0:
            return size - 1
        for code in range(size - 1):
            lefts[np.uint64(size - 1 + code)] = lefts[code] + missing
        return 2 * (size - 1)
    if size <= _FEW:  # candidate i has code c where bit c - 1 of i is set; the missing stay on the right
        lefts[0], count = 0, 1
        for code in range(1, size - (missing == 0)):
            for index in range(count):
                lefts[np.uint64(count + index)] = lefts[index] + bins[code]
            count *= 2
        return count
    codes, running = _in_order(criterion, bins, row_hessian), 0
    for index in range(len(codes)):
        running += bins[codes[index]]
        lefts[index] = running
    return len(codes)


@inner
def _mark(
    criterion: Newton,
    bins: np.ndarray,
    ordered: int,
    row_hessian: float,
    candidate: int,
    larger: int,
    sides: np.ndarray,
) -> None:
    """The sides of one candidate of `_list`. Categories that the leaf has not met go to the larger side."""
    size = len(bins)
    if ordered:
        for code in range(size):
            sides[code] = code > candidate % (size - 1) + 1
        sides[0] = candidate < size - 1 if bins[0] else larger
        return
    for code in range(size):
        sides[code] = 1 if bins[code] else larger
    if size <= _FEW:
        for code in range(1, size):
            if bins[code] and candidate >> (code - 1) & 1:
                sides[code] = 0
        return
    for code in _in_order(criterion, bins, row_hessian)[: candidate + 1]:
        sides[code] = 0


@view
def _in_order(criterion: Newton, bins: np.ndarray, row_hessian: float) -> np.ndarray:
    """The codes in the leaf, by their own best steps. The best subset is a run from one end (Fisher)."""
    count = 0
    for code in range(len(bins)):
        step = gradient(bins[code]) / (hessian(bins[code]) + np.float32(_PRIOR_ROWS * row_hessian))
        criterion.keys[np.uint64(count)] = sort_key(code, step)
        count += bins[code] != 0
    sort_codes(criterion.keys[:count], criterion.codes)
    return criterion.codes[:count]


@inner
def _rate(criterion: Newton, count: int, total: int, row_hessian: float) -> None:
    """Fill `gains`, with 0 where a side is too slight.

    Rows are not counted by bin, but judged by their hessians. Rows that the model is sure and wrong about
    have next to none, so a side's gradient counts too.
    """
    lefts, gains, l2 = criterion.lefts, criterion.gains, np.float32(criterion.l2)
    least = np.float32((criterion.least_rows - 0.5) * row_hessian)
    worth = np.float32(least / criterion.least_gradient)
    for index in range(count):
        left, right = lefts[index], total - lefts[index]
        gain = _fall(left, l2) + _fall(right, l2)
        gains[index] = (
            gain if (_size(left, worth) >= least) & (_size(right, worth) >= least) else np.float32(0)
        )


@inner
def _size(amount: int, worth: float) -> float:
    return hessian(amount) + worth * abs(gradient(amount))


@inner
def _charge_for_subsets(criterion: Newton, packing: Packing) -> None:
    for attribute in range(len(packing.byte)):
        if packing.size[attribute] > _FEW and not packing.ordered[attribute]:
            gains = criterion.gains[criterion.starts[attribute] : criterion.starts[attribute + 1]]
            for index in range(len(gains)):
                gains[index] -= np.float32(criterion.dispersion) * subset_cost(len(gains), index + 1, _FREE)


@inner
def _constrain(criterion: Newton, total: int) -> None:
    """Rule out the cuts whose steps go against their attribute's sign."""
    for attribute in range(len(criterion.signs)):
        sign = criterion.signs[attribute]
        for index in range(criterion.starts[attribute], criterion.starts[attribute + 1] if sign else 0):
            left, right = criterion.lefts[index], total - criterion.lefts[index]
            rise = gradient(left) / (hessian(left) + criterion.l2) - gradient(right) / (
                hessian(right) + criterion.l2
            )
            criterion.gains[index] *= sign * rise > 0


@inner
def _highest(gains: np.ndarray) -> float:
    """At least 0. Such floats compare as their bits do, which LLVM can vectorise."""
    best: Any = np.int32(0)
    for index in range(len(gains)):
        best = max(best, np.float32(gains[index]).view(np.int32))
    return np.int32(best).view(np.float32)
