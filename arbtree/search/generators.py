"""Generators of trials. Each varies and grows the recipes that end in one classifier, after a warm start."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Any, TypeVar

from arbtree.data.seeds import derive_seed
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.learners.pipeline import pipe
from arbtree.learners.recipe import Recipe
from arbtree.search.evaluation import DEFAULT_RECIPE, EQUAL, Trial
from arbtree.search.knowledge import Knowledge, RunningMean, traits_of
from arbtree.search.schemes import (
    MEMBERS,
    Scheme,
    committees,
    defaults,
    head,
    is_committee,
    is_harmless,
    mutated,
    standard_schemes,
    transforms,
)
from arbtree.search.splits import SearchSplits

T = TypeVar("T")

_KEPT = 4  # of a generator's trials may win or join the blend, beside the default and the portfolio
_RESTRUCTURED = 0.3  # the share of candidates that differ in their parts and not just their parameters
_GROWN = 0.5  # the share of those that are built on an earlier trial, and not from a scheme
_ATTEMPTS = 20  # at a candidate that is new
_LONGEST_NAME = 750  # characters, so that a blend of such recipes can still be read
_USUAL_HELP = 0.1  # how often a new part helps
_KNOWN_RECIPES = 6  # for each generator
_KNOWN_SCHEMES = 4
_UNKNOWN_REGRET = 3.0  # bits


@dataclass(eq=False)
class TrialGenerator:
    """Proposes trials that end in one classifier. Its best trial so far is its incumbent."""

    start: Recipe
    splits: SearchSplits
    random: Random
    prior: float  # the regret that the knowledge expects
    rules: Mapping[str, float]  # by part, the bits that experts add to it
    together: Mapping[str, RunningMean]  # the knowledge's table of that name
    grows: bool = False  # beyond its schemes
    joins_trials: bool = False  # its committees may learn from the tested rows, and so from trials' answers
    schemes: list[Scheme] = field(default_factory=list)
    warm_start: list[Trial] = field(default_factory=list)  # tried before any variation
    best: list[Trial] = field(default_factory=list)  # the incumbent first
    part_gains: dict[str, RunningMean] = field(default_factory=lambda: defaultdict(RunningMean))  # so far
    spent: float = 0.0  # seconds
    stale: int = 0  # trials since its last clear gain

    @property
    def name(self) -> str:
        return self.start.name

    def candidates(self, leaders: Sequence[Trial]) -> Iterator[Trial]:
        """The warm start, then variations. `leaders` are the trials of all generators to build on."""
        yield from self.warm_start
        for _ in range(_ATTEMPTS):
            with suppress(UserError):  # a part may refuse some values, or this kind of data
                (trial := self._variation(leaders)).recipe.cost(self.splits.rows.layout, 1)
                if not self.grows or len(trial.name) <= _LONGEST_NAME:
                    yield trial

    def stated_regret(self, trial: Trial) -> float:
        return sum(self.rules.get(name, 0) for name in trial.part_names)

    def rank(self, trial: Trial) -> None:
        ranked = sorted(dict.fromkeys([*self.best, trial]), key=lambda each: each.sort_key)
        self.best = [
            each
            for place, each in enumerate(ranked)
            if place < _KEPT or each.name == DEFAULT_RECIPE or math.isfinite(each.prior)
        ]

    def conclude(self, trial: Trial) -> None:
        """Record whether a finished or dropped trial was a gain, and credit its new parts."""
        gained = self.best[:1] == [trial] and all(trial.behind(other) < -EQUAL for other in self.best[1:])
        self.stale = 0 if gained else self.stale + 1
        for part in trial.new_parts:
            self.part_gains[part] = self.part_gains[part].plus(RunningMean(gained, 1))

    def _variation(self, leaders: Sequence[Trial]) -> Trial:
        if not self.best:
            first = self._from_scheme(leaders)
            is_varied = not is_committee(self.start) and self.random.random() < 0.5
            return (
                Trial(mutated(first.recipe, first.pinned, self.random), first.pinned) if is_varied else first
            )
        parent = self.best[0] if self.random.random() < 0.7 else self.random.choice(self.best)
        if not parent.members and self.random.random() > _RESTRUCTURED:
            return Trial(mutated(parent.recipe, parent.pinned, self.random), parent.pinned)
        if not self.grows or self.random.random() > _GROWN:
            return self._from_scheme(leaders)
        return (
            self._grown_committee(parent, leaders)
            if is_committee(self.start)
            else self._grown(parent, leaders)
        )

    def _from_scheme(self, leaders: Sequence[Trial]) -> Trial:
        scheme = self.random.choices(self.schemes, [0.5 ** len(each.holes) for each in self.schemes])[0]
        incumbent = self.best[0].recipe if self.best else self.start
        own, pipelines = (
            transforms(incumbent),
            [its.recipe for its in leaders if not is_committee(its.recipe)],
        )
        next_members = itertools.cycle(pipelines or self.random.sample(defaults("classifier"), 3))

        def choose(role: str) -> Any:
            if role == "classifier":
                return next(next_members)
            if role == "transform" and own and self.random.random() < 0.4:
                return own.pop(0)
            return self._part(role)

        recipe = scheme.filled(choose, head(incumbent))
        if self.grows and is_committee(recipe):
            recipe = self._with_own_parts(recipe)
        return self._joining(recipe, scheme.pinned, leaders)

    def _grown(self, parent: Trial, leaders: Sequence[Trial]) -> Trial:
        """A pipeline with a step more, new or from another leader, or now and then with a step less."""
        steps, borrowed = transforms(parent.recipe), [s for its in leaders for s in transforms(its.recipe)]
        if steps and self.random.random() < 0.25:
            steps.pop(self.random.randrange(len(steps)))
        else:
            borrows = borrowed and self.random.random() < 0.4
            step = self.random.choice(borrowed) if borrows else self._part("transform")
            steps.insert(self.random.randint(0, len(steps)), step)
        return Trial(pipe(*steps, head(parent.recipe)))

    def _grown_committee(self, parent: Trial, leaders: Sequence[Trial]) -> Trial:
        """With one more member, which may be a committee itself, or with another way to join them."""
        members = getattr(parent.recipe, MEMBERS)
        others = [trial.recipe for trial in leaders if trial.recipe not in (*members, parent.recipe)]
        if others and self.random.random() < 0.6:
            newcomer = self.random.choices(others, [1 / (1 + place) for place in range(len(others))])[0]
            recipe = replace(parent.recipe, **{MEMBERS: (*members, newcomer)})
        else:
            recipe = mutated(parent.recipe, {MEMBERS}, self.random)
        return self._joining(recipe, frozenset(), [*parent.members, *leaders])

    def _joining(self, recipe: Recipe, pinned: frozenset[str], trials: Sequence[Trial]) -> Trial:
        """A committee of finished trials needs only their answers."""
        last = len(self.splits.steps) - 1
        finished = {trial.recipe: trial for trial in trials if last in trial.losses}
        members = (
            getattr(recipe, MEMBERS)
            if any(recipe.name == its.name for its in committees(recipe.role))
            else ()
        )
        if self.joins_trials and members and all(member in finished for member in members):
            return Trial(recipe, pinned, [finished[member] for member in members], step=last)
        return Trial(recipe, pinned)

    def _part(self, role: str) -> Any:
        """A random part, weighted by how often it has helped this classifier."""
        choices = [*defaults(role), *(committees(role) if role != "classifier" else ())]
        part = self._with_own_parts(
            self.random.choices(choices, [self._odds(its.name) for its in choices])[0]
        )
        if MEMBERS in part.slots():
            part = replace(
                part, **{MEMBERS: tuple(self.random.sample(defaults(role), self.random.randint(2, 3)))}
            )
        return mutated(part, (), self.random) if self.random.random() < 0.5 else part

    def _with_own_parts(self, part: Any) -> Any:
        """Its slots for a single part are filled anew. One that may stay empty sometimes does."""
        for name, slot in part.slots().items():
            if not slot.many and (getattr(part, name) or self.random.random() < 0.8):
                part = replace(part, **{name: self._part(slot.kind.role)})
        return mutated(part, {MEMBERS}, self.random) if part.role == "classifier" and part.slots() else part

    def _odds(self, part: str) -> float:
        known = self.together.get(f"{part} {self.name}", RunningMean()).mean(_USUAL_HELP, 3)
        return self.part_gains[part].mean(known, 2) * 2 ** -min(max(self.rules.get(part, 0), -50), 50)


def generators_for(
    schemes: Sequence[Scheme], knowledge: Knowledge, splits: SearchSplits
) -> list[TrialGenerator]:
    """A generator for each classifier in which the schemes can end."""
    traits = traits_of(splits.rows)
    regrets, rules = knowledge.measured("rules", traits), knowledge.stated("rules", traits)
    together = knowledge.combined("together", traits)
    generators: dict[str, TrialGenerator] = {}
    for scheme in schemes:
        scheme.example().cost(splits.rows.layout, 1)  # a part that does not suit the data refuses here
        for start in scheme.heads():
            if (name := start.name) not in generators:
                prior, random = (
                    regrets[name].mean(_UNKNOWN_REGRET, 0.1),
                    Random(derive_seed(splits.seed, name)),
                )
                generators[name] = TrialGenerator(
                    start, splits, random, prior, rules, together, joins_trials=splits.fold_count > 1
                )
            generators[name].schemes.append(scheme)
            if set(scheme.holes) <= {"classifier"} and not is_committee(start):
                generators[name].warm_start.append(Trial(scheme.example(start), scheme.pinned))
    return list(generators.values())


def standard_generators(
    knowledge: Knowledge, splits: SearchSplits, resumed: Sequence[str] = ()
) -> list[TrialGenerator]:
    """Each starts with its best recipes of an earlier run, those of the portfolio, and its defaults."""
    traits = traits_of(splits.rows)
    learned = _usable(_by_merit(knowledge.combined("schemes", traits)), partial(_scheme, splits))
    schemes = dict.fromkeys([*standard_schemes(), *itertools.islice(learned, _KNOWN_SCHEMES)])
    generators = generators_for([*schemes], knowledge, splits)
    merits = _by_merit(knowledge.combined("portfolio", traits))

    def trial(text: str) -> Trial:
        (recipe := parse_recipe(text)).cost(splits.rows.layout, 1)
        return Trial(recipe, prior=-math.log2(1 if text in resumed else min(merits[text], 1)))

    earlier, known = [*_usable(resumed, trial)], [*_usable(merits, trial)]
    for generator in generators:
        own = [*_own(generator, earlier), *_own(generator, known)[:_KNOWN_RECIPES], *generator.warm_start[:1]]
        generator.warm_start, generator.grows = own, True
    return generators


def _own(generator: TrialGenerator, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if head(trial.recipe).name == generator.name]


def _by_merit(statistics: Mapping[str, RunningMean]) -> dict[str, float]:
    ranked = sorted(statistics, key=lambda item: -statistics[item].total)
    return {item: statistics[item].total for item in ranked if statistics[item].total}


def _scheme(splits: SearchSplits, text: str) -> Scheme:
    (scheme := Scheme(text)).example().cost(splits.rows.layout, 1)
    return scheme


def _usable(texts: Iterable[str], read: Callable[[str], T]) -> Iterator[T]:
    """Knowledge may name parts that this version lacks, or that do not suit this data."""
    for text in filter(is_harmless, texts):
        with suppress(UserError):
            yield read(text)
