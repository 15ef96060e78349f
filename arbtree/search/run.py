"""A whole search: load the meta-knowledge, run trials, fit the winner, and add to the knowledge."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.threads import most_threads
from arbtree.data.store import ShardFolder
from arbtree.errors import UserError
from arbtree.learners.ensembles.adjustment import Adjust
from arbtree.learners.notation import parse_recipe
from arbtree.search import knowledge
from arbtree.search.budget import Budget, Schedule
from arbtree.search.contenders import Contender, leaderboard
from arbtree.search.criteria import Costs, criterion_for
from arbtree.search.engine import Search
from arbtree.search.evaluation import Footprint, Scorer, Trial
from arbtree.search.execution.cache import Cache
from arbtree.search.execution.jobs import JobResult
from arbtree.search.execution.workers import worker_pool
from arbtree.search.final import Member, final_fits
from arbtree.search.generators import generators_for, standard_generators
from arbtree.search.schemes import Scheme
from arbtree.search.splits import SearchSplits, Step
from arbtree.search.state import SearchState
from arbtree.splicing.thresholds import UNMEASURED, are_sites
from arbtree.tree.trained import LEAF, Outline, Threshold, TrainedTree

_FILE_BYTES = 1000  # of a model's file, beside its schema and its classifier


@dataclass(frozen=True)
class SearchConfig:
    budget: Budget
    criterion: str | None = None
    costs: Costs = ()
    alpha: float = 1.0
    schemes: Sequence[Scheme] = ()
    cache: Path | None = None
    repositories: Sequence[Path] = ()
    shipped_knowledge: bool = True
    limits: Footprint = field(default_factory=Footprint)


@dataclass(frozen=True)
class SearchResult:
    scorer: Scorer
    limits: Footprint  # on the classifier
    leaderboard: Sequence[Contender]  # the winner first
    members: Mapping[Trial, Member]  # for the winner's leaves
    to_grow: Mapping[str, float]  # where the search held a sample: recipes for all rows, and their seconds
    trials: int
    failures: Sequence[str]
    history: Sequence[tuple[float, float]]  # seconds and score
    thresholds: tuple[Threshold, ...]

    @property
    def winner(self) -> Contender:
        return self.leaderboard[0]

    @property
    def audit(self) -> tuple[float, int]:
        """The winner's result on the rows that no choice looked at, and their number."""
        return self.scorer.audit(self.winner.answers)

    @property
    def score(self) -> float:
        """The best of many scores is optimistic, so the audit caps it."""
        worse = min if self.scorer.criterion.sign > 0 else max
        return worse(self.winner.cv.score, self.audit[0])

    @property
    def training_rows(self) -> int:
        return max(self.members[trial].rows for trial in self.winner.leaves)

    def as_model(self, shards: ShardFolder) -> TrainedTree:
        recipe, seed = str(self.winner.recipe), self.scorer.splits.seed
        model = self.winner.model({trial: its.model for trial, its in self.members.items()}, self.scorer)
        outline = Outline(len(shards.sizes), sum(shards.sizes), self.training_rows, LEAF)
        return TrainedTree(shards.schema, recipe, recipe, "none", seed, model, outline, self.thresholds)

    def with_full_tree(self, tree: TrainedTree) -> "SearchResult":
        """It joins or replaces the winner's members only as far as the tested rows speak for it."""
        scorer, trial, rows = self.scorer, Trial(parse_recipe(tree.learner)), tree.outline.rows
        tested = scorer.splits.tested[: len(self.winner.answers)]
        size, nanoseconds = len(codec.encode(tree.model)), tree.model.cost(tested.layout)
        trial.record(
            Step((0,), rows), JobResult(tree.model.probabilities(tested), (), size, nanoseconds), scorer
        )
        members = {**self.members, trial: Member([tree.model], rows)}
        if tree.thresholds:  # they hold for this model alone, and as it is
            winner = Contender.adjusted({trial: 1}, Adjust(trial.recipe), trial.raw_answers, scorer)
        else:
            winner = leaderboard([trial, *self.winner.shares], scorer, Footprint())[0]
        grown = replace(
            self, leaderboard=[winner, *self.leaderboard], members=members, thresholds=tree.thresholds
        )
        is_worse = trial not in winner.shares or winner.loss.value > self.winner.loss.value
        return self if is_worse or not grown._is_within_limits() else grown

    def _is_within_limits(self) -> bool:
        models = {trial: member.model for trial, member in self.members.items()}
        return self.limits.allows(self.winner.footprint(models, self.scorer))


def run_search(
    config: SearchConfig,
    shards: ShardFolder,
    splits: SearchSplits,
    comm: Communicator,
    watch: Callable[[Search], None],
) -> SearchResult:
    """Called on the leader, while the other ranks are in `serve_jobs`."""
    budget, own_file, all_rows = config.budget, knowledge.file_name(splits.rows), sum(shards.sizes)
    criterion = criterion_for(splits.rows, shards.schema.classes, config.criterion, config.costs)
    scorer = Scorer(splits, replace(criterion, alpha=config.alpha))
    cache = Cache.of(config.cache, splits) if config.cache else Cache()
    knowledge.prepare(config.repositories)
    known = knowledge.load(config.repositories, own_file)
    if config.shipped_knowledge:
        known.merge(knowledge.Knowledge.read(knowledge.SHIPPED))
    if config.schemes:
        generators = generators_for(config.schemes, known, splits)
    else:
        generators = standard_generators(known, splits, cache.best_recipes() if budget.timed else [])
    frame = len(codec.encode(shards.schema)) + _FILE_BYTES
    state = SearchState(scorer, generators, replace(config.limits, bytes=config.limits.bytes - frame))
    with worker_pool(comm, splits, cache, budget.interrupted) as workers:
        sharers = max(comm.size, most_threads(comm))
        schedule = Schedule(state, budget, workers.count, all_rows * (all_rows > len(splits.rows)), sharers)
        (search := Search(state, schedule, workers, watch)).run()
        failures = [reason for _, reason in search.failures]
        if not state.leader:
            raise UserError(_why_none_succeeded(search.too_large, frame, failures))
        winner, *_ = contenders = state.leaderboard()
        members = final_fits(winner, schedule, workers)
    cache.keep_best(trial.name for contender in contenders for trial in contender.leaves)
    for folder in config.repositories[:1]:
        lessons = state.knowledge(knowledge.profile_of(knowledge.traits_of(splits.rows)), winner)
        knowledge.add_to_file(lessons, folder / own_file)
    thresholds = UNMEASURED if are_sites(splits.rows, shards.schema) else ()
    facts = len(search.tried), failures, state.history, thresholds
    return SearchResult(scorer, state.limits, contenders, members, schedule.trees(winner), *facts)


def _why_none_succeeded(too_large: Sequence[Footprint], frame: int, failures: Sequence[str]) -> str:
    if not too_large:
        return " ".join(["No trial succeeded. Try another --scheme.", *failures[:1]])
    size, nanoseconds = min(its.bytes for its in too_large) + frame, min(its.nanoseconds for its in too_large)
    return (
        f"No model is within the limits. The smallest took {math.ceil(size / 1024):,}K, and the quickest "
        f"{math.ceil(nanoseconds):,}ns a row. Raise --max-size or --max-predict-time."
    )
