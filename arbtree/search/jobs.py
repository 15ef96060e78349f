"""One step of one trial, and the fitter that runs it."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from arbtree import codec
from arbtree.codec import Bytes, FloatTable, stored
from arbtree.collective import ALONE
from arbtree.data.rows import Rows, by_id
from arbtree.learners.ensembles.committees import Committee, out_of_fold
from arbtree.learners.notation import parse_recipe
from arbtree.learners.pipeline import Piped, Pipeline, TransformFit
from arbtree.learners.recipe import Model, Recipe
from arbtree.learners.transform import Mapping, Transform
from arbtree.learners.transforms.target_statistics import TargetStatistics
from arbtree.search.splits import SearchSplits, Step

_KEPT_CELLS = 1 << 24  # rows times attributes, summed over the fits that are kept in memory
_MOST_KEPT = 128


@stored("job")
@dataclass(frozen=True)
class Job:
    recipe: str
    step: Step
    cpu_timeout: float = math.inf  # seconds of CPU, compiling aside
    timeout: float = math.inf  # seconds of wall time
    required: bool = False  # there is no model without it, so it outlasts the budget and an interruption


@stored("job result")
@dataclass(frozen=True, eq=False)
class JobResult:
    test_probabilities: FloatTable  # [row, class] for the step's fold
    audit_probabilities: FloatTable  # [row, class] for the audit set
    model: Bytes  # encoded; empty after the first fold
    model_bytes: int
    seconds: float | None = None  # None if the fit included an import, and so predicts no other


@stored("failure")
@dataclass(frozen=True)
class Failure:
    reason: str


TIMED_OUT = Failure("it timed out")
CANCELLED = Failure("the search ended first")

Steps = tuple[tuple[Transform, TransformFit], ...]


class Fitter:
    """Fits as `Recipe.fit` does, but shares the transforms and members that recipes have in common."""

    def __init__(self, splits: SearchSplits, kept: int | None = None) -> None:
        if kept is None:
            kept = min(max(_KEPT_CELLS // (len(splits.rows) * len(splits.rows.layout.sizes)), 2), _MOST_KEPT)
        self.splits = splits
        remember = functools.lru_cache(kept)
        self._training = remember(lambda step: by_id(splits.training(step)))
        self._transformed = remember(self._transform)
        self._model = remember(self._fit)
        self._predictions = remember(self._out_of_fold)

    def run(self, job: Job) -> JobResult:
        splits, fold, many_valued = self.splits, job.step.fold, self.splits.rows.layout.many_valued
        recipe = parse_recipe(job.recipe)
        model = self._model(job.step, (), Pipeline(TargetStatistics(), recipe) if many_valued else recipe)
        encoded = np.frombuffer(b"" if fold else codec.encode(model), np.uint8)
        asked = (splits.audit[:1],) * 2 if fold is None else (splits.tests[fold], splits.audit)
        tested, audited = (model.probabilities(rows).astype(np.float32) for rows in asked)
        return JobResult(tested, audited, encoded, len(encoded))

    def _rows(self, step: Step, before: Steps) -> Rows:
        return self._transformed(step, before)[1] if before else self._training(step)

    def _transform(self, step: Step, steps: Steps) -> tuple[Mapping, Rows]:
        transform, fit = steps[-1]
        return fit(transform, self._rows(step, steps[:-1]), self.splits.seed, ALONE)

    def _out_of_fold(self, step: Step, before: Steps, recipe: Recipe, folds: int) -> np.ndarray:
        return out_of_fold(recipe, self._rows(step, before), folds, self.splits.seed)

    def _fit(self, step: Step, before: Steps, recipe: Recipe) -> Model:
        match recipe:
            case Pipeline(transform, learner):
                steps = (*before, (transform, recipe.transform_fit(len(self._rows(step, before)))))
                return Piped(self._transformed(step, steps)[0], self._model(step, steps, learner))
            case Committee(members=members, folds=folds):
                models = [self._model(step, before, member) for member in members]
                predictions = [self._predictions(step, before, member, folds) for member in members if folds]
                return recipe.join(models, predictions, self._rows(step, before), self.splits.seed)
        return recipe.fit(self._rows(step, before), self.splits.seed)
