"""Generators. A line makes the candidates that end in one classifier, each from the best so far."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from arbtree.data.feature_layout import FeatureLayout
from arbtree.errors import UserError
from arbtree.learners.recipe import Recipe
from arbtree.search.knowledge import Tally
from arbtree.search.parts import defaults, head, parts, tuned
from arbtree.search.schemes import Scheme
from arbtree.search.trials import EQUAL, PLAIN, Trial

_KEPT = 3  # trials of a line that may win or join the final committee, beside the plain one
_RESHAPING = 0.3  # the share of candidates that differ in their parts and not just their parameters
_ATTEMPTS = 20  # at a candidate that is new
_USUAL_HELP = 0.1  # how often a new part helps


@dataclass(eq=False)
class Line:
    start: Recipe
    layout: FeatureLayout
    random: Random
    prior: float  # the regret that the knowledge expects
    together: Mapping[str, Tally]  # the knowledge's table of that name
    schemes: list[Scheme] = field(default_factory=list)
    openings: list[Trial] = field(default_factory=list)  # tried before any that it makes up
    best: list[Trial] = field(default_factory=list)  # the champion first
    helps: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))  # by part, in this search
    spent: float = 0.0  # seconds
    stale: int = 0  # trials since its last gain worth the name

    @property
    def name(self) -> str:
        return self.start.name

    def candidates(self, members: Sequence[Recipe]) -> Iterator[Trial]:
        """Its openings, then variations on its champion. `members` are fit to sit in a committee."""
        yield from self.openings
        for _ in range(_ATTEMPTS):
            with suppress(UserError):  # a part may refuse some values, or this kind of data
                (trial := self._variation(members)).recipe.cost(self.layout, 1)
                yield trial

    def rank(self, trial: Trial) -> None:
        ranked = sorted(dict.fromkeys([*self.best, trial]), key=lambda each: each.standing)
        self.best = [each for place, each in enumerate(ranked) if place < _KEPT or each.name == PLAIN]

    def conclude(self, trial: Trial) -> None:
        """Take stock of a trial that goes no further."""
        gained = self.best[:1] == [trial] and all(trial.behind(other) < -EQUAL for other in self.best[1:])
        self.stale = 0 if gained else self.stale + 1
        for part in trial.novelties:
            self.helps[part] = self.helps[part].plus(Tally(gained, 1))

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
        part = self.random.choices(defaults(role), [self._odds(each.name) for each in defaults(role)])[0]
        inner = {name: self._part(slot.kind.role) for name, slot in part.slots().items() if not slot.many}
        part = replace(part, **inner)
        return tuned(part, (), self.random) if self.random.random() < 0.5 else part

    def _odds(self, part: str) -> float:
        known = self.together.get(f"{part} {self.name}", Tally()).mean(_USUAL_HELP, 3)
        return self.helps[part].mean(known, 2)
