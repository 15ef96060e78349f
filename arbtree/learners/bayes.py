"""Naive Bayes."""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.codec import Floats, FloatTable, stored
from arbtree.collective import ALONE, Group
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import bounded
from arbtree.learners.numerics.counting import class_counts, pool_bins
from arbtree.learners.numerics.scores import logs, softmax
from arbtree.learners.recipe import SILENT, Ability, Model, Monitor, Recipe, parameter


@stored("bayes")
@dataclass(frozen=True, eq=False)
class BayesModel(Model):
    priors: Floats  # [class] logarithms
    evidence: FloatTable  # [bin, class] log P(code | class); 0 for a code that says nothing

    def probabilities(self, rows: Rows) -> np.ndarray:
        return softmax(kernels.tables.sum_rows(rows.layout.packing, self.evidence, rows.packed) + self.priors)

    def check(self, layout: FeatureLayout) -> None:
        shapes = self.priors.shape == (layout.classes,) and self.evidence.shape == (
            layout.bins,
            layout.classes,
        )
        require(shapes and bounded(self.priors, self.evidence), "a Bayes table is malformed")

    def cost(self, layout: FeatureLayout) -> float:
        return 0.3 * layout.width * layout.classes


@dataclass(frozen=True)
class Bayes(Recipe):
    """Naive Bayes over categories and binned numbers."""

    name = "bayes"
    abilities = Ability.IN_PLACE | Ability.DIVIDES_ROWS
    reads_numbers = False
    comfortable_rows = 1_000_000

    smoothing: float = parameter(
        2.0, "rows added to each class, spread over values as in all classes", float, (1e-6, 1e6), (0.1, 30.0)
    )
    bins: int | None = parameter(
        None, "bins of a number; by default more for more rows", int, (2, 255), (4, 64)
    )

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> BayesModel:
        layout, by_bin = rows.layout, class_counts(rows, group)
        sizes = by_bin[: layout.sizes[0]].sum(axis=0)
        bins = self.bins or int(np.clip(np.sqrt(group.allreduce(len(rows)) / np.count_nonzero(sizes)), 4, 64))
        pool, counts = pool_bins(layout, by_bin, bins)
        firsts = pool[layout.packing.first_bin[:-1]]  # each attribute's pool of missing values
        counts[firsts] = 0
        known = np.add.reduceat(counts, firsts).repeat(np.diff(firsts, append=len(counts)), axis=0)
        overall = counts.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1e-300)
        likelihoods = (counts + self.smoothing * overall) / (known + self.smoothing)
        evidence = logs(np.where(overall > 0, likelihoods, 1))
        return BayesModel(logs(sizes / sizes.sum())[0], evidence[pool])

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return 1e-9 * rows * layout.width + 3e-8 * layout.bins * layout.classes
