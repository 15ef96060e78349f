"""Generators of trials. Each varies the recipes that end in one classifier, after a warm start."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Any, TypeVar

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.seeds import derive_seed
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Recipe
from arbtree.search.evaluation import DEFAULT_RECIPE, EQUAL, Trial
from arbtree.search.knowledge import Knowledge, RunningMean, profile_of
from arbtree.search.schemes import (
    Scheme,
    defaults,
    head,
    is_committee,
    is_harmless,
    mutated,
    parts,
    standard_schemes,
)
from arbtree.search.splits import SearchSplits

_KEPT = 3  # of a generator's trials may win or join the final blend, beside the default recipe
_RESTRUCTURED = 0.3  # the share of candidates that differ in their parts and not just their parameters
_ATTEMPTS = 20  # at a candidate that is new
_USUAL_HELP = 0.1  # how often a new part helps
T = TypeVar("T")

_KNOWN_RECIPES = 3  # for each generator
_KNOWN_SCHEMES = 4
_UNKNOWN_REGRET = 3.0  # bits


@dataclass(eq=False)
class TrialGenerator:
    """Proposes trials that end in one classifier. Its best trial so far is its incumbent."""

    start: Recipe
    layout: FeatureLayout
    random: Random
    prior: float  # the regret that the knowledge expects
    together: Mapping[str, RunningMean]  # the knowledge's table of that name
    schemes: list[Scheme] = field(default_factory=list)
    warm_start: list[Trial] = field(default_factory=list)  # tried before any variation
    best: list[Trial] = field(default_factory=list)  # the incumbent first
    part_gains: dict[str, RunningMean] = field(
        default_factory=lambda: defaultdict(RunningMean)
    )  # by part, in this search
    spent: float = 0.0  # seconds
    stale: int = 0  # trials since its last clear gain

    @property
    def name(self) -> str:
        return self.start.name

    def candidates(self, members: Sequence[Recipe]) -> Iterator[Trial]:
        """The warm start, then variations of the incumbent. `members` fill a committee's holes."""
        yield from self.warm_start
        for _ in range(_ATTEMPTS):
            with suppress(UserError):  # a part may refuse some values, or this kind of data
                (trial := self._variation(members)).recipe.cost(self.layout, 1)
                yield trial

    def rank(self, trial: Trial) -> None:
        ranked = sorted(dict.fromkeys([*self.best, trial]), key=lambda each: each.sort_key)
        self.best = [
            each for place, each in enumerate(ranked) if place < _KEPT or each.name == DEFAULT_RECIPE
        ]

    def conclude(self, trial: Trial) -> None:
        """Record whether a finished or dropped trial was a gain, and credit its new parts."""
        gained = self.best[:1] == [trial] and all(trial.behind(other) < -EQUAL for other in self.best[1:])
        self.stale = 0 if gained else self.stale + 1
        for part in trial.new_parts:
            self.part_gains[part] = self.part_gains[part].plus(RunningMean(gained, 1))

    def _variation(self, members: Sequence[Recipe]) -> Trial:
        if self.best and self.random.random() > _RESTRUCTURED:
            parent = self.best[0] if self.random.random() < 0.7 else self.random.choice(self.best)
            return Trial(mutated(parent.recipe, parent.pinned, self.random), parent.pinned)
        scheme = self.random.choices(self.schemes, [0.5 ** len(each.holes) for each in self.schemes])[0]
        incumbent = self.best[0].recipe if self.best else self.start
        own = [part for part in parts(incumbent) if part.role == "transform"]
        next_members = itertools.cycle(members or self.random.sample(defaults("classifier"), 3))

        def choose(role: str) -> Any:
            if role == "classifier":
                return next(next_members)
            if role == "transform" and own and self.random.random() < 0.4:
                return own.pop(0)
            return self._part(role)

        return Trial(scheme.filled(choose, head(incumbent)), scheme.pinned)

    def _part(self, role: str) -> Any:
        """A random part, weighted by how often it has helped this classifier. Its slots are filled alike."""
        part = self.random.choices(defaults(role), [self._odds(each.name) for each in defaults(role)])[0]
        inner = {name: self._part(slot.kind.role) for name, slot in part.slots().items() if not slot.many}
        part = replace(part, **inner)
        return mutated(part, (), self.random) if self.random.random() < 0.5 else part

    def _odds(self, part: str) -> float:
        known = self.together.get(f"{part} {self.name}", RunningMean()).mean(_USUAL_HELP, 3)
        return self.part_gains[part].mean(known, 2)


def generators_for(
    schemes: Sequence[Scheme], knowledge: Knowledge, splits: SearchSplits
) -> list[TrialGenerator]:
    """A generator for each classifier in which the schemes can end."""
    layout, profile = splits.rows.layout, profile_of(splits.rows)
    rules, together = knowledge.weighted_for("rules", profile), knowledge.weighted_for("together", profile)
    generators: dict[str, TrialGenerator] = {}
    for scheme in schemes:
        scheme.example().cost(layout, 1)  # a part that does not suit the data refuses here
        for start in scheme.heads():
            if (name := start.name) not in generators:
                prior = rules[name].mean(_UNKNOWN_REGRET, 0.1)
                generators[name] = TrialGenerator(
                    start, layout, Random(derive_seed(splits.seed, name)), prior, together
                )
            generators[name].schemes.append(scheme)
            if set(scheme.holes) <= {"classifier"} and not is_committee(start):
                generators[name].warm_start.append(Trial(scheme.example(start), scheme.pinned))
    return list(generators.values())


def standard_generators(
    knowledge: Knowledge, splits: SearchSplits, resumed: Sequence[str] = ()
) -> list[TrialGenerator]:
    """Each starts with its best recipes of an earlier run, its classifier's defaults, and known winners."""
    layout, profile = splits.rows.layout, profile_of(splits.rows)
    learned = _usable(_by_merit(knowledge.weighted_for("schemes", profile)), partial(_scheme, layout))
    generators = generators_for(
        [*dict.fromkeys(standard_schemes() + [*learned][:_KNOWN_SCHEMES])], knowledge, splits
    )
    texts = resumed, _by_merit(knowledge.weighted_for("recipes", profile))
    earlier, known = ([*_usable(some, partial(_recipe, layout))] for some in texts)
    for generator in generators:
        generator.warm_start = [
            *_own(generator, earlier),
            *generator.warm_start[:1],
            *_own(generator, known)[:_KNOWN_RECIPES],
        ]
    return generators


def _own(generator: TrialGenerator, recipes: Sequence[Recipe]) -> list[Trial]:
    return [Trial(recipe) for recipe in recipes if head(recipe).name == generator.name]


def _by_merit(statistics: Mapping[str, RunningMean]) -> list[str]:
    return sorted(statistics, key=lambda item: -statistics[item].total)


def _recipe(layout: FeatureLayout, text: str) -> Recipe:
    (recipe := parse_recipe(text)).cost(layout, 1)
    return recipe


def _scheme(layout: FeatureLayout, text: str) -> Scheme:
    (scheme := Scheme(text)).example().cost(layout, 1)
    return scheme


def _usable(texts: Iterable[str], read: Callable[[str], T]) -> Iterator[T]:
    """Knowledge may name parts that this version lacks, or that do not suit this data."""
    for text in filter(is_harmless, texts):
        with suppress(UserError):
            yield read(text)
