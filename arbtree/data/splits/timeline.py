"""Splits in time, for rows that have `times`. Rows of the same time always stay on one side."""

from dataclasses import dataclass

import numpy as np

from arbtree.data.parts import Parts
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError

_SAMPLE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Timeline:
    """The distribution of the rows' times. It does not depend on how the rows are sharded."""

    times: np.ndarray  # distinct and rising, without the first: each is a place to cut
    earlier: np.ndarray  # the share of the rows before each

    @classmethod
    def of(cls, data: Parts) -> "Timeline | None":
        """None where the rows have no times."""
        if not (count := data.reduce(lambda rows: 0 if rows.times is None else len(rows))):
            return None

        def sampled(rows: Rows) -> np.ndarray:
            drawn = uniform_hashes(derive_seed("timeline"), rows.ids) < _SAMPLE_ROWS / count
            return times_of(rows)[drawn]

        sample = np.sort(np.concatenate(data.gather(sampled)))
        times, firsts = np.unique(sample, return_index=True)
        return cls(times[1:], firsts[1:] / len(sample))

    def start_of_latest(self, share: float) -> float | None:
        """The time from which about `share` of the rows follow. None if all have the same time."""
        return float(self.times[self._nearest(1 - share)]) if len(self.times) else None

    def folds(self, count: int) -> "ForwardFolds":
        """`count` + 1 periods with about equal numbers of rows."""
        if len(self.times) < count:
            raise UserError(
                f"{count} folds need {count + 1} different times, and the rows have {len(self.times) + 1}. "
                "Ask for fewer folds, or give --time a finer column."
            )
        cuts = [-1]
        for fold in range(count):
            nearest, last = self._nearest((fold + 1) / (count + 1)), len(self.times) - count + fold
            cuts.append(min(max(nearest, cuts[-1] + 1), last))
        return ForwardFolds(self.times[cuts[1:]])

    def _nearest(self, earlier: float) -> int:
        return int(np.abs(self.earlier - earlier).argmin())


@dataclass(frozen=True, eq=False)
class ForwardFolds:
    """Forward chaining: each fold is a period, and is tested on a model of all the rows before it."""

    starts: np.ndarray  # [fold]

    def of(self, rows: Rows) -> np.ndarray:
        """The fold of each row, or -1 for the first period, which is never tested on."""
        return self.starts.searchsorted(times_of(rows), "right") - 1

    def is_training(self, rows: Rows, fold: int) -> np.ndarray:
        return self.of(rows) < fold


def times_of(rows: Rows) -> np.ndarray:
    assert rows.times is not None
    return rows.times
