"""A whole search: load the meta-knowledge, run trials, refit the winner, and add to the knowledge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.data.store import ShardFolder
from arbtree.errors import UserError
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model
from arbtree.search import knowledge
from arbtree.search.budget import Budget, Schedule
from arbtree.search.cache import Cache
from arbtree.search.engine import Search
from arbtree.search.evaluation import CRITERIA, Criterion, Scorer, Trial, default_criterion
from arbtree.search.generators import generators_for, standard_generators
from arbtree.search.jobs import Failure, Job, JobResult
from arbtree.search.schemes import Scheme
from arbtree.search.splits import SearchSplits, Step
from arbtree.search.state import Contender, SearchState
from arbtree.search.workers import Workers, worker_pool
from arbtree.splicing.thresholds import UNMEASURED, are_sites
from arbtree.tree.trained import LEAF, Outline, TrainedTree

_LONGEST = 1000.0  # predicted seconds of a final fit


@dataclass(frozen=True)
class SearchConfig:
    budget: Budget
    criterion: str | None = None
    alpha: float = 1.0
    schemes: Sequence[Scheme] = ()
    cache: Path | None = None
    repositories: Sequence[Path] = ()


@dataclass(frozen=True)
class SearchResult:
    criterion: Criterion
    leaderboard: Sequence[Contender]  # the winner first
    audit: float  # the winner's result on rows that the search never saw
    audit_rows: int
    model: Model
    training_rows: int
    to_grow: str | None  # the winning recipe, where the search held a sample and there is time for a tree
    trials: int
    failures: Sequence[str]
    history: Sequence[tuple[float, float]]  # seconds and score

    @property
    def score(self) -> float:
        """The best of many scores is optimistic, so the audit caps it."""
        worse = min if self.criterion.sign > 0 else max
        return worse(self.leaderboard[0].cv.score, self.audit)


def run_search(
    config: SearchConfig,
    splits: SearchSplits,
    all_rows: int,
    comm: Communicator,
    watch: Callable[[Search], None],
) -> SearchResult:
    """Called on the leader, while the other ranks are in `serve_jobs`."""
    budget, own_file = config.budget, knowledge.file_name(splits.rows)
    criterion = CRITERIA[config.criterion] if config.criterion else default_criterion(splits.rows)
    scorer = Scorer(splits, replace(criterion, alpha=config.alpha))
    cache = Cache.of(config.cache, splits) if config.cache else Cache()
    knowledge.prepare(config.repositories)
    known = knowledge.load(config.repositories, own_file)
    if config.schemes:
        generators = generators_for(config.schemes, known, splits)
    else:
        generators = standard_generators(known, splits, cache.best_recipes() if budget.timed else [])
    state = SearchState(scorer, generators)
    tree_rows = all_rows / comm.size if all_rows > len(splits.rows) else 0
    with worker_pool(comm, splits, cache, budget.interrupted) as workers:
        schedule = Schedule(state, budget, workers.count, tree_rows)
        search = Search(state, schedule, workers, watch)
        search.run()
        failures = [reason for _, reason in search.failures]
        if not state.leader:
            raise UserError(" ".join(["No trial succeeded. Try another --scheme.", *failures[:1]]))
        winner, *_ = leaderboard = state.leaderboard()
        fitted = final_fit(winner, schedule, workers)
    cache.keep_best(trial.name for contender in leaderboard for trial in contender.shares)
    for folder in config.repositories[:1]:
        knowledge.add_to_file(state.knowledge(knowledge.profile_of(splits.rows)), folder / own_file)
    return SearchResult(
        scorer.criterion,
        leaderboard,
        winner.audit(scorer),
        len(splits.audit),
        fitted.model,
        fitted.rows,
        str(winner.recipe) if schedule.allows_a_tree(winner) else None,
        len(search.tried),
        failures,
        state.history,
    )


def as_model(result: SearchResult, shards: ShardFolder, splits: SearchSplits) -> TrainedTree:
    recipe = str(result.leaderboard[0].recipe)
    outline = Outline(len(shards.sizes), sum(shards.sizes), result.training_rows, LEAF)
    thresholds = UNMEASURED if are_sites(splits.rows, shards.schema) else ()
    return TrainedTree(shards.schema, recipe, recipe, "none", splits.seed, result.model, outline, thresholds)


@dataclass(frozen=True)
class Fitted:
    model: Model
    rows: int  # the fewest that a member learned from


def final_fit(winner: Contender, schedule: Schedule, workers: Workers) -> Fitted:
    """Refit the winner's members on all rows. One that runs out of time keeps its first fold's model."""
    left = schedule.budget.left_at_most()
    steps = {trial: schedule.largest_fit(trial, min(left, _LONGEST)) for trial in winner.shares}
    fits = {
        trial: workers.submit(Job(trial.name, step, timeout=left)) for trial, step in steps.items() if step
    }
    members = []
    for trial, step in steps.items():
        if step and isinstance(result := fits[trial].result(), JobResult):
            members.append(Fitted(codec.decode(result.model.tobytes()), step.rows))
        else:
            members.append(_first_fold_model(trial, schedule.first_fit(trial), workers))
    if len(members) == 1:
        return members[0]
    blend = Mean(tuple(member.model for member in members), tuple(map(float, winner.shares.values())))
    return Fitted(blend, min(member.rows for member in members))


def _first_fold_model(trial: Trial, step: Step, workers: Workers) -> Fitted:
    result: JobResult | Failure = trial.results[0]
    if not trial.results[0].model.size:  # the cache does not keep the quick ones
        result = workers.submit(Job(trial.name, step, required=True)).result()
    if isinstance(result, Failure):
        raise UserError(f"The winner, {trial.name}, could not be fitted again: {result.reason}.")
    return Fitted(codec.decode(result.model.tobytes()), step.rows)
