"""Boosted models of one or two styles, each on one or more splits of the rows, averaged into one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np

from arbtree.collective import ALONE, Group, in_blocks, own_share
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed
from arbtree.learners.boost.model import BoostedTrees
from arbtree.learners.boost.rounds import Booster, Stopping, boost_in_step
from arbtree.learners.boost.styles import Style
from arbtree.learners.boost.weighting import Weighted, thinning_of
from arbtree.learners.numerics.scores import scores_of, softmax
from arbtree.learners.numerics.weights import ClassWeights
from arbtree.learners.recipe import Model, Monitor

_MAX_ROUNDS = 3000
_FEWEST_WATCHED = 15  # distinct rows; fewer say less about when to stop than a fixed count does
_SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)  # of the first style in the mean

Split = Callable[[], tuple[Rows, Rows]]  # gives this member's rows to learn from, and those to stop on
_Job = tuple[int, int]  # the places of a split and a style


@dataclass(frozen=True)
class Fit:
    """Every member of the groups calls `run`. At most one of them has several members."""

    seed: int
    signs: np.ndarray  # [attribute] int8, of the monotone constraints
    init: Model | None
    monitor: Monitor
    by_rows: Group = ALONE  # whose members each hold some rows
    by_classes: Group = ALONE  # whose members hold the same rows, and each grow some classes' trees
    by_models: Group = ALONE  # whose members hold the same rows, and each grow some of the models

    @property
    def workers(self) -> Group:
        return self.by_classes if self.by_models is ALONE else self.by_models

    def among(self, group: Group, models: int, classes: int) -> "Fit | None":
        """Members with the same rows divide the models, or a lone one's classes. None for any left over."""
        if not (workers := group.first(models if models > 1 else classes if classes > 2 else 1)):
            return None
        return replace(self, by_models=workers) if models > 1 else replace(self, by_classes=workers)

    def run(self, styles: Sequence[Style], splits: Sequence[Split]) -> tuple[BoostedTrees, list[Style]]:
        """Also gives the styles that are in the mean, with the rounds and weights that they got."""
        jobs = [*product(range(len(splits)), range(len(styles)))]
        own = self._boosters([jobs[at] for at in own_share(len(jobs), self.by_models)], styles, splits)
        watched = self.by_models.allreduce(tuple(self._watched(own[job]) for job in own if job[1] == 0))
        stoppings = [_stopping(style, *map(sum, zip(*watched, strict=True))) for style in styles]
        boost_in_step([(job[1], own[job]) for job in own], stoppings, self.by_models, self.monitor)
        rounds = [each.kept(is_averaged=len(splits) > 1) for each in stoppings]
        trees = {job: own[job].trees(rounds[job[1]]) for job in own}
        weights = [style.weight for style in styles]
        if len(styles) == 2 and stoppings[0].is_early:
            weights = [share := self._first_styles_share(own, trees), 1 - share]
        models = zip(self.by_models.allreduce(tuple(trees.values())), jobs, strict=True)
        mean = BoostedTrees.mean([(model, weights[job[1]]) for model, job in models if weights[job[1]]])
        lead = int(np.argmax(weights))
        curve = np.array(stoppings[lead].curve if stoppings[lead].is_early else [], np.float32)
        chosen = (
            replace(style, rounds=max(stoppings[at].kept(True), 10), weight=weights[at])
            for at, style in enumerate(styles)
        )
        return replace(mean, curve=curve, rounds=rounds[lead]), [style for style in chosen if style.weight]

    def _boosters(
        self, jobs: Sequence[_Job], styles: Sequence[Style], splits: Sequence[Split]
    ) -> dict[_Job, Booster]:
        """Those of one split share its rows."""
        group, boosters = self.by_rows, {}
        for split, own in groupby(jobs, key=lambda job: job[0]):
            rows, validation = splits[split]()
            classes = ClassWeights.of(rows, group)
            training = Weighted(rows, classes, thinning_of(rows, classes, group))
            watched = Weighted(validation, ClassWeights.of(validation, group), training.thinning)
            for job in own:
                settings = *styles[job[1]].for_kernel(classes.count), self.signs, derive_seed(self.seed, *job)
                boosters[job] = Booster(training, watched, self.init, *settings, group, self.by_classes)
        return boosters

    def _watched(self, booster: Booster) -> tuple[float, int]:
        """The weight of its held-out rows, and enough of a count of the distinct ones."""
        parts = in_blocks(booster.validation.rows.ungrouped(), self.by_rows)
        units = parts.gather(lambda rows: np.unique(rows.units)[:_FEWEST_WATCHED])
        return booster.validation.total, len(np.unique(np.concatenate(units)))

    def _first_styles_share(self, own: Mapping[_Job, Booster], trees: Mapping[_Job, BoostedTrees]) -> float:
        """That which gives the held-out rows the least log loss."""

        def answers(job: _Job) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = own[job].validation.rows
            start = np.zeros((len(rows), rows.layout.classes), np.float32)
            start = scores_of(self.init.probabilities(rows)) if self.init and len(rows) else start
            return trees[job].add_to(start, rows), rows.labels, rows.weights

        found = self.by_models.allreduce(tuple(map(answers, own)))
        first, labels, weights = map(np.concatenate, zip(*found[::2], strict=True))
        second = np.concatenate([scores for scores, _, _ in found[1::2]])

        def loss(share: float) -> float:
            shares = softmax(first * np.float32(share) + second * np.float32(1 - share))
            return -math.fsum(scores_of(shares[np.arange(len(labels)), labels])[0] * weights)

        return min(_SHARES, key=loss)


def _stopping(style: Style, weight: float, units: int) -> Stopping:
    if style.rounds is None and units >= _FEWEST_WATCHED:
        return Stopping(_MAX_ROUNDS, style.rate, weight, is_early=True)
    return Stopping(
        math.ceil(4 / style.rate) if style.rounds is None else style.rounds, style.rate, 1, is_early=False
    )
