"""What `train` and `baseline` share: their options, the run, and its summary."""

from __future__ import annotations

import dataclasses
import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from arbtree import codec
from arbtree.cli import options
from arbtree.cli.commands.recipes import complete_name
from arbtree.cli.output import report
from arbtree.cli.output.outline import boosting_facts
from arbtree.cli.tables import Command, open_shards, read_validation, reading_options, sharding_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.launchers import find_launcher
from arbtree.cluster.resources import granted_tasks
from arbtree.data.outputs import atomic
from arbtree.data.rows import Shards
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Ability, Recipe, RoundReport
from arbtree.splicing.thresholds import SiteHoldOut
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.class_weights import BALANCED, ClassWeight
from arbtree.training.job import TrainingJob, TrainingResult
from arbtree.tree.grow import Watcher
from arbtree.tree.merges.rule import Scope, Strategy
from arbtree.tree.plan import Node
from arbtree.tree.settings import AUTO, TreeSettings

if TYPE_CHECKING:
    from arbtree.cluster.trace import Span
    from arbtree.data.tables.reading import Reading, Sharding


class RecipeType(click.ParamType):
    name = "recipe"

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return [*map(CompletionItem, complete_name(ctx, param, incomplete))]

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


class SizeType(click.ParamType):
    """Bytes, written as schedulers take them: the units are powers of 1,024, and the default is M."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])(?:I?B)?)?", str(value).upper())
        if not match or not (size := int(float(match[1]) * 1024 ** " KMGT".index(match[2] or "M"))):
            self.fail(f"{value!r} is no size above 0, such as 500M or 4G.", param, ctx)
        return size


def _class_weight(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> ClassWeight:
    if BALANCED in given and len(given) > 1:
        raise click.BadParameter(f"{BALANCED} sets the weights of all classes, so it stands alone.")
    pair = options.Labelled(options.Number(1e-9, 1e9))
    return BALANCED if BALANCED in given else tuple(pair.convert(each, parameter, context) for each in given)


class_weight = click.option(
    "--class-weight",
    multiple=True,
    callback=_class_weight,
    metavar="LABEL=W|balanced",
    help="Multiply the weights of a class's rows; repeatable.",
)
data = click.argument("data", type=options.PATH, default="shards")
learner = click.option("--learner", type=RecipeType(), default="boost", help="The recipe; see below.")
memory = click.option(
    "--memory",
    type=SizeType(),
    help="What a rank may use, such as 4G. It never changes the model.  [default: its share of the job's]",
)

_TRACE = atomic.Kind("a trace", lambda path: atomic.head(path).startswith(b'{"rank": '))


def run_options(model: str) -> Callable[[Command], Command]:
    """The seed, and all that `run` takes by name. `model` is the default output."""
    stack = (
        options.seed,
        data,
        options.output(model, "The model file to write."),
        click.option(
            "--validation",
            type=options.PATH,
            metavar="DATA",
            help="Rows that stop boosting and judge the nodes, and are never learned from.",
        ),
        class_weight,
        reading_options,
        sharding_options,
        memory,
        click.option("--trace", type=options.PATH, help="Write what each rank did, and when, as JSON Lines."),
        options.force,
        options.as_json,
    )
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(stack), command)


def run(
    comm: Communicator,
    leaves_of: Callable[[Shards], Sequence[Node]],
    settings: TreeSettings,
    *,
    data: Path,
    validation: Path | None,
    class_weight: ClassWeight,
    reading: Reading,
    sharding: Sharding,
    output: Path,
    memory: int | None,
    trace: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    if trace and trace.resolve() == output.resolve():
        raise UserError(f"--trace and --output both name {output}. Choose another name for one.")
    start, inputs = time.monotonic(), [data, *filter(None, [validation])]
    new_trace = atomic.new_file(trace, _TRACE, [*inputs, output], force) if trace else nullcontext()
    with (
        comm.on_leader(atomic.new_file(output, atomic.MODEL, inputs, force)) as draft,
        comm.on_leader(new_trace) as log,
        open_shards(data, reading, dataclasses.replace(sharding, seed=settings.seed), comm) as shards,
    ):
        held_out = read_validation(validation, shards.schema, reading, comm) if validation else None
        key = shards.manifest, repr(settings), leaves_of.__name__, held_out, class_weight
        checkpoints = checkpoints_for(output, key, comm)
        _note_idle_ranks(comm, shards, len(leaves_of(shards)), settings)
        with checkpoints.resumable(), _progress() as (watch, on_round):
            job = TrainingJob(shards, leaves_of, settings, checkpoints, bool(trace), memory, SiteHoldOut.of)
            job = dataclasses.replace(job, validation=held_out, class_weight=class_weight, on_round=on_round)
            result = job.run(comm, watch)
        if result and draft:
            draft.write_bytes(codec.encode(result.tree))
            if log:
                _write_trace(log, result.spans)
    checkpoints.remove(comm)
    if result:
        _note_strategy(result.scope)
        facts = _facts(result, shards, comm.size, time.monotonic() - start)
        (report.as_json if as_json else partial(_print_summary, output))(facts)


def note_missing_launcher() -> None:
    if (tasks := granted_tasks()) > 1 and not find_launcher():
        report.note(f"The job has {tasks} tasks, and this is one process. srun or mpirun would use them all.")


def _note_strategy(scope: Scope) -> None:
    if scope.strategy is Strategy.HARD_ROWS:
        report.note(
            f"Hard rows are few, so the tree chose {scope.root_cap:,} of the {scope.rows:,} for its root."
        )
    elif scope.strategy is Strategy.ONE_MODEL:
        report.note(
            "One model was fitted on all rows, as by `baseline`. A tree pays only where hard rows are few "
            "among millions; --cap 1 grows one anyway."
        )


def _note_idle_ranks(comm: Communicator, shards: Shards, leaves: int, settings: TreeSettings) -> None:
    leaves = len(shards.sizes) if Ability.IN_PLACE in settings.recipes[0].abilities else leaves
    if comm.size > leaves:
        work = f"{leaves} shards" if leaves > 1 else "one learner"
        report.note(f"{comm.size} ranks outnumber the {work}, so some stay idle.")
    elif leaves > 1:
        note_missing_launcher()


def checkpoints_for(output: Path, key: tuple[object, ...], comm: Communicator) -> Checkpoints:
    """Beside the model. Its name is part of the key, so that runs which differ only there stay apart."""
    checkpoints = Checkpoints.within(output.parent, (*key, output.name), comm)
    if output.exists() and not output.is_file():  # such as /dev/null
        return Checkpoints()
    if checkpoints.exists():
        report.note(f"Resuming from what an earlier run saved in {checkpoints.folder}.")
    return checkpoints


def _facts(result: TrainingResult, shards: Shards, ranks: int, seconds: float) -> dict[str, Any]:
    tree, timing = result.tree, result.timing
    return {
        "rows": sum(shards.sizes),
        "shards": len(shards.sizes),
        "ranks": ranks,
        "threads": timing.ranks // ranks,
        "learner": tree.learner,
        "merge": tree.merge,
        "largest_arbiter_set": tree.outline.largest_arbiter_set,
        **boosting_facts(tree.model),
        "peak_memory_mb": round(timing.peak_bytes / 1e6),
        "seconds": {"total": seconds, **timing.mean_seconds(), "critical_path": result.critical_path},
    }


def _print_summary(output: Path, facts: Mapping[str, Any]) -> None:
    spent = ", ".join(f"{key.replace('_', ' ')} {value:.2f}" for key, value in facts["seconds"].items())
    shown = {key.replace("_mb", " (MB)").replace("_", " "): value for key, value in facts.items()}
    report.summary({"model": str(output), **shown, "seconds": spent})


@contextmanager
def _progress() -> Iterator[tuple[Watcher, RoundReport]]:
    """The leader takes part in every level, so its own nodes stand for the whole tree's."""
    start = time.monotonic()
    with report.progress("growing", 1) as advance:

        def watch(node: Node, following: Node | None, due: int) -> None:
            advance(1 / due)
            if not sys.stderr.isatty() and (following is None or following.level > node.level):
                stage = f"level {node.level}" if node.level else "leaves" if due > 1 else "fit"
                report.note(f"{stage} done after {time.monotonic() - start:.1f} s")

        def on_round(rounds: int, loss: float | None) -> None:
            advance(0, f"round {rounds:,}" + ("" if loss is None else f", validation loss {loss:.4g}"))

        yield watch, on_round


def _write_trace(path: Path, spans: Sequence[Span]) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(dataclasses.asdict(span)) + "\n" for span in spans)
