"""Principal components."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

import native_kernels as kernels
from arbtree.codec import Floats, FloatTable, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import bounded
from arbtree.learners.numerics.features import Features, likely_width
from arbtree.learners.numerics.tiles import batches, by_batch, tiled, untiled
from arbtree.learners.recipe import Ability, parameter
from arbtree.learners.transform import Mapping, Transform, Unchanged
from arbtree.learners.transforms.derived import Derived, of_numbers

_EXPLAINED = 0.95  # of the variance, by default

_limiting = threading.Lock()  # the limit is the whole process's, and one thread would lift another's


@stored("projected")
@dataclass(frozen=True, eq=False)
class Projected(Derived):
    features: Features
    means: Floats  # [feature]
    axes: FloatTable  # [component, feature]

    def derive(self, rows: Rows) -> np.ndarray:
        def project(batch: Rows) -> np.ndarray:
            centred = self.features.tiles(batch) - self.means[:, None]
            return untiled(kernels.distances.dense.product(centred, self.axes), len(batch))

        return by_batch(project, rows, self.features.width)

    def count(self, layout: FeatureLayout) -> int:
        self.features.check(layout)
        shapes = len(self.means) == self.axes.shape[1] == self.features.width
        require(shapes and bounded(self.means, self.axes), "a projection is malformed")
        return len(self.axes)


@dataclass(frozen=True)
class Pca(Transform):
    """The principal components of the numbers and the categories' flags. It usually follows standardize."""

    name = "pca"
    abilities = Ability.ALL

    keep: int | None = parameter(
        None, "how many; by default enough for 95% of the variance", int, (1, 10**6), (2, 60)
    )

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        features, shared = Features.centred(rows), rows.weighted(rows.weights / rows.weights.sum())
        if features.width == 0:
            return Unchanged(), rows
        parts = batches(shared, features.width)
        means = np.sum([(features.columns(part) * part.weights).sum(axis=1) for part in parts], axis=0)
        spreads = ((features.columns(part) - means[:, None]) * np.sqrt(part.weights) for part in parts)
        if len(rows) < features.width:
            deviations, axes = _decomposed(np.hstack(list(spreads)).T)
            variances = deviations**2
        else:
            variances, axes = _decomposed(
                sum(kernels.distances.dense.cross(tiles, tiles) for tiles in map(tiled, spreads))
            )
        keep = self.keep or 1 + np.searchsorted(np.cumsum(variances), _EXPLAINED * variances.sum())
        mapping = Projected((), features, means.astype(np.float32), axes[:keep].astype(np.float32, "C"))
        return mapping.fitted(rows, mapping.derive(rows))

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        width = likely_width(layout)
        return (
            2e-3
            + 1e-4 * min(width, self.keep or width)
            + rows * width * (3e-8 + 5e-11 * width)
            + 1e-9 * width * min(width, rows) ** 2
        )

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        width = min(likely_width(layout), rows)
        return of_numbers(min(self.keep or width // 2, width), layout.classes), rows


def _decomposed(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Singular values, and right vectors with their largest entry positive. Threads would move last bits."""
    from threadpoolctl import threadpool_limits

    with _limiting, threadpool_limits(1, "blas"):
        _, values, axes = np.linalg.svd(matrix, full_matrices=False)
    return values, axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
