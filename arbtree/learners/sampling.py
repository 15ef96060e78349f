"""The rows of one fit in a random order, which does not depend on the order that they came in."""

import numpy as np

from arbtree.data.draws import derive, draws
from arbtree.data.rows import Rows


def random_order(rows: Rows, seed: int) -> np.ndarray:
    return np.argsort(draws(derive(seed, "pass"), rows.ids), kind="stable")


def shuffled(rows: Rows, seed: int) -> Rows:
    return rows[random_order(rows, seed)]
