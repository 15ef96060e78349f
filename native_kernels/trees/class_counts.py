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
    totals: np.ndarray  # [channel] of the leaf
    channels: np.ndarray  # [place in the leaf] the classes that a leaf has are its channels, from 0
    amounts: np.ndarray  # [place in the leaf]
    codes: np.ndarray
    weights: np.ndarray
    channel_of_class: np.ndarray  # counted from 1. This and the next two hold zeros between uses
    bins: np.ndarray
    met: np.ndarray  # [code]


class View(NamedTuple):
    bins: np.ndarray  # [code * channels + channel]
    codes: np.ndarray  # those that the leaf has met, ascending
    weights: np.ndarray  # [code], for those
    channels: int
    weight: int  # of the whole leaf


@allocating
def new_class_counts(sample: Sample, labels: np.ndarray, classes: int, counted: int) -> ClassCounts:
    def longs(count: int) -> np.ndarray:
        return np.zeros(count, np.int64)

    most, codes, met = min(counted, len(labels)), np.zeros(256, np.uint8), np.zeros(256, np.uint8)
    of_leaf = longs(classes), longs(most), longs(most), codes, longs(256)
    return ClassCounts(sample, labels, counted, *of_leaf, longs(classes), longs(256 * classes), met)


@inlined
def open_leaf(counts: ClassCounts, packing: Packing, leaf: Leaf) -> tuple[int, int]:
    """Fill `totals`. Returns the channels and the leaf's weight, or a weight of 0 if it has one class."""
    channels, totals = len(counts.totals), counts.totals
    if leaf.size < counts.counted:
        channels = _gather(counts, leaf.rows)
    else:
        for channel in range(channels):
            totals[channel] = 0
            for code in range(np.int64(packing.size[0])):
                totals[channel] += leaf.histogram[np.uint64(code * channels + channel)]
    weight, heaviest = 0, 0
    for channel in range(channels):
        weight, heaviest = weight + totals[channel], max(heaviest, totals[channel])
    return channels, weight if heaviest < weight else 0


@inlined
def _gather(counts: ClassCounts, rows: np.ndarray) -> int:
    channels, channel_of_class = 0, counts.channel_of_class
    for place in range(len(rows)):
        label, amount = counts.labels[rows[place]], counts.sample.amounts[rows[place]]
        if channel_of_class[label] == 0:
            counts.totals[channels], channel_of_class[label], channels = 0, channels + 1, channels + 1
        channel = channel_of_class[label] - 1
        counts.channels[place], counts.amounts[place] = channel, amount
        counts.totals[np.uint64(channel)] += amount
    for label in range(len(channel_of_class)):
        channel_of_class[label] = 0
    return channels


@inlined
def open_view(
    counts: ClassCounts, packing: Packing, leaf: Leaf, attribute: int, channels: int, weight: int
) -> View:
    """It holds until `close_view`, which must come before the next."""
    size, count = np.int64(packing.size[attribute]), 0
    if leaf.size >= counts.counted:
        bins = leaf.histogram[packing.first_bin[attribute] * channels :]
        for code in range(size):
            counts.weights[code] = _sum_channels(bins, code, channels)
            counts.codes[np.uint64(count)] = code
            count += counts.weights[code] != 0
        return View(bins, counts.codes[:count], counts.weights, channels, weight)
    byte, packed = packing.byte[attribute], counts.sample.packed
    for place in range(len(leaf.rows)):
        own = packing.code[np.uint64(attribute), packed[leaf.rows[place], byte]]
        counts.bins[np.uint64(np.int64(own) * channels + counts.channels[place])] += counts.amounts[place]
        counts.met[own] = 1
    for first in range(0, size, LANES):
        bits = flag_bits(counts.met, first)
        while bits:
            found, bits = np.uint64(first) + lowest_bit(bits), bits & (bits - np.uint64(1))
            counts.codes[np.uint64(count)], counts.weights[found] = (
                found,
                _sum_channels(counts.bins, found, channels),
            )
            count += 1
    return View(counts.bins, counts.codes[:count], counts.weights, channels, weight)


@inner
def _sum_channels(bins: np.ndarray, code: int, channels: int) -> int:
    start = np.int64(code) * channels
    total = bins[np.uint64(start)] + bins[np.uint64(start + 1)]  # a leaf that is worth splitting has two
    for channel in range(2, channels):
        total += bins[np.uint64(start + channel)]
    return total


@inlined
def close_view(counts: ClassCounts, leaf: Leaf, view: View) -> None:
    if leaf.size < counts.counted:
        for code in view.codes:
            start = np.int64(code) * view.channels
            counts.met[code] = counts.bins[np.uint64(start)] = counts.bins[np.uint64(start + 1)] = 0
            for channel in range(2, view.channels):
                counts.bins[np.uint64(start + channel)] = 0
