"""`arbtree predict`: classify rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cli.output.destination import Terminal, destination
from arbtree.cli.tables import import_arrow_alone, model_reading_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import gather_stream, ordered_map, readers_and_workers, serve
from arbtree.data.rows import Rows
from arbtree.data.store import is_shard_folder
from arbtree.data.tables.reading import Reading
from arbtree.errors import UserError
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree, load_tree

if TYPE_CHECKING:
    from arbtree.data.outputs.writers import Piece
    from arbtree.data.tables.stream import Batch
    from arbtree.inspection.contributions import Explainer

_Named = tuple[Rows, "Piece"]  # rows, and their id columns


@click.command(
    epilog=options.example(
        "arbtree predict model.arb new.csv > predictions.csv",
        "arbtree predict model.arb new.csv --threshold fraud=0.05 --contributions",
        "mpirun -n 8 arbtree predict model.arb shards -o predictions.parquet",
    )
)
@options.model
@click.argument("data", type=options.PATH)
@options.output("-", "A .csv, .tsv, .parquet or .xlsx file; - is CSV on standard output.")
@click.option(
    "--threshold",
    "thresholds",
    type=options.Labelled(options.Number(0, 1)),
    multiple=True,
    metavar="LABEL=P",
    help="Predict LABEL just where its probability reaches P; repeatable.",
)
@click.option(
    "--contributions", is_flag=True, help="Add each column's part of the log-odds, for tree models."
)
@options.trust
@options.force
@model_reading_options
@click.pass_obj
def predict(
    comm: Communicator,
    model: Path,
    data: Path,
    output: Path,
    thresholds: Sequence[tuple[str, float]],
    contributions: bool,
    trust: bool,
    force: bool,
    reading: Reading,
) -> None:
    """Classify the rows of a table or a shard folder.

    Writes the id columns if there are any, the prediction, and p_LABEL for each class.
    """
    import_arrow_alone()
    from arbtree.data.outputs.predictions import PredictionColumns, format_of, predictions_with

    tree, form = load_tree(model, trust), format_of(output)
    schema, explainer = tree.schema, _explainer(tree, model) if contributions else None
    explained = tuple(column.name for column in schema.columns if explainer)
    columns = PredictionColumns(schema.classes, schema.label_type, is_shard_folder(data), explained)
    least = {schema.class_named(label): probability for label, probability in thresholds}

    def classify(named: _Named) -> "Piece":
        rows, names = named
        predicted = _decided(probabilities := confined_probabilities(tree, rows), least)
        parts = explainer.contributions(rows, predicted) if explainer else None
        return form.encode(columns.table(probabilities, rows.ids, names.table(), predicted, parts))

    readers, workers = readers_and_workers(data, comm)
    if not workers.is_leader:
        serve(workers, classify)
        return

    from arbtree.cli.scoring import note_surprises, open_share
    from arbtree.serving.pieces import pieces

    with (
        comm.on_leader(destination(output, predictions_with(len(reading.id)), [model, data], force)) as file,
        open_share(data, tree, reading, comm) as stream,
    ):
        batches = pieces(stream.unlabelled(), tree, explainer.cost if explainer else 0, len(explained))
        on_screen = isinstance(file, Terminal)  # where a bar would draw over the rows
        with nullcontext(lambda *_: None) if on_screen else report.progress("predicting") as advance:
            encoded = gather_stream(readers, ordered_map(workers, classify, _named(batches, advance)))
            escaped = 0 if file is None else form.write(columns.schema(stream.ids), encoded, file)
    note_surprises(stream)
    if escaped:
        report.note(
            f"Note: cells that a spreadsheet would run as formulas got a leading apostrophe: {escaped:,}. "
            "An output that ends in .parquet or .xlsx keeps them as they are."
        )


def _explainer(tree: TrainedTree, path: Path) -> "Explainer":
    from arbtree.inspection.contributions import Explainer
    from arbtree.inspection.trees import NoTreesError

    if tree.thresholds:
        raise UserError(
            f"{path} reads one sequence. `arbtree show --plot` draws the bases that it relies on."
        )
    try:
        return Explainer(tree.model, tree.schema)
    except NoTreesError as reason:
        raise UserError(
            f"{path} ({tree.learner}, merged by {tree.merge}) gives no contributions: {reason}. "
            "Train with boost, cart or forest and the default merge, "
            f"or run `arbtree explain {path} DATA`, which takes any model."
        ) from None


def _decided(probabilities: np.ndarray, thresholds: dict[int, float]) -> np.ndarray:
    """The most probable class of those that reach their thresholds, or else of those that have none."""
    ranks = probabilities.astype(float)
    for label, threshold in thresholds.items():
        ranks[:, label] += np.where(ranks[:, label] >= threshold, 2, -2)
    return ranks.argmax(axis=1)


def _named(batches: Iterable["Batch"], advance: report.Advance) -> Iterator[_Named]:
    from arbtree.data.outputs.writers import Piece

    for batch in batches:
        yield batch.rows, Piece.of(batch.names)
        advance(len(batch.rows))
