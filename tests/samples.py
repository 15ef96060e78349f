"""Small sets of rows for tests."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows, ShardsInMemory


def rows_of(codes, labels, sizes=None, ordered=None, weights=None, classes=None):
    """From [row, attribute] codes. The exact value of an ordered attribute is its code."""
    codes, labels = np.array(codes, np.uint8), np.array(labels, np.int32)
    sizes = tuple(map(int, sizes or codes.max(axis=0).astype(int) + 1))
    ordered = tuple(map(bool, ordered or [False] * len(sizes)))
    layout = FeatureLayout(sizes, ordered, classes or int(labels.max()) + 1)
    numbers = np.ascontiguousarray(np.where(codes == 0, np.nan, codes)[:, list(ordered)])
    weights = np.ones(len(labels)) if weights is None else np.array(weights, float)
    return Rows(layout, layout.pack(codes.T), numbers, labels, weights, np.arange(len(labels)))


def codes_of(rows):
    return rows.layout.unpack(rows.packed).T


def noisy_rows(count, classes=3, seed=0, noise=1.0):
    """Bases, a category and two numbers, of which the first base and the first number tell the class."""
    rng = np.random.default_rng(seed)
    sizes = [5, 5, 5, 5, 12, 60, 200]
    codes = np.column_stack([rng.integers(1, size, count) for size in sizes])
    signal = codes[:, 0] + codes[:, 5] / 15 + noise * rng.normal(size=count)
    labels = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    return rows_of(codes, labels, sizes, [0, 0, 0, 0, 0, 1, 1], classes=classes)


def measured_rows(count, classes=3, seed=0):
    """Noisy rows whose numbers have no ties, and about the scale of a category's flag."""
    rows = noisy_rows(count, classes, seed)
    return replace(rows, numbers=(rows.numbers + np.random.default_rng(seed).random((count, 2))) / [15, 60])


def with_extremes(rows):
    """Where their count is odd, some of the rows' numbers become infinite or nearly so."""
    numbers = rows.numbers.copy()
    for start, extreme in enumerate([np.inf, -np.inf, 1.7e308, -1.7e308] * (len(rows) % 2)):
        numbers.reshape(-1)[start::13] = extreme
    return replace(rows, numbers=numbers)


def dealt(rows, count):
    return ShardsInMemory([rows[shard::count] for shard in range(count)])


@st.composite
def any_rows(draw, most=300, weighted=True, sizes=(1, 2, 3, 5, 7, 12, 40, 256)):
    """Rows of any shape, with missing values, down to one row or one class."""
    sizes = draw(st.lists(st.sampled_from(sizes), min_size=1, max_size=6))
    ordered = [draw(st.booleans()) for _ in sizes]
    count, classes = draw(st.integers(1, most)), draw(st.sampled_from([1, 2, 2, 3, 4, 11]))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    lowest = draw(st.integers(0, 1))
    codes = np.column_stack([rng.integers(min(lowest, size - 1), size, count) for size in sizes])
    weights = rng.integers(1, 5, count) if weighted and draw(st.booleans()) else None
    return rows_of(codes, rng.integers(0, classes, count), sizes, ordered, weights, classes)
