"""Generators. A line makes the candidates that end in one classifier, each from the best so far."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from arbtree.data.draws import derive
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Recipe
from arbtree.search.knowledge import Knowledge, Tally
from arbtree.search.parts import defaults, head, is_committee, parts, tuned
from arbtree.search.schemes import Scheme, is_harmless, standard_schemes
from arbtree.search.trials import Trial

_KEPT = 3  # trials of a line that may join the final committee
_OPENINGS = 3  # recipes of a line that are taken from the knowledge
_LEARNED_SCHEMES = 4
_RESHAPING = 0.3  # the share of candidates that differ in their parts and not just their parameters
_ATTEMPTS = 20  # at a candidate that is new
_UNKNOWN_REGRET = 3.0  # bits
_USUAL_HELP = 0.1  # how often a new part helps


@dataclass(eq=False)
class Line:
    start: Recipe
    random: Random
    prior: float  # the regret that the knowledge expects
    helped: Mapping[str, Tally]  # by part, from the knowledge
    schemes: list[Scheme] = field(default_factory=list)
    openings: list[Trial] = field(default_factory=list)  # tried before any that it makes up
    best: list[Trial] = field(default_factory=list)  # the champion first
    helps: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))  # by part, in this search
    spent: float = 0.0  # seconds

    @property
    def name(self) -> str:
        return self.start.name

    def candidates(self, members: Sequence[Recipe]) -> Iterator[Trial]:
        """Its openings, then variations on its champion. `members` are fit to sit in a committee."""
        yield from self.openings
        for _ in range(_ATTEMPTS):
            with suppress(UserError):  # a part may refuse some values together
                yield self._variation(members)

    def rank(self, trial: Trial) -> None:
        ranked = sorted(dict.fromkeys([*self.best, trial]), key=lambda each: each.standing)
        self.best = ranked[:_KEPT]

    def conclude(self, trial: Trial) -> None:
        """Credit the new parts of a trial that goes no further."""
        for part in trial.novelties:
            self.helps[part] = self.helps[part].plus(Tally(self.best[:1] == [trial], 1))

    def _variation(self, members: Sequence[Recipe]) -> Trial:
        if self.best and self.random.random() > _RESHAPING:
            parent = self.best[0] if self.random.random() < 0.7 else self.random.choice(self.best)
            return Trial(tuned(parent.recipe, parent.pinned, self.random), parent.pinned)
        scheme = self.random.choices(self.schemes, [0.5 ** len(each.holes) for each in self.schemes])[0]
        champion = self.best[0].recipe if self.best else self.start
        own = [part for part in parts(champion) if part.role == "transform"]
        seats = itertools.cycle(members or self.random.sample(defaults("classifier"), 3))

        def choose(role: str) -> Any:
            if role == "classifier":
                return next(seats)
            if role == "transform" and own and self.random.random() < 0.4:
                return own.pop(0)
            return self._part(role)

        return Trial(scheme.filled(choose, head(champion)), scheme.pinned)

    def _part(self, role: str) -> Any:
        """Drawn by how often it has helped this classifier. Its own slots are holes in turn."""
        known = [self.helped.get(part.name, Tally()).mean(_USUAL_HELP, 3) for part in defaults(role)]
        odds = [self.helps[part.name].mean(rate, 2) for part, rate in zip(defaults(role), known, strict=True)]
        part = self.random.choices(defaults(role), odds)[0]
        inner = {name: self._part(slot.kind.role) for name, slot in part.slots().items() if not slot.many}
        part = replace(part, **inner)
        return tuned(part, (), self.random) if self.random.random() < 0.5 else part


def lines_for(
    given: Sequence[Scheme], knowledge: Knowledge, profile: str, seed: int, earlier: Sequence[str] = ()
) -> list[Line]:
    """From the user's schemes if there are any, else from the standard ones and from the knowledge."""
    learned = [*_readable(_by_merit(knowledge.advice("schemes", profile)), Scheme)][:_LEARNED_SCHEMES]
    rules, together = knowledge.advice("rules", profile), knowledge.advice("together", profile)
    lines: dict[str, Line] = {}
    for scheme in given or dict.fromkeys(standard_schemes() + learned):
        for start in scheme.heads():
            if (name := start.name) not in lines:
                helped = {part.name: together[f"{part.name} {name}"] for part in _steps()}
                prior = rules[name].mean(_UNKNOWN_REGRET, 0.1)
                lines[name] = Line(start, Random(derive(seed, name)), prior, helped)
            lines[name].schemes.append(scheme)
            if set(scheme.holes) <= {"classifier"} and not is_committee(start):
                lines[name].openings.append(Trial(scheme.example(start), scheme.pinned))
    if not given:
        known = [*_readable(_by_merit(knowledge.advice("recipes", profile)), parse_recipe)]
        resumed = [*_readable(earlier, parse_recipe)]
        for name, line in lines.items():
            first, rest = ([each for each in some if head(each).name == name] for some in (resumed, known))
            line.openings = [*map(Trial, first), *line.openings[:1], *map(Trial, rest[:_OPENINGS])]
    return list(lines.values())


def _steps() -> list[Any]:
    return [*defaults("transform"), *defaults("ranking")]


def _by_merit(tallies: Mapping[str, Tally]) -> list[str]:
    return sorted(tallies, key=lambda item: -tallies[item].total)


def _readable(texts: Iterable[str], read: Any) -> Iterator[Any]:
    """Knowledge from another version may name parts that this one lacks."""
    for text in filter(is_harmless, texts):
        with suppress(UserError):
            yield read(text)
