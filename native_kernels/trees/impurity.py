"""The criteria of classification trees. A channel is a class, and an amount is a row's weight."""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.elementary import log
from native_kernels.runtime.hashing import mix
from native_kernels.runtime.jit import allocating, inlined, inner
from native_kernels.runtime.simd import lowest_bit
from native_kernels.trees.class_counts import ClassCounts, View, close_view, open_leaf, open_view
from native_kernels.trees.grower import Leaf, splits_by
from native_kernels.trees.histogram import every_row
from native_kernels.trees.subsets import sort_codes, sort_key, subset_cost

GINI, ENTROPY, SEPARABILITY = 0, 1, 2
_FEW = 8  # up to so many categories, every subset is tried
_FREE = 8  # tries of a subset that cost nothing; a number's cuts are so alike that they count as few


class Rule(NamedTuple):
    measure: int  # ENTROPY gives each category a branch; the others split them in two
    unit: int  # the amount that stands for one row
    least: int  # the lightest side of a split
    tries: int  # attributes that a leaf draws at random, of those that vary in it; 0 for all, in order
    random_cuts: int  # 1 to try one cut of each attribute, at random
    seed: int


class Impurity(NamedTuple):
    rule: Rule
    counts: ClassCounts
    entropies: np.ndarray  # [n] n log n, for small n
    attributes: np.ndarray  # the rest is scratch space
    drawn: np.ndarray  # [1] how many random numbers have been used
    left: np.ndarray  # [channel]
    keys: np.ndarray  # see sort_key


@allocating
def impurity(rule: Rule, counts: ClassCounts, attributes: int) -> Impurity:
    entropies = np.zeros(len(counts.labels) + 1 if rule.measure == ENTROPY else 1)
    for count in range(1, len(entropies)):
        entropies[count] = count * log(np.float64(count))
    drawn, left = np.zeros(1, np.int64), np.zeros(len(counts.totals), np.int64)
    return Impurity(rule, counts, entropies, every_row(attributes), drawn, left, np.zeros(256, np.int32))


@splits_by(Impurity)
@inner
def _best_split(criterion: Impurity, packing: Packing, leaf: Leaf, sides: np.ndarray) -> tuple[float, int]:
    """A split that gains nothing is still made, since its children may gain, as with exclusive or.

    So in place of a gain it gives the leaf's weight, and heavy leaves are split first.
    """
    rule, counts, parent = criterion.rule, criterion.counts, leaf.parent_attribute
    channels, weight = open_leaf(counts, packing, leaf)
    if weight == 0:
        return 0.0, 0
    if rule.measure == ENTROPY and parent >= 0 and not packing.ordered[parent]:
        view = open_view(counts, packing, leaf, parent, channels, weight)
        close_view(counts, leaf, view)
        if len(view.codes) > 1:  # a branch for each category is built by halving them until each is alone
            _mark(view.codes, len(view.codes) // 2, 0, sides)
            return np.float64(weight), parent

    best, winner, tried, attributes = -np.inf, 0, 0, criterion.attributes
    for index in range(len(attributes)):
        if rule.tries:
            if tried >= rule.tries and best > -np.inf:
                break
            _draw_into(criterion, attributes, index)
        attribute = np.int64(attributes[index])
        view = open_view(counts, packing, leaf, attribute, channels, weight)
        if len(view.codes) > 1:
            tried += 1
            merit = _best_of(criterion, packing, attribute, view, leaf.size, best, sides)
            if merit > best:
                best, winner = merit, attribute
        close_view(counts, leaf, view)
    return (np.float64(weight) if best > -np.inf else 0.0), winner


@inlined
def _best_of(
    criterion: Impurity,
    packing: Packing,
    attribute: int,
    view: View,
    rows: int,
    best: float,
    sides: np.ndarray,
) -> float:
    """The merit of an attribute's best split, if it beats `best`. Only then is `sides` set."""
    if criterion.rule.random_cuts:
        return _random_cut(criterion, view, packing.ordered[attribute], best, sides)
    if packing.ordered[attribute]:
        return _best_threshold(criterion, view, best, sides)
    if criterion.rule.measure == ENTROPY:
        return _branches(criterion, view, packing.size[attribute], best, sides)
    if len(view.codes) <= _FEW:
        return _best_subset(criterion, view, best, sides)
    return _best_run(criterion, view, view.weight / rows, best, sides)


@inlined
def _draw(criterion: Impurity, count: int) -> int:
    criterion.drawn[0] += 1
    return np.int64(mix(criterion.rule.seed, criterion.drawn[0]) >> np.uint64(32)) * count >> 32


@inlined
def _draw_into(criterion: Impurity, items: np.ndarray, index: int) -> None:
    """One step of a shuffle."""
    other = index + _draw(criterion, len(items) - index)
    items[index], items[other] = items[other], items[index]


@inlined
def _entropy(criterion: Impurity, amount: int) -> float:
    if amount < len(criterion.entropies):
        return criterion.entropies[np.uint64(amount)]
    return amount * log(np.float64(amount))


@inlined
def _shift(criterion: Impurity, view: View, code: int, sign: int, before: int) -> tuple[float, int]:
    """Move a code to the left (+1) or back (-1). Returns the split's merit and the weight on the left.

    The merit is the separability, or else the sides' weights times their impurities, negated.
    """
    rule, start, totals = criterion.rule, np.int64(code) * view.channels, criterion.counts.totals
    one = other = 0.0
    for channel in range(view.channels):
        left = (criterion.left[channel] if before else 0) + sign * view.bins[np.uint64(start + channel)]
        criterion.left[channel], right = left, totals[channel] - left
        if rule.measure == GINI:
            one, other = one + np.float64(left) * left, other + np.float64(right) * right
        elif rule.measure == ENTROPY:
            one, other = one + _entropy(criterion, left), other + _entropy(criterion, right)
        else:
            one, other = one + np.float64(left) * right, other + min(left, right)
    weight = before + sign * view.weights[code]
    rest = view.weight - weight
    if min(weight, rest) < rule.least:
        return -np.inf, weight
    if rule.measure == GINI:
        return one / weight + other / rest, weight
    if rule.measure == ENTROPY:
        return (one - _entropy(criterion, weight)) + (other - _entropy(criterion, rest)), weight
    return 2 * (np.float64(weight) * rest - one) - rule.unit * other, weight


@inlined
def _random_cut(criterion: Impurity, view: View, ordered: int, best: float, sides: np.ndarray) -> float:
    codes, cut, last = view.codes, 0, 0
    if ordered:
        last = np.int64(codes[0]) + _draw(criterion, np.int64(codes[-1]) - np.int64(codes[0]))
        while codes[cut] <= last:
            cut += 1
    else:
        cut = 1 + _draw(criterion, len(codes) - 1)
        for index in range(cut):
            _draw_into(criterion, codes, index)
    weight = 0
    for channel in range(view.channels):
        left = 0
        for index in range(1, cut):
            left += view.bins[np.uint64(np.int64(codes[index]) * view.channels + channel)]
        criterion.left[channel], weight = left, weight + left
    merit, weight = _shift(criterion, view, codes[0], 1, weight)
    if merit > best:
        _mark(codes, cut, 2 * weight < view.weight, sides)
        for code in range(1, 256 if ordered else 0):
            sides[code] = code > last
    return merit


@inlined
def _best_cut(criterion: Impurity, view: View, row_weight: float) -> tuple[float, int, int]:
    """The best merit among cuts of the codes as they stand, the codes on its left, and the heavier side.

    A cut of categories pays for its choice. `row_weight` is 0 where the codes have an order of their own.
    """
    best, cut, heavier, weight = -np.inf, 0, 0, 0
    for index in range(len(view.codes) - 1):
        merit, weight = _shift(criterion, view, view.codes[index], 1, weight)
        if row_weight and merit > best:
            cost = subset_cost(len(view.codes), index + 1, _FREE)
            merit -= row_weight * _by_luck(
                criterion, view, cost, weight * (1 - weight / view.weight) / row_weight
            )
        if merit > best:
            best, cut, heavier = merit, index + 1, 2 * weight < view.weight
    return best, cut, heavier


@inner
def _mark(codes: np.ndarray, cut: int, unmet: int, sides: np.ndarray) -> None:
    for code in range(256):
        sides[code] = unmet
    for index in range(len(codes)):
        sides[codes[index]] = index >= cut


@inlined
def _best_threshold(criterion: Impurity, view: View, best: float, sides: np.ndarray) -> float:
    codes = view.codes
    has_missing = codes[0] == 0
    for missing_side in range(1 + has_missing):
        if missing_side:
            for index in range(len(codes) - 1):
                codes[index], codes[index + 1] = codes[index + 1], codes[index]
        merit, cut, heavier = _best_cut(criterion, view, 0.0)
        if merit > best:
            best, below, above = merit, codes[cut - 1], codes[cut]
            last = 0 if below == 0 else 255 if above == 0 else (below + above) // 2
            for code in range(256):
                sides[code] = code > last
            sides[0] = missing_side if has_missing else heavier
    return best


@inlined
def _branches(criterion: Impurity, view: View, size: int, best: float, sides: np.ndarray) -> float:
    """The first step parts the unmet codes from the rest: their leaf is empty, and answers as its parent."""
    merit, heavy = 0.0, 0
    for code in view.codes:
        start = np.int64(code) * view.channels
        purity = 0.0
        for amount in view.bins[start : start + view.channels]:
            purity += _entropy(criterion, amount)
        merit += purity - _entropy(criterion, view.weights[code])
        heavy += view.weights[code] >= criterion.rule.least
    if heavy < 2 or merit <= best:
        return best
    _mark(view.codes, len(view.codes) if len(view.codes) < size else len(view.codes) // 2, 1, sides)
    return merit


@inlined
def _best_subset(criterion: Impurity, view: View, best: float, sides: np.ndarray) -> float:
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


@inlined
def _by_luck(criterion: Impurity, view: View, deviance: float, rows: float) -> float:
    """The merit that noise gives a side of so many rows, with the luck that `deviance` measures.

    A few rows of a rare class come together more often than their variance suggests (Cornish and Fisher).
    """
    squares = cubes = 0.0
    for channel in range(view.channels):
        share = criterion.counts.totals[channel] / view.weight
        squares, cubes = squares + share * share, cubes + share * share * share
    variance = max(squares - 2 * cubes + squares * squares, 0.0) / max(1 - squares, 1e-12)
    skew = np.sqrt(max(1 - 2 * variance, 0.0) * 2 / max(rows, 0.5))
    gini = (np.sqrt(variance * deviance) + skew * deviance / 6) ** 2
    return gini if criterion.rule.measure == GINI else gini * view.weight / 2


@inlined
def _best_run(criterion: Impurity, view: View, row_weight: float, best: float, sides: np.ndarray) -> float:
    """Cut the categories in order of one class's share: exact for two classes (Breiman), else a heuristic."""
    tries = 1 if view.channels == 2 else _FEW  # with many classes, only some of the heavier ones are tried
    for channel in range(view.channels):
        if tries == 0 or (
            view.channels > _FEW and criterion.counts.totals[channel] * view.channels < view.weight
        ):
            continue
        tries -= 1
        for index, code in enumerate(view.codes):
            own = view.bins[np.int64(code) * view.channels + channel]
            criterion.keys[index] = sort_key(code, own / (view.weights[code] - own))  # the odds
        sort_codes(criterion.keys[: len(view.codes)], view.codes)
        merit, cut, heavier = _best_cut(criterion, view, row_weight)
        if merit > best:
            best = merit
            _mark(view.codes, cut, heavier, sides)
    return best
