"""Cuts batches of rows into pieces, for threads and ranks to score."""

from collections.abc import Iterable, Iterator

from arbtree.data.tables.stream import Batch
from arbtree.tree.trained import TrainedTree

_PIECE_NANOSECONDS = 2e8  # of scoring; a slow model is thus spread even over few rows
_LEAST_ROWS, _MOST_ROWS = 256, 32_768
_MOST_CELLS = 1 << 19


def pieces(
    batches: Iterable[Batch], tree: TrainedTree, more_cost: float = 0, more_cells: int = 0
) -> Iterator[Batch]:
    """None is empty. Their size does not depend on the ranks, and so neither does a Parquet file.

    Beside its probabilities, a row may take `more_cost` in nanoseconds and `more_cells` in the output.
    """
    layout = tree.schema.layout
    affordable = min(
        _PIECE_NANOSECONDS / max(tree.model.cost(layout) + more_cost, 1),
        _MOST_CELLS / (layout.classes + more_cells),
    )
    size = min(max(int(affordable), _LEAST_ROWS), _MOST_ROWS)
    for batch in batches:
        for start in range(0, len(batch.rows), size):
            cut = slice(start, start + size)
            yield Batch(batch.rows[cut], batch.names[cut])
