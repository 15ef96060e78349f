"""Class counts by attribute value, for the learners that build on them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.collective import ALONE, Group
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.numerics.weights import ClassWeights

if TYPE_CHECKING:
    from native_kernels.trees.histogram import Sample


def whole_numbers(rows: Rows, group: Group = ALONE) -> tuple[Sample, float]:
    """The rows with integer weights, as histograms take them, and the integer that stands for one row."""
    classes = ClassWeights.of(rows, group)
    unit = 1.0 if classes.are_even else 2.0 ** (48 - np.frexp(classes.totals.sum())[1])
    amounts = np.ceil(rows.weights / classes.one_row * unit).astype(np.int64)
    return kernels.trees.histogram.Sample(rows.packed, amounts), unit


def class_counts(rows: Rows, group: Group = ALONE) -> np.ndarray:
    """[bin, class] over the rows of all members, in rows."""
    (sample, unit), labels = whole_numbers(rows, group), rows.labels.astype(np.uint16)
    group.sum(
        sums := kernels.trees.histogram.by_class(rows.layout.packing, sample, labels, rows.layout.classes)
    )
    return sums / unit


def attribute_of_bins(layout: FeatureLayout) -> np.ndarray:
    return np.repeat(np.arange(len(layout.sizes)), layout.sizes)


def pool_bins(layout: FeatureLayout, counts: np.ndarray, pools: int) -> tuple[np.ndarray, np.ndarray]:
    """Join the bins of each number into about `pools` runs of equal weight; too fine a bin says little.

    Categories and missing values keep a pool each. Returns each bin's pool and the [pool, class] counts.
    """
    attribute, firsts = attribute_of_bins(layout), layout.packing.first_bin[:-1]
    codes = np.arange(layout.bins) - firsts[attribute]
    weights = counts.sum(axis=1) * (codes > 0)
    reached = np.cumsum(weights)
    middles = reached - weights / 2 - reached[firsts][attribute]
    runs = middles * pools // np.maximum(np.add.reduceat(weights, firsts), 1e-300)[attribute]
    runs = np.maximum.accumulate(np.where(weights > 0, runs + 1, 0) + attribute * (pools + 2))
    met = reached > reached[firsts][attribute]  # an empty bin joins the run before it, or else the first
    opens = (np.diff(runs, prepend=0) > 0) & np.roll(met, 1)
    starts = (codes <= 1) | ~np.array(layout.ordered)[attribute] | opens
    return np.cumsum(starts, dtype=np.int32) - 1, np.add.reduceat(counts, np.flatnonzero(starts))
