"""ARFF, dense or sparse."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import NO_TEXT, flags, quoted
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.readers.arff_header import ArffError, Attribute, read_header, tokens, unquoted
from arbtree.data.tables.readers.files import File, NumberedLines, runs_of_lines
from arbtree.data.tables.readers.gathering import FEW_FEATURES
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.sparse import Entries, SparseCells
from arbtree.data.tables.table import Block, Scan, Table, block_rows
from arbtree.errors import UserError

_NEEDS_TOKENS = re.compile(r"""['"{%]""")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MISSING = pa.array(["?", "<null>"])  # the second is KEEL's


def open_arff(file: File, reading: Reading) -> Table:
    with _Lines.of(file) as lines:
        header = read_header(lines)
        above, first = lines.number, next(filter(None, map(tokens, lines)), [])
    attributes = header.attributes
    is_sparse = first[:1] == ["{"] and len(attributes) > FEW_FEATURES

    def blocks(scan: Scan) -> Iterator[Block]:
        rows = block_rows(len(scan.columns if is_sparse and scan.columns is not None else attributes))
        parser = (_SparseParser if is_sparse else _Parser)(file.source, attributes)
        for run in scan.own(runs_of_lines(islice(enumerate(file.lines(), 1), above, None), rows)):
            if found := list(parser.rows(run)):
                numbers, words = zip(*found, strict=True)
                yield parser.columns(words, numbers), np.array(numbers)

    names = tuple(attribute.name for attribute in attributes)
    return Table(
        file.source,
        names,
        blocks,
        Notation(reading.missing, ".", reading.date_format),
        unit="line",
        sparse=is_sparse,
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
            raise _bad_line(file.source, lines.number, error) from error


class _Parser:
    """Gives every cell of a row."""

    def __init__(self, source: str, attributes: tuple[Attribute, ...]) -> None:
        self._source, self._attributes = source, attributes
        # A sparse row leaves out each 0, and each first value of a nominal attribute.
        self._zeros = [attribute.values[0] if attribute.values else "0" for attribute in attributes]

    def rows(self, run: NumberedLines) -> Iterator[tuple[int, list[str]]]:
        for number, line in zip(run.numbers.tolist(), run.texts, strict=True):
            try:
                if words := self._words(line):
                    yield number, words
            except ArffError as error:
                raise _bad_line(self._source, number, error) from error

    def columns(self, rows: Sequence[list[str]], numbers: Sequence[int]) -> Sequence[pa.Array]:
        cells, width = pa.array(rows, pa.list_(pa.string())).values, len(self._attributes)
        return [
            self._checked(attribute, cells.take(np.arange(place, len(cells), width)), numbers)
            for place, attribute in enumerate(self._attributes)
        ]

    def _words(self, line: str) -> list[str]:
        cells = line.replace(",", " ").split()
        if _NEEDS_TOKENS.search(line):
            words = tokens(line)
            cells = self._of_sparse_row(words) if words[:1] == ["{"] else list(map(unquoted, words))
        if not cells or len(cells) == len(self._attributes):
            return cells
        if "{" in cells:
            raise ArffError("arbtree reads no {weight} after a row; make it an attribute for --weight")
        raise ArffError(f"it has {len(cells)} values for {len(self._attributes)} attributes")

    def _of_sparse_row(self, words: list[str]) -> list[str]:
        if words[-1] != "}" or len(words) % 2:
            raise ArffError("a sparse row must be {index value, ...}, with no weight after it")
        cells = self._zeros.copy()
        for index, value in zip(words[1:-1:2], words[2:-1:2], strict=True):
            if not (index.isdecimal() and len(index) < 10 and int(index) < len(cells)):
                raise ArffError(self._no_index(index))
            cells[int(index)] = unquoted(value)
        return cells

    def _no_index(self, word: object) -> str:
        return f"{quoted(word)} is no attribute's index, from 0 to {len(self._attributes) - 1}"

    def _checked(self, attribute: Attribute, cells: pa.Array, numbers: Sequence[int]) -> pa.Array:
        cells = pc.if_else(pc.is_in(cells, _MISSING), NO_TEXT, cells)
        if attribute.values is not None:
            declared = flags(pc.is_in(cells, pa.array([*attribute.values, None], pa.string())))
            if not declared[row := int(declared.argmin())]:
                raise UserError(
                    f"{self._source}, line {numbers[row]}: {quoted(cells[row])} is not among the values "
                    f"declared for {quoted(attribute.name)}. Mend it, or add it to the @attribute line."
                )
        return cells


class _SparseParser(_Parser):
    """Gives a row's indices and values by turns. Numbers, and flags of 0 and 1, stay sparse."""

    def columns(self, rows: Sequence[list[str]], numbers: Sequence[int]) -> Sequence[pa.Array]:
        words = pa.array(rows, pa.list_(pa.string()))
        indices, texts = (words.values.take(np.arange(first, len(words.values), 2)) for first in (0, 1))
        are_digits = pc.and_(pc.ascii_is_decimal(indices), pc.less(pc.binary_length(indices), 10))
        columns = pc.if_else(are_digits, indices, str(len(self._attributes))).cast(pa.int64()).to_numpy()
        places = words.value_parent_indices().to_numpy()[::2]
        if columns[worst := columns.argmax()] >= len(self._attributes):
            raise _bad_line(self._source, numbers[places[worst]], self._no_index(indices[worst]))
        are_flags, is_dense = self._kinds[0], self._kinds[1].copy()
        is_bit = flags(pc.is_in(texts, pa.array(["0", "1"])))
        is_number = np.where(are_flags[columns], is_bit, flags(pc.match_substring_regex(texts, _NUMBER)))
        is_dense[columns[~is_number]] = True
        entries = Entries(places, columns, np.arange(len(texts)))
        held, dense = entries.where(~is_dense[columns]), entries.where(is_dense[columns])
        held = held._replace(values=texts.take(held.values).cast(pa.float64()).to_numpy())
        keys = np.flatnonzero(is_dense).tolist()
        filled = {key: self._filled(key, dense, texts, numbers) for key in keys}
        return SparseCells(len(rows), held, filled, np.arange(len(self._attributes)))

    @cached_property
    def _kinds(self) -> tuple[np.ndarray, np.ndarray]:
        """[attribute] whether it is a flag, and whether it is always dense, as the label in last place is."""
        are_flags = np.array([attribute.values == ("0", "1") for attribute in self._attributes])
        are_numbers = np.array([each.type in (pa.float64(), pa.int64()) for each in self._attributes])
        return are_flags, np.append(~(are_flags | are_numbers)[:-1], True)

    def _filled(self, place: int, entries: Entries, texts: pa.Array, numbers: Sequence[int]) -> pa.Array:
        own, picks = entries.where(entries.columns == place), np.zeros(len(numbers), int)
        picks[own.rows] = 1 + np.arange(len(own.rows))
        cells = pa.concat_arrays([pa.array([self._zeros[place]]), texts.take(own.values)]).take(picks)
        return self._checked(self._attributes[place], cells, numbers)

    def _words(self, line: str) -> list[str]:
        """A row of zeros names one of them, so as not to be taken for a blank line."""
        line = line.strip()
        if line.startswith("{") and line.endswith("}") and not _NEEDS_TOKENS.search(line, 1):
            words = line[1:-1].replace(",", " ").split()
        elif (found := tokens(line))[:1] == ["{"] and found[-1] == "}" and "}" not in found[:-1]:
            words = list(map(unquoted, found[1:-1]))
        else:
            return [word for place, cell in enumerate(super()._words(line)) for word in (str(place), cell)]
        if len(words) % 2:
            raise ArffError("a sparse row must be {index value, ...}, with no weight after it")
        return words or ["0", self._zeros[0]]


def _bad_line(source: str, number: int, fault: object) -> UserError:
    return UserError(f"{source}, line {number}: {fault}. Mend that line.")
