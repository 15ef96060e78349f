"""The k nearest rows by brute force, for LANES queries at once.

A distance is a sum of table entries for the codes, as in `nearest`, and of differences for the numbers.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.distances.nearest import Metric, lay_out
from native_kernels.packing import Packing
from native_kernels.runtime.jit import inner, kernel
from native_kernels.runtime.lanes import below, every, load, magnitude, store
from native_kernels.runtime.simd import LANES, lowest_bit


class Known(NamedTuple):
    packed: np.ndarray  # [row, byte]; it has no bytes where there are only numbers
    numbers: np.ndarray  # float32 [row, number]
    squared: bool  # whether the numbers' differences are squared


@kernel
def nearest(
    packing: Packing, metric: Metric, known: Known, packed: np.ndarray, tiles: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """[query, count] places and distances, the nearest first and the earliest of equals.

    The queries' numbers come as tiles. There must be at least `count` known rows, at finite distances.
    """
    places = np.zeros((len(tiles) * LANES, count), np.int32)
    distances = np.full((len(tiles) * LANES, count), np.inf, np.float32)
    by_code = np.zeros((packing.first_bin[-1], LANES), np.float32)
    by_value = np.empty((packing.first_value[-1], LANES), np.float32)
    scratch = np.empty((2, LANES), np.float32)
    for index in range(len(tiles)):
        block = slice(index * LANES, (index + 1) * LANES)
        if packed.shape[1]:
            lay_out(packing, metric, packed[block], by_code, by_value)
        scratch[1] = 0
        scratch[1, : len(packed[block])] = np.inf
        _scan(packing.first_value, by_value, tiles[index], known, scratch, places[block], distances[block])
    return places[: len(packed)], distances[: len(packed)]


@inner
def _scan(
    firsts: np.ndarray,
    table: np.ndarray,
    tile: np.ndarray,
    known: Known,
    scratch: np.ndarray,
    places: np.ndarray,
    distances: np.ndarray,
) -> None:
    """`scratch` holds each query's distance from the row at hand, and the distance that a row must beat."""
    packed, numbers, squared = known
    for place in range(len(packed)):
        total = every(0)
        for byte in range(packed.shape[1]):
            total += load(table, firsts[byte] + packed[place, byte])
        for column in range(numbers.shape[1]):
            gap = load(tile, column) - every(numbers[place, column])
            total += gap * gap if squared else magnitude(gap)
        nearer = below(total, load(scratch, 1))
        if nearer:
            store(scratch, 0, total)
        while nearer:
            query = lowest_bit(nearer)
            nearer &= nearer - np.uint64(1)
            scratch[1, query] = _insert(places[query], distances[query], place, scratch[0, query])


@inner
def _insert(places: np.ndarray, distances: np.ndarray, place: int, distance: float) -> float:
    """Into sorted lists, whose last entry drops out. Returns the new last distance."""
    at = len(places) - 1
    while at > 0 and distances[at - 1] > distance:
        places[at], distances[at] = places[at - 1], distances[at - 1]
        at -= 1
    places[at], distances[at] = place, distance
    return distances[len(places) - 1]
