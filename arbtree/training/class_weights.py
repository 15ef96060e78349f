"""Weights for whole classes, which multiply the rows' own."""

from collections.abc import Callable

import numpy as np

from arbtree.data.parts import Parts
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema

BALANCED = "balanced"
ClassWeight = str | tuple[tuple[str, float], ...]  # BALANCED, or labels with their weights; others get 1


def spelled(given: ClassWeight) -> list[str]:
    """As on the command line."""
    return [given] if isinstance(given, str) else [f"{label}={weight}" for label, weight in given]


def class_weighting(given: ClassWeight, data: Parts, schema: Schema) -> Callable[[Rows], Rows]:
    """The change that weights rows. Balanced classes all get the same total weight. All ranks call it."""
    if not given:
        return lambda rows: rows
    factors = np.ones(len(schema.classes))
    if isinstance(given, str):
        totals = np.sum(data.gather(Rows.class_weights), axis=0)  # in the shards' order, whatever the ranks
        np.divide(totals[totals > 0].mean(), totals, out=factors, where=totals > 0)
    else:
        for label, weight in given:
            factors[schema.class_named(label)] = weight
    return lambda rows: rows.weighted(rows.weights * factors[rows.labels])
