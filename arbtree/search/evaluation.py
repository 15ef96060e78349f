"""The scorer that applies a criterion, and a trial with its scores so far."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from arbtree.data.rows import Rows
from arbtree.learners.ensembles.adjustment import sharpened, weighed
from arbtree.learners.numerics.scores import scores_of
from arbtree.learners.recipe import Recipe
from arbtree.search.criteria import Criterion
from arbtree.search.execution.jobs import JobResult
from arbtree.search.schemes import MEMBERS, parts
from arbtree.search.splits import PARTS, SearchSplits, Step

EQUAL = 0.1  # standard errors within which two losses count as the same
DEFAULT_RECIPE = "boost"  # what `train` would use, and so what a search has to beat
_PAIRED = 0.5  # two recipes err on much the same rows, so their difference is about this much less noisy
_FREE_BYTES = 1e6  # of a fitted model; beyond them, each doubling costs a bit
_WRAPPING = 400  # bytes
_SHARPNESSES = [float(f"{2 ** (place / 8):.2g}") for place in range(-24, 25)]
_DOUBT = 5  # nats that doubling or halving the sharpness has to gain on all rows together
_FACTORS = (1, 1.25, 0.8, 1.6, 0.62, 2, 0.5, 3, 0.33, 5, 0.2, 10, 0.1, 30, 0.033, 100, 0.01)  # on a gain
_MOST_TUNED = 10  # classes, the rarest first


@dataclass(frozen=True)
class Loss:
    mean: float
    deviation: float  # of the mean of one of the parts
    alpha: float

    @property
    def value(self) -> float:
        """What trials are ranked by."""
        return self.mean + self.alpha * self.deviation

    def behind(self, other: "Loss") -> float:
        """In standard errors."""
        return (self.value - other.value) / (_PAIRED * other.deviation / math.sqrt(PARTS))


@dataclass(frozen=True)
class CvScore:
    score: float  # μ − α·σ, or for a loss μ + α·σ
    mean: float
    deviation: float
    tested: int  # rows


class Scorer:
    """Scores [row, class] answers for the first of the tested rows. Only `audit` reads the audit's."""

    def __init__(self, splits: SearchSplits, criterion: Criterion) -> None:
        self.splits, self.criterion = splits, criterion
        self._rows = functools.cache(lambda count: splits.tested[:count][~splits.audited[:count]])

    def judged(self, answers: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The rows that choices are made on, and their answers."""
        return self._rows(len(answers)), answers[~self.splits.audited[: len(answers)]]

    def loss(self, answers: np.ndarray) -> Loss:
        """From the rows' own spread, which tells a part's deviation better than five parts do."""
        criterion, (rows, shares) = self.criterion, self.judged(answers)
        if criterion.losses is None:
            cv = self.cv_score(answers)
            mean = math.inf if math.isnan(cv.mean) else -criterion.sign * cv.mean
            return Loss(mean, max(1e-9, cv.deviation), criterion.alpha)
        losses = criterion.losses(rows, shares) * criterion.weights(rows)
        deviation = math.hypot(losses.std(), 0.01) * math.sqrt(PARTS / len(losses))
        return Loss(float(losses.mean()), deviation, criterion.alpha)

    def cv_score(self, answers: np.ndarray) -> CvScore:
        rows, shares = self.judged(answers)
        places = np.array_split(np.arange(len(rows)), min(PARTS, len(rows)))
        figures = [self.criterion.metric(rows.labels[at], shares[at], rows.weights[at]) for at in places]
        defined = np.array([figure for figure in figures if not math.isnan(figure)] or [math.nan])
        mean, deviation = float(defined.mean()), float(defined.std())
        return CvScore(self.criterion.score(mean, deviation), mean, deviation, len(rows))

    def audit(self, answers: np.ndarray) -> tuple[float, int]:
        """The result on the audit's rows, and their number."""
        rows = self.splits.tested[: len(answers)][audited := self.splits.audited[: len(answers)]]
        result = self.criterion.metric(rows.labels, answers[audited], rows.weights) if len(rows) else math.nan
        return result, len(rows)

    def right_shares(self, answers: np.ndarray) -> np.ndarray:
        """[judged row] the probability of its own class."""
        rows, shares = self.judged(answers)
        return shares[np.arange(len(rows)), rows.labels]

    def surprise(self, right_shares: np.ndarray, count: int) -> np.ndarray:
        """The negative log likelihood of each row of `right_shares`, which are from `count` answers."""
        weights = self._rows(count).weights
        return -(scores_of(right_shares) * (weights / weights.mean())).sum(axis=1)

    def sharpness(self, answers: np.ndarray) -> float:
        """The likeliest, given that most classifiers are about as sure as they should be."""
        middle = len(_SHARPNESSES) // 2

        @functools.cache
        def surprise(place: int) -> float:
            right = self.right_shares(sharpened(answers, _SHARPNESSES[place]))
            return self.surprise(right, len(answers))[0] + _DOUBT * ((place - middle) / 8) ** 2

        place = middle
        for step in 8, 8, 4, 2, 1:
            place = min(place, place + step, place - step, key=surprise)
        return _SHARPNESSES[place]

    def decided(self, answers: np.ndarray) -> np.ndarray:
        return answers if self.criterion.gains is None else weighed(answers, self.criterion.gains)

    def gains(self, answers: np.ndarray) -> np.ndarray | None:
        """The criterion's own, or else by one pass of coordinate ascent on its metric."""
        criterion, (rows, shares) = self.criterion, self.judged(answers)
        if not criterion.tunes_gains:
            return criterion.gains

        def merit(gains: np.ndarray) -> float:
            return criterion.sign * criterion.metric(rows.labels, weighed(shares, gains), rows.weights)

        gains, totals = np.ones(rows.layout.classes), rows.class_weights()
        for label in [at for at in np.argsort(totals, kind="stable")[:-1] if totals[at]][:_MOST_TUNED]:
            is_own = np.arange(len(gains)) == label
            gains = max((np.where(is_own, factor, gains) for factor in _FACTORS), key=merit)
        return gains if (gains != 1).any() else None


@dataclass(frozen=True)
class Footprint:
    """Of a model, or the most that a user allows."""

    bytes: float = math.inf
    nanoseconds: float = math.inf  # to predict a row

    @classmethod
    def total(cls, each: Iterable["Footprint"]) -> "Footprint":
        parts = list(each)
        return cls(sum(part.bytes for part in parts), sum(part.nanoseconds for part in parts))

    def allows(self, other: "Footprint") -> bool:
        return other.bytes <= self.bytes and other.nanoseconds <= self.nanoseconds


@dataclass(eq=False)
class Trial:
    """A recipe on its way through the steps."""

    recipe: Recipe
    pinned: frozenset[str] = frozenset()  # parameters that its scheme sets
    members: Sequence["Trial"] = ()  # of a committee that only has to join their answers
    prior: float = math.inf  # the regret that the portfolio expects of it
    step: int = 0  # its next, as an index into `SearchSplits.steps`
    cost_factor: float = 1.0  # seconds taken for each second that `Recipe.cost` predicts
    footprint: Footprint = Footprint(1000, 0)  # of one model; a guess until it has been fitted
    new_parts: Sequence[str] = ()  # the parts that it adds to the best recipe with its classifier
    losses: dict[int, Loss] = field(default_factory=dict)  # by step, on all rows tested so far
    results: dict[Step, JobResult] = field(default_factory=dict)  # from its latest fit of the first fold on
    sharpness: float = 1.0
    cv: CvScore = CvScore(math.nan, math.nan, math.nan, 0)
    started: bool = False

    def __post_init__(self) -> None:
        self.name = str(self.recipe)
        own = parts(self.recipe, {MEMBERS} if self.members else ())
        self.part_names = [part.name for part in own]
        self._bits = sum(1 if part.role == "classifier" else 0.25 for part in own) + len(self.members) / 4

    def record(self, step: Step, result: JobResult, scorer: Scorer) -> None:
        if not step.folds[0]:
            self.results, self.footprint = {}, self.footprint_of(result)
        self.results[step] = result
        self.sharpness = scorer.sharpness(self.raw_answers)
        self.losses[self.step] = scorer.loss(scorer.decided(self.answers))

    def footprint_of(self, result: JobResult) -> Footprint:
        """A model's file also holds its recipe, twice, and a blend takes a little for each member."""
        own = Footprint(result.model_bytes + 2 * len(self.name) + _WRAPPING, result.nanoseconds)
        return Footprint.total([own, *(member.footprint for member in self.members)])

    @property
    def description_length(self) -> float:
        """The L of Levin's complexity, in bits: what it takes to state the recipe and its fitted model."""
        return self._bits + math.log2(1 + self.footprint.bytes / _FREE_BYTES)

    @property
    def loss(self) -> Loss:
        return self.losses[max(self.losses)]

    @property
    def tested(self) -> int:
        return sum(len(result.answers) for result in self.results.values())

    @property
    def trained(self) -> int:
        """The rows that a fold's model learned from."""
        return next(iter(self.results)).rows

    @property
    def sort_key(self) -> tuple[int, float]:
        """Less is better. Losses compare only over the same folds."""
        return -self.tested, self.loss.value

    @property
    def raw_answers(self) -> np.ndarray:
        return np.concatenate([result.answers for result in self.results.values()])

    @property
    def answers(self) -> np.ndarray:
        """Out of fold, and calibrated."""
        return sharpened(self.raw_answers, self.sharpness)

    def behind(self, other: "Trial") -> float:
        """In standard errors, at the last step that both have taken, or else where each stands."""
        if shared := self.losses.keys() & other.losses.keys():
            return self.losses[max(shared)].behind(other.losses[max(shared)])
        return self.loss.behind(other.loss)
