"""A classifier that takes other classifiers' predictions as its attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from arbtree.codec import stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.schema import CategoryColumn
from arbtree.errors import require
from arbtree.learners.recipe import Model


@stored("combination")
@dataclass(frozen=True, eq=False)
class Combination(Model):
    children: tuple[Model, ...]
    combiner: Model

    def probabilities(self, rows: Rows) -> np.ndarray:
        return self.combiner.probabilities(as_predicted(self.children, rows))

    def check(self, layout: FeatureLayout) -> None:
        require(self.children, "a combiner has nothing to combine")
        for child in self.children:
            child.check(layout)
        self.combiner.check(_space_of(self.children, layout))

    def cost(self, layout: FeatureLayout) -> float:
        combining = self.combiner.cost(_space_of(self.children, layout))
        return sum(child.cost(layout) for child in self.children) + combining


def _prediction(layout: FeatureLayout) -> CategoryColumn:
    return CategoryColumn("prediction", ("",) * layout.classes)


def _space_of(children: Sequence[Model], layout: FeatureLayout) -> FeatureLayout:
    sizes = _prediction(layout).sizes * len(children)
    return FeatureLayout(sizes, (False,) * len(sizes), layout.classes)


def as_predicted(children: Sequence[Model], rows: Rows) -> Rows:
    """The same rows, with each child's predicted class as their attributes."""
    layout, column = _space_of(children, rows.layout), _prediction(rows.layout)
    codes = np.concatenate([column.codes(child.classify(rows)) for child in children])
    return replace(rows, layout=layout, packed=layout.pack(codes), numbers=np.empty((len(rows), 0)))
