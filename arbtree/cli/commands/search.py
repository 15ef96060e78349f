"""`arbtree search`."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from arbtree import codec
from arbtree.cli import options, training
from arbtree.cli.output import leaderboard, report
from arbtree.cli.tables import open_shards, read_validation, reading_options, sharding_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.shutdown import graceful_stop
from arbtree.data.outputs import atomic
from arbtree.data.store import ShardFolder
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.errors import UserError
from arbtree.search.budget import Budget
from arbtree.search.criteria import NAMES
from arbtree.search.evaluation import Footprint
from arbtree.search.execution.workers import serve_jobs
from arbtree.search.full_tree import StoppedError, grow_full_tree
from arbtree.search.run import SearchConfig, run_search
from arbtree.search.schemes import Scheme
from arbtree.search.splits import SearchSplits, cross_validated, sample_of, validated_on
from arbtree.tree.trained import TrainedTree

_DEFAULT_BUDGET = 60.0
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_SHORT_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3}
_FOLDER = click.Path(path_type=Path, file_okay=False)
_EXAMPLES = options.example(
    "arbtree search table.csv --budget 2m",
    "mpirun -n 32 arbtree search --budget 1h --cache trials",
    "arbtree search wide.csv --trials 50 --scheme 'select(rank=?ranking) | ?classifier'",
)


def _seconds(
    units: Mapping[str, float],
    examples: str,
    context: click.Context,
    option: click.Parameter,
    text: str | None,
) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+) *(\w*)", text.strip().lower())
    if not match or not float(match[1]) or match[2] not in units:
        raise click.BadParameter(f"{text!r} is no length of time. Write it like {examples}.")
    return float(match[1]) * units[match[2]]


def _criterion(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None or ":" in text:
        return text
    return click.Choice(NAMES, case_sensitive=False).convert(text, parameter, context)


def _schemes(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> list[Scheme]:
    try:
        return [Scheme(text) for text in texts]
    except UserError as error:
        raise click.BadParameter(str(error)) from error


@click.command(epilog=_EXAMPLES)
@training.data
@options.output("best.arb", "The model file to write.")
@click.option(
    "--budget",
    metavar="TIME",
    callback=partial(_seconds, _UNITS, "45s, 10m or 1.5h"),
    help="For the whole command, such as 45s, 10m or 2h.  [default: 60s, or none with --trials]",
)
@click.option("--trials", type=click.IntRange(1), metavar="N", help="Try N recipes. Alone, it is repeatable.")
@click.option("--patience", type=click.IntRange(1), metavar="N", help="Stop after N trials with no gain.")
@click.option("--target", type=options.Number(), metavar="SCORE", help="Stop at a score this good.")
@click.option(
    "--criterion",
    metavar="NAME",
    callback=_criterion,
    help=f"What to optimise: {', '.join(NAMES)}, or your own as FILE.py:FUNCTION.  "
    "[default: accuracy, or log-loss where a class is under 1%]",
)
@click.option(
    "--cost",
    "costs",
    type=options.Labelled(options.Number(-1e9, 1e9)),
    multiple=True,
    metavar="TRUE:PREDICTED=COST",
    help="Minimise the mean cost. Any other error costs 1. Repeatable.",
)
@click.option(
    "--alpha",
    type=options.Number(0),
    default=1.0,
    help="A score is the mean over the folds, made worse by so many deviations.",
)
@click.option(
    "--scheme",
    "schemes",
    multiple=True,
    callback=_schemes,
    help="Search only this recipe, filling its holes: ?classifier, ?transform, ?ranking. Repeatable.",
)
@click.option("--max-size", type=training.SizeType(), help="Of the model's file, such as 500K or 20M.")
@click.option(
    "--max-predict-time",
    metavar="TIME",
    callback=partial(_seconds, _SHORT_UNITS, "500ns, 20us or 1ms"),
    help="For each row of a batch, as estimated from the model's size, such as 20us.",
)
@click.option("--validation", type=options.PATH, metavar="FILE", help="Rank on these rows, not by folds.")
@click.option("--cache", type=_FOLDER, metavar="DIR", help="Keep trials here, and go on from those it holds.")
@click.option(
    "--knowledge",
    "repositories",
    type=_FOLDER,
    multiple=True,
    metavar="DIR",
    help="A repository of meta-knowledge. All are read, and the first is added to.",
)
@click.option(
    "--shipped-knowledge/--no-shipped-knowledge", default=True, help="Start from what comes with arbtree."
)
@options.plot("the best score over time")
@options.seed
@reading_options
@sharding_options
@options.force
@options.as_json
@click.pass_obj
def search(
    comm: Communicator,
    data: Path,
    output: Path,
    validation: Path | None,
    plot: Path | None,
    seed: int,
    reading: Reading,
    sharding: Sharding,
    force: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Find the best recipe within a budget, and fit it.

    DATA is a shard folder (default ./shards) or a table. Ctrl-C ends the search early, with the best model
    so far. The winning recipe can be given to `train --learner`.
    """
    config = _config(**given)
    inputs = [data, *filter(None, [validation])]
    with ExitStack() as stack:
        unsaved = stack.enter_context(ExitStack())
        path = unsaved.enter_context(comm.on_leader(atomic.new_file(output, atomic.MODEL, inputs, force)))
        figure = stack.enter_context(
            options.figure_for(plot if comm.is_leader else None, [*inputs, output], force)
        )
        stack.enter_context(_unless_stopped())
        sharding = dataclasses.replace(sharding, seed=seed)
        shards = stack.enter_context(open_shards(data, reading, sharding, comm))
        splits = _splits(shards, validation, reading, seed, comm)
        stack.enter_context(graceful_stop(config.budget.interrupted))
        result = None
        if path:
            with leaderboard.live(config.budget) as watch:
                result = run_search(config, shards, splits, comm, watch)
            path.write_bytes(codec.encode(result.as_model(shards)))
            unsaved.close()  # the model is safe before any tree is grown
            if figure:
                leaderboard.draw_progress(figure, result, data.name)
        else:
            serve_jobs(comm, splits, config.budget.interrupted)
        for tree in _full_trees(result.to_grow if result else {}, shards, splits, comm, config.budget):
            if result and result is not (result := result.with_full_tree(tree)):
                with atomic.new_file(output, atomic.MODEL, inputs, force) as path:
                    path.write_bytes(codec.encode(result.as_model(shards)))
            else:
                report.note("Note: that model is left out, since it is no better or is over a limit.")
    if result:
        leaderboard.note_surprises(result, sum(shards.sizes))
        (leaderboard.print_json if as_json else leaderboard.print_text)(
            result, output, config.budget.elapsed()
        )


def _config(
    budget: float | None,
    trials: int | None,
    patience: int | None,
    target: float | None,
    max_size: int | None,
    max_predict_time: float | None,
    **rest: Any,
) -> SearchConfig:
    if rest["costs"] and rest["criterion"]:
        raise click.UsageError("--cost makes the mean cost the criterion. Leave out --criterion.")
    budget = budget or (math.inf if trials else _DEFAULT_BUDGET)
    limits = Footprint(max_size or math.inf, 1e9 * (max_predict_time or math.inf))
    return SearchConfig(
        Budget(budget, trials or math.inf, patience or math.inf, target), limits=limits, **rest
    )


def _splits(
    shards: ShardFolder, validation: Path | None, reading: Reading, seed: int, comm: Communicator
) -> SearchSplits:
    rows = sample_of(shards, seed, comm)
    if not validation:
        return cross_validated(rows, seed)
    return validated_on(rows, read_validation(validation, shards.schema, reading, comm), seed)


def _full_trees(
    seconds: Mapping[str, float],
    shards: ShardFolder,
    splits: SearchSplits,
    comm: Communicator,
    budget: Budget,
) -> Iterator[TrainedTree]:
    """Called by all ranks. The leader gives recipes with their seconds, and gets those done in time."""
    in_time = (recipe for recipe, needed in seconds.items() if budget.allows(needed))
    while recipe := comm.broadcast(next(in_time, None)):
        report.note(f"The model so far is saved. Fitting {recipe} on the {sum(shards.sizes):,} rows.")
        if tree := grow_full_tree(recipe, shards, splits, comm, budget):
            yield tree


@contextmanager
def _unless_stopped() -> Iterator[None]:
    """Must enclose `open_shards`, whose normal exit sends messages that a stopped tree forbids."""
    try:
        yield
    except StoppedError:
        report.note("Note: that fit was stopped before its end, so the saved model stands.")
