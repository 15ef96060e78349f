"""Recipes as people write them. The syntax is that of a Python expression, parsed and never evaluated."""

import ast
import difflib
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.pipeline import pipe
from arbtree.learners.plugin import Plugin
from arbtree.learners.recipe import Declared, Recipe
from arbtree.learners.transform import Transform

MAX_LENGTH = 10_000
MAX_DEPTH = 20
MAX_GRID = 10_000  # recipes
_EXAMPLE = "Write it like boost(rounds=100, rate=0.1)."


def parse_recipe(text: str) -> Recipe:
    return _recipe(_parsed(text), text)


def parse_grid(text: str) -> list[Recipe]:
    """A recipe for each choice of one item from every list, as in `boost(leaves=[15, 31])`."""
    recipes = [_recipe(each, text) for each in itertools.islice(_choices(_parsed(text), 0), MAX_GRID + 1)]
    if not 1 <= len(recipes) <= MAX_GRID:
        raise UserError(f"The lists in {text!r} must give from 1 to {MAX_GRID:,} recipes.")
    return recipes


def _choices(node: ast.expr, depth: int) -> Iterator[ast.expr]:
    """A list among a plug-in's settings is a value, such as the sizes of a network's layers."""
    _check_depth(depth)
    match node:
        case ast.List(items):
            for item in items:
                yield from _choices(item, depth + 1)
        case ast.BinOp(left, operator, right):
            for first, second in _combinations([left, right], depth):
                yield ast.copy_location(ast.BinOp(first, operator, second), node)
        case ast.Call(ast.Name(name) as function, members, keywords) if named(name) is not Plugin:
            for chosen in _combinations([*members, *(word.value for word in keywords)], depth):
                settings = map(ast.keyword, [word.arg for word in keywords], chosen[len(members) :])
                yield ast.Call(function, list(chosen[: len(members)]), list(settings))
        case _:
            yield node


def _combinations(nodes: list[ast.expr], depth: int) -> Iterator[tuple[ast.expr, ...]]:
    return itertools.product(*(itertools.islice(_choices(node, depth + 1), MAX_GRID + 1) for node in nodes))


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UserError(f"A recipe nests at most {MAX_DEPTH} deep.")


def _parsed(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise UserError(f"A recipe has at most {MAX_LENGTH:,} characters, and this one has {len(text):,}.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UserError(
            f"Cannot read the recipe {text!r}. {_EXAMPLE} Put a text with blanks in quotes."
        ) from error


def _recipe(expression: ast.expr, text: str) -> Recipe:
    recipe = _part(expression, 0)
    if isinstance(recipe, Transform):
        raise UserError(f"{recipe} is no classifier. Follow it with one, as in {recipe} | knn.")
    if not isinstance(recipe, Recipe):
        raise UserError(f"{text!r} is no classifier. {_EXAMPLE}")
    return recipe


def _part(node: ast.expr, depth: int) -> Any:
    _check_depth(depth)
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
        case ast.Tuple(items) | ast.List(items):
            return tuple(_part(item, depth + 1) for item in items)
        case ast.Name(name):
            return named(name).called_with()
        case ast.BinOp(op=ast.BitOr()):
            return pipe(*_steps(node, depth))
        case ast.Call(ast.Name(name), members, keywords):
            kind = named(name)
            settings = {word.arg or "": _setting(word, kind, depth + 1) for word in keywords}
            if len(settings) < len(keywords):
                raise UserError(f"In {name}, a parameter is given twice.")
            return kind.called_with(*(_part(member, depth + 1) for member in members), **settings)
    raise UserError(f"Cannot read the recipe from column {node.col_offset + 1} on. {_EXAMPLE}")


def _steps(node: ast.expr, depth: int) -> list[Any]:
    """The parts of `a | b | c`, which Python reads as `(a | b) | c`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr) and depth <= MAX_DEPTH:
        return [*_steps(node.left, depth + 1), *_steps(node.right, depth + 1)]
    return [_part(node, depth)]


def _setting(word: ast.keyword, kind: type[Declared], depth: int) -> Any:
    """A bare word is a word, as in `kernel=linear`, unless it stands in a slot, as in `rank=f_score`."""
    is_word = isinstance(word.value, ast.Name) and word.arg not in kind.slots()
    return ast.unparse(word.value) if is_word else _part(word.value, depth)


def named(name: str) -> Any:
    if name.lower() in NAMED:
        return NAMED[name.lower()]
    close = difflib.get_close_matches(name.lower(), NAMED, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(NAMED)}."
    raise UserError(f"There is no learner called {name}. {hint}")
