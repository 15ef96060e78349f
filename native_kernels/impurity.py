"""The criteria of classification trees. A lane is a class, and an amount is a row's weight."""

from typing import NamedTuple

import numpy as np
from numba.extending import overload

from native_kernels.elementary import log
from native_kernels.grower import Leaf, choose_split, sort_codes
from native_kernels.jit import allocating, inner
from native_kernels.packing import Packing
from native_kernels.simd import lowest_bit

GINI, ENTROPY = 0, 1
_FEW = 8  # up to so many categories, every subset is tried
_ALWAYS = 1e-300  # a gain that is just enough to be split on


class Impurity(NamedTuple):
    measure: int  # GINI splits categories in two; ENTROPY gives each a branch
    least: int  # the lightest side of a split
    totals: np.ndarray  # the rest is room to work: [lane]
    left: np.ndarray  # [lane]
    codes: np.ndarray  # the codes met in the leaf
    weights: np.ndarray  # [code]
    keys: np.ndarray  # [code]


@allocating
def impurity(measure: int, least: int, classes: int) -> Impurity:
    totals, left, weights = np.empty(classes, np.int64), np.empty(classes, np.int64), np.empty(256, np.int64)
    return Impurity(measure, least, totals, left, np.empty(256, np.uint8), weights, np.empty(256))


@overload(choose_split, jit_options={"_nrt": False})
def _choose(criterion, packing, leaf, sides):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    if criterion.instance_class is Impurity:
        return lambda criterion, packing, leaf, sides: _best_split(criterion, packing, leaf, sides)
    return None


class _View(NamedTuple):
    """One attribute in one leaf."""

    bins: np.ndarray  # [code * lanes + lane]
    codes: np.ndarray  # those that the leaf has met, ascending
    lanes: int
    weight: int  # of the whole leaf


@inner
def _best_split(criterion: Impurity, packing: Packing, leaf: Leaf, sides: np.ndarray) -> tuple[float, int]:
    weight = _sum_lanes(criterion.totals, leaf, packing.size[0]) if leaf.lanes > 1 else 0
    if weight == 0:
        return 0.0, 0
    parent = leaf.parent_attribute
    if criterion.measure == ENTROPY and parent >= 0 and not packing.ordered[parent]:
        view = _view(criterion, packing, leaf, parent, weight)
        if len(view.codes) > 1:  # a branch for each category is built by halving them until each is alone
            _mark(view.codes, len(view.codes) // 2, 0, sides)
            return 1.0, parent

    best, winner = -np.inf, 0
    for attribute in range(len(packing.byte)):
        view = _view(criterion, packing, leaf, attribute, weight)
        if len(view.codes) < 2:
            continue
        if packing.ordered[attribute]:
            merit = _best_threshold(criterion, view, best, sides)
        elif criterion.measure == ENTROPY:
            merit = _branches(criterion, view, packing.size[attribute], best, sides)
        elif len(view.codes) <= _FEW:
            merit = _best_subset(criterion, view, best, sides)
        else:
            merit = _best_run(criterion, view, best, sides)
        if merit > best:
            best, winner = merit, attribute
    # A split that gains nothing is still made, since its children may gain, as with exclusive or.
    unsplit = _purity(criterion.measure, criterion.totals[: leaf.lanes], weight)
    return (max(best - unsplit, _ALWAYS) if best > -np.inf else 0.0), winner


@inner
def _sum_lanes(totals: np.ndarray, leaf: Leaf, codes: int) -> int:
    """Fill `totals`, and return the leaf's weight, or 0 if it has one class."""
    weight, heaviest = 0, 0
    for lane in range(leaf.lanes):
        total = 0
        for code in range(codes):
            total += leaf.histogram[np.uint64(np.int64(code) * leaf.lanes + lane)]
        totals[lane], weight, heaviest = total, weight + total, max(heaviest, total)
    return weight if heaviest < weight else 0


@inner
def _view(criterion: Impurity, packing: Packing, leaf: Leaf, attribute: int, weight: int) -> _View:
    lanes, size, weights = leaf.lanes, np.int64(packing.size[attribute]), criterion.weights
    bins = leaf.histogram[packing.first_bin[attribute] * lanes :]
    if lanes == 2:  # by far the most common, and a fixed stride vectorises
        for code in range(size):
            weights[code] = bins[2 * code] + bins[2 * code + 1]
    else:
        for code in range(size):
            total = 0
            for lane in range(lanes):
                total += bins[np.uint64(code * lanes + lane)]
            weights[code] = total
    count = 0
    for code in range(size):
        criterion.codes[np.uint64(count)] = code
        count += weights[code] != 0
    return _View(bins, criterion.codes[:count], lanes, weight)


@inner
def _term(measure: int, amount: int) -> float:
    size = np.float64(amount)
    if measure == GINI:
        return size * size
    return size * log(size) if amount else 0.0


@inner
def _finish(measure: int, terms: float, weight: int) -> float:
    """A side's weight times its impurity, negated, up to a constant that all splits share."""
    return terms / weight if measure == GINI else terms - _term(measure, weight)


@inner
def _purity(measure: int, amounts: np.ndarray, weight: int) -> float:
    terms = 0.0
    for amount in amounts:
        terms += _term(measure, amount)
    return _finish(measure, terms, weight)


@inner
def _shift(criterion: Impurity, view: _View, code: int, sign: int, before: int) -> tuple[float, int]:
    """Move a code to the left (+1) or back (-1). Returns the split's merit and the weight on the left."""
    measure, start = criterion.measure, np.int64(code) * view.lanes
    left_terms = right_terms = 0.0
    for lane in range(view.lanes):
        left = (criterion.left[lane] if before else 0) + sign * view.bins[np.uint64(start + lane)]
        criterion.left[lane] = left
        left_terms += _term(measure, left)
        right_terms += _term(measure, criterion.totals[lane] - left)
    weight = before + sign * criterion.weights[code]
    if min(weight, view.weight - weight) < criterion.least:
        return -np.inf, weight
    return _finish(measure, left_terms, weight) + _finish(measure, right_terms, view.weight - weight), weight


@inner
def _best_cut(criterion: Impurity, view: _View) -> tuple[float, int, int]:
    """The best merit among cuts of the codes as they stand, the codes on its left, and the heavier side."""
    best, cut, heavier, weight = -np.inf, 0, 0, 0
    for index in range(len(view.codes) - 1):
        merit, weight = _shift(criterion, view, view.codes[index], 1, weight)
        if merit > best:
            best, cut, heavier = merit, index + 1, 2 * weight < view.weight
    return best, cut, heavier


@inner
def _mark(codes: np.ndarray, cut: int, unmet: int, sides: np.ndarray) -> None:
    for code in range(256):
        sides[code] = unmet
    for index in range(len(codes)):
        sides[codes[index]] = index >= cut


@inner
def _best_threshold(criterion: Impurity, view: _View, best: float, sides: np.ndarray) -> float:
    """This and the next three set `sides` only where they beat `best`."""
    codes = view.codes
    has_missing = codes[0] == 0
    for missing_side in range(1 + has_missing):
        if missing_side:
            for index in range(len(codes) - 1):
                codes[index], codes[index + 1] = codes[index + 1], codes[index]
        merit, cut, heavier = _best_cut(criterion, view)
        if merit > best:
            best, below, above = merit, codes[cut - 1], codes[cut]
            last = 0 if below == 0 else 255 if above == 0 else (below + above) // 2
            for code in range(256):
                sides[code] = code > last
            sides[0] = missing_side if has_missing else heavier
    return best


@inner
def _branches(criterion: Impurity, view: _View, size: int, best: float, sides: np.ndarray) -> float:
    """The first step parts the unmet codes from the rest: their leaf is empty, and answers as its parent."""
    merit, heavy = 0.0, 0
    for code in view.codes:
        start = np.int64(code) * view.lanes
        merit += _purity(criterion.measure, view.bins[start : start + view.lanes], criterion.weights[code])
        heavy += criterion.weights[code] >= criterion.least
    if heavy < 2 or merit <= best:
        return best
    _mark(view.codes, len(view.codes) if len(view.codes) < size else len(view.codes) // 2, 1, sides)
    return merit


@inner
def _best_subset(criterion: Impurity, view: _View, best: float, sides: np.ndarray) -> float:
    """Go through all subsets in Gray code, so that each differs from the last by one category."""
    subset, weight = 0, 0
    for step in range(1, 1 << (len(view.codes) - 1)):
        index = np.int64(lowest_bit(np.uint64(step)))
        subset ^= 1 << index
        merit, weight = _shift(criterion, view, view.codes[index], 1 if subset >> index & 1 else -1, weight)
        if merit > best:
            best = merit
            _mark(view.codes, 0, 2 * weight < view.weight, sides)
            for index in range(len(view.codes)):
                sides[view.codes[index]] = 1 - (subset >> index & 1)
    return best


@inner
def _best_run(criterion: Impurity, view: _View, best: float, sides: np.ndarray) -> float:
    """Cut the categories in order of one class's share: exact for two classes (Breiman), else a heuristic."""
    tries = 1 if view.lanes == 2 else _FEW  # with many classes, only some of the heavier ones are tried
    for lane in range(view.lanes):
        if tries == 0 or (view.lanes > _FEW and criterion.totals[lane] * view.lanes < view.weight):
            continue
        tries -= 1
        for code in view.codes:
            criterion.keys[code] = view.bins[np.int64(code) * view.lanes + lane] / criterion.weights[code]
        sort_codes(view.codes, criterion.keys)
        merit, cut, heavier = _best_cut(criterion, view)
        if merit > best:
            best = merit
            _mark(view.codes, cut, heavier, sides)
    return best
