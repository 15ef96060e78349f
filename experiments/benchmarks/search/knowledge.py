"""Makes the meta-knowledge that ships with arbtree, from the tuning tables and from made-up ones.

    python -m experiments.benchmarks.search.knowledge

A search of each table starts from `starting_knowledge.json`, which was written and not learned. The searches
give the measured rules, the parts that succeed together and the schemes. Their winners' chief members and the
starting recipes are then fitted on every table, and the portfolio takes in turn the one that adds most to the
blends for its time, as in Auto-sklearn 2.0.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from arbtree.data.rows import Rows
from arbtree.learners.notation import parse_recipe
from arbtree.search.evaluation import DEFAULT_RECIPE, Scorer, Trial
from arbtree.search.execution.jobs import Fitter, Job
from arbtree.search.generators import standard_generators
from arbtree.search.knowledge import SHIPPED, Knowledge, profile_of, traits_of
from arbtree.search.schemes import is_committee
from arbtree.search.splits import SearchSplits, cross_validated
from experiments.benchmarks.search.in_process import (
    SMALL_LOSS,
    log_loss_scorer,
    read_table,
    search_on_cpu_time,
    timed_fit,
)
from experiments.datasets import synthetic
from experiments.datasets.packaged import DOWNLOADS
from experiments.datasets.tuning import tuning_tables

STARTING = Path(__file__).with_name("starting_knowledge.json")
SIZES = {False: "rows < 2000", True: "rows >= 2000"}  # by whether a fold's test rows stop its fit
MOST_ROWS = 12_000
PORTFOLIO = 16  # recipes for each size
SAYS = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.7, 1], np.float32)[:, None]  # that a newcomer may get in a blend


def tables() -> Iterator[Rows]:
    for table in tuning_tables():
        yield read_table(table)[1]
    rng = np.random.default_rng(0)
    made_up = [synthetic.categories_and_interactions(rng, MOST_ROWS)]
    made_up += [
        kind(rng, rows) for kind in (synthetic.rule_book, synthetic.curved_classes) for rows in (700, 9000)
    ]
    for train, _ in made_up:
        train.to_parquet(path := DOWNLOADS / "made-up.parquet")
        yield read_table(path)[1]


def searched(splits: SearchSplits, starting: Knowledge) -> tuple[Knowledge, str]:
    """A search's lessons, and the chief member of its winner."""
    generators, seconds = standard_generators(starting, splits), 6 + len(splits.rows) / 1000
    search, winner, _ = search_on_cpu_time(Fitter(splits), generators, seconds)
    leaves = {trial.name: say for trial, say in winner.leaves.items() if not is_committee(trial.recipe)}
    lessons = search.state.knowledge(profile_of(traits_of(splits.rows)), winner)
    return lessons, max(leaves, key=leaves.__getitem__)


def fitted(recipe: str, scorer: Scorer) -> tuple[np.ndarray, float]:
    """Its calibrated probability of each tested row's class, and the seconds that it took."""
    splits, trial = scorer.splits, Trial(parse_recipe(recipe))
    step = splits.step(
        tuple(range(math.ceil(len(splits.tests) / 3) if splits.is_watched else len(splits.tests)))
    )
    trial.record(step, result := timed_fit(Fitter(splits), Job(recipe, step)), scorer)
    return scorer.right_shares(trial.answers), result.seconds or 0


def portfolio(recipes: Sequence[str], tables: Sequence[SearchSplits]) -> list[str]:
    fits = {recipe: [fitted(recipe, log_loss_scorer(splits)) for splits in tables] for recipe in recipes}
    seconds = {recipe: sum(taken for _, taken in own) for recipe, own in fits.items()}
    typical, chosen = np.median([*seconds.values()]), list[str]()
    blends = [
        np.full_like(right, 1 / its.rows.layout.classes)
        for (right, _), its in zip(fits[recipes[0]], tables, strict=True)
    ]

    def loss(right: np.ndarray) -> float:
        return math.log(SMALL_LOSS - np.log(right + 1e-7).mean())

    def joined(recipe: str) -> list[np.ndarray]:
        pairs = zip(blends, fits[recipe], strict=True)
        return [min(blend + SAYS * (right - blend), key=loss) for blend, (right, _) in pairs]

    def worth(recipe: str) -> float:
        return (sum(map(loss, blends)) - sum(map(loss, joined(recipe)))) / (typical + seconds[recipe])

    while len(chosen) < PORTFOLIO:
        chosen.append(max((recipe for recipe in recipes if recipe not in chosen), key=worth))
        blends = joined(chosen[-1])
        print(f"{math.exp(np.mean([*map(loss, blends)])):.4f}", chosen[-1], sep="\t", flush=True)
    return chosen


def main() -> None:
    starting, knowledge = Knowledge.read(STARTING), Knowledge()
    all_splits = [cross_validated(cross_validated(rows, 0).rows[:MOST_ROWS], 0) for rows in tables()]
    for is_watched, size in SIZES.items():
        own = [splits for splits in all_splits if splits.is_watched == is_watched]
        recipes = [DEFAULT_RECIPE, *starting.stated("portfolio", traits_of(own[0].rows))]
        for splits in own:
            lessons, chief = searched(splits, starting)
            knowledge.merge(lessons)
            recipes.append(chief)
        for place, recipe in enumerate(portfolio([*dict.fromkeys(recipes)], own), 1):
            knowledge.statements["portfolio", size, recipe] = round(place**-0.5, 2)
    knowledge.statistics = {key: its for key, its in knowledge.statistics.items() if key[0] != "portfolio"}
    knowledge.statements |= {key: bits for key, bits in starting.statements.items() if key[0] == "rules"}
    knowledge.write(SHIPPED)


if __name__ == "__main__":
    main()
