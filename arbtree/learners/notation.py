"""Recipes as people write them. The syntax is that of a Python expression, parsed and never evaluated."""

import ast
import difflib
from typing import Any

from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.pipeline import pipe
from arbtree.learners.recipe import Recipe
from arbtree.learners.transform import Transform

MAX_LENGTH = 10_000
MAX_DEPTH = 20
_EXAMPLE = "Write it like boost(rounds=100, rate=0.1)."


def parse_recipe(text: str) -> Recipe:
    if len(text) > MAX_LENGTH:
        raise UserError(f"A recipe has at most {MAX_LENGTH:,} characters, and this one has {len(text):,}.")
    try:
        expression = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UserError(f"Cannot read the recipe {text!r}. {_EXAMPLE}") from error
    recipe = _part(expression, 0)
    if isinstance(recipe, Transform):
        raise UserError(f"{recipe} is no classifier. Follow it with one, as in {recipe} | knn.")
    if not isinstance(recipe, Recipe):
        raise UserError(f"{text!r} is no classifier. {_EXAMPLE}")
    return recipe


def _part(node: ast.expr, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise UserError(f"A recipe nests at most {MAX_DEPTH} deep.")
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
        case ast.Name(name):
            return _named(name).called_with()
        case ast.BinOp(op=ast.BitOr()):
            return pipe(*_steps(node, depth))
        case ast.Call(ast.Name(name), members, keywords):
            settings = {word.arg or "": _setting(word.value, depth + 1) for word in keywords}
            if len(settings) < len(keywords):
                raise UserError(f"In {name}, a parameter is given twice.")
            return _named(name).called_with(*(_part(member, depth + 1) for member in members), **settings)
    raise UserError(f"Cannot read the recipe from column {node.col_offset + 1} on. {_EXAMPLE}")


def _steps(node: ast.expr, depth: int) -> list[Any]:
    """The parts of `a | b | c`, which Python reads as `(a | b) | c`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr) and depth <= MAX_DEPTH:
        return [*_steps(node.left, depth + 1), *_steps(node.right, depth + 1)]
    return [_part(node, depth)]


def _setting(node: ast.expr, depth: int) -> Any:
    """A bare word that names no recipe is a word, as in `distance=manhattan`."""
    return node.id if isinstance(node, ast.Name) and node.id not in NAMED else _part(node, depth)


def _named(name: str) -> Any:
    if name.lower() in NAMED:
        return NAMED[name.lower()]
    close = difflib.get_close_matches(name.lower(), NAMED, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(NAMED)}."
    raise UserError(f"There is no learner called {name}. {hint}")
