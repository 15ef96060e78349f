"""`arbtree explain`: the columns that matter to a model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cli.tables import model_reading_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map, readers_and_workers, serve
from arbtree.data.rows import Rows, by_id, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.tables.reading import Reading
from arbtree.errors import UserError, suggestion
from arbtree.inspection.importance import Probe, gain_shares
from arbtree.inspection.trees import NoTreesError
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree, load_tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REPEATS = 3
_MEASURES = {"gain": "share of the splits' gain", "permutation": "rise in log loss when shuffled"}


@click.command(
    epilog=options.example(
        "arbtree explain model.arb test.csv --plot importance.png",
        "arbtree explain model.arb test.csv --column age --plot age.png",
    )
)
@options.model
@click.argument("data", type=options.PATH, required=False)
@click.option("--column", metavar="COL", help="Show this column's effect on the mean probabilities.")
@click.option(
    "--rows", type=click.IntRange(2), default=50_000, metavar="N", help="The most rows of DATA to use."
)
@options.plot("the importances, or the column's effect,")
@options.seed
@options.trust
@options.force
@options.as_json
@model_reading_options
@click.pass_obj
def explain(
    comm: Communicator,
    model: Path,
    data: Path | None,
    column: str | None,
    rows: int,
    plot: Path | None,
    seed: int,
    trust: bool,
    force: bool,
    as_json: bool,
    reading: Reading,
) -> None:
    """Rank the columns that a model relies on, or show one column's effect.

    Given labelled DATA that is new to the model, a column's importance is the rise in log loss when it is
    shuffled. Without DATA, it is the column's share of the gain of a tree model's splits.
    """
    tree = load_tree(model, trust)
    names = [each.name for each in tree.schema.columns]
    column = column and _column_named(column, names)
    if column and not data:
        raise click.UsageError("--column averages over rows. Name a table or a shard folder as DATA.")
    with options.figure_for(plot if comm.is_leader else None, filter(None, [model, data]), force) as figure:
        if not data:
            method, importances = "gain", {"importance": _gain_shares(tree, model)}
        else:
            sample = _sample(data, tree, reading, comm, rows, seed, labelled=not column)
            probe = Probe(lambda rows: confined_probabilities(tree, rows), tree.schema, sample)
            if column:
                _report_effect(probe, names.index(column), comm, figure, as_json)
                return
            method, importances = "permutation", _permutation_importances(probe, seed, comm)
        if comm.is_leader:
            _report_importances(method, {"name": names, **importances}, figure, as_json)


def _column_named(typed: str, names: Sequence[str]) -> str:
    """As for the options of a table, its case and spacing may differ."""
    from arbtree.data.tables.cells import by_normal_form, normal_form

    match [typed] if typed in names else by_normal_form(names).get(normal_form(typed)):
        case [name]:
            return name
    raise UserError(
        f"The model has no column {typed!r}. {suggestion(typed, names) or '`arbtree show` lists them.'}"
    )


def _gain_shares(tree: TrainedTree, path: Path) -> np.ndarray:
    try:
        return gain_shares(tree.model, tree.schema)
    except NoTreesError as reason:
        raise UserError(
            f"{path} has no importances of its own: {reason}. Name labelled rows too, as in "
            f"`arbtree explain {path} test.csv`, which works for any model."
        ) from None


def _sample(
    data: Path, tree: TrainedTree, reading: Reading, comm: Communicator, most: int, seed: int, labelled: bool
) -> Rows:
    """The same rows on every rank, however many ranks there are."""
    from arbtree.cli.scoring import counted, note_surprises, open_share

    def drawn(*parts: Rows) -> tuple[Rows, ...]:
        if not parts:
            return ()
        rows = concatenate(parts)
        return (rows[np.argsort(uniform_hashes(derive_seed(seed, "explained"), rows.ids))[:most]],)

    kept: tuple[Rows, ...] = ()
    if readers_and_workers(data, comm)[1].is_leader:
        with open_share(data, tree, reading, comm) as stream:
            for batch in stream.labelled() if labelled else stream.unlabelled():
                kept = drawn(*kept, batch.rows[batch.rows.labels >= 0] if labelled else batch.rows)
        note_surprises(stream)
        if stream.unknown_labels:
            report.note(f"Note: labels that the model lacks are left out: {counted(stream.unknown_labels)}.")
    kept = comm.allreduce(kept, lambda one, other: drawn(*one, *other))
    if not kept or len(kept[0]) < 2:
        raise UserError(f"{data} has fewer than two rows{' with a label that the model knows' * labelled}.")
    return by_id(kept[0])


def _on_all_ranks(
    work: Callable[[int], np.ndarray], items: Sequence[int], comm: Communicator
) -> list[np.ndarray]:
    """The leader gets the results."""
    results: list[np.ndarray] = []
    if not comm.is_leader:
        serve(comm, work)
        return results
    with report.progress("explaining", len(items)) as advance:
        for result in ordered_map(comm, work, items):
            results.append(result)
            advance(1)
    return results


def _permutation_importances(probe: Probe, seed: int, comm: Communicator) -> dict[str, np.ndarray]:
    columns = range(len(probe.schema.columns))
    if not (losses := _on_all_ranks(lambda at: probe.permuted_losses(at, seed, _REPEATS), columns, comm)):
        return {}
    rises = np.array(losses) - probe.log_loss(probe.rows)
    return {"importance": rises.mean(axis=1), "sd": rises.std(axis=1, ddof=1)}


def _report_importances(method: str, table: dict[str, Any], figure: "Figure | None", as_json: bool) -> None:
    ranked = sorted(zip(*table.values(), strict=True), key=lambda row: -row[1])
    if figure:
        from arbtree.cli.output.model_plots import draw_importances

        draw_importances(figure, {name: importance for name, importance, *_ in ranked}, _MEASURES[method])
    if as_json:
        report.as_json({"method": method, "columns": [dict(zip(table, row, strict=True)) for row in ranked]})
    else:
        report.note(f"Importance is the {_MEASURES[method]}.")
        report.table(list(table), ranked)


def _report_effect(
    probe: Probe, column: int, comm: Communicator, figure: "Figure | None", as_json: bool
) -> None:
    name, classes, values = (
        probe.schema.columns[column].name,
        probe.schema.classes,
        probe.typical_values(column),
    )
    if not values:
        raise UserError(f"The rows have no value of {name!r} that the model lists.")
    if not (means := _on_all_ranks(lambda donor: probe.partial_dependence(column, donor), [*values], comm)):
        return
    if figure:
        from arbtree.cli.output.model_plots import draw_effect

        draw_effect(figure, name, [*values.values()], dict(zip(classes, np.transpose(means), strict=True)))
    header = ["value", *(f"p_{label}" for label in classes)]
    rows = [[value, *shares] for value, shares in zip(values.values(), means, strict=True)]
    if as_json:
        report.as_json({"column": name, "effect": [dict(zip(header, row, strict=True)) for row in rows]})
    else:
        report.table(header, [["(missing)" if value is None else value, *shares] for value, *shares in rows])
