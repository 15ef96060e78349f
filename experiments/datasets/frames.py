"""The benchmarks' rows, in memory and as Parquet files that every contender can read."""

import tempfile
from pathlib import Path
from typing import Any

from arbtree.data.rows import Rows, concatenate
from arbtree.data.splits.folds import fold_of_each
from arbtree.data.store import ShardFolder
from experiments.commands import ask
from experiments.datasets.tables import path_of


def all_rows(folder: Path) -> Rows:
    """What a command has written into a shard folder."""
    store = ShardFolder(folder)
    return concatenate([store.read(shard) for shard in range(len(store.sizes))])


def rows_of(table: Path) -> Rows:
    label = "--label class" if table.name == "wine.arff" else ""  # elsewhere it is the last column
    with tempfile.TemporaryDirectory() as scratch:
        ask(f"arbtree shard {table.resolve()} --shards 1 {label}", Path(scratch))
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


def write_fold(table: Path, folder: Path) -> None:
    """Three quarters as train.parquet, and as test.parquet those of the rest whose class is among them."""
    rows = rows_of(table)
    frame = frame_of(rows).assign(label=[f"y{label}" for label in rows.labels])
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_categories("c0")  # missing
    held = fold_of_each(rows, 4, 1) == 0
    train, test = frame[~held].sample(frac=1, random_state=0), frame[held]
    folder.mkdir(parents=True)
    train.to_parquet(folder / "train.parquet", index=False)
    test[test.label.isin(train.label)].to_parquet(folder / "test.parquet", index=False)


def write_split(name: str, folder: Path) -> tuple[Path, Path]:
    """Three quarters of a real table, and the rest."""
    rows = rows_of(path_of(name))
    held = fold_of_each(rows, 4, 0) == 0
    return write_pair(name, frame_of(rows[~held]), frame_of(rows[held]), folder)
