"""What each column adds to a row's log-odds.

Trees give exact Shapley values. Between them and the log-odds may stand logarithms and softmaxes, as in a
forest or a mean of boosted models. Each of those is replaced by its secant from the base to the row, as in
DeepLIFT's rescale rule, so that the contributions still add up.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.inspection.trees import NoTreesError, Origins, TreeSum
from arbtree.learners.boost.model import BoostedTrees, Corrected
from arbtree.learners.ensembles.vote import Constant, Mean, Pool
from arbtree.learners.numerics.scores import FLOOR
from arbtree.learners.pipeline import Piped
from arbtree.learners.recipe import Model
from arbtree.learners.transform import Mapping
from arbtree.learners.trees.decision_tree import DecisionTree
from arbtree.learners.trees.forest import ForestModel
from arbtree.serving import flat_trees

_LEAST_PROBABILITY = 1e-12
_NANOSECONDS_PER_SPLIT = 12


@dataclass(frozen=True, eq=False)
class _Output:
    """A value for each class, of which each column explains a part."""

    base: np.ndarray  # [class] where no column is known
    of: Callable[[Rows], np.ndarray]  # [row, class]
    # Given [row, class] multipliers, the [row, column] parts of the sum of multipliers * (output - base).
    parts: Callable[[Rows, np.ndarray], np.ndarray]
    splits: int


class Explainer:
    """Raises NoTreesError for a model that it cannot explain."""

    def __init__(self, model: Model, schema: Schema) -> None:
        if len(schema.classes) == 1:
            raise NoTreesError("it has only one class")
        self._scores, self._columns = _scores(model, Origins.of(schema)), len(schema.columns)
        self.cost = _NANOSECONDS_PER_SPLIT * self._scores.splits  # as `Model.cost`

    def contributions(self, rows: Rows, predicted: np.ndarray) -> np.ndarray:
        """[row, 1 + column] the base, then the columns' parts, of the log-odds of one class against the rest.

        That is the last class of two, or else the row's `predicted` one.
        """
        scores, base = self._scores.of(rows), self._scores.base
        is_target = np.arange(len(base)) == (predicted if len(base) > 2 else np.ones(len(rows)))[:, None]
        others, base_others = (values - np.where(is_target, 1e300, 0) for values in (scores, base))
        weights = _log_mean(_log_softmax(others), _log_softmax(base_others))
        results = np.empty((len(rows), 1 + self._columns))
        results[:, 0] = base[is_target.argmax(axis=1)] - np.logaddexp.reduce(base_others, axis=1)
        results[:, 1:] = self._scores.parts(rows, is_target - weights / weights.sum(axis=1, keepdims=True))
        return results


def _scores(model: Model, origins: Origins) -> _Output:
    """Whose softmax is the model's probabilities."""
    match model:
        case BoostedTrees():
            zeros = np.zeros(len(model.priors), np.float32)
            trees = TreeSum(flat_trees.boosted_trees(model), 1, origins)
            return _of_trees(trees, lambda rows: model.add_to(np.tile(zeros, (len(rows), 1)), rows))
        case DecisionTree():
            logs = np.log(np.maximum(model.shares, _LEAST_PROBABILITY), dtype=float)
            tree = replace(flat_trees.decision_tree(model), values=logs.ravel())
            return _of_trees(TreeSum(tree, 1, origins), lambda rows: logs[model.leaves_of(rows)])
        case Corrected():
            start = _log(_probabilities(model.base, origins), FLOOR)
            return _sum([start, _scores(model.trees, origins)], [1, 1])
        case Pool():
            members = [_log(_probabilities(member, origins), FLOOR) for member in model.members]
            return _sum(members, model.weights)
        case Piped():
            return _mapped(_scores(model.model, origins.after(model.mapping)), model.mapping)
        case ForestModel() | Constant() | Mean() if type(model) in (ForestModel, Constant, Mean):
            return _log(_probabilities(model, origins), _LEAST_PROBABILITY)
    raise NoTreesError("it is not made of trees whose answers are added or averaged")


def _probabilities(model: Model, origins: Origins) -> _Output:
    match model:
        case DecisionTree():
            return _of_trees(TreeSum(flat_trees.decision_tree(model), 1, origins), model.probabilities)
        case ForestModel():
            return _of_trees(TreeSum(*flat_trees.forest_trees(model), origins), model.probabilities)
        case Constant():
            return _Output(model.shares, model.probabilities, lambda rows, _: np.zeros((len(rows), 1)), 0)
        case Mean() if type(model) is Mean:
            members = [_probabilities(member, origins) for member in model.members]
            return _sum(members, [weight / sum(model.weights) for weight in model.weights])
        case Piped():
            return _mapped(_probabilities(model.model, origins.after(model.mapping)), model.mapping)
    return _softmax(_scores(model, origins))


def _of_trees(trees: TreeSum, output: Callable[[Rows], np.ndarray]) -> _Output:
    return _Output(
        trees.expected, lambda rows: output(rows).astype(float), trees.shapley_values, trees.splits
    )


def _mapped(inner: _Output, mapping: Mapping) -> _Output:
    return _Output(
        inner.base,
        lambda rows: inner.of(mapping.apply(rows)),
        lambda rows, multipliers: inner.parts(mapping.apply(rows), multipliers),
        inner.splits,
    )


def _sum(terms: Sequence[_Output], weights: Sequence[float]) -> _Output:
    def total(function: Callable[[_Output], np.ndarray]) -> np.ndarray:
        return sum(
            (weight * function(term) for term, weight in zip(terms, weights, strict=True)), np.zeros(1)
        )

    return _Output(
        total(lambda term: term.base),
        lambda rows: total(lambda term: term.of(rows)),
        lambda rows, multipliers: total(lambda term: term.parts(rows, multipliers)),
        sum(term.splits for term in terms),
    )


def _log(inner: _Output, floor: float | np.floating) -> _Output:
    base = np.log(inner.base + floor, dtype=float)

    def of(rows: Rows) -> np.ndarray:
        return np.log(inner.of(rows) + floor, dtype=float)

    def parts(rows: Rows, multipliers: np.ndarray) -> np.ndarray:
        return inner.parts(rows, multipliers / _log_mean(of(rows), base))

    return _Output(base, of, parts, inner.splits)


def _softmax(inner: _Output) -> _Output:
    """The change in the logarithm of its divisor is a mean of the scores' changes (Sato and Vartia)."""
    base = _log_softmax(inner.base)

    def parts(rows: Rows, multipliers: np.ndarray) -> np.ndarray:
        slopes = _log_mean(_log_softmax(inner.of(rows)), base)
        mean = (multipliers * slopes).sum(axis=1, keepdims=True) / slopes.sum(axis=1, keepdims=True)
        return inner.parts(rows, slopes * (multipliers - mean))

    return _Output(np.exp(base), lambda rows: np.exp(_log_softmax(inner.of(rows))), parts, inner.splits)


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    return scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True)


def _log_mean(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The slope of the exponential function's secant, which is the logarithmic mean of its two values."""
    gap = np.maximum(np.abs(one - other), 1e-100)
    return np.exp(np.maximum(one, other)) * -np.expm1(-gap) / gap
