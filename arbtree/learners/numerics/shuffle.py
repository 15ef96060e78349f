"""The rows of one fit in a random order, which does not depend on the order that they came in."""

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes


def random_order(rows: Rows, seed: int) -> np.ndarray:
    return np.argsort(uniform_hashes(derive_seed(seed, "pass"), rows.ids), kind="stable")


def shuffled(rows: Rows, seed: int) -> Rows:
    return rows[random_order(rows, seed)]
