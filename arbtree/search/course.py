"""A search from start to end: knowledge in, trials, the final fit, and knowledge out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from arbtree.cluster.communicator import Communicator
from arbtree.data.store import ShardFolder
from arbtree.errors import UserError
from arbtree.learners.recipe import Model
from arbtree.search import knowledge
from arbtree.search.board import Board
from arbtree.search.cache import Cache
from arbtree.search.criteria import CRITERIA, Criterion, default_criterion
from arbtree.search.engine import Search
from arbtree.search.exam import Exam
from arbtree.search.final import final_fit
from arbtree.search.hands import lead
from arbtree.search.limits import Budget
from arbtree.search.openings import lines_for, standard_lines
from arbtree.search.schedule import Schedule
from arbtree.search.schemes import Scheme
from arbtree.search.standings import Contender
from arbtree.search.trials import Scorer
from arbtree.splicing.thresholds import UNMEASURED, are_sites
from arbtree.tree.trained import LEAF, Outline, TrainedTree


@dataclass(frozen=True)
class SearchConfig:
    limits: Budget
    criterion: str | None = None
    alpha: float = 1.0
    schemes: Sequence[Scheme] = ()
    cache: Path | None = None
    repositories: Sequence[Path] = ()


@dataclass(frozen=True)
class SearchResult:
    criterion: Criterion
    standings: Sequence[Contender]  # the winner first
    audit: float  # the winner's result on rows that the search never saw
    audited: int  # how many those are
    model: Model
    learned_from: int  # rows
    to_grow: str | None  # the winning recipe, where the search held a sample and there is time for a tree
    trials: int
    failures: Sequence[str]
    history: Sequence[tuple[float, float]]  # seconds and score

    @property
    def score(self) -> float:
        """Having been picked from many flatters the winner's own score, so the audit caps it."""
        worse = min if self.criterion.sign > 0 else max
        return worse(self.standings[0].mark.score, self.audit)


def conduct(
    brief: SearchConfig, exam: Exam, all_rows: int, comm: Communicator, watch: Callable[[Search], None]
) -> SearchResult:
    """On the leader of a team whose other ranks follow."""
    limits, profile, own_file = brief.limits, knowledge.profile_of(exam.rows), knowledge.file_name(exam.rows)
    criterion = CRITERIA[brief.criterion] if brief.criterion else default_criterion(exam.rows)
    marker = Scorer(exam, replace(criterion, alpha=brief.alpha))
    cache = Cache.of(brief.cache, exam) if brief.cache else Cache()
    knowledge.prepare(brief.repositories)
    known = knowledge.gathered(brief.repositories, own_file)
    earlier = cache.best_recipes() if limits.timed else []
    lines = lines_for(brief.schemes, known, exam) if brief.schemes else standard_lines(known, exam, earlier)
    board = Board(marker, lines)
    tree_rows = all_rows / comm.size if all_rows > len(exam.rows) else 0
    with lead(comm, exam, cache, limits.interrupted) as hands:
        schedule = Schedule(board, limits, hands.count, tree_rows)
        search = Search(board, schedule, hands, watch)
        search.run()
        failures = [reason for _, reason in search.failures]
        if not board.leader:
            raise UserError(" ".join(["No trial succeeded. Try another --scheme.", *failures[:1]]))
        winner, *_ = standings = board.standings()
        fitted = final_fit(winner, schedule, hands)
    cache.keep_best(trial.name for contender in standings for trial in contender.shares)
    for folder in brief.repositories[:1]:
        knowledge.deposit(board.lessons(profile), folder / own_file)
    return SearchResult(
        marker.criterion,
        standings,
        winner.audit(marker),
        len(exam.audit),
        fitted.model,
        fitted.rows,
        str(winner.recipe) if schedule.allows_a_tree(winner) else None,
        len(search.tried),
        failures,
        board.history,
    )


def as_model(finding: SearchResult, shards: ShardFolder, exam: Exam) -> TrainedTree:
    recipe = str(finding.standings[0].recipe)
    outline = Outline(len(shards.sizes), sum(shards.sizes), finding.learned_from, LEAF)
    thresholds = UNMEASURED if are_sites(exam.rows, shards.schema) else ()
    return TrainedTree(shards.schema, recipe, recipe, "none", exam.seed, finding.model, outline, thresholds)
