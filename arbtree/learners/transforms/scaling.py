"""Putting numbers on one scale, for the learners that measure distances."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from arbtree.codec import Doubles, stored
from arbtree.data.rows import Rows
from arbtree.data.space import Space
from arbtree.errors import require
from arbtree.learners.moments import finite_range, mean_and_deviation
from arbtree.learners.recipe import parameter
from arbtree.learners.transform import Mapping, Transform


@stored("scaled")
@dataclass(frozen=True, eq=False)
class Scaled(Mapping):
    """It keeps each attribute's order, and so its bins."""

    centres: Doubles  # [number]
    units: Doubles

    def apply(self, rows: Rows) -> Rows:
        with np.errstate(over="ignore"):
            return replace(rows, numbers=(rows.numbers - self.centres) / self.units)

    def check(self, space: Space) -> Space:
        require(len(self.centres) == len(self.units) == sum(space.ordered), "a scale is malformed")
        require(np.isfinite([self.centres, self.units]).all() and self.units.all(), "a scale is out of range")
        return space


@dataclass(frozen=True)
class Scaling(Transform):
    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        centres, units = self.measure(rows.numbers, rows.counts())
        mapping = Scaled(centres, np.where(units > 0, units, 1))
        return mapping, mapping.apply(rows)

    @abstractmethod
    def measure(self, numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[column] the value that becomes 0, and the difference that becomes 1."""


@dataclass(frozen=True)
class Standardize(Scaling):
    """Numbers to mean 0 and deviation 1."""

    name = "standardize"

    def measure(self, numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mean_and_deviation(numbers, weights)


@dataclass(frozen=True)
class Rescale(Scaling):
    """Numbers to the range from 0, or -1, to 1."""

    name = "rescale"

    low: int = parameter(0, "where the range starts", int, (-1, 0))

    def measure(self, numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        least, greatest = finite_range(numbers)
        unit = (greatest - least) / (1 - self.low)
        return least - self.low * unit, unit
