"""Schemes, which are recipes with typed holes such as `?transform | ?classifier`, and mutation of recipes.

Both use only what each part declares, so a new learner or transform joins the search by itself.
"""

import functools
import math
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.notation import parse_recipe
from arbtree.learners.pipeline import Pipeline
from arbtree.learners.recipe import Declared, Parameter, Recipe

_SIGMA = 0.3  # of a mutation, as a share of the parameter's promising range
_BEYOND = 0.2  # how far mutations may leave that range, as a share of it
_LONG_SHOT = 0.1  # the odds of changing what no declaration calls promising
MEMBERS = "members"  # the slot of a committee
ROLES = ("classifier", "transform", "ranking")
_HOLE = re.compile(r"\?(\w*)")
_LAST_HOLE = re.compile(r"\?classifier\s*$")


@functools.cache
def defaults(role: str) -> tuple[Any, ...]:
    """The parts of a role that need no argument, and so can fill a hole."""
    found = []
    for kind in NAMED.values():
        with suppress(UserError):
            found += [kind.called_with()] if kind.role == role else []
    return tuple(found)


@functools.cache
def committees(role: str) -> tuple[Any, ...]:
    """The parts of a role that need only members and fit them on the same rows, each with two."""
    found = []
    for kind in NAMED.values():
        if kind.role == role and (role != "classifier" or issubclass(kind, Committee)):
            with suppress(UserError):
                found.append(kind.called_with(*defaults(role)[:2]))
    return tuple(found)


def transforms(recipe: Recipe) -> list[Declared]:
    """The steps of a pipeline before its classifier."""
    return [recipe.transform, *transforms(recipe.learner)] if isinstance(recipe, Pipeline) else []


def parts(whole: Declared, fixed: Collection[str] = ()) -> list[Declared]:
    """All but those in its `fixed` slots."""
    return [part for part, _ in _places(whole, fixed=fixed) if not isinstance(part, Pipeline)]


def head(recipe: Recipe) -> Recipe:
    """The classifier at the end of a pipeline."""
    return head(recipe.learner) if isinstance(recipe, Pipeline) else recipe


def is_committee(recipe: Recipe) -> bool:
    return any(slot.many for slot in head(recipe).slots().values())


def mutated(whole: Any, pinned: Collection[str], random: Random) -> Any:
    """`whole` with other values for one or more parameters of one part, if it has any that are free."""
    choices = [
        (part, rebuild, odds)
        for part, rebuild in _places(whole, fixed=set(pinned) & {MEMBERS})
        if (
            odds := {
                key: _odds(its) for key, its in part.parameters().items() if its.allowed and key not in pinned
            }
        )
    ]
    if not choices:
        return whole
    part, rebuild, odds = random.choices(choices, [sum(odds.values()) for *_, odds in choices])[0]
    chosen = random.choices([*odds], [*odds.values()], k=random.choice((1, 1, 2, 3, 4)))
    declared = part.parameters()
    values = {name: _perturbed(declared[name], getattr(part, name), random) for name in chosen}
    return rebuild(replace(part, **values))


def _odds(parameter: Parameter) -> float:
    return 1 if parameter.promising else _LONG_SHOT


def _perturbed(parameter: Parameter, value: Any, random: Random) -> Any:
    """Numbers move on a logarithmic scale where their range is positive."""
    if parameter.kind not in (int, float):
        others = [word for word in parameter.allowed if word != value]
        return random.choices(others, [1 if word in parameter.promising else _LONG_SHOT for word in others])[
            0
        ]
    if not parameter.promising and parameter.allowed[0] <= 0 and random.random() < 0.3:
        return parameter.kind(random.choice([parameter.allowed[0], 0]))  # which often turns something off
    span = parameter.promising or ((value / 3, value * 3) if value and value > 0 else _any_span(parameter))
    logarithmic = span[0] > 0
    scale: Callable[[float], float] = math.log if logarithmic else float
    low, high = map(scale, span)
    if value is None or (logarithmic and value <= 0):
        place = random.uniform(low, high)
    else:
        place = scale(value) + random.gauss(0, _SIGMA) * (high - low)
    place = min(max(place, low - _BEYOND * (high - low)), high + _BEYOND * (high - low))
    number = float(f"{math.exp(place) if logarithmic else place:.2g}")
    number = min(max(number, parameter.allowed[0]), parameter.allowed[1])
    return round(number) if parameter.kind is int else float(number)


def _any_span(parameter: Parameter) -> tuple[float, float]:
    low, high = parameter.allowed
    return (max(low, 1e-3), min(high, 1e3)) if high > 0 else (low, high)


def _places(
    whole: Any, rebuild: Any = lambda part: part, fixed: Collection[str] = ()
) -> Iterator[tuple[Any, Callable[[Any], Any]]]:
    """Every part outside the `fixed` slots, each with a function that rebuilds `whole` with it replaced."""
    if isinstance(whole, tuple):
        for at, member in enumerate(whole):
            yield from _places(member, lambda new, at=at: rebuild((*whole[:at], new, *whole[at + 1 :])))
    elif whole is not None:
        yield whole, rebuild
        for name in (name for name in whole.slots() if name not in fixed):
            inner = getattr(whole, name)
            yield from _places(inner, lambda new, key=name: rebuild(replace(whole, **{key: new})))


@dataclass(frozen=True)
class Scheme:
    text: str

    def __post_init__(self) -> None:
        if unknown := set(_HOLE.findall(self.text)) - set(ROLES):
            raise UserError(f"There is no hole called ?{min(unknown)}. There are: ?{', ?'.join(ROLES)}.")
        self.example()

    @property
    def pinned(self) -> frozenset[str]:
        """The parameters that it sets, which the search leaves alone."""
        return frozenset(re.findall(r"(\w+)\s*=", self.text))

    @property
    def holes(self) -> list[str]:
        return _HOLE.findall(self.text)

    def filled(self, choose: Callable[[str], Declared], last: Recipe | None = None) -> Recipe:
        """`choose` gives a part for a role, perhaps a whole recipe. `last` fills a hole at the very end."""
        text = _LAST_HOLE.sub(lambda _: str(last), self.text) if last else self.text
        return parse_recipe(_HOLE.sub(lambda hole: str(choose(hole[1])), text))

    def example(self, last: Recipe | None = None) -> Recipe:
        return self.filled(lambda role: defaults(role)[0], last)

    def heads(self) -> list[Recipe]:
        """The classifiers in which its recipes can end."""
        open_ended = _LAST_HOLE.search(self.text)
        return [*defaults("classifier")] if open_ended else [head(self.example())]


def standard_schemes() -> list[Scheme]:
    """From the paper: classifiers alone, after one and two transforms, and in committees."""
    joined = [committee.name for committee in committees("classifier")]
    pipelines = ["?transform | " * count + "?classifier" for count in range(3)]
    return [*map(Scheme, pipelines + [f"{name}(?classifier, ?classifier, ?classifier)" for name in joined])]


def abstracted(recipe: Recipe) -> str:
    """The scheme that keeps a pipeline's kinds of transform, and leaves its classifier open."""
    return " | ".join([*(step.name for step in transforms(recipe)), "?classifier"])


def is_harmless(text: str) -> bool:
    """Whether text from a shared file names only parts that the search might choose by itself.

    A plug-in, which runs the code that it names, is not among them.
    """
    own = {part.name for role in ROLES for part in (*defaults(role), *committees(role))}
    return text.isascii() and not (NAMED.keys() - own) & set(re.findall(r"\w+", text.lower()))
