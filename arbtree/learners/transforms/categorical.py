"""Categories to numbers."""

from dataclasses import dataclass

import numpy as np

from arbtree.codec import FloatTable, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.splits.folds import fold_of_each
from arbtree.errors import require
from arbtree.learners.attributes import categories
from arbtree.learners.checks import are_shares
from arbtree.learners.numerics.counting import class_counts
from arbtree.learners.numerics.features import Features, likely_width
from arbtree.learners.recipe import parameter
from arbtree.learners.transform import Mapping, Transform, Unchanged
from arbtree.learners.transforms.derived import Derived, of_numbers

_FOLDS = 5
_MOST_CLASSES = 16  # that get a number for each attribute


@dataclass(frozen=True, eq=False)
class _KeepingNumbers(Derived):
    def keeps(self, layout: FeatureLayout) -> np.ndarray:
        return np.array(layout.ordered)


@stored("flags")
@dataclass(frozen=True, eq=False)
class Flags(_KeepingNumbers):
    features: Features

    def derive(self, rows: Rows) -> np.ndarray:
        return self.features.flags(rows).T

    def count(self, layout: FeatureLayout) -> int:
        self.features.check(layout)
        return len(self.features.flagged)


@dataclass(frozen=True)
class OneHot(Transform):
    """Each category, and each number's gaps, to a number that is 0 or 1."""

    name = "one_hot"

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        mapping = Flags((), Features.centred(rows))
        return mapping.fitted(rows, mapping.derive(rows))

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        count = max(likely_width(layout), 1)
        return FeatureLayout((4,) * count, (True,) * count, layout.classes), rows


@stored("class shares")
@dataclass(frozen=True, eq=False)
class Shares(_KeepingNumbers):
    table: FloatTable  # [bin, told class] P(class | code)

    def derive(self, rows: Rows) -> np.ndarray:
        kept = categories(rows.layout)
        bins = rows.layout.unpack(rows.packed)[kept].T + rows.layout.packing.first_bin[kept]
        return self.table[bins].reshape(len(rows), len(kept) * self.table.shape[1])

    def count(self, layout: FeatureLayout) -> int:
        require(len(self.table) == layout.bins and are_shares(self.table), "a table of shares is malformed")
        return len(categories(layout)) * self.table.shape[1]


@dataclass(frozen=True)
class ClassShares(Transform):
    """Target encoding: each category to the shares of the classes among its rows."""

    name = "class_shares"

    smoothing: float = parameter(
        5.0, "rows added to each category, shared out as all are", float, (1e-6, 1e6), (0.5, 50.0)
    )

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        """A training row's numbers come from the other folds, or they would give its own class away."""
        if all(rows.layout.ordered):
            return Unchanged(), rows
        overall = rows.class_weights() / rows.weights.sum()
        told = np.sort(np.argsort(-overall, kind="stable")[: _told_classes(rows.layout)])

        def learn(part: Rows) -> Shares:
            seen = class_counts(part) if len(part) else np.zeros((rows.layout.bins, 1))
            counts = seen + self.smoothing * overall
            return Shares((), (counts / counts.sum(axis=1, keepdims=True)).take(told, 1).astype(np.float32))

        mapping, folds = learn(rows), fold_of_each(rows, _FOLDS, seed)
        numbers = np.empty((len(rows), mapping.count(rows.layout)))
        for fold in np.unique(folds):
            numbers[folds == fold] = learn(rows[folds != fold]).derive(rows[folds == fold])
        return mapping.fitted(rows, numbers)

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        count = sum(layout.ordered) + len(categories(layout)) * _told_classes(layout)
        return of_numbers(count, layout.classes), rows


def _told_classes(layout: FeatureLayout) -> int:
    return 1 if layout.classes == 2 else min(layout.classes, _MOST_CLASSES)
