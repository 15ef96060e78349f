"""Support vector machines, one for each pair of classes. LIBSVM fits them, through scikit-learn."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import native_kernels as kernels
from arbtree.codec import FloatTable, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import require
from arbtree.learners.checks import are_rising_places, bounded
from arbtree.learners.ensembles.vote import Constant
from arbtree.learners.numerics.features import Features, likely_width
from arbtree.learners.numerics.scores import among_all_classes, best_sharpness
from arbtree.learners.numerics.tiles import LANES, by_batch, tiled, untiled
from arbtree.learners.recipe import LocalRecipe, Model, parameter

_KERNELS = ("gaussian", "linear")
_PRECOMPUTED_ROWS = 5000  # whose Gram matrix takes 200 MB
_CALIBRATING_ROWS = 1000
_SHARPNESSES = (3.0, 0.5, 1.0, 1.5, 2.0, 4.0, 5.0, 6.5)  # the first wins a tie


@stored("svm", coefficients="pulls")
@dataclass(frozen=True, eq=False)
class SvmModel(Model):
    features: Features
    gaussian: bool
    gamma: float
    present: Ints  # the classes that training saw
    ends: Ints  # [present class] where its support vectors end
    vectors: FloatTable  # [vector, feature]
    coefficients: FloatTable  # [present class, vector] its dual coefficient against that class
    biases: FloatTable  # [present class, present class] for the first against the second
    sharpness: float  # the slope of Platt's sigmoid

    def probabilities(self, rows: Rows) -> np.ndarray:
        width = sum(self.vectors.shape) + self.biases.size
        return by_batch(lambda batch: self.shares(self.margins(batch), batch), rows, width)

    def margins(self, rows: Rows) -> np.ndarray:
        """[tile, class, rival, lane] by how much each class beats each other."""
        near = _kernel(self.features.tiles(rows), self.vectors, self.gaussian, self.gamma)
        parts = zip(
            np.split(near, self.ends[:-1], 1), np.split(self.coefficients, self.ends[:-1], 1), strict=True
        )
        sums = np.stack(
            [kernels.distances.dense.product(own.copy(), coefficients.copy()) for own, coefficients in parts],
            axis=1,
        )
        return sums - sums.transpose(0, 2, 1, 3) + self.biases[:, :, None]

    def shares(self, margins: np.ndarray, rows: Rows) -> np.ndarray:
        """Pairwise coupling (Price et al.): one over one plus the odds against a class in all its pairs."""
        against = (margins * np.float32(-self.sharpness)).clip(-30, 30) - np.float32(30)
        shares = untiled(1 / kernels.distances.dense.exponentiate(against).sum(axis=2), len(rows))
        return among_all_classes(
            shares / shares.sum(axis=1, keepdims=True), self.present, rows.layout.classes
        )

    def check(self, layout: FeatureLayout) -> None:
        self.features.check(layout)
        fault = "a support vector machine is malformed"
        classes, vectors = len(self.present), len(self.vectors)
        require(are_rising_places(self.present, layout.classes) and len(self.ends) == classes > 1, fault)
        require(are_rising_places(self.ends, vectors + 1) and self.ends[-1] == vectors, fault)
        require(self.vectors.shape[1] == self.features.width, fault)
        require(
            self.coefficients.shape == (classes, vectors) and self.biases.shape == (classes, classes), fault
        )
        require(bounded(self.vectors, self.coefficients, self.biases), fault)
        require(0 < self.gamma <= 1e9 and 0 < self.sharpness <= 100, fault)

    def cost(self, layout: FeatureLayout) -> float:
        return 0.05 * (self.vectors.size + self.coefficients.size) + len(self.vectors) + 2 * self.biases.size


@dataclass(frozen=True)
class Svm(LocalRecipe):
    """A support vector machine. Numbers keep their scale, so it usually follows standardize."""

    name = "svm"
    comfortable_rows = 10_000

    kernel: str = parameter("gaussian", "exp(-gamma |a - b|²), or gamma a·b", str, _KERNELS, _KERNELS[:1])
    c: float = parameter(10.0, "the price of a row's step over the margin", float, (1e-6, 1e6), (0.3, 300.0))
    gamma: float | None = parameter(None, "the kernel's scale; by default set by width", float, (1e-30, 1e9))
    width: float = parameter(
        2.0, "sets gamma to 1 over this times the features' total variance", float, (1e-6, 1e6), (0.15, 15.0)
    )

    def fit_alone(self, rows: Rows, seed: int) -> Model:
        rows = rows.weighted(rows.counts().clip(1e-5, 1e5))
        model = self._fit(rows)
        return replace(model, sharpness=self._sharpness(rows, seed)) if isinstance(model, SvmModel) else model

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        pair = 1e-8 + likely_width(layout) * (5e-11 if _is_precomputed(rows, likely_width(layout)) else 5e-10)
        return 3e-3 + pair * (rows**2 + min(rows, _CALIBRATING_ROWS) ** 2 / 2)

    def _fit(self, rows: Rows) -> SvmModel | Constant:
        features, present = Features.centred(rows), np.unique(rows.labels)
        if len(present) == 1:
            return Constant.of(rows)
        points = features.columns(rows).T.copy()
        variance = points.var(axis=0, dtype=float).sum()
        gamma = self.gamma or min(1 / (self.width * (variance or 1)), 1e9)
        solved = self._solve(points, gamma, rows)
        ends = np.cumsum(solved.n_support_, dtype=np.int32)
        vectors, gaussian = points[solved.support_], self.kernel == "gaussian"
        return SvmModel(features, gaussian, gamma, present, ends, vectors, *_by_pair(solved), _SHARPNESSES[0])

    def _solve(self, points: np.ndarray, gamma: float, rows: Rows) -> Any:
        from sklearn import config_context
        from sklearn.svm import SVC

        gaussian, limit = self.kernel == "gaussian", 100 * len(rows) + 10_000
        if _is_precomputed(*points.shape):
            solver, given = SVC(kernel="precomputed"), _gram_matrix(points, gaussian, gamma)
        else:
            solver, given = SVC(kernel="rbf" if gaussian else "poly", degree=1, gamma=gamma), points
        # It warns of stopping at the limit, and of classes with few rows, as an arbiter's often are.
        with (
            config_context(assume_finite=True),
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            return solver.set_params(C=self.c, max_iter=limit).fit(given, rows.labels, rows.weights)

    def _sharpness(self, rows: Rows, seed: int) -> float:
        """The best for a machine that was fitted on three quarters of a sample, on the other quarter."""
        keys = uniform_hashes(derive_seed(seed, "sharpness"), rows.units) * max(
            len(rows) / _CALIBRATING_ROWS, 1
        )
        learned, held = rows[keys < 0.75], rows[(keys >= 0.75) & (keys < 1)]
        if min(len(learned), len(held)) < 10 or not isinstance(model := self._fit(learned), SvmModel):
            return _SHARPNESSES[0]
        margins = model.margins(held)
        return best_sharpness(
            _SHARPNESSES, lambda it: replace(model, sharpness=it).shares(margins, held), held
        )


def _kernel(tiles: np.ndarray, vectors: np.ndarray, gaussian: bool, gamma: float) -> np.ndarray:
    if not gaussian:
        return kernels.distances.dense.product(tiles, vectors * np.float32(gamma))
    return kernels.distances.dense.exponentiate(
        kernels.distances.dense.closeness(tiles, vectors, np.full_like(vectors, gamma))
    )


def _is_precomputed(rows: int, width: int) -> bool:
    """LIBSVM works out only the pairs it needs, but slowly: a Gram matrix wins unless features are few."""
    return rows <= min(_PRECOMPUTED_ROWS, 100 * width)


def _gram_matrix(points: np.ndarray, gaussian: bool, gamma: float) -> np.ndarray:
    table = np.empty((len(points), len(points)))
    for first in range(0, len(points), LANES):
        block = points[first : first + LANES]
        table[first : first + LANES] = _kernel(tiled(block.T), points, gaussian, gamma)[0].T[: len(block)]
    return table


def _by_pair(solved: Any) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and biases. LIBSVM omits a vector's own class; scikit-learn flips a lone pair's sign."""
    classes = len(solved.n_support_)
    coefficients = np.zeros((len(solved.support_), classes), np.float32)
    is_rival = np.arange(classes) != np.arange(classes).repeat(solved.n_support_)[:, None]
    coefficients[is_rival] = np.abs(solved.dual_coef_.T).ravel()
    biases = np.zeros((classes, classes), np.float32)
    biases[np.triu_indices(classes, 1)] = solved.intercept_ if classes > 2 else -solved.intercept_
    return coefficients.T.copy(), biases - biases.T
