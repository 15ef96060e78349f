"""What `boost` chooses where its parameters are not given."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.data.feature_layout import BYTE_VALUES, FeatureLayout
from arbtree.learners.numerics.weights import ClassWeights

if TYPE_CHECKING:
    from native_kernels.trees.boosting import RoundSettings
    from native_kernels.trees.grower import Limits

SMALL = 100_000  # rows; up to here, sending all of them takes less time than summing histograms
_LEAST_SAMPLE = (4000, 200_000)  # rows
_MOST_SAMPLE = 400_000  # rows; on noisy millions, a larger one took up to three times as long for no gain
_LEAST_THRESHOLD = 0.005  # of a row's gradient
_NARROW = 64  # bytes of a row; of a wider one, a round sees only some


@dataclass(frozen=True)
class Style:
    """One way to boost. The defaults are those for a given number of rounds."""

    rounds: int | None = None  # this and the next seven are the recipe's parameters
    leaves: int = 31
    rate: float = 0.1
    min_leaf: int | None = None
    l2: float = 1.0
    sampling: float = 0.5
    columns: float = 1.0
    bins: int = BYTE_VALUES - 1
    width: float = math.inf  # the bytes of a row that a round sees
    bagging: float = 1.0  # a sample is never filled up beyond this share of the rows
    weight: float = 1.0  # in the mean of the models' scores

    def for_kernel(self, rows: int) -> tuple[RoundSettings, Limits]:
        min_leaf = self.min_leaf or int(np.clip(rows // 25, 1, 20))
        least_gradient = self.min_leaf or min_leaf / 5  # a row's is at most 1
        least_sample = min(np.clip(rows / 5, *_LEAST_SAMPLE), self.bagging * rows)
        samples = 0.0, least_sample, math.inf, 0.0
        if self.sampling and rows > least_sample:
            samples = self.sampling, least_sample, _MOST_SAMPLE, _LEAST_THRESHOLD
        numbers = self.rate, self.l2, least_gradient, min_leaf, *samples, self.columns, self.width, self.bins
        splits, grower = self.leaves - 1, kernels.trees.grower
        # A large tree grows in waves whatever the group, so that its collectives are few.
        waves = min(splits, max(11, math.isqrt(splits))) if rows > SMALL else splits
        limits = grower.Limits(self.leaves, waves, grower.UNLIMITED, max(2, 2 * min_leaf), 0, -1)
        return kernels.trees.boosting.RoundSettings(*map(float, numbers)), limits


def one_style(classes: ClassWeights, layout: FeatureLayout) -> Style:
    """For a lone model that stops early. More rows outside the largest class bear larger trees and steps."""
    growth = float(np.clip(2 * (classes.count - classes.rows.max()) / SMALL, 1, 16))
    events = classes.totals.sum() - classes.totals.max()
    # Among rare events a leaf's hessian is tiny and its step wild. Damping pays, given more rounds.
    is_damped = events < 0.02 * classes.totals.sum()
    # Where one class has nearly all rows, its tree and a rare class's both take the same step.
    halving = 2 if is_damped and np.count_nonzero(classes.rows) > 2 else 1
    return Style(
        leaves=round(Style.leaves * growth**0.75),
        rate=round(Style.rate * growth**0.4 / halving, 2),
        l2=float(np.clip(events / 100, 1, 100)) if is_damped else Style.l2,
        bins=64,
        width=max(_NARROW, 4 * math.sqrt(layout.width)),
    )


def two_styles(classes: ClassWeights, layout: FeatureLayout) -> tuple[Style, Style]:
    """Small, exact trees suit sharp rules, and larger ones with random columns and cuts suit noise."""
    base = one_style(classes, layout)
    leaves = round(np.clip(math.sqrt(classes.count) / 6, 6, base.leaves))
    work = classes.count * len(classes.rows[classes.rows > 0]) / SMALL
    base = replace(base, rate=round(base.rate * math.sqrt(np.clip(work, 1, 4)), 2))
    exact = replace(base, leaves=leaves, bins=Style.bins, bagging=0.5)
    random = replace(base, leaves=max(24, 2 * leaves), columns=0.25, bins=max(16, leaves), bagging=0.4)
    return exact, random
