"""The weights of a group's rows, summed in fixed point so that it does not matter who holds which."""

from dataclasses import dataclass

import numpy as np

from arbtree.collective import Group, in_blocks
from arbtree.data.rows import Rows, weight_of_one_row

_STEPS = 2.0**30  # into which a class's heaviest weight is cut


@dataclass(frozen=True, eq=False)
class ClassWeights:
    rows: np.ndarray  # [class]
    totals: np.ndarray  # [class] in rows, as `Rows.counts` measures them; and so is the next
    heaviest: np.ndarray  # [class]
    one_row: float  # the weight that counts as one
    are_even: bool

    @classmethod
    def of(cls, own: Rows, group: Group) -> "ClassWeights":
        data, classes = in_blocks(own, group), own.layout.classes
        extremes = np.array([-own.weights.min(initial=np.inf), own.weights.max(initial=0)])
        lightest, top = group.allreduce(extremes, np.maximum) * [-1, 1]
        rows = data.reduce(lambda block: np.bincount(block.labels, minlength=classes))
        if lightest >= top:
            return cls(rows, rows.astype(float), np.ones(classes), top or 1.0, True)

        def tops(block: Rows) -> np.ndarray:
            np.maximum.at(found := np.zeros(classes), block.labels, block.weights)
            return found

        def steps(block: Rows) -> np.ndarray:
            own_steps = np.ceil(block.weights / heaviest[block.labels] * _STEPS)
            return np.bincount(block.labels, own_steps, classes).astype(np.int64)

        heaviest = data.reduce(tops, lambda one, other: np.maximum(one, other))
        totals = data.reduce(steps) / _STEPS * heaviest
        one_row = weight_of_one_row(rows, totals, top)
        return cls(rows, totals / one_row, heaviest / one_row, one_row, False)

    @property
    def count(self) -> int:
        return int(self.rows.sum())
