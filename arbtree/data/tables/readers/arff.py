"""ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import NO_TEXT, flags, quoted
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.readers.arff_header import ArffError, Attribute, read_header, tokens, unquoted
from arbtree.data.tables.readers.files import File
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import Block, Scan, Table, block_rows
from arbtree.errors import UserError

_NEEDS_TOKENS = re.compile(r"""['"{%]""")
_MISSING = pa.array(["?", "<null>"])  # the second is KEEL's


def open_arff(file: File, reading: Reading) -> Table:
    with _Lines.of(file) as lines:
        header = read_header(lines)
    attributes = header.attributes

    def blocks(scan: Scan) -> Iterator[Block]:
        with _Lines.of(file) as lines:
            read_header(lines)
            rows = _rows(lines, attributes)
            for block in scan.own(iter(lambda: list(islice(rows, block_rows(len(attributes)))), [])):
                yield _columns(file, attributes, block)

    names = tuple(attribute.name for attribute in attributes)
    return Table(
        file.source,
        names,
        blocks,
        Notation(reading.missing, ".", reading.date_format),
        unit="line",
        label=header.output if header.output in names else None,
        categorical=frozenset(attribute.name for attribute in attributes if attribute.values is not None),
        types={attribute.name: attribute.type for attribute in attributes if attribute.type is not None},
        date_formats={each.name: each.date_format for each in attributes if each.date_format},
    )


class _Lines(Iterator[str]):
    """A file's lines, counted for the message of an ArffError."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines
        self.number = 0

    def __next__(self) -> str:
        line = next(self._lines)
        self.number += 1
        return line

    @staticmethod
    @contextmanager
    def of(file: File) -> Iterator["_Lines"]:
        lines = _Lines(file.lines())
        try:
            yield lines
        except ArffError as error:
            raise UserError(f"{file.source}, line {lines.number}: {error}. Mend that line.") from error


def _rows(lines: _Lines, attributes: tuple[Attribute, ...]) -> Iterator[tuple[int, list[str]]]:
    zeros = [attribute.values[0] if attribute.values else "0" for attribute in attributes]
    for line in lines:
        cells = line.replace(",", " ").split()
        if _NEEDS_TOKENS.search(line):
            words = tokens(line)
            cells = _filled_in(words, zeros) if words[:1] == ["{"] else list(map(unquoted, words))
        if len(cells) == len(attributes):
            yield lines.number, cells
        elif "{" in cells:
            raise ArffError("arbtree reads no {weight} after a row; make it an attribute for --weight")
        elif cells:
            raise ArffError(f"it has {len(cells)} values for {len(attributes)} attributes")


def _filled_in(words: list[str], zeros: list[str]) -> list[str]:
    """A sparse row leaves out each 0, and each first value of a nominal attribute."""
    if words[-1] != "}" or len(words) % 2:
        raise ArffError("a sparse row must be {index value, ...}, with no weight after it")
    cells = zeros.copy()
    for index, value in zip(words[1:-1:2], words[2:-1:2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(cells)):
            raise ArffError(f"{quoted(index)} is no attribute's index, from 0 to {len(cells) - 1}")
        cells[int(index)] = unquoted(value)
    return cells


def _columns(file: File, attributes: tuple[Attribute, ...], block: list[tuple[int, list[str]]]) -> Block:
    numbers, rows = zip(*block, strict=True)
    cells = pa.array(rows, pa.list_(pa.string())).values
    cells = pc.if_else(pc.is_in(cells, _MISSING), NO_TEXT, cells)
    columns = [cells.take(np.arange(place, len(cells), len(attributes))) for place in range(len(attributes))]
    for attribute, column in zip(attributes, columns, strict=True):
        if attribute.values is not None:
            declared = flags(pc.is_in(column, pa.array([*attribute.values, None], pa.string())))
            if not declared[row := declared.argmin()]:
                raise UserError(
                    f"{file.source}, line {numbers[row]}: {quoted(column[row])} is not among the values "
                    f"declared for {quoted(attribute.name)}. Mend it, or add it to the @attribute line."
                )
    return columns, np.array(numbers)
