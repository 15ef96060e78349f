"""`arbtree shard`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from arbtree.cli import options, tables
from arbtree.cli.output import report
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.errors import UserError

if TYPE_CHECKING:
    from arbtree.cluster.communicator import Communicator


@click.command(
    epilog=options.example(
        "arbtree shard splice.csv --shards 32",
        "arbtree shard 2023.csv.gz 2024.csv.gz --label churned -o years",
    )
)
@click.argument("paths", metavar="TABLE...", type=options.PATH, nargs=-1, required=True)
@options.output("shards", "The folder to write.")
@tables.sharding_options
@options.seed
@tables.reading_options
@options.force
@options.as_json
@click.pass_obj
def shard(
    comm: "Communicator",
    paths: tuple[Path, ...],
    output: Path,
    sharding: Sharding,
    seed: int,
    reading: Reading,
    force: bool,
    as_json: bool,
) -> None:
    """Split tables into a folder of HDF5 shards.

    A TABLE is CSV, TSV, ARFF, Parquet or LIBSVM, plain or compressed; a folder of such parts; or - for
    standard input. Several are read as one. The summary says what was assumed about the columns.
    """
    from arbtree.data.store import is_shard_folder

    for path in paths:
        tables.check_input(path, comm)
        if is_shard_folder(path):
            raise UserError(f"{path} is already sharded. Name the table that it was made from.")
    host = comm.on_this_host()
    if comm.ranks[0] not in host.ranks:  # the output may be on the leader's own disk
        return
    from arbtree.data.outputs import atomic

    with host.on_leader(atomic.new_folder(output, atomic.SHARDS, paths, force)) as folder:
        summary = tables.shard_on_host(paths, folder, reading, replace(sharding, seed=seed), host)
    tables.print_summary(summary)
    report.note(f"Wrote {output}.")
    if as_json:
        report.as_json(summary.as_json())
