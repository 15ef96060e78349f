"""`arbtree predict`: classify rows."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from arbtree.cli import options, report
from arbtree.cli.destination import Terminal, destination
from arbtree.cli.tables import model_reading_options
from arbtree.cluster.dealing import deal, in_turn, roles, serve
from arbtree.cluster.team import Team
from arbtree.data.rows import Rows
from arbtree.data.store import Names
from arbtree.data.tables.reading import Reading
from arbtree.tree.trained import TrainedTree, load_tree

if TYPE_CHECKING:
    from arbtree.data.tables.stream import Batch

_Piece = tuple[Rows, tuple[np.ndarray, ...]]  # rows, and the fields of their Names if they have any


@click.command(
    epilog=options.example(
        "arbtree predict model.arb new.csv > predictions.csv",
        "mpirun -n 8 arbtree predict model.arb shards -o predictions.parquet",
    )
)
@options.model
@click.argument("data", type=options.PATH)
@options.output("-", "A .csv, .tsv or .parquet file; - is CSV on standard output.")
@options.trust
@options.force
@model_reading_options
@click.pass_obj
def predict(
    team: Team, model: Path, data: Path, output: Path, trust: bool, force: bool, reading: Reading
) -> None:
    """Classify the rows of a table or a shard folder.

    Writes the id column if there is one, the prediction, and p_LABEL for each class.
    """
    from arbtree.data.predictions import PREDICTIONS, Layout, format_of

    tree, form = load_tree(model, trust), format_of(output)

    def classify(piece: _Piece) -> np.ndarray:
        rows, names = piece
        ids = Names(*names).to_arrow() if names else None
        return form.encode(layout.table(tree.probabilities(rows), rows.ids, ids))

    readers, hands = roles(data, team)
    if not hands.leads:
        layout: Layout = hands.broadcast(None)
        serve(hands, classify)
        return

    from arbtree.cli.scoring import note_surprises, open_share

    with (
        team.on_leader(destination(output, PREDICTIONS, [model, data], force)) as file,
        open_share(data, tree, reading, team) as stream,
    ):
        layout = hands.broadcast(Layout(tree.schema.classes, stream.id, bool(stream.folder)))
        on_screen = isinstance(file, Terminal)  # where a bar would draw over the rows
        with nullcontext(lambda _: None) if on_screen else report.progress("predicting") as advance:
            encoded = in_turn(readers, deal(hands, classify, _pieces(stream.unlabelled(), tree, advance)))
            if file is not None:
                form.write(layout.schema, encoded, file)
    note_surprises(stream)


def _pieces(batches: Iterable["Batch"], tree: TrainedTree, advance: report.Advance) -> Iterator[_Piece]:
    from arbtree.cli.scoring import pieces
    from arbtree.data.tables.cells import bytes_of

    for piece in pieces(batches, tree):
        if piece.names is None:
            yield piece.rows, ()
        else:
            text, offsets = bytes_of(piece.names)
            yield piece.rows, (text, offsets.astype(np.int64))
        advance(len(piece.rows))
