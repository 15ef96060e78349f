"""Rows with only some of their attributes."""

from dataclasses import replace

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.space import Space


def narrowed(space: Space, kept: np.ndarray) -> Space:
    """`kept` lists one or more attributes, rising."""
    return Space(tuple(space.sizes[k] for k in kept), tuple(space.ordered[k] for k in kept), space.classes)


def keeping(rows: Rows, kept: np.ndarray) -> Rows:
    if len(kept) == len(rows.space.sizes):
        return rows
    space, columns = narrowed(rows.space, kept), np.isin(np.flatnonzero(rows.space.ordered), kept)
    packed = space.pack(rows.space.unpack(rows.packed)[kept])
    return replace(rows, space=space, packed=packed, numbers=rows.numbers.compress(columns, axis=1))


def categories(space: Space) -> np.ndarray:
    """The attributes that are no numbers."""
    return np.flatnonzero(np.logical_not(space.ordered))
