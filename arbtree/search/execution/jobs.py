"""One step of one trial, and the fitter that runs it."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from arbtree import codec
from arbtree.codec import Bytes, FloatTable, Longs, stored
from arbtree.collective import ALONE
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows, by_id
from arbtree.data.seeds import derive_seed
from arbtree.data.splits.folds import fold_of_each
from arbtree.errors import require
from arbtree.learners.ensembles.committees import Committee, out_of_fold
from arbtree.learners.notation import parse_recipe
from arbtree.learners.pipeline import Piped, Pipeline, TransformFit
from arbtree.learners.recipe import Model, Recipe
from arbtree.learners.transform import Mapping, Transform
from arbtree.learners.transforms.target_statistics import TargetStatistics
from arbtree.search.schemes import head
from arbtree.search.splits import PARTS, SearchSplits, Step

_KEPT_CELLS = 1 << 24  # rows times attributes, summed over the fits that are kept in memory
_MOST_KEPT = 128


@stored("job")
@dataclass(frozen=True, eq=False)
class Job:
    recipe: str
    step: Step
    members: tuple[FloatTable, ...] = ()  # a committee's members' answers, where they are trials themselves
    cpu_timeout: float = math.inf  # seconds of CPU, compiling aside
    timeout: float = math.inf  # seconds of wall time
    required: bool = False  # there is no model without it, so it outlasts the budget and an interruption


@stored("job result")
@dataclass(frozen=True, eq=False)
class JobResult:
    answers: FloatTable  # [row, class] for the test rows of the step's folds
    models: tuple[Bytes, ...]  # encoded; only those that may become part of the winner
    model_bytes: int  # of the step's first model, and so is the next
    nanoseconds: float  # to predict a row
    seconds: float | None = None  # None if the fit included an import, and so predicts no other


@stored("failure")
@dataclass(frozen=True)
class Failure:
    reason: str


TIMED_OUT = Failure("it timed out")
CANCELLED = Failure("the search ended first")

Steps = tuple[tuple[Transform, TransformFit], ...]


def averages_folds(recipe: Recipe, splits: SearchSplits) -> bool:
    """Whether its fold models are kept. A learner that stops on a fold's rows has none for a refit."""
    return head(recipe).stops_early and splits.is_watched and splits.fold_count > 1


@stored("recalled answers")
@dataclass(frozen=True, eq=False)
class Recalled(Model):
    """Stands in for a committee's member, and repeats its out-of-fold answers."""

    ids: Longs  # rising
    answers: FloatTable

    def probabilities(self, rows: Rows) -> np.ndarray:
        return self.answers.take(self.ids.searchsorted(rows.ids), axis=0, mode="clip")

    def check(self, layout: FeatureLayout) -> None:
        require(self.answers.shape == (len(self.ids) or 1, layout.classes), "recalled answers are malformed")

    def cost(self, layout: FeatureLayout) -> float:
        return 0.0


@dataclass(frozen=True)
class _Sample:
    """The rows of one fit."""

    fold: int | None
    rows: int
    repeat: int


class Fitter:
    """Fits as `Recipe.fit` does, but shares the transforms and members that recipes have in common."""

    def __init__(self, splits: SearchSplits, kept: int | None = None) -> None:
        if kept is None:
            kept = min(max(_KEPT_CELLS // (len(splits.rows) * len(splits.rows.layout.sizes)), 2), _MOST_KEPT)
        self.splits = splits
        remember = functools.lru_cache(kept)
        self._untransformed = remember(self._select)
        self._transformed = remember(self._transform)
        self._member = remember(self._fit)
        self._predictions = remember(self._out_of_fold)

    def run(self, job: Job) -> JobResult:
        splits, layout, recipe = self.splits, self.splits.rows.layout, parse_recipe(job.recipe)
        if job.members and isinstance(recipe, Committee):
            return self._join(recipe, job.members)
        whole = Pipeline(TargetStatistics(), recipe) if layout.many_valued else recipe
        folds: tuple[int | None, ...] = job.step.folds or (None,)
        models = [self._fit(_Sample(fold, job.step.rows, job.step.repeat), (), whole) for fold in folds]
        tests = [splits.tests[fold] for fold in job.step.folds if fold < len(splits.tests)]
        answers = [model.probabilities(rows) for model, rows in zip(models, tests, strict=False)]
        kept = len(folds) if averages_folds(recipe, splits) else int(not folds[0])
        encoded = [np.frombuffer(codec.encode(model), np.uint8) for model in models[: kept or 1]]
        table = np.concatenate([np.empty((0, layout.classes)), *answers], dtype=np.float32)
        return JobResult(table, tuple(encoded[:kept]), len(encoded[0]), models[0].cost(layout))

    def _join(self, committee: Committee, members: tuple[np.ndarray, ...]) -> JobResult:
        """Cross-validates only the joining, on the tested rows. The audit's rows teach it nothing."""
        rows, seed = self.splits.tested, self.splits.seed
        order, parts = np.argsort(rows.ids), fold_of_each(rows, PARTS, derive_seed(seed, "joining"))
        recalled = tuple(Recalled(rows.ids[order], answers[order]) for answers in members)
        joined = np.empty_like(members[0])
        for part in np.unique(parts):
            taught = order[((parts != part) & ~self.splits.audited)[order]]
            model = committee.join(recalled, [answers[taught] for answers in members], rows[taught], seed)
            joined[parts == part] = model.probabilities(rows[parts == part])
        size = len(codec.encode(model)) - len(codec.encode(recalled))
        return JobResult(joined, (), max(size, 0), model.cost(rows.layout))

    def _seed(self, sample: _Sample) -> int:
        """The first refit's is that of `train`."""
        seed = self.splits.seed
        return derive_seed(seed, str(sample.fold), sample.repeat) if sample.fold or sample.repeat else seed

    def _select(self, sample: _Sample) -> tuple[Rows, Rows | None]:
        return by_id(self.splits.training(sample.fold, sample.rows)), self.splits.watched(sample.fold)

    def _rows(self, sample: _Sample, before: Steps) -> tuple[Rows, Rows | None]:
        """Those to learn from, and those to stop on."""
        return self._transformed(sample, before)[1:] if before else self._untransformed(sample)

    def _transform(self, sample: _Sample, steps: Steps) -> tuple[Mapping, Rows, Rows | None]:
        (transform, fit), (rows, watched) = steps[-1], self._rows(sample, steps[:-1])
        mapping, mapped = fit(transform, rows, self._seed(sample), ALONE)
        return mapping, mapped, None if watched is None else mapping.apply(watched)

    def _out_of_fold(self, sample: _Sample, before: Steps, recipe: Recipe, folds: int) -> np.ndarray:
        return out_of_fold(recipe, self._rows(sample, before)[0], folds, self._seed(sample))

    def _fit(self, sample: _Sample, before: Steps, recipe: Recipe) -> Model:
        rows, watched = self._rows(sample, before)
        match recipe:
            case Pipeline(transform, learner):
                steps = (*before, (transform, recipe.transform_fit(len(rows))))
                return Piped(self._transformed(sample, steps)[0], self._fit(sample, steps, learner))
            case Committee(members=members, folds=folds):
                models = [self._member(sample, before, member) for member in members]
                answers = [self._predictions(sample, before, member, folds) for member in members if folds]
                return recipe.join(models, answers, rows, self._seed(sample))
        return recipe.fit(rows, self._seed(sample), watched)
