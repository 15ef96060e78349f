"""How much a model relies on each column, and what one column does to its answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

import native_kernels as kernels
from arbtree import metrics
from arbtree.data.rows import Rows
from arbtree.data.schema import CategoryColumn, DateColumn, ManyValuedColumn, NumberColumn, Schema
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError
from arbtree.inspection.trees import NoTreesError, Origins, covers_of
from arbtree.learners.boost.model import BoostedTrees, Corrected
from arbtree.learners.ensembles.arbitration import Arbitration
from arbtree.learners.ensembles.vote import Constant, Mean
from arbtree.learners.pipeline import Piped
from arbtree.learners.recipe import Model
from arbtree.learners.trees.decision_tree import DecisionTree
from arbtree.learners.trees.forest import ForestModel
from arbtree.serving import flat_trees

_MOST_VALUES = 20  # of a column, at which its effect is measured


def gain_shares(model: Model, schema: Schema) -> np.ndarray:
    """[column] its share of the gain of all splits. Raises NoTreesError for a model of another kind."""
    totals = np.zeros(len(schema.columns))
    for columns, gains in _gains(model, Origins.of(schema)):
        totals += np.bincount(columns, gains, len(totals))
    return totals / (totals.sum() or 1)


def _gains(model: Model | None, origins: Origins) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The column and the gain of each split."""
    match model:
        case BoostedTrees():
            if len(model.gains) < len(model.attribute):
                raise NoTreesError("it is from release 0.1.0, which did not record the gains of splits")
            yield origins.columns[model.attribute], model.gains
        case DecisionTree():
            yield origins.columns[model.attribute], _gini_gains(model.leaf, flat_trees.decision_tree(model))
        case ForestModel():
            for voter, tree in zip(model.trees, flat_trees.voters(model), strict=True):
                yield origins.columns[tree.attribute], _gini_gains(voter.leaf, tree)
        case Piped():
            yield from _gains(model.model, origins.after(model.mapping))
        case Corrected() | Mean() | Arbitration():
            for member in _members(model):
                yield from _gains(member, origins)
        case Constant() | None:
            pass
        case _:
            raise NoTreesError("it is not made of trees")


def _members(model: Corrected | Mean | Arbitration) -> tuple[Model | None, ...]:
    if isinstance(model, Arbitration):
        return (*model.children, model.arbiter)
    return model.members if isinstance(model, Mean) else (model.base, model.trees)


def _gini_gains(leaf: np.ndarray, tree: flat_trees.FlatTrees) -> np.ndarray:
    """[split] the fall in impurity, times the weight, of a tree whose leaves hold class shares."""
    covers = covers_of(tree)
    shares = np.zeros((len(covers), tree.classes.max() + 1))
    shares[np.arange(len(covers)).repeat(tree.entries), tree.classes] = tree.values
    nodes = kernels.trees.classification.climb(leaf, shares * covers[:, None])
    return kernels.trees.pruning.gains(nodes, nodes, 0.0)


@dataclass(frozen=True, eq=False)
class Probe:
    """Scores rows in which one column's values are taken from other rows. It works for any model."""

    probabilities: Callable[[Rows], np.ndarray]
    schema: Schema
    rows: Rows

    def log_loss(self, rows: Rows) -> float:
        return metrics.log_loss(rows.labels, self.probabilities(rows).astype(float), rows.weights)

    def permuted_losses(self, column: int, seed: int, repeats: int) -> np.ndarray:
        """[repeat] the log loss with the column shuffled, for Breiman's permutation importance."""
        draws = (
            uniform_hashes(derive_seed(seed, "permutation", turn), self.rows.ids) for turn in range(repeats)
        )
        return np.array([self.log_loss(self._with_column(column, draw.argsort())) for draw in draws])

    def partial_dependence(self, column: int, donor: int) -> np.ndarray:
        """[class] the mean probability, if every row had the value of the row `donor` (Friedman)."""
        rows = self._with_column(column, np.full(len(self.rows), donor))
        return np.average(self.probabilities(rows), axis=0, weights=rows.weights)

    def typical_values(self, column: int) -> dict[int, float | str | None]:
        """Quantiles or the most frequent categories, by the place of a row that has each. None is missing."""
        from arbtree.data.tables.dates import as_iso

        kind = self.schema.columns[column]
        if isinstance(kind, CategoryColumn):
            places, firsts, counts = np.unique(
                self._places(kind, column), return_index=True, return_counts=True
            )
            order = [at for at in np.argsort(-counts, kind="stable") if places[at] < len(kind.categories)]
            return {int(firsts[at]): (*kind.categories, None)[places[at]] for at in order[:_MOST_VALUES]}
        if not isinstance(kind, NumberColumn):
            raise UserError(
                f"{kind.name!r} holds many attributes. --column takes numbers, dates and categories."
            )
        numbers = self.rows.numbers[:, self._rank_among(NumberColumn, column)]
        gaps, known = np.flatnonzero(np.isnan(numbers)), np.sort(numbers[~np.isnan(numbers)])
        if len(values := np.unique(known)) > _MOST_VALUES:
            values = np.unique(known[(np.arange(1, 2 * _MOST_VALUES, 2) * len(known)) // (2 * _MOST_VALUES)])
        shown = values.tolist()
        if isinstance(kind, DateColumn):
            shown = [
                text.removesuffix(".000").removesuffix(" 00:00:00") for text in as_iso(values).to_pylist()
            ]
        donors = [int((numbers == value).argmax()) for value in values]
        return dict(zip(donors, shown, strict=True)) | dict.fromkeys(gaps[:1].tolist())

    def _places(self, kind: CategoryColumn, column: int) -> np.ndarray:
        """[row] in the column's categories: -1 where missing, and past their end where not listed."""
        if not isinstance(kind, ManyValuedColumn):
            return kind.places(self.rows.layout.unpack(self.rows.packed)[self._attributes(column)])
        import pyarrow as pa

        from arbtree.data.tables.cells import text_hashes

        assert self.rows.hashes is not None
        known = {
            hashed: place for place, hashed in enumerate(text_hashes(pa.array(kind.categories)).tolist())
        }
        hashes = self.rows.hashes[:, self._rank_among(ManyValuedColumn, column)].tolist()
        return np.array([known.get(hashed, len(kind.categories)) if hashed else -1 for hashed in hashes])

    def _with_column(self, column: int, donors: np.ndarray) -> Rows:
        rows, kind = self.rows, self.schema.columns[column]
        packed, packing = rows.packed.copy(), rows.layout.packing
        for attribute in self._attributes(column):
            byte = packing.byte[attribute]
            digits = packing.code[attribute][rows.packed[:, byte]] * packing.stride[attribute]
            packed[:, byte] += (digits[donors] - digits).astype(np.uint8)  # modulo 256
        changed = {"packed": packed}
        for name, holder in ("numbers", NumberColumn), ("hashes", ManyValuedColumn):
            if isinstance(kind, holder):
                changed[name] = table = getattr(rows, name).copy()
                place = self._rank_among(holder, column)
                table[:, place] = table[donors, place]
        return replace(rows, **changed)  # type: ignore[arg-type]

    def _attributes(self, column: int) -> np.ndarray:
        return np.flatnonzero(Origins.of(self.schema).columns == column)

    def _rank_among(self, kind: type, column: int) -> int:
        return sum(isinstance(earlier, kind) for earlier in self.schema.columns[:column])
