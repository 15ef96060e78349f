"""`arbtree cv`: cross-validate one setting, or every combination of many."""

from __future__ import annotations

import dataclasses
import itertools
import math
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

import click
import numpy as np
from click.core import ParameterSource

from arbtree import codec
from arbtree.cli import options, training
from arbtree.cli.commands.recipes import recipes_help
from arbtree.cli.commands.train import MODEL_OPTIONS
from arbtree.cli.output import report, sweep_table
from arbtree.cli.output.destination import destination
from arbtree.cli.tables import as_arguments, open_shards, reading_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.threads import in_threads
from arbtree.data.splits.folds import MAX_FOLDS
from arbtree.data.store import Manifest, ShardFolder, is_shard_folder
from arbtree.data.tables.reading import FILE_ORDER, Reading, Sharding
from arbtree.errors import UserError
from arbtree.learners.notation import parse_grid
from arbtree.metrics import rare_classes
from arbtree.training.checkpoints import Checkpoints, digest
from arbtree.training.class_weights import ClassWeight, spelled
from arbtree.tree.settings import TreeSettings
from arbtree.validation.array_jobs import SETTING, Row, SweepHeader, combined, read_results
from arbtree.validation.source import Source, open_source
from arbtree.validation.sweep import Family, FoldPlan, Sweep, threads_for

_MOST_TREES = 1_000_000
_FAMILY = ("seed", "partition", "shards", "learner")  # what decides the leaves; the first changes slowest
_COMBINE_TAKES = ("paths", "combine", "plot", "plot_score", "force", "as_json")
_EXAMPLES = options.example(
    "arbtree cv splice.csv --learner id3 --learner bayes --merge different,vote --shards 1,8,32",
    "arbtree cv sales.csv --time date --learner 'boost(leaves=[15, 31], rate=[0.05, 0.1])'",
    "sbatch --array 1-5 --wrap 'srun arbtree cv --fold $SLURM_ARRAY_TASK_ID' -o fold-%a.log",
    "arbtree cv --combine fold-*.log --plot sweep.png",
)


class _RecipeGrid(training.RecipeType):
    """A recipe with lists in it, such as boost(leaves=[15, 31])."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return tuple(parse_grid(value))
        except UserError as error:
            self.fail(str(error), param, ctx)


def _swept(option: click.Option) -> click.Option:
    """An option of `train`, made to take many values. Recipes hold commas, so theirs is repeated instead."""
    is_recipe = isinstance(option.type, training.RecipeType)
    return click.Option(
        option.opts,
        type=_RecipeGrid() if is_recipe else options.CommaList(option.type),
        multiple=True,
        default=[option.default] if isinstance(option.default, str | int) else [],
        metavar=option.metavar and f"{option.metavar},...",
        show_default=option.show_default,
        help=option.help,
        callback=lambda _, __, given: list(dict.fromkeys(sum(given, ()))) or [None],
    )


@click.command(params=list(map(_swept, MODEL_OPTIONS)), epilog=f"{recipes_help()}\n\n{_EXAMPLES}")
@click.argument("paths", metavar="[DATA]", type=options.PATH, nargs=-1)
@click.option(
    "--folds", type=click.IntRange(2, MAX_FOLDS), default=5, metavar="N", help="Stratified, or by --time."
)
@click.option("--repeats", type=click.IntRange(1, 1000), default=1, metavar="N", help="Each has new folds.")
@click.option("--fold", type=int, metavar="K", help="Test on this fold alone, counted from 1.")
@click.option("--combine", is_flag=True, help="Join the outputs or logs of --fold, given in place of DATA.")
@click.option(
    "--predictions",
    type=options.PATH,
    metavar="FILE",
    help="Write one setting's out-of-fold predictions as .csv, .tsv, .parquet or .xlsx.",
)
@training.class_weight
@reading_options
@training.memory
@options.plot("a score against the shards")
@sweep_table.plot_score
@options.force
@options.as_json_lines
@click.pass_obj
def cv(
    comm: Communicator,
    paths: Sequence[Path],
    combine: bool,
    plot: Path | None,
    plot_score: str | None,
    force: bool,
    as_json: bool,
    **sweep_options: Any,
) -> None:
    """Cross-validate one setting, or sweep many.

    DATA is a shard folder (default ./shards) or a table. Repeat --learner and --arbiter, and give the other
    training options comma lists: each combination gets a row. So does each item of a [list] in a recipe.
    One shard is the baseline.
    """
    _check_usage(paths, combine)
    paths = paths or [Path("shards")]
    with options.figure_for(plot if comm.is_leader else None, paths, force) as figure:
        if combine:
            rows = _combine(paths, as_json) if comm.is_leader else []
        else:
            rows = _cross_validate(comm, paths[0], force, as_json, **sweep_options)
        if figure:
            from arbtree.cli.output.sweep_plot import draw_sweep

            title = f"{'' if combine else paths[0].name + ', '}{rows[0]['folds']} folds"
            draw_sweep(figure, rows, plot_score or rows[0]["criterion"], title)
    if rows:
        sweep_table.conclude(rows)


def _check_usage(paths: Sequence[Path], combine: bool) -> None:
    if not combine:
        if len(paths) > 1:
            raise click.UsageError("Name one table or shard folder. Only --combine takes several files.")
        return
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name not in _COMBINE_TAKES:
            raise click.UsageError(f"--combine trains nothing, so it takes no {option.opts[0]}.")
    if not paths:
        raise click.UsageError("--combine needs the outputs of `cv --fold`. Name their files.")


def _combine(files: Sequence[Path], as_json: bool) -> list[Row]:
    """Prints the table that one run would."""
    results = {file: list(read_results(file)) for file in files}
    empty = ", ".join(str(file) for file in files if not results[file])
    if not any(results.values()):
        raise UserError(f"There are no rows of `cv --fold K` in {empty}. Name its outputs, with all columns.")
    if empty:
        report.note(f"Note: there are no rows of `cv --fold K` in {empty}.")
    rows: list[Row] = list(combined([*itertools.chain(*results.values())]))
    show = sweep_table.printer(rows, as_json)
    for row in rows:
        show(row)
    return rows


def _cross_validate(
    comm: Communicator,
    data: Path,
    force: bool,
    as_json: bool,
    *,
    folds: int,
    repeats: int,
    fold: int | None,
    predictions: Path | None,
    class_weight: ClassWeight,
    reading: Reading,
    memory: int | None,
    **swept: list[Any],
) -> list[Row]:
    """Prints each row when it is done. The leader gets them all, with the fields of their SweepHeader."""
    splits = FoldPlan(folds, repeats, fold, bool(predictions), class_weight)
    _check(splits, swept)
    training.note_missing_launcher()
    first = Sharding(max(swept["shards"]), swept["partition"][0], swept["seed"][0])
    with (
        comm.on_leader(_predictions_file(predictions, data, force)) as file,
        open_shards(data, reading, Sharding() if is_shard_folder(data) else first, comm) as folder,
    ):
        if folder.schema.time and repeats > 1:
            raise UserError(
                "Folds in time are the same in every repeat. Use more --folds, or a list for --seed."
            )
        families = list(_families(swept, folder))
        weights = (word for each in spelled(class_weight) for word in ("--class-weight", each))
        train_on = [str(data), *as_arguments(reading), *weights]
        header = vars(_sweep_header(folder.manifest, families, splits)) | {"train_on": shlex.join(train_on)}
        show = sweep_table.printer(_settings(families), as_json, list(header) if fold else [])

        def validate(ranks: Communicator) -> list[Row]:
            source = open_source(folder, None if is_shard_folder(data) else first.seed, class_weight, ranks)
            return _run(source, families, splits, memory, lambda row: show({**row, **header}))

        threads = threads_for(folder, families, comm, memory)
        rows = in_threads(threads, validate) if threads > 1 else validate(comm)
        if predictions:
            from arbtree.cli.output.out_of_fold import gather_names, write_out_of_fold

            names = gather_names(folder, comm)
            if file:
                write_out_of_fold(file, predictions, folder, names, splits, rows[0]["predictions"])
    return [{**row, **header} for row in rows]


def _predictions_file(path: Path | None, data: Path, force: bool) -> AbstractContextManager[IO[bytes] | None]:
    if not path:
        return nullcontext()
    from arbtree.cli.output.out_of_fold import KIND
    from arbtree.data.outputs.predictions import format_of

    if path == Path("-"):
        raise click.BadParameter("standard output holds the scores. Name a file.", param_hint="--predictions")
    format_of(path)  # refuses an unknown ending before the work starts
    return destination(path, KIND, [data], force)


def _check(splits: FoldPlan, swept: Mapping[str, Sequence[Any]]) -> None:
    if splits.only not in (None, *range(1, splits.folds + 1)):
        remedy = f"the folds are numbered from 1 to {splits.folds}, as with --array=1-{splits.folds}."
        raise click.BadParameter(remedy, param_hint="--fold")
    if (settings := math.prod(map(len, swept.values()))) > 1 and splits.keeps_predictions:
        raise click.UsageError(f"--predictions takes one setting, and this sweep has {settings:,}. Pick one.")
    if (trees := settings * len(list(splits))) > _MOST_TREES:
        raise UserError(f"This sweep has {trees:,} trees, and the limit is {_MOST_TREES:,}. Run it in parts.")


def _combinations(swept: Mapping[str, Sequence[Any]], names: Sequence[str]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*(swept[name] for name in names)):
        yield dict(zip(names, values, strict=True))


def _families(swept: Mapping[str, Sequence[Any]], folder: ShardFolder) -> Iterator[Family]:
    rest = [field.name for field in dataclasses.fields(TreeSettings) if field.name not in _FAMILY]
    for shared in _combinations(swept, _FAMILY):
        shards, partition = shared.pop("shards"), shared.pop("partition")
        sharding = Sharding(
            shards or len(folder.sizes), partition or folder.manifest.partition, shared["seed"]
        )
        yield Family(sharding, tuple(TreeSettings(**shared, **own) for own in _combinations(swept, rest)))


def _run(
    source: Source, families: Sequence[Family], splits: FoldPlan, memory: int | None, show: report.RowPrinter
) -> list[Row]:
    """A sweep has no output file to keep its work beside, so it uses the current folder if it may."""
    checkpoints = Checkpoints.within(Path(), (source.folder.manifest, repr((families, splits))), source.comm)
    sweep = Sweep(source, families, splits, checkpoints if os.access(".", os.W_OK) else Checkpoints(), memory)
    if source.suspected_time and source.comm.is_leader:
        report.note(_time_note(source.suspected_time))
    if source.copies and not source.folder.schema.time and source.comm.is_leader:
        report.note("Note: some rows stand more than once. Each shares a fold with its copies.")
    if sweep.done and source.comm.is_leader:
        report.note(f"Resuming: an earlier run finished {len(sweep.done):,} of this sweep's folds.")
    rows: list[Row] = []
    try:
        with sweep.checkpoints.resumable():
            for sharding, settings, score in sweep.results(report.progress):
                rows.append({**_described(sharding, settings), **vars(score), "fold": splits.only})
                show(rows[-1])
    except BrokenPipeError:  # the reader has all that it wants
        checkpoints.remove(source.comm.among([source.comm.rank]))
        raise
    checkpoints.remove(source.comm)
    return rows


def _time_note(order: str) -> str:
    close, remedy = f"close in {order!r}", shlex.quote(order)
    if order == FILE_ORDER:
        close, remedy = "close in the file", "COL, or with --time row if it is sorted by time"
    return (
        f"Note: rows that are {close} share their labels far more than others do. These scores hold only "
        "for new rows that lie among the known ones, and may flatter a model of later rows. To test on "
        f"later rows, read the table with --time {remedy}."
    )


def _described(sharding: Sharding, settings: TreeSettings) -> dict[str, Any]:
    learner, arbiter = str(settings.learner), str(settings.arbiter_in_force)
    cap = _cap(settings.cap_in_force)
    return {**vars(sharding), **vars(settings), "learner": learner, "arbiter": arbiter, "cap": cap}


def _cap(cap: float | str) -> float | str:
    """As it would be typed."""
    if isinstance(cap, str):
        return cap
    return "none" if cap == math.inf else int(cap) if cap % 1 == 0 else cap


def _settings(families: Sequence[Family]) -> list[Row]:
    return [_described(family.sharding, member) for family in families for member in family.members]


def _sweep_header(manifest: Manifest, families: Sequence[Family], splits: FoldPlan) -> SweepHeader:
    settings = sorted(sweep_table.grouped(_settings(families), SETTING))
    key = codec.encode((manifest, repr((settings, splits.folds, splits.repeats, splits.class_weight))))
    criterion = "average_precision" if rare_classes(np.array(manifest.class_counts)).any() else "accuracy"
    return SweepHeader(splits.folds, splits.repeats, len(settings), criterion, digest(key)[:12])
