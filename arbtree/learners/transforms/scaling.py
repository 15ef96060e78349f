"""Putting numbers on one scale, for the learners that measure distances."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from arbtree.codec import Doubles, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.numerics.moments import LARGEST, finite_range, mean_and_deviation
from arbtree.learners.recipe import Ability, parameter
from arbtree.learners.transform import Mapping, Transform
from arbtree.learners.transforms.derived import Derived

_SPANS = ("feature", "all", "row")
_OUTLIERS = ("count", "ignore")
_FENCE = 1.5  # interquartile ranges beyond a quartile, where outliers begin (Tukey)


@stored("ruler")
@dataclass(frozen=True)
class Scaler:
    """A way to measure columns of numbers."""

    low: int | None  # their range is to run from here to 1; None for mean 0 and deviation 1
    ignores_outliers: bool

    def __post_init__(self) -> None:
        require(self.low in (None, 0, -1), "a scale is out of range")

    def measure(self, numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[column] the value that becomes 0, and the difference that becomes 1."""
        if self.ignores_outliers:
            numbers = _without_outliers(numbers)
        if self.low is None:
            centres, units = mean_and_deviation(numbers, weights)
        else:
            least, greatest = finite_range(numbers)
            units = (greatest - least) / (1 - self.low)
            centres = least - self.low * units
        return centres, np.where(units > 0, units, 1)


def _without_outliers(numbers: np.ndarray) -> np.ndarray:
    """They become gaps. A column whose quartiles are equal has none, or nothing of it would be left."""
    known = np.isfinite(numbers)
    rising = np.sort(np.where(known, numbers.clip(-LARGEST, LARGEST), np.nan), axis=0)
    quarter, last = known.sum(axis=0, keepdims=True) // 4, known.sum(axis=0, keepdims=True) - 1
    low, high = np.take_along_axis(rising, quarter, 0), np.take_along_axis(rising, last - quarter, 0)
    reach, kept = _FENCE * (high - low), numbers.astype(float)
    kept[(reach > 0) & ((numbers < low - reach) | (numbers > high + reach))] = np.nan
    return kept


def _scaled(numbers: np.ndarray, centres: np.ndarray, units: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (numbers - centres) / units


@stored("scaled")
@dataclass(frozen=True, eq=False)
class Scaled(Mapping):
    """It keeps each attribute's order, and so its bins."""

    centres: Doubles  # [number]
    units: Doubles

    def apply(self, rows: Rows) -> Rows:
        return replace(rows, numbers=_scaled(rows.numbers, self.centres, self.units))

    def check(self, layout: FeatureLayout) -> FeatureLayout:
        require(len(self.centres) == len(self.units) == sum(layout.ordered), "a scale is malformed")
        require(np.isfinite([self.centres, self.units]).all() and self.units.all(), "a scale is out of range")
        return layout


@stored("scaled by row")
@dataclass(frozen=True, eq=False)
class ScaledByRow(Derived):
    ruler: Scaler

    def derive(self, rows: Rows) -> np.ndarray:
        columns = rows.numbers.T
        return _scaled(columns, *self.ruler.measure(columns, np.ones(len(columns)))).T

    def count(self, layout: FeatureLayout) -> int:
        require(any(layout.ordered), "a scale has no numbers")
        return sum(layout.ordered)

    def keeps(self, layout: FeatureLayout) -> np.ndarray:
        return np.logical_not(layout.ordered)


@dataclass(frozen=True)
class Scaling(Transform):
    abilities = Ability.ALL

    over: str = parameter(
        "feature", "what shares a scale: a column, all numbers, or a row's", str, _SPANS, _SPANS
    )
    outliers: str = parameter("count", "whether they count in finding the scale", str, _OUTLIERS, _OUTLIERS)

    @abstractmethod
    def range_start(self) -> int | None: ...

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        ruler, count = Scaler(self.range_start(), self.outliers == "ignore"), rows.numbers.shape[1]
        if self.over == "feature" or count == 0:
            mapping = Scaled(*ruler.measure(rows.numbers, rows.counts()))
        elif self.over == "all":
            centre, unit = ruler.measure(rows.numbers.reshape(-1, 1), rows.counts().repeat(count))
            mapping = Scaled(centre.repeat(count), unit.repeat(count))
        else:
            by_row = ScaledByRow((), ruler)
            return by_row.fitted(rows, by_row.derive(rows))
        return mapping, mapping.apply(rows)


@dataclass(frozen=True)
class Standardize(Scaling):
    """Numbers to mean 0 and deviation 1."""

    name = "standardize"

    def range_start(self) -> None:
        return None


@dataclass(frozen=True)
class Rescale(Scaling):
    """Numbers to the range from 0, or -1, to 1."""

    name = "rescale"

    low: int = parameter(0, "where the range starts", int, (-1, 0))

    def range_start(self) -> int:
        return self.low
