"""The table of `cv --predictions`."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from arbtree.cluster.communicator import Communicator
from arbtree.data.outputs.predictions import PredictionColumns, format_of, predictions_with
from arbtree.data.outputs.typed import TEXT, UNDECLARED
from arbtree.data.outputs.writers import Piece
from arbtree.data.store import ShardFolder
from arbtree.tree.filtered import own_shards
from arbtree.validation.scores import Predictions
from arbtree.validation.sweep import FoldPlan

KIND = predictions_with(4)  # the id, the label, the repeat and the fold
_BATCH_ROWS = 32_768


def gather_names(folder: ShardFolder, comm: Communicator) -> pa.Table | None:
    """On the leader, each row's place in the source and its cell of the id column. All ranks call it."""

    def of_shard(shard: int) -> Piece:
        names = folder.names(shard)
        assert names
        return Piece.of(pa.table({"place": folder.read(shard).ids, "name": names.to_arrow()}))

    if not comm.allreduce(any(map(folder.names, own_shards(folder, comm)))):
        return None
    pieces = comm.reduce(tuple(map(of_shard, own_shards(folder, comm))), tuple.__add__)
    return pa.concat_tables(map(Piece.table, pieces)).sort_by("place") if pieces else None


def write_out_of_fold(
    file: IO[bytes],
    path: Path,
    folder: ShardFolder,
    names: pa.Table | None,
    splits: FoldPlan,
    folds: Sequence[Predictions],
) -> None:
    """In the source's order, one repeat after another. `folds` follow the order of `splits`."""
    schema, form = folder.schema, format_of(path)
    repeats, numbers = np.repeat(np.array([*splits]) + 1, [len(fold.ids) for fold in folds], axis=0).T
    ids, labels, probabilities = map(np.concatenate, zip(*(vars(f).values() for f in folds), strict=True))
    leading = {schema.label: pa.array(schema.classes, TEXT).take(labels)}
    if names and schema.id:
        leading = {schema.id: names["name"].take(names["place"].to_numpy().searchsorted(ids))} | leading
    numbering = {"repeat": repeats, "fold": numbers} if splits.repeats > 1 else {"fold": numbers}
    for name, cells in numbering.items():
        leading[f"cv_{name}" if name in leading else name] = pa.array(cells)
    columns, table = PredictionColumns(schema.classes, schema.label_type, numbered=True), pa.table(leading)
    order = np.lexsort((ids, repeats))
    batches = np.split(order, range(_BATCH_ROWS, len(order), _BATCH_ROWS))
    pieces = (form.encode(columns.table(probabilities[at], ids[at], table.take(at))) for at in batches)
    form.write(columns.schema(pa.schema(dict.fromkeys(leading, UNDECLARED))), pieces, file)
