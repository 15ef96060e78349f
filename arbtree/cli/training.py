"""What `train` and `baseline` share: their options, the run, and its summary."""

from __future__ import annotations

import dataclasses
import inspect
import json
import math
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arbtree import codec
from arbtree.cli import options, report
from arbtree.cli.tables import open_shards
from arbtree.cluster.team import Team
from arbtree.data import outputs
from arbtree.data.rows import Shards
from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Recipe, spell
from arbtree.tree import timing
from arbtree.tree.cutoffs import SetAside
from arbtree.tree.grow import Growth, Watcher
from arbtree.tree.plan import Node
from arbtree.tree.settings import AUTO, Settings
from arbtree.tree.trained import ALL_ROWS, TrainedTree

if TYPE_CHECKING:
    from arbtree.cluster.trace import Span
    from arbtree.data.tables.reading import Reading, Sharding


class RecipeType(click.ParamType):
    name = "recipe"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Recipe:
        try:
            return value if isinstance(value, Recipe) else parse_recipe(value)
        except UserError as error:
            self.fail(str(error), param, ctx)


class CapType(click.ParamType):
    name = "shards|none|auto"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | str:
        if str(value).lower() == AUTO:
            return AUTO
        try:
            cap = math.inf if str(value).lower() == "none" else float(value)
        except ValueError:
            cap = 0
        if not cap > 0:
            self.fail(f"{value!r} is neither a number of shards above 0, 'none' nor 'auto'.", param, ctx)
        return cap


data = click.argument("data", type=options.PATH, default="shards")
learner = click.option("--learner", type=RecipeType(), default="boost", help="The recipe; see below.")
trace = click.option("--trace", type=options.PATH, help="Write what each rank did, and when, as JSON Lines.")

_TRACE = outputs.Kind("a trace", lambda path: outputs.head(path).startswith(b'{"rank": '))


def recipes_help() -> str:
    lines = ["\b", "Recipes, written like boost(rounds=100, rate=0.05):"]
    for name, kind in NAMED.items():
        lines.append(f"  {name:14}{inspect.cleandoc(kind.__doc__ or '').splitlines()[0]}")
        for key, parameter in kind.parameters().items():
            default = getattr(kind, key)
            lines.append(f"    {key if default is None else f'{key}={spell(default)}':18}{parameter.help}")
    return "\n".join(lines)


def run(
    team: Team,
    leaves_of: Callable[[Shards], Sequence[Node]],
    settings: Settings,
    *,
    data: Path,
    reading: Reading,
    sharding: Sharding,
    output: Path,
    trace: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    start = time.monotonic()
    with ExitStack() as stack:
        if team.leads:
            draft = stack.enter_context(outputs.new_file(output, outputs.MODEL, [data], force))
            trace = trace and stack.enter_context(outputs.new_file(trace, _TRACE, [data, output], force))
        sharding = dataclasses.replace(sharding, seed=settings.seed)
        shards = stack.enter_context(open_shards(data, reading, sharding, team))
        aside = SetAside.of(shards, shards.schema, settings.seed, team)
        leaves = leaves_of(learned := aside.rest())
        if team.size > len(shards.sizes):
            report.note(f"{team.size} ranks outnumber the {len(shards.sizes)} shards, so some stay idle.")
        growth = Growth(learned, leaves, settings, team, stack.enter_context(_progress()))
        root = growth.grow()
        cutoffs = aside.cutoffs(root.model if root else None)
        accounts = team.gather((tuple(team.trace.spans), _peak_megabytes()))
        if root is None:
            return
        if root.outline.kept == ALL_ROWS:
            report.note("The root saw every row, so this is the baseline's model. --cap 1 grows a full tree.")
        names = str(settings.learner), str(settings.arbiter or settings.learner)
        merge = settings.merge if len(leaves) > 1 else "none"
        tree = TrainedTree(shards.schema, *names, merge, settings.seed, root.model, root.outline, cutoffs)
        draft.write_bytes(codec.encode(tree))
        spans = [span for own, _ in accounts for span in own]
        if trace:
            _write_trace(trace, spans)
    seconds = timing.seconds_by_activity(spans, team.size)
    facts = {
        "rows": sum(shards.sizes),
        "shards": len(shards.sizes),
        "ranks": team.size,
        "learner": tree.learner,
        "merge": tree.merge,
        "largest_arbiter_set": tree.outline.largest_arbiter_set,
        "peak_memory_mb": max(peak for _, peak in accounts),
    }
    times = {"total": time.monotonic() - start, **seconds}
    times["critical_path"] = timing.critical_path(growth.root, spans)
    if as_json:
        report.as_json({**facts, "seconds": times})
    else:
        shown = {key.replace("_mb", " (MB)").replace("_", " "): value for key, value in facts.items()}
        spent = ", ".join(f"{key.replace('_', ' ')} {value:.2f}" for key, value in times.items())
        report.summary({"model": str(output), **shown, "seconds": spent})


@contextmanager
def _progress() -> Iterator[Watcher]:
    """The leader takes part in every level, so its own nodes stand for the whole tree's."""
    start = time.monotonic()
    with report.progress("growing", 1) as advance:

        def watch(node: Node, following: Node | None, due: int) -> None:
            advance(1 / due)
            if not sys.stderr.isatty() and (following is None or following.level > node.level):
                stage = f"level {node.level} arbiters" if node.level else "leaves"
                report.note(f"{stage} done after {time.monotonic() - start:.1f} s")

        yield watch


def _peak_megabytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def _write_trace(path: Path, spans: Sequence[Span]) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(dataclasses.asdict(span)) + "\n" for span in spans)
