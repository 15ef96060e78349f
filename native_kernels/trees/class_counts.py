"""Class counts by code, for one attribute in one leaf: from the leaf's histogram, or else from its rows.

Without a histogram the work follows the rows, and not the codes and classes that the leaf might have held.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import allocating, inlined, inner
from native_kernels.runtime.simd import LANES, flag_bits, lowest_bit
from native_kernels.trees.grower import Leaf
from native_kernels.trees.histogram import Sample


class ClassCounts(NamedTuple):
    sample: Sample
    labels: np.ndarray
    counted: int  # see Limits
    totals: np.ndarray  # [lane] of the leaf
    lanes: np.ndarray  # [place in the leaf] the classes that a leaf has are its lanes, from 0
    amounts: np.ndarray  # [place in the leaf]
    codes: np.ndarray
    weights: np.ndarray
    lane_of_class: np.ndarray  # counted from 1. This and the next two hold zeros between uses
    bins: np.ndarray
    met: np.ndarray  # [code]


class View(NamedTuple):
    bins: np.ndarray  # [code * lanes + lane]
    codes: np.ndarray  # those that the leaf has met, ascending
    weights: np.ndarray  # [code], for those
    lanes: int
    weight: int  # of the whole leaf


@allocating
def new_tally(sample: Sample, labels: np.ndarray, classes: int, counted: int) -> ClassCounts:
    def longs(count: int) -> np.ndarray:
        return np.zeros(count, np.int64)

    most, codes, met = min(counted, len(labels)), np.zeros(256, np.uint8), np.zeros(256, np.uint8)
    of_leaf = longs(classes), longs(most), longs(most), codes, longs(256)
    return ClassCounts(sample, labels, counted, *of_leaf, longs(classes), longs(256 * classes), met)


@inlined
def open_leaf(tally: ClassCounts, packing: Packing, leaf: Leaf) -> tuple[int, int]:
    """Fill `totals`. Returns the lanes and the leaf's weight, or a weight of 0 if it has one class."""
    lanes, totals = len(tally.totals), tally.totals
    if len(leaf.rows) < tally.counted:
        lanes = _gather(tally, leaf.rows)
    else:
        for lane in range(lanes):
            totals[lane] = 0
            for code in range(np.int64(packing.size[0])):
                totals[lane] += leaf.histogram[np.uint64(code * lanes + lane)]
    weight, heaviest = 0, 0
    for lane in range(lanes):
        weight, heaviest = weight + totals[lane], max(heaviest, totals[lane])
    return lanes, weight if heaviest < weight else 0


@inlined
def _gather(tally: ClassCounts, rows: np.ndarray) -> int:
    lanes, lane_of_class = 0, tally.lane_of_class
    for place in range(len(rows)):
        label, amount = tally.labels[rows[place]], tally.sample.amounts[rows[place]]
        if lane_of_class[label] == 0:
            tally.totals[lanes], lane_of_class[label], lanes = 0, lanes + 1, lanes + 1
        lane = lane_of_class[label] - 1
        tally.lanes[place], tally.amounts[place] = lane, amount
        tally.totals[np.uint64(lane)] += amount
    for label in range(len(lane_of_class)):
        lane_of_class[label] = 0
    return lanes


@inlined
def open_view(
    tally: ClassCounts, packing: Packing, leaf: Leaf, attribute: int, lanes: int, weight: int
) -> View:
    """It holds until `close_view`, which must come before the next."""
    size, count = np.int64(packing.size[attribute]), 0
    if len(leaf.rows) >= tally.counted:
        bins = leaf.histogram[packing.first_bin[attribute] * lanes :]
        for code in range(size):
            tally.weights[code] = _sum_lanes(bins, code, lanes)
            tally.codes[np.uint64(count)] = code
            count += tally.weights[code] != 0
        return View(bins, tally.codes[:count], tally.weights, lanes, weight)
    byte, packed = packing.byte[attribute], tally.sample.packed
    for place in range(len(leaf.rows)):
        own = packing.code[np.uint64(attribute), packed[leaf.rows[place], byte]]
        tally.bins[np.uint64(np.int64(own) * lanes + tally.lanes[place])] += tally.amounts[place]
        tally.met[own] = 1
    for first in range(0, size, LANES):
        bits = flag_bits(tally.met, first)
        while bits:
            found, bits = np.uint64(first) + lowest_bit(bits), bits & (bits - np.uint64(1))
            tally.codes[np.uint64(count)], tally.weights[found] = found, _sum_lanes(tally.bins, found, lanes)
            count += 1
    return View(tally.bins, tally.codes[:count], tally.weights, lanes, weight)


@inner
def _sum_lanes(bins: np.ndarray, code: int, lanes: int) -> int:
    start = np.int64(code) * lanes
    total = bins[np.uint64(start)] + bins[np.uint64(start + 1)]  # a leaf that is worth splitting has two
    for lane in range(2, lanes):
        total += bins[np.uint64(start + lane)]
    return total


@inlined
def close_view(tally: ClassCounts, leaf: Leaf, view: View) -> None:
    if len(leaf.rows) < tally.counted:
        for code in view.codes:
            start = np.int64(code) * view.lanes
            tally.met[code] = tally.bins[np.uint64(start)] = tally.bins[np.uint64(start + 1)] = 0
            for lane in range(2, view.lanes):
                tally.bins[np.uint64(start + lane)] = 0
