"""Looking into recipes, and changing their parameters, by nothing but what each part declares."""

import functools
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from random import Random
from typing import Any

from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.pipeline import Pipeline
from arbtree.learners.recipe import Declared, Parameter, Recipe

_STRIDE = 0.3  # of a promising range: the deviation of a change
_BEYOND = 0.2  # of a promising range: how far a run of gains may lead out of it


@functools.cache
def defaults(role: str) -> tuple[Any, ...]:
    """The parts of a role that need no argument, and so can fill a hole."""
    found = []
    for kind in NAMED.values():
        try:
            found += [kind.called_with()] if kind.role == role else []
        except UserError:
            continue
    return tuple(found)


def parts(whole: Declared) -> list[Declared]:
    return [part for part, _ in _places(whole) if not isinstance(part, Pipeline)]


def head(recipe: Recipe) -> Recipe:
    """The classifier at the end of a pipeline."""
    return head(recipe.learner) if isinstance(recipe, Pipeline) else recipe


def is_committee(recipe: Recipe) -> bool:
    return any(slot.many for slot in head(recipe).slots().values())


def tuned(whole: Any, pinned: Collection[str], random: Random) -> Any:
    """`whole` with other values for one or more parameters of one part, if any are worth a search."""
    choices = [
        (part, rebuild, names)
        for part, rebuild in _places(whole)
        if (names := [key for key, its in part.parameters().items() if its.promising and key not in pinned])
    ]
    if not choices:
        return whole
    part, rebuild, names = random.choices(choices, [len(names) for *_, names in choices])[0]
    chosen = random.sample(names, min(len(names), random.choice((1, 1, 2, 2, 3))))
    declared = part.parameters()
    values = {name: _moved(declared[name], getattr(part, name), random) for name in chosen}
    return rebuild(replace(part, **values))


def _moved(parameter: Parameter, value: Any, random: Random) -> Any:
    """Numbers move on a logarithmic scale where their range is positive."""
    if parameter.kind not in (int, float):
        return random.choice([word for word in parameter.promising if word != value] or [value])
    logarithmic = parameter.promising[0] > 0
    scale: Callable[[float], float] = math.log if logarithmic else float
    low, high = map(scale, parameter.promising)
    if value is None or (logarithmic and value <= 0):
        place = random.uniform(low, high)
    else:
        place = scale(value) + random.gauss(0, _STRIDE) * (high - low)
    place = min(max(place, low - _BEYOND * (high - low)), high + _BEYOND * (high - low))
    number = float(f"{math.exp(place) if logarithmic else place:.2g}")
    number = min(max(number, parameter.allowed[0]), parameter.allowed[1])
    return round(number) if parameter.kind is int else float(number)


def _places(whole: Any, rebuild: Any = lambda part: part) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    """Every part, with a function that gives the whole with another part in its place."""
    if isinstance(whole, tuple):
        for at, member in enumerate(whole):
            yield from _places(member, lambda new, at=at: rebuild((*whole[:at], new, *whole[at + 1 :])))
    elif whole is not None:
        yield whole, rebuild
        for name in whole.slots():
            inner = getattr(whole, name)
            yield from _places(inner, lambda new, key=name: rebuild(replace(whole, **{key: new})))
