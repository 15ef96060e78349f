"""The benchmarks' rows, in memory and as Parquet files that every contender can read."""

import tempfile
from pathlib import Path
from typing import Any

from arbtree.data.rows import Rows, concatenate
from arbtree.data.splits.folds import fold_of_each
from arbtree.data.store import ShardFolder
from experiments.commands import ask
from experiments.tables import path_of

_TESTED = 200_000  # made-up rows


def all_rows(folder: Path) -> Rows:
    """What a command has written into a shard folder."""
    store = ShardFolder(folder)
    return concatenate([store.read(shard) for shard in range(len(store.sizes))])


def rows_of(name: str) -> Rows:
    with tempfile.TemporaryDirectory() as scratch:
        ask(f"arbtree shard {path_of(name)} --shards 1", Path(scratch))
        return all_rows(Path(scratch, "shards"))


def frame_of(rows: Rows, categories: str = "") -> Any:
    """A pandas frame. Each letter of `categories` names a code; by default they are numbered."""
    import pandas

    layout, numbers, columns = rows.layout, iter(rows.numbers.T), {}
    for place, codes in enumerate(layout.unpack(rows.packed)):
        names = list(categories) or [f"c{code}" for code in range(layout.sizes[place])]
        cells = next(numbers) if layout.ordered[place] else pandas.Categorical.from_codes(codes, names)
        columns[f"a{place}"] = cells
    return pandas.DataFrame({**columns, "label": rows.labels})


def write_pair(name: str, train: Any, test: Any, folder: Path) -> tuple[Path, Path]:
    """Two frames as Parquet, so that every contender gets the same rows."""
    paths = folder / f"{name}-train.parquet", folder / f"{name}-test.parquet"
    for frame, path in zip((train, test), paths, strict=True):
        frame.to_parquet(path, index=False)
    return paths


def write_split(name: str, folder: Path) -> tuple[Path, Path]:
    """Three quarters of a real table, and the rest."""
    rows = rows_of(name)
    held = fold_of_each(rows, 4, 0) == 0
    return write_pair(name, frame_of(rows[~held]), frame_of(rows[held]), folder)


def write_made_up(rows: int, folder: Path) -> tuple[Path, Path]:
    """Two classes of twelve overlapping clusters each, in 16 columns. More rows keep helping a learner."""
    import pandas
    from sklearn.datasets import make_classification

    shape = {"n_informative": 10, "n_clusters_per_class": 12, "flip_y": 0.05, "random_state": 0}
    cells, labels = make_classification(rows + _TESTED, 16, **shape)
    frame = pandas.DataFrame(cells).add_prefix("a").assign(label=labels)
    return write_pair("made-up", frame[:rows], frame[rows:], folder)
