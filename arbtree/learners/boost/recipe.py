"""`boost`: its parameters, and how a group shares its fit."""

from dataclasses import dataclass, fields, replace

import numpy as np

from arbtree.collective import ALONE, Group, all_rows
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.data.seeds import derive_seed
from arbtree.errors import UserError
from arbtree.learners.boost import styles
from arbtree.learners.boost.fitting import Fit, Split
from arbtree.learners.boost.model import MAX_LEAVES, BoostedTrees, Corrected
from arbtree.learners.boost.monotone import signs_of
from arbtree.learners.boost.splits import ample_folds, folds_of, held_out
from arbtree.learners.boost.styles import Style
from arbtree.learners.numerics.weights import ClassWeights
from arbtree.learners.recipe import SILENT, Ability, Corrector, Model, Monitor, parameter


@dataclass(frozen=True)
class Boost(Corrector):
    """Gradient-boosted trees, stopped early on held-out rows."""

    name = "boost"
    abilities = Ability.ALL
    reads_numbers = False
    stops_early = True

    rounds: int | None = parameter(None, "exactly so many rounds; by default stop early", int, (1, 100_000))
    leaves: int | None = parameter(
        None,
        "the most leaves in a tree; 31 with `rounds`, and else it follows the rows",
        int,
        (2, MAX_LEAVES),
        (4, 128),
    )
    rate: float | None = parameter(
        None,
        "the learning rate; 0.1 with `rounds`, and else from 0.05 to 0.3, as suits the data",
        float,
        (1e-4, 1),
        (0.03, 0.3),
    )
    min_leaf: int | None = parameter(
        None,
        "about the fewest rows in a leaf; by default 20, or fewer on small data and where they are decisive",
        int,
        (1, 10**9),
        (2, 60),
    )
    l2: float | None = parameter(
        None,
        "the penalty on a leaf's squared step; by default 1, or more for rare events",
        float,
        (0, 1e9),
        (0.01, 30.0),
    )
    sampling: float = parameter(
        0.5,
        "a tree sees every row with this gradient, and a share of those with less; 0 for all",
        float,
        (0, 10),
    )

    columns: float | None = parameter(
        None,
        "the share of the columns that a split may choose from, drawn at random",
        float,
        (0.001, 1),
        (0.1, 1.0),
    )
    bins: int | None = parameter(
        None, "about the most cuts of a number that a round tries, drawn at random", int, (1, 255), (8, 255)
    )
    folds: int | None = parameter(
        None,
        "when stopping early on small data, the folds whose models are averaged; 1 for a single model",
        int,
        (1, 100),
    )
    increasing: str = parameter(
        "",
        "number columns, between commas, with which the last of two classes never gets less likely",
        str,
        (),
    )
    decreasing: str = parameter("", "the same for never more likely", str, ())

    def for_schema(self, schema: Schema) -> "Boost":
        if not (self.increasing or self.decreasing):
            return self
        return _Constrained(**vars(self), signs=signs_of(schema, self.increasing, self.decreasing))

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
        init: Model | None = None,
    ) -> Model:
        fit, validation = (
            Fit(seed, self._signs(rows.layout), init, monitor),
            rows[:0] if self.rounds else validation,
        )
        if group.allreduce(len(rows)) > styles.SMALL:
            trees = self._on_large(replace(fit, by_rows=group), rows, validation)
        else:
            whole = all_rows(rows, group), None if validation is None else all_rows(validation, group)
            trees = self._on_small(replace(fit, monitor=monitor.without_checkpoints()), *whole, group)
        return trees if not init else Corrected(init, trees) if len(trees.outputs) else init

    def when_watched(self) -> "Boost":
        return replace(self, folds=1)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        models = 1 if self.rounds or rows > styles.SMALL else self.folds or np.clip(16_000 / (rows + 1), 2, 8)
        rounds = models * (self.rounds or 40 / (self.rate or Style.rate))
        leaves = min(self.leaves or Style.leaves, 1 + rows / 20)
        return (rounds * (layout.classes if layout.classes > 2 else 1)) * (
            1e-9 * rows * (2 + layout.width / layout.classes) + 2e-9 * leaves * (layout.bins + 500)
        )

    def _on_large(self, fit: Fit, rows: Rows, validation: Rows | None) -> BoostedTrees:
        """One model, for which each member keeps its rows."""
        style = self._one_style(ClassWeights.of(rows, fit.by_rows), rows.layout)
        split = held_out(rows, _split_seed(fit), fit.by_rows) if validation is None else (rows, validation)
        return fit.run([style], [lambda: split])[0]

    def _on_small(self, fit: Fit, rows: Rows, validation: Rows | None, group: Group) -> BoostedTrees:
        """Every member has all the rows."""
        classes, seed = ClassWeights.of(rows, ALONE), _split_seed(fit)
        tried = [self._one_style(classes, rows.layout)]
        if validation is None and self.folds != 1:
            tried = [*map(self._given, styles.two_styles(classes, rows.layout))]
        # A lone hold-out, which has the latest rows where there are times, is worth a second fit with them.
        is_refitted = validation is None and (self.folds == 1 or rows.times is not None)
        splits: list[Split] = [
            lambda: held_out(rows, seed, ALONE) if validation is None else (rows, validation)
        ]
        if validation is None and not is_refitted:
            splits = folds_of(rows, seed, self.folds or ample_folds(rows, classes))
        trees = None
        if first := fit.among(group, len(tried) * len(splits), rows.layout.classes):
            trees, chosen = first.run(tried, splits)
            if is_refitted and (second := fit.among(first.workers, len(chosen), rows.layout.classes)):
                trees = replace(second.run(chosen, [lambda: (rows, rows[:0])])[0], curve=trees.curve)
        return group.broadcast(trees)

    def _one_style(self, classes: ClassWeights, layout: FeatureLayout) -> Style:
        return self._given(Style() if self.rounds else styles.one_style(classes, layout))

    def _given(self, style: Style) -> Style:
        """With the parameters that the user has set. `columns` is then a share of them all."""
        given = {field.name: getattr(self, field.name, None) for field in fields(Style)}
        given["width"] = self.columns and Style.width
        return replace(style, **{name: value for name, value in given.items() if value is not None})

    def _signs(self, layout: FeatureLayout) -> np.ndarray:
        if self.increasing or self.decreasing:
            raise UserError(
                "`increasing` and `decreasing` need boost to stand alone, outside any pipeline or committee."
            )
        return np.zeros(len(layout.sizes), np.int8)


@dataclass(frozen=True)
class _Constrained(Boost):
    signs: tuple[int, ...] = ()  # of the schema's attributes, which those of target statistics follow

    def _signs(self, layout: FeatureLayout) -> np.ndarray:
        return np.pad(np.array(self.signs, np.int8), (0, len(layout.sizes) - len(self.signs)))


def _split_seed(fit: Fit) -> int:
    return derive_seed(fit.seed, "stopping")
