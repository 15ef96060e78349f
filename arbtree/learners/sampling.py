"""Random orders and folds for the rows of one fit, however few they are."""

import numpy as np

from arbtree.data.draws import derive, draws, ranks_in_class
from arbtree.data.rows import Rows


def random_order(rows: Rows, seed: int) -> np.ndarray:
    return np.argsort(draws(derive(seed, "pass"), rows.ids), kind="stable")


def shuffled(rows: Rows, seed: int) -> Rows:
    return rows[random_order(rows, seed)]


def fold_numbers(rows: Rows, folds: int, seed: int) -> np.ndarray:
    """[row] its fold. Groups stay whole; without groups every fold has each class's share."""
    keys = draws(derive(seed, "folds"), rows.units)
    if rows.groups is None:
        return ranks_in_class(rows.labels, keys) % folds
    return np.unique(keys, return_inverse=True)[1] % folds
