"""How a search begins: its lines, and what the knowledge tells each to try first."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import TypeVar

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.seeds import derive_seed
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Recipe
from arbtree.search.exam import Exam
from arbtree.search.knowledge import Knowledge, Tally, profile_of
from arbtree.search.lines import Line
from arbtree.search.parts import head, is_committee
from arbtree.search.schemes import Scheme, is_harmless, standard_schemes
from arbtree.search.trials import Trial

T = TypeVar("T")

_KNOWN_RECIPES = 3  # for each line
_KNOWN_SCHEMES = 4
_UNKNOWN_REGRET = 3.0  # bits


def lines_for(schemes: Sequence[Scheme], knowledge: Knowledge, exam: Exam) -> list[Line]:
    """A line for each classifier in which the schemes can end."""
    layout, profile = exam.rows.layout, profile_of(exam.rows)
    rules, together = knowledge.advice("rules", profile), knowledge.advice("together", profile)
    lines: dict[str, Line] = {}
    for scheme in schemes:
        scheme.example().cost(layout, 1)  # a part that does not suit the data refuses here
        for start in scheme.heads():
            if (name := start.name) not in lines:
                prior = rules[name].mean(_UNKNOWN_REGRET, 0.1)
                lines[name] = Line(start, layout, Random(derive_seed(exam.seed, name)), prior, together)
            lines[name].schemes.append(scheme)
            if set(scheme.holes) <= {"classifier"} and not is_committee(start):
                lines[name].openings.append(Trial(scheme.example(start), scheme.pinned))
    return list(lines.values())


def standard_lines(knowledge: Knowledge, exam: Exam, resumed: Sequence[str] = ()) -> list[Line]:
    """Each opens with its best from an earlier run, its classifier as it comes, and its known winners."""
    layout, profile = exam.rows.layout, profile_of(exam.rows)
    learned = _usable(_by_merit(knowledge.advice("schemes", profile)), partial(_scheme, layout))
    lines = lines_for([*dict.fromkeys(standard_schemes() + [*learned][:_KNOWN_SCHEMES])], knowledge, exam)
    texts = resumed, _by_merit(knowledge.advice("recipes", profile))
    earlier, known = ([*_usable(some, partial(_recipe, layout))] for some in texts)
    for line in lines:
        line.openings = [*_own(line, earlier), *line.openings[:1], *_own(line, known)[:_KNOWN_RECIPES]]
    return lines


def _own(line: Line, recipes: Sequence[Recipe]) -> list[Trial]:
    return [Trial(recipe) for recipe in recipes if head(recipe).name == line.name]


def _by_merit(tallies: Mapping[str, Tally]) -> list[str]:
    return sorted(tallies, key=lambda item: -tallies[item].total)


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
