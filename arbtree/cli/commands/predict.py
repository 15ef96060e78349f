"""`arbtree predict`: classify rows."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cli.output.destination import Terminal, destination
from arbtree.cli.tables import import_arrow_alone, model_reading_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import gather_stream, ordered_map, readers_and_workers, serve
from arbtree.data.rows import Rows
from arbtree.data.store import is_shard_folder
from arbtree.data.tables.reading import Reading
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree, load_tree

if TYPE_CHECKING:
    from arbtree.data.outputs.writers import Piece
    from arbtree.data.tables.stream import Batch

_Named = tuple[Rows, "Piece"]  # rows, and their id columns


@click.command(
    epilog=options.example(
        "arbtree predict model.arb new.csv > predictions.csv",
        "mpirun -n 8 arbtree predict model.arb shards -o predictions.parquet",
    )
)
@options.model
@click.argument("data", type=options.PATH)
@options.output("-", "A .csv, .tsv, .parquet or .xlsx file; - is CSV on standard output.")
@options.trust
@options.force
@model_reading_options
@click.pass_obj
def predict(
    comm: Communicator, model: Path, data: Path, output: Path, trust: bool, force: bool, reading: Reading
) -> None:
    """Classify the rows of a table or a shard folder.

    Writes the id columns if there are any, the prediction, and p_LABEL for each class.
    """
    import_arrow_alone()
    from arbtree.data.outputs.predictions import PredictionColumns, format_of, predictions_with

    tree, form = load_tree(model, trust), format_of(output)
    columns = PredictionColumns(tree.schema.classes, tree.schema.label_type, is_shard_folder(data))

    def classify(named: _Named) -> "Piece":
        rows, names = named
        return form.encode(columns.table(confined_probabilities(tree, rows), rows.ids, names.table()))

    readers, hands = readers_and_workers(data, comm)
    if not hands.is_leader:
        serve(hands, classify)
        return

    from arbtree.cli.scoring import note_surprises, open_share

    with (
        comm.on_leader(destination(output, predictions_with(len(reading.id)), [model, data], force)) as file,
        open_share(data, tree, reading, comm) as stream,
    ):
        on_screen = isinstance(file, Terminal)  # where a bar would draw over the rows
        with nullcontext(lambda _: None) if on_screen else report.progress("predicting") as advance:
            encoded = gather_stream(
                readers, ordered_map(hands, classify, _pieces(stream.unlabelled(), tree, advance))
            )
            escaped = 0 if file is None else form.write(columns.schema(stream.ids), encoded, file)
    note_surprises(stream)
    if escaped:
        report.note(
            f"Note: cells that a spreadsheet would run as formulas got a leading apostrophe: {escaped:,}. "
            "An output that ends in .parquet or .xlsx keeps them as they are."
        )


def _pieces(batches: Iterable["Batch"], tree: TrainedTree, advance: report.Advance) -> Iterator[_Named]:
    from arbtree.cli.scoring import pieces
    from arbtree.data.outputs.writers import Piece

    for piece in pieces(batches, tree):
        yield piece.rows, Piece.of(piece.names)
        advance(len(piece.rows))
