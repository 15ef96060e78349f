"""Nearest exemplars, where a distance is a sum over attributes of a table entry for the two codes.

A block of queries is laid across the lanes of one table, so an exemplar is set against all of them by one
vector addition for each of its bytes.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import allocating, inner, kernel
from native_kernels.runtime.simd import FLOATS, keep_nearer
from native_kernels.tables import spread


class Metric(NamedTuple):
    group: np.ndarray  # [bin] uint32, the code's group, counted within its attribute
    row: np.ndarray  # [bin] uint32, where that group's row of distances starts
    distances: np.ndarray  # float32: a square matrix over groups for each attribute, end to end


class Exemplars(NamedTuple):
    packed: np.ndarray
    labels: np.ndarray  # int32
    factors: np.ndarray  # float32, by which the distances to each are multiplied


class _Block(NamedTuple):
    by_code: np.ndarray  # [bin, query]
    by_value: np.ndarray  # [byte value, query]
    distances: np.ndarray  # [class, query] to the nearest exemplar of the class
    places: np.ndarray  # [class, query] that exemplar


@allocating
def _block(packing: Packing, classes: int) -> _Block:
    by_code = np.zeros((packing.first_bin[-1], FLOATS), np.float32)
    by_value = np.empty((packing.first_value[-1], FLOATS), np.float32)
    return _Block(
        by_code, by_value, np.empty((classes, FLOATS), np.float32), np.empty((classes, FLOATS), np.int32)
    )


@inner
def lay_out(
    packing: Packing, metric: Metric, queries: np.ndarray, by_code: np.ndarray, by_value: np.ndarray
) -> None:
    """Fill the [byte value, query] table of what each byte adds to the distance from each query."""
    for attribute in range(len(packing.byte)):
        first, last = packing.first_bin[attribute], packing.first_bin[attribute + 1]
        for query in range(len(queries)):
            row = metric.row[first + packing.code[attribute, queries[query, packing.byte[attribute]]]]
            for bin in range(first, last):
                by_code[bin, query] = metric.distances[row + metric.group[bin]]
    spread(packing, by_code, by_value)


@inner
def _scan(
    packing: Packing, metric: Metric, exemplars: Exemplars, count: int, queries: np.ndarray, block: _Block
) -> None:
    """Set up to FLOATS queries against the first `count` exemplars. Of equals, the earliest wins."""
    lay_out(packing, metric, queries, block.by_code, block.by_value)
    for label in range(len(block.distances)):
        for query in range(FLOATS):
            block.distances[label, query], block.places[label, query] = np.inf, -1
    for place in range(count):
        label = np.uint32(exemplars.labels[place])
        values, best, places = exemplars.packed[place], block.distances[label], block.places[label]
        keep_nearer(
            block.by_value, packing.first_value, values, best, places, exemplars.factors[place], place
        )


@kernel
def nearest_of_each_class(
    packing: Packing, metric: Metric, exemplars: Exemplars, classes: int, packed: np.ndarray
) -> np.ndarray:
    """[row, class] distances, infinite for a class with no exemplar."""
    block, distances = _block(packing, classes), np.empty((len(packed), classes), np.float32)
    for start in range(0, len(packed), FLOATS):
        queries = packed[start : start + FLOATS]
        _scan(packing, metric, exemplars, len(exemplars.labels), queries, block)
        for query in range(len(queries)):
            for label in range(classes):
                distances[start + query, label] = block.distances[label, query]
    return distances


@kernel
def learn_factors(
    packing: Packing,
    metric: Metric,
    exemplars: Exemplars,
    counts: np.ndarray,
    uses: np.ndarray,
    distances: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Rows `first` to `last` each use the nearest earlier exemplar, whose factor is uses over right uses.

    `uses` is [exemplar, 2], used and right. `distances` gets each row's [row, class] view of the
    exemplars before its block.
    """
    block, used = _block(packing, distances.shape[1]), np.empty(FLOATS, np.int64)
    for start in range(first, last, FLOATS):
        queries = exemplars.packed[start : min(start + FLOATS, last)]
        _scan(packing, metric, exemplars, start, queries, block)
        for query in range(len(queries)):
            row = start + query
            for label in range(distances.shape[1]):
                distances[row, label] = block.distances[label, query]
            used[query] = winner = _nearest_now(packing, exemplars, block, start, query, used[:query])
            if winner >= 0:
                uses[winner, 0] += counts[row]
                uses[winner, 1] += counts[row] * (exemplars.labels[winner] == exemplars.labels[row])
                exemplars.factors[winner] = uses[winner, 0] / uses[winner, 1]


@inner
def _nearest_now(
    packing: Packing, exemplars: Exemplars, block: _Block, start: int, query: int, used: np.ndarray
) -> int:
    """The scan saw neither the block's own rows nor the factors that its earlier queries changed."""
    best = (np.float32(np.inf), -1)
    for label in range(len(block.distances)):
        best = _nearer(best, block.distances[label, query], block.places[label, query])
    unseen = start
    if best[1] >= 0 and _distance(packing, exemplars, block, query, best[1]) > best[0]:
        best, unseen = (np.float32(np.inf), -1), 0
    for place in used:
        if place >= 0:
            best = _nearer(best, _distance(packing, exemplars, block, query, place), place)
    for place in range(unseen, start + query):
        best = _nearer(best, _distance(packing, exemplars, block, query, place), place)
    return best[1]


@inner
def _nearer(best: tuple[float, int], distance: float, place: int) -> tuple[float, int]:
    wins = distance < best[0] or (distance == best[0] and place < best[1])
    return (distance, np.int64(place)) if wins else best


@inner
def _distance(packing: Packing, exemplars: Exemplars, block: _Block, query: int, place: int) -> float:
    total, values = np.float32(0), exemplars.packed[place]
    for byte in range(len(values)):
        total += block.by_value[packing.first_value[byte] + values[byte], np.uint64(query)]
    return total * exemplars.factors[place]
