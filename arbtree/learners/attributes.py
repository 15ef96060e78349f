"""Rows with only some of their attributes."""

from dataclasses import replace

import numpy as np

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows


def narrowed(layout: FeatureLayout, kept: np.ndarray) -> FeatureLayout:
    """`kept` lists one or more attributes, rising."""
    return FeatureLayout(
        tuple(layout.sizes[k] for k in kept), tuple(layout.ordered[k] for k in kept), layout.classes
    )


def keeping(rows: Rows, kept: np.ndarray) -> Rows:
    if len(kept) == len(rows.layout.sizes):
        return rows
    layout, columns = narrowed(rows.layout, kept), np.isin(np.flatnonzero(rows.layout.ordered), kept)
    packed = layout.pack(rows.layout.unpack(rows.packed)[kept])
    return replace(rows, layout=layout, packed=packed, numbers=rows.numbers.compress(columns, axis=1))


def categories(layout: FeatureLayout) -> np.ndarray:
    """The attributes that are no numbers."""
    return np.flatnonzero(np.logical_not(layout.ordered))
