"""`boost`: its parameters, and what it chooses where they are not given."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.collective import ALONE, Group, all_rows, in_blocks
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.mapped import collected
from arbtree.data.rows import Rows, blocks
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.splits.holdout import HoldOut, validation_share
from arbtree.learners.boost.model import MAX_LEAVES, BoostedTrees, Corrected
from arbtree.learners.boost.rounds import Boosting, Sampled
from arbtree.learners.numerics.scores import logs, scores_of
from arbtree.learners.numerics.weights import ClassWeights
from arbtree.learners.recipe import SILENT, Ability, Corrector, Model, Monitor, parameter

if TYPE_CHECKING:
    from native_kernels.trees.boosting import RoundSettings
    from native_kernels.trees.grower import Limits

_LEAVES, _RATE = 31, 0.1
_MAX_ROUNDS = 3000
_SMALL = 100_000  # rows; up to here, sending all of them takes less time than summing histograms
_FEWEST_WATCHED = 15  # distinct rows; fewer say less about when to stop than a fixed count does
_AMPLY_WATCHED = 2000  # rows
_LEAST_SAMPLE = (4000, 200_000)  # rows
_MOST_SAMPLE = 400_000  # rows; on noisy millions, a larger one took up to three times as long for no gain
_THINNING_SAMPLE = 2000  # rows of each class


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
        "the most leaves in a tree; by default 31, or more when stopping early on large data",
        int,
        (2, MAX_LEAVES),
        (4, 128),
    )
    rate: float | None = parameter(
        None,
        "the learning rate; by default 0.1, or more when stopping early on large data",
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

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
        init: Model | None = None,
    ) -> Model:
        if (count := group.allreduce(len(rows))) > _SMALL:
            if validation is None and not self.rounds:
                rows, validation = _held_out(
                    rows, derive_seed(seed, "stopping"), validation_share(count), group
                )
            return _Fit(self, seed, init, group, ALONE, monitor, is_large=True).run(rows, validation)[0]
        rows, validation = all_rows(rows, group), None if validation is None else all_rows(validation, group)
        model = None
        if workers := group.first(rows.layout.classes if rows.layout.classes > 2 else 1):
            fit = _Fit(self, seed, init, ALONE, workers, monitor.without_checkpoints(), is_large=False)
            model = (
                fit.refitted(rows) if validation is None and not self.rounds else fit.run(rows, validation)[0]
            )
        return group.broadcast(model)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        trees = (self.rounds or 40 / (self.rate or _RATE)) * (layout.classes if layout.classes > 2 else 1)
        leaves = min(self.leaves or _LEAVES, 1 + rows / 20)
        return trees * (
            1e-9 * rows * (2 + layout.width / layout.classes) + 2e-9 * leaves * (layout.bins + 500)
        )

    def settled(self, classes: ClassWeights) -> "Boost":
        """With every default filled in. More rows outside the largest class bear larger trees and steps."""
        growth = 1 if self.rounds else np.clip(2 * (classes.count - classes.rows.max()) / _SMALL, 1, 16)
        events = classes.totals.sum() - classes.totals.max()
        # Among rare events a leaf's hessian is tiny and its step wild. Damping pays, given more rounds.
        is_damped = not self.rounds and events < 0.02 * classes.totals.sum()
        return replace(
            self,
            leaves=self.leaves or round(_LEAVES * growth**0.75),
            rate=self.rate or round(float(_RATE * growth**0.4), 2),
            l2=self.l2 if self.l2 is not None else float(np.clip(events / 100, 1, 100)) if is_damped else 1.0,
        )


@dataclass(frozen=True)
class _Fit:
    recipe: Boost
    seed: int
    init: Model | None
    by_rows: Group  # see Boosting
    by_classes: Group
    monitor: Monitor
    is_large: bool  # a tree then grows in waves, whatever the group, so that its collectives are few

    def refitted(self, rows: Rows) -> Model:
        """Held-out rows choose the rounds, and are then worth a second fit that includes them."""
        share, counts = validation_share(len(rows)), []
        for turn in range(_hold_outs(rows, share)):
            learned, held = _held_out(rows, derive_seed(self.seed, "stopping") + turn, share, ALONE)
            first, rounds = self.run(learned, held)
            counts.append(rounds)
        rounds = max(round(sum(counts) / len(counts) * (1 + share / 2)), 10)
        recipe = replace(self.recipe.settled(ClassWeights.of(learned, ALONE)), rounds=rounds)
        model, _ = replace(self, recipe=recipe).run(rows, None)
        is_plain = isinstance(model, BoostedTrees) and isinstance(first, BoostedTrees)
        return replace(model, curve=first.curve) if is_plain else model  # type: ignore[type-var, attr-defined]

    def run(self, rows: Rows, validation: Rows | None) -> tuple[Model, int]:
        """The model, and its number of rounds."""
        init, group = self.init, self.by_rows
        classes = ClassWeights.of(rows, group)
        recipe, thinning = self.recipe.settled(classes), _thinning(rows, classes, group)
        priors = logs((classes.totals + 0.01) / (classes.totals + 0.01).sum())

        def start(block: Rows) -> np.ndarray:
            return scores_of(init.probabilities(block)) if init and len(block) else priors

        watched = None
        if not recipe.rounds and validation is not None and _can_stop(validation, group):
            watched = Sampled(validation, ClassWeights.of(validation, group), thinning, start)
        settings, limits = self._settings(recipe, classes.count)
        most_rounds = recipe.rounds or (_MAX_ROUNDS if watched else math.ceil(4 / settings.rate))
        training, groups = Sampled(rows, classes, thinning, start), (group, self.by_classes)
        boosting = Boosting(
            training, watched, settings, limits, most_rounds, self.seed, *groups, self.monitor
        )
        trees, rounds = boosting.run(np.zeros_like(priors[0]) if init else priors[0])
        return (trees if not init else Corrected(init, trees) if rounds else init), rounds

    def _settings(self, recipe: Boost, rows: int) -> tuple["RoundSettings", "Limits"]:
        assert recipe.leaves and recipe.rate and recipe.l2 is not None
        min_leaf = recipe.min_leaf or int(np.clip(rows // 25, 1, 20))
        least_gradient = recipe.min_leaf or min_leaf / 5  # a row's is at most 1
        least_sample = np.clip(rows / 5, *_LEAST_SAMPLE)  # less would save little beside scoring
        threshold = recipe.sampling if rows > least_sample else 0
        samples = threshold, least_sample, _MOST_SAMPLE if threshold else math.inf
        numbers = recipe.rate, recipe.l2, least_gradient, min_leaf, *samples
        splits, grower = recipe.leaves - 1, kernels.trees.grower
        waves = min(splits, max(11, math.isqrt(4 * splits))) if self.is_large else splits
        limits = grower.Limits(recipe.leaves, waves, grower.UNLIMITED, max(2, 2 * min_leaf), 0, -1)
        return kernels.trees.boosting.RoundSettings(*map(float, numbers)), limits


def _held_out(rows: Rows, seed: int, share: float, group: Group) -> tuple[Rows, Rows]:
    """This member's rows to learn from, and those to stop on."""
    holdout = HoldOut.of(in_blocks(rows, group), seed, share)
    masks = [holdout.holds(block) for block in blocks(rows)]

    def side(is_held: bool) -> Rows:
        parts = (block[mask == is_held] for block, mask in zip(blocks(rows), masks, strict=True))
        return collected(parts, sum(int(np.count_nonzero(mask == is_held)) for mask in masks))

    return side(False), side(True)


def _can_stop(validation: Rows, group: Group) -> bool:
    units = in_blocks(validation.ungrouped(), group).gather(
        lambda rows: np.unique(rows.units)[:_FEWEST_WATCHED]
    )
    return len(np.unique(np.concatenate(units))) >= _FEWEST_WATCHED


def _hold_outs(rows: Rows, share: float) -> int:
    """Skewed weights make a hold-out worth fewer rows (Kish's effective size), so it takes several."""
    weights = rows.weights / _thinning(rows, ClassWeights.of(rows, ALONE), ALONE)[rows.labels]
    weights /= weights.max()
    effective = math.fsum(weights) ** 2 / math.fsum(weights**2)
    return int(np.clip(min(len(rows), _AMPLY_WATCHED / share) / effective, 1, 1 / share))


def _thinning(rows: Rows, classes: ClassWeights, group: Group) -> np.ndarray:
    """[class] the weight that nearly all its rows have at least, as when it was sampled and weighted up.

    Taking it out of the weights and into the starting scores aims at the same model, with far less noise.
    """

    def sample(block: Rows) -> tuple[np.ndarray, np.ndarray]:
        drawn = uniform_hashes(1, block.ids) * classes.rows[block.labels] < _THINNING_SAMPLE
        return block.labels[drawn], block.weights[drawn] / classes.one_row

    least = np.ones(rows.layout.classes)
    if not classes.are_even:
        labels, counts = map(np.concatenate, zip(*in_blocks(rows, group).gather(sample), strict=True))
        for label in np.unique(labels):
            least[label] = np.quantile(counts[labels == label], 0.02)
    return np.maximum(least, 1)  # a few light rows are no sign of sampling
