"""LIBSVM: `label index:value ...`. A column is named by its index, and is 0 where a row leaves it out."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import flags, quoted
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.readers.files import File, NumberedLines, runs_of_lines
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.sparse import Entries, SparseCells
from arbtree.data.tables.table import MAX_FEATURES, Block, Scan, Table, block_rows, check_width
from arbtree.errors import UserError

LABEL = "label"
_PAIR = r"^\d{1,18}:[-+]?(?i:(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"


def open_libsvm(file: File, reading: Reading) -> Table:
    used = np.empty(0, np.int64)
    for run in _runs(file, block_rows(1)):
        used = pc.unique(np.concatenate([used, _parse(file, run)[1].columns])).to_numpy()
        check_width(file.source, len(used), MAX_FEATURES)
    indices = pa.array(used := np.sort(used))

    def blocks(scan: Scan) -> Iterator[Block]:
        for run in scan.own(_runs(file, block_rows(len(used if scan.columns is None else scan.columns)))):
            labels, entries = _parse(file, run)
            entries = entries._replace(columns=pc.index_in(entries.columns, indices).to_numpy())
            yield (
                SparseCells(len(labels), entries, {len(used): labels}, np.arange(len(used) + 1)),
                run.numbers,
            )

    names = (*(f"feature{index}" for index in used.tolist()), LABEL)
    notation = Notation(reading.missing, ".", reading.date_format)
    return Table(file.source, names, blocks, notation, unit="line", sparse=True, has_all_features=True)


def _runs(file: File, most: int) -> Iterator[NumberedLines]:
    return runs_of_lines(enumerate((line.partition("#")[0].strip() for line in file.lines()), 1), most)


def _parse(file: File, run: NumberedLines) -> tuple[pa.Array, Entries]:
    """The labels, and the pairs with their indices as the file has them."""
    split = pc.ascii_split_whitespace(pa.array(run.texts))
    words, rows, starts = split.values, split.value_parent_indices().to_numpy(), split.offsets.to_numpy()[:-1]
    is_label = np.zeros(len(words), bool)
    is_label[starts] = ~flags(pc.match_substring(words.take(starts), ":"))
    is_pair = ~is_label & ~flags(pc.starts_with(words, "qid:"))
    pairs, rows = words.filter(is_pair), rows[is_pair]
    halves = pc.split_pattern(pairs, ":")
    if (np.diff(halves.offsets) == 2).all():
        with suppress(pa.ArrowInvalid):
            indices = halves.values.take(np.arange(0, 2 * len(pairs), 2)).cast(pa.uint64()).cast(pa.int64())
            values = halves.values.take(np.arange(1, 2 * len(pairs), 2)).cast(pa.float64())
            labels = words.take(pa.array(starts, mask=~is_label[starts]))
            return labels, Entries(rows, indices.to_numpy(), values.to_numpy())
    fault = flags(pc.match_substring_regex(pairs, _PAIR)).argmin()
    raise UserError(
        f"{file.source}, line {run.numbers[rows[fault]]}: {quoted(pairs[fault])} is not index:number, "
        "as LIBSVM files have after the label. Mend that line."
    )
