"""The trees inside a model, and the table's columns behind their attributes."""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.data.rows import Rows
from arbtree.data.schema import ManyValuedColumn, Schema
from arbtree.learners.boost.model import BoostedTrees, Corrected
from arbtree.learners.pipeline import Piped
from arbtree.learners.recipe import Model
from arbtree.learners.transform import Mapping, Unchanged
from arbtree.learners.transforms.selection import Selected
from arbtree.learners.transforms.target_statistics import ValueStatistics
from arbtree.serving.flat_trees import FlatTrees


def last_boosting(model: Model) -> BoostedTrees | None:
    """The boosted trees that have the last word, if there are such."""
    match model:
        case Piped():
            return last_boosting(model.model)
        case Corrected():
            return model.trees
    return model if isinstance(model, BoostedTrees) else None


def rounds_of(trees: BoostedTrees) -> int:
    """Where the model does not say, a round has a tree for each class that gets any."""
    if trees.rounds is not None:
        return trees.rounds
    return len(trees.outputs) // max(len(np.unique(trees.outputs)), 1)


class NoTreesError(Exception):
    """A model is not made of trees on the table's columns, or does not record what is needed of them."""


@dataclass(frozen=True, eq=False)
class Origins:
    """The column of the table that each attribute comes from."""

    schema: Schema
    columns: np.ndarray  # [attribute]

    @classmethod
    def of(cls, schema: Schema) -> "Origins":
        widths = [len(column.sizes) for column in schema.columns]
        return cls(schema, np.arange(len(widths)).repeat(widths))

    def after(self, mapping: Mapping) -> "Origins":
        match mapping:
            case Unchanged():
                return self
            case Selected():
                return Origins(self.schema, self.columns[mapping.kept])
            case ValueStatistics():
                counted = np.flatnonzero([isinstance(each, ManyValuedColumn) for each in self.schema.columns])
                derived = counted.repeat([len(counts.told) for counts in mapping.columns])
                return Origins(self.schema, np.r_[self.columns, derived])
        raise NoTreesError("its pipeline transforms the columns")


def covers_of(trees: FlatTrees) -> np.ndarray:
    """[leaf], all above 0."""
    if len(trees.covers) < len(trees.entries):
        raise NoTreesError("it is from release 0.1.0, which did not record the sizes of leaves")
    return np.maximum(trees.covers.astype(float), 1e-30)


class TreeSum:
    """The sum of some trees' values for each class, divided by `divisor`, with the columns as players."""

    def __init__(self, trees: FlatTrees, divisor: float, origins: Origins) -> None:
        self.splits, self._attribute = len(trees.attribute), trees.attribute
        covers, owners = covers_of(trees), trees.tree_of_leaf
        labels, values = trees.classes.astype(np.int32), trees.values.astype(float) / divisor
        shares = (covers / np.bincount(owners, covers)[owners]).repeat(trees.entries)
        # [class] the sum where no column is known
        self.expected = np.bincount(labels, shares * values, len(origins.schema.classes))
        self._edges = kernels.trees.shapley.edges_of(trees.starts, trees.children, covers)
        players = origins.columns[self._attribute].astype(np.int32)
        self._nodes = trees.members, players, trees.firsts, labels, values
        self._columns = len(origins.schema.columns)
        longest = min(self._edges.depth.max(), len(np.unique(players)))  # the most players on a path
        points, weights = np.polynomial.legendre.leggauss(max((longest + 1) // 2, 1))
        self._quadrature = (points + 1) / 2, weights / 2

    def shapley_values(self, rows: Rows, multipliers: np.ndarray) -> np.ndarray:
        """[row, column] of the classes' sums times [row, class] `multipliers`, added up."""
        shapley, results = kernels.trees.shapley, np.empty((len(rows), self._columns))
        nodes = shapley.Nodes(rows.layout.packing.byte[self._attribute].astype(np.int32), *self._nodes)
        multipliers = np.ascontiguousarray(multipliers, float)
        shapley.shapley_values(self._edges, nodes, *self._quadrature, rows.packed, multipliers, results)
        return results
