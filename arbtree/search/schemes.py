"""Meta-schemes: recipes with typed holes, such as `?transform | ?classifier`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Declared, Recipe
from arbtree.search.parts import defaults, head, parts

ROLES = ("classifier", "transform", "ranking")
_HOLE = re.compile(r"\?(\w*)")
_LAST_HOLE = re.compile(r"\?classifier\s*$")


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
    joined = [name for name, kind in NAMED.items() if issubclass(kind, Committee) and kind.folds]
    pipelines = ["?transform | " * count + "?classifier" for count in range(3)]
    return [*map(Scheme, pipelines + [f"{name}(?classifier, ?classifier, ?classifier)" for name in joined])]


def abstracted(recipe: Recipe) -> str:
    """The scheme that keeps a pipeline's kinds of transform, and leaves its classifier open."""
    steps = parts(recipe)[: -len(parts(head(recipe)))]
    return " | ".join([*(part.name for part in steps if part.role == "transform"), "?classifier"])


def is_harmless(text: str) -> bool:
    """Whether text from a shared file names only parts that the search might choose by itself.

    A plug-in, which runs the code that it names, is not among them.
    """
    own = {part.name for role in ROLES for part in defaults(role)}
    return text.isascii() and not (NAMED.keys() - own) & set(re.findall(r"\w+", text.lower()))
