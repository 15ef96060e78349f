"""`arbtree recipes`: what a recipe can be made of, as each part declares it."""

import inspect
import textwrap
from collections.abc import Iterator

import click

from arbtree.cli import options
from arbtree.learners import NAMED
from arbtree.learners.notation import named
from arbtree.learners.recipe import Declared, Parameter, spell

_WIDTH = 96


def complete_name(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return [name for name in NAMED if name.startswith(start)]


@click.command(epilog=options.example("arbtree recipes", "arbtree recipes knn select"))
@click.argument("names", nargs=-1, shell_complete=complete_name)
def recipes(names: tuple[str, ...]) -> None:
    """List the learners and transforms, or the parameters of some."""
    for kind in [*map(named, names)]:
        print(f"{kind.name}: {_summary(kind)}", *_details(kind), "", sep="\n")
    for heading, kinds in () if names else _groups().items():
        print(f"{heading}:", *(_entry(kind.name, _summary(kind)) for kind in kinds), "", sep="\n")


def recipes_help() -> str:
    """The names alone, for a command's epilog."""
    lists = (_entry(heading, ", ".join(kind.name for kind in kinds)) for heading, kinds in _groups().items())
    opening = "Recipes, written like boost(rounds=100) or 'standardize | knn(k=5)':"
    return "\n".join(["\b", opening, *lists, "`arbtree recipes [NAME]` describes them and their parameters."])


def _groups() -> dict[str, list[type[Declared]]]:
    groups: dict[str, list[type[Declared]]] = {}
    for kind in NAMED.values():
        is_committee = kind.role == "classifier" and any(slot.many for slot in kind.slots().values())
        groups.setdefault("committees" if is_committee else f"{kind.role}s", []).append(kind)
    return groups


def _summary(kind: type[Declared]) -> str:
    return inspect.cleandoc(kind.__doc__ or "").splitlines()[0]


def _details(kind: type[Declared]) -> Iterator[str]:
    def label(name: str) -> str:
        return name if (default := getattr(kind, name)) is None else f"{name}={spell(default)}"

    for name, slot in kind.slots().items():
        yield _entry(
            *(("A, B, ...", slot.help) if slot.many else (label(name), f"a {slot.kind.role}: {slot.help}"))
        )
    for name, parameter in kind.parameters().items():
        yield _entry(label(name), f"{parameter.help} ({_allowed(parameter)})")


def _allowed(parameter: Parameter) -> str:
    return (
        ", ".join(parameter.allowed) or "text"
        if parameter.kind is str
        else "{:g} to {:g}".format(*parameter.allowed)
    )


def _entry(label: str, text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=f"  {label:21} ", subsequent_indent=" " * 24)
