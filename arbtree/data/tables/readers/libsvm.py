"""LIBSVM: `label index:value ...`. A column is named by its index, and is 0 where a row leaves it out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import flags, quoted
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.readers.files import File
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import Block, Scan, Table, block_rows, check_width
from arbtree.errors import UserError

LABEL = "label"
_PAIR = r"^\d{1,18}:[-+]?(?i:(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"


@dataclass(frozen=True)
class _Sparse:
    lines: np.ndarray  # [row]
    labels: pa.Array  # [row]
    rows: np.ndarray  # [pair]
    indices: np.ndarray  # [pair]
    values: np.ndarray  # [pair]


def open_libsvm(file: File, reading: Reading) -> Table:
    used = np.empty(0, np.int64)
    for part in _parts(file, 4096):
        used = np.union1d(used, part.indices)
        check_width(file.source, len(used))

    def blocks(scan: Scan) -> Iterator[Block]:
        for part in scan.own(_parts(file, block_rows(len(used)))):
            dense = np.zeros((len(used), len(part.lines)))
            dense[np.searchsorted(used, part.indices), part.rows] = part.values
            yield [*map(pa.array, dense), part.labels], part.lines

    names = (*(f"feature{index}" for index in used), LABEL)
    return Table(
        file.source,
        names,
        blocks,
        Notation(reading.missing, ".", reading.date_format),
        unit="line",
        sparse=True,
    )


def _parts(file: File, size: int) -> Iterator[_Sparse]:
    texts = (line.partition("#")[0].strip() for line in file.lines())
    rows = ((number, text) for number, text in enumerate(texts, 1) if text)
    while part := list(islice(rows, size)):
        numbers, lines = zip(*part, strict=True)
        yield _parse(file, np.array(numbers), pc.ascii_split_whitespace(pa.array(lines)))


def _parse(file: File, lines: np.ndarray, split: pa.Array) -> _Sparse:
    words, rows, starts = split.values, split.value_parent_indices().to_numpy(), split.offsets.to_numpy()[:-1]
    is_label = np.zeros(len(words), bool)
    is_label[starts] = ~flags(pc.match_substring(words.take(starts), ":"))
    is_pair = ~is_label & ~flags(pc.starts_with(words, "qid:"))
    pairs, rows = words.filter(is_pair), rows[is_pair]
    if len(faults := np.flatnonzero(~flags(pc.match_substring_regex(pairs, _PAIR)))):
        raise UserError(
            f"{file.source}, line {lines[rows[faults[0]]]}: {quoted(pairs[faults[0]])} is not index:number, "
            "as LIBSVM files have after the label. Mend that line."
        )
    halves = pc.split_pattern(pairs, ":").values
    indices, values = halves[0::2].cast(pa.int64()), halves[1::2].cast(pa.float64())
    labels = words.take(pa.array(starts, mask=~is_label[starts]))
    return _Sparse(lines, labels, rows, indices.to_numpy(), values.to_numpy())
