"""A classifier that takes other classifiers' predictions as its attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from arbtree.codec import stored
from arbtree.data.rows import Rows
from arbtree.data.schema import CategoryColumn
from arbtree.data.space import Space
from arbtree.errors import require
from arbtree.learners.recipe import Model


@stored("combination")
@dataclass(frozen=True, eq=False)
class Combination(Model):
    children: tuple[Model, ...]
    combiner: Model

    def probabilities(self, rows: Rows) -> np.ndarray:
        return self.combiner.probabilities(as_predicted(self.children, rows))

    def check(self, space: Space) -> None:
        require(self.children, "a combiner has nothing to combine")
        for child in self.children:
            child.check(space)
        self.combiner.check(_space_of(self.children, space))

    def cost(self, space: Space) -> float:
        combining = self.combiner.cost(_space_of(self.children, space))
        return sum(child.cost(space) for child in self.children) + combining


def _prediction(space: Space) -> CategoryColumn:
    return CategoryColumn("prediction", ("",) * space.classes)


def _space_of(children: Sequence[Model], space: Space) -> Space:
    sizes = _prediction(space).sizes * len(children)
    return Space(sizes, (False,) * len(sizes), space.classes)


def as_predicted(children: Sequence[Model], rows: Rows) -> Rows:
    """The same rows, with each child's predicted class as their attributes."""
    space, column = _space_of(children, rows.space), _prediction(rows.space)
    codes = np.concatenate([column.codes(child.classify(rows)) for child in children])
    return replace(rows, space=space, packed=space.pack(codes), numbers=np.empty((len(rows), 0)))
