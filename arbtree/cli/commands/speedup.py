"""`arbtree speedup`: train at several rank counts, and say what the ranks buy."""

import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from arbtree.cli import options, training
from arbtree.cli.commands.recipes import recipes_help
from arbtree.cli.commands.train import MODEL_OPTIONS
from arbtree.cli.output import report
from arbtree.cli.tables import open_shards, reading_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.launchers import own_mpirun
from arbtree.cluster.network import Network
from arbtree.cluster.resources import granted_tasks
from arbtree.data.store import ShardFolder
from arbtree.data.tables.reading import MAX_SHARDS, Reading, Sharding
from arbtree.data.temporary import scratch_folder
from arbtree.errors import UserError
from arbtree.training.timing import ACTIVITIES
from arbtree.validation.runs import Run, TimedRuns
from arbtree.validation.scaling import Speedup

COLUMNS = (
    *("ranks", "cores", "seconds", "over_serial_tree", "over_baseline", "rows_that_fit", "measured"),
    *("projected_seconds", *ACTIVITIES, "other"),
)
_EXAMPLES = options.example(
    "arbtree speedup --ranks 1,2,4,8,16,32 --plot speedup.png",
    "arbtree speedup --launcher 'srun --mpi=pmi2' --no-baseline",
)
_COUNT = click.IntRange(1, MAX_SHARDS)
_RATE = click.FloatRange(0, 1e9, min_open=True)


@click.command(params=list(MODEL_OPTIONS), epilog=f"{recipes_help()}\n\n{_EXAMPLES}")
@training.data
@click.option(
    "--ranks",
    type=options.CommaList(_COUNT),
    metavar="N,...",
    help="[default: 1,2,4 and so on, to the shards]",
)
@click.option("--launcher", metavar="COMMAND", help="What starts the ranks, given -n N.  [default: mpirun]")
@click.option(
    "--cores", type=_COUNT, metavar="N", help="More ranks are projected.  [default: the job's or machine's]"
)
@click.option("--latency", type=_RATE, default=2, metavar="µs", help="For projections; `doctor` measures it.")
@click.option("--bandwidth", type=_RATE, default=10, metavar="GB/s", help="For projections, likewise.")
@click.option("--baseline/--no-baseline", default=True, help="Also time one learner on all rows.")
@reading_options
@options.plot("the speed-up and a timeline of the ranks")
@options.force
@options.as_json_lines
@click.pass_obj
def speedup(
    comm: Communicator,
    data: Path,
    ranks: Sequence[int] | None,
    launcher: str | None,
    cores: int | None,
    latency: float,
    bandwidth: float,
    baseline: bool,
    reading: Reading,
    plot: Path | None,
    force: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure what more ranks buy in time.

    Runs `train` under the launcher at each rank count, so start it without one. DATA is a shard folder
    (default ./shards) or a table, whose sharding is not timed.
    """
    if comm.size > 1:
        raise UserError("speedup starts the launcher itself. Run it alone, and give the counts to --ranks.")
    sharding = Sharding(given.pop("shards"), given.pop("partition"), given["seed"])
    tasks = granted_tasks()
    cores = cores or (tasks if tasks > 1 else comm.cores)
    with ExitStack() as stack:
        figure = stack.enter_context(options.figure_for(plot, [data], force))
        shared = Path() if launcher or tasks else None  # the ranks may run on other hosts
        runner = TimedRuns(_launcher(launcher), stack.enter_context(scratch_folder(shared)))
        folder = stack.enter_context(open_shards(data, reading, sharding, comm, shared))
        for shard in range(len(folder.sizes)):
            folder.read(shard)  # or the first run alone would pay for a cold disk cache
        counts = sorted(set(ranks or _doublings(len(folder.sizes))))
        alone = {name: given[name] for name in ("learner", "seed")}
        whole = _timed(runner, 1, _arguments("baseline", folder, alone)) if baseline else None
        train = _arguments("train", folder, given)
        scaling = Speedup(folder, _timed(runner, 1, train), whole, Network(latency / 1e6, bandwidth * 1e9))
        show = report.json_lines() if as_json else report.running_table(COLUMNS)
        results = []
        for run, row in _results(scaling, runner, train, counts, cores):
            show(row)
            results.append((run, row))
        if figure:
            from arbtree.cli.output.speedup_plot import draw_speedup

            draw_speedup(figure, results, f"{given['learner']} on {data.name}, {len(folder.sizes)} shards")


def _results(
    scaling: Speedup, runner: TimedRuns, train: Sequence[str], counts: Sequence[int], cores: int
) -> Iterator[tuple[Run, dict[str, Any]]]:
    fits = [span for span in scaling.serial.spans if span.activity == "fit"]
    if len({span.node for span in fits}) == 1 and not any(span.collectives for span in fits):
        report.note("These rows are too few to divide, so ranks buy little. --cap 1 grows a tree anyway.")
    if counts[-1] > cores:
        network = f"{scaling.network.latency * 1e6:g} µs and {scaling.network.bandwidth / 1e9:g} GB/s"
        report.note(
            f"Figures for more ranks than the {cores} cores are projected from one rank, at {network}."
        )
    report.note("rows_that_fit comes from a formula, and is not measured.")
    for ranks in counts:
        run = projected = scaling.projected(ranks)
        if ranks <= cores:
            run = scaling.serial if ranks == 1 else _timed(runner, ranks, train)
        row = {"ranks": ranks, "cores": cores, "measured": ranks <= cores, **scaling.figures(run)}
        row["projected_seconds"] = projected.seconds
        yield run, {name: row[name] for name in COLUMNS}


def _timed(runner: TimedRuns, ranks: int, arguments: Sequence[str]) -> Run:
    report.note(f"timing {arguments[0]} with -n {ranks}")
    return runner.run(ranks, arguments)


def _arguments(command: str, folder: ShardFolder, values: Mapping[str, object]) -> list[str]:
    typed = [f"--{name}={value}" for name, value in values.items() if value is not None]
    return [command, str(folder.path.resolve()), *typed]


def _doublings(shards: int) -> list[int]:
    return [*(1 << power for power in range(shards.bit_length())), shards]


def _launcher(command: str | None) -> list[str]:
    """By default the mpirun that was installed beside arbtree, which need not be on the PATH."""
    try:
        program, *arguments = shlex.split(command or "mpirun")
    except ValueError as error:
        raise click.BadParameter(f"{command!r} is no command line.", param_hint="--launcher") from error
    if not (found := (not command and own_mpirun()) or shutil.which(program)):
        raise UserError(f"The launcher {program} is not on the PATH. Name one with --launcher.")
    return [found, *arguments]
