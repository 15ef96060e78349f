"""`arbtree cv --combine`: one table and one plot from the outputs of an array job."""

from collections.abc import Sequence
from pathlib import Path

import click

from arbtree.cli import options
from arbtree.cli.output import report, sweep_table
from arbtree.cluster.communicator import Communicator
from arbtree.errors import UserError
from arbtree.validation.parts import combined, read_parts


@click.command(epilog=options.example("arbtree cv --combine fold-*.tsv --plot sweep.png > sweep.tsv"))
@click.argument("files", type=options.PATH, nargs=-1, required=True)
@options.plot("a score against the shards")
@sweep_table.plot_score
@options.force
@options.as_json_lines
@click.pass_obj
def combine(
    comm: Communicator,
    files: Sequence[Path],
    plot: Path | None,
    plot_score: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Print the table that one run would, from the outputs of `cv --fold`.

    FILES hold TSV or JSON Lines, and may be the jobs' logs. Every fold must be there.
    """
    if not comm.is_leader:
        return
    parts = {file: list(read_parts(file)) for file in files}
    empty = ", ".join(str(file) for file in files if not parts[file])
    if not any(parts.values()):
        raise UserError(f"There are no rows of `cv --fold K` in {empty}. Name its outputs, with all columns.")
    if empty:
        report.note(f"Note: there are no rows of `cv --fold K` in {empty}.")
    rows = list(combined([part for own in parts.values() for part in own]))
    with options.figure_for(plot, files, force) as figure:
        show = report.json_lines() if as_json else sweep_table.table(rows)
        for row in rows:
            show({name: row[name] for name in sweep_table.COLUMNS})
        if figure:
            from arbtree.cli.output.sweep_plot import draw_sweep

            draw_sweep(figure, rows, plot_score or rows[0]["criterion"], f"{rows[0]['folds']} folds")
    sweep_table.conclude(rows, rows[0]["criterion"])
