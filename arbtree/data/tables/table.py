"""A file of any format, seen as named columns that come in chunks of rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.tables.cells import Factorised, by_normal_form, factorise, listed, normal_form, quoted
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.sparse import SparseCells
from arbtree.errors import UserError, suggestion

MAX_COLUMNS = 100_000
MAX_FEATURES = 2_000_000  # of a sparse table
SPARSE_BLOCK_ROWS = 8192  # at most, since a row's bundles can take far more bytes than its values
MAX_LINE_BYTES = 4 * 2**20
PART_ROWS = 2**40  # the numbers of a part's rows start at its place in the folder times this
FEATURE = re.compile(r"feature\d+")  # the name of a column in a sparse table

Block = tuple[Sequence[pa.Array], np.ndarray]  # each column's cells, and each row's number in the file
T = TypeVar("T")


@dataclass(frozen=True)
class Scan:
    """One pass over a table. Workers that share it get different blocks, cut as for one worker alone."""

    worker: int = 0
    workers: int = 1
    columns: frozenset[str] | None = None  # that are needed, by default all; the others may come as nulls
    repeated_headers: Counter[str] = field(default_factory=Counter)  # rows that readers left out, by file

    def own(self, blocks: Iterable[T]) -> Iterator[T]:
        return islice(blocks, self.worker, None, self.workers)

    def of_files(self, files: Sequence[T]) -> Iterator[tuple[int, T, "Scan"]]:
        """The files to read, with their places and scans. Where they are enough, each has one reader."""
        if len(files) < self.workers:
            return ((place, file, self) for place, file in enumerate(files))
        whole = replace(self, worker=0, workers=1)
        return ((place, file, whole) for place, file in self.own(enumerate(files)))

    def needs(self, name: str) -> bool:
        return self.columns is None or name in self.columns

    def notes(self) -> list[str]:
        counts = sorted((+self.repeated_headers).items())
        return [f"{file}: rows that repeat the header are left out: {rows:,}" for file, rows in counts]


@dataclass(frozen=True, eq=False)
class Table:
    source: str  # what messages call it
    names: tuple[str, ...]
    blocks: Callable[[Scan], Iterator[Block]]  # from the start, at each call
    notation: Notation
    unit: str = "row"  # what the numbers in a block count
    header: bool = True  # whether the names come from the file
    header_guessed: bool = False  # whether they may as well be a row of data
    label: str | None = None  # the class column, where the file says so
    categorical: frozenset[str] = frozenset()  # the columns that the file declares as such
    types: Mapping[str, pa.DataType] = field(default_factory=dict)  # that the source declares, by column
    date_formats: Mapping[str, str] = field(default_factory=dict)  # the same, as for strptime or dates.ISO
    sparse: bool = False  # whether its blocks hold SparseCells
    has_all_features: bool = False  # whether a FEATURE that it does not name is all zeros
    features: tuple[str, ...] = ()  # that are gathered in its column BUNDLED
    left_out: frozenset[str] = frozenset()  # columns of the file that hold no numbers or texts
    constants: Mapping[str, str | None] = field(default_factory=dict)  # columns that it has only if required
    parts: tuple[str, ...] = ()  # the sources of a folder's files
    separator: str | None = None  # of a delimited file
    columnar: bool = False  # whether a scan of some columns reads only those
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names), MAX_FEATURES + 1 if self.sparse else MAX_COLUMNS)
        if len(set(self.names)) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            remedy = "Rename one" + "; or, if the first row is data, add --no-header" * self.header_guessed
            raise UserError(f"{self.source} has two columns called {quoted(name)}. {remedy}.")

    def find(self, wanted: Sequence[str]) -> dict[str, str]:
        """This table's name for each wanted column that it has. Case and spacing may differ."""
        own = set(self.names)
        found = {name: name for name in wanted if name in own}
        if len(found) == len(wanted):
            return found
        spare = by_normal_form(name for name in self.names if name not in found)
        for key, names in by_normal_form(name for name in wanted if name not in found).items():
            if len(names) == len(spare.get(key, ())) == 1:
                found[names[0]] = spare[key][0]
        return found

    def column(self, given: str, option: str) -> str:
        """The column that the user means by a name or a position."""
        if given in self.names or (given in self.left_out and option == "--ignore"):
            return given
        if given in self.left_out:
            fault = f"holds lists or records, which {option} cannot take"
            raise UserError(f"{self.source}: {quoted(given)} {fault}. Save its items as columns.")
        if given.isdecimal() and 1 <= int(given) <= len(self.names):
            return self.names[int(given) - 1]
        if len(alike := by_normal_form(self.names).get(normal_form(given), [])) == 1:
            return alike[0]
        if "," in given and self.find(given.split(",")):
            hint = f"Give each column its own {option}."
        else:
            hint = suggestion(given, self.names)
        raise UserError(
            f"{self.source} has no column {quoted(given)} for {option}. "
            f"Its {len(self.names):,} columns are {listed(self.names, 12)}. {hint}".rstrip()
        )

    def place(self, line: int) -> str:
        """For a message."""
        part, line = divmod(int(line), PART_ROWS)
        return f"{self.parts[part] if self.parts else self.source}, {self.unit} {line}"

    def is_index(self, name: str) -> bool:
        """Whether pandas or R seem to have saved their row labels in this column."""
        is_unnamed = self.header and name == unnamed(0) and unnamed(1) not in self.names[:2]
        return is_unnamed or bool(re.fullmatch(r"Unnamed: 0(\.\d+)?", name))

    def places(self, names: Iterable[str]) -> np.ndarray:
        """Of columns, with -1 for one that it lacks."""
        place_of = {name: place for place, name in enumerate(self.names)}
        return np.array([place_of.get(name, -1) for name in names], np.int64)

    def select(self, columns: Mapping[str, str]) -> "Table":
        """The table of the columns that are the values of `columns`, with its keys as their names."""
        places, names = self.places(columns.values()), list(columns.values())
        constants = [new for new, name in enumerate(names) if name in self.constants and places[new] < 0]

        def blocks(scan: Scan) -> Iterator[Block]:
            needed = frozenset(name for key, name in columns.items() if scan.needs(key))
            for cells, lines in self.blocks(replace(scan, columns=needed)):
                added = {place: constant(self.constants[names[place]], len(lines)) for place in constants}
                if isinstance(cells, SparseCells):
                    yield cells.take(places, added), lines
                else:
                    yield [cells[old] if old >= 0 else added[new] for new, old in enumerate(places)], lines

        def renamed(facts: Mapping[str, Any]) -> dict[str, Any]:
            return {key: facts[name] for key, name in columns.items() if name in facts}

        types, formats = renamed(self.types), renamed(self.date_formats)
        return replace(self, names=tuple(columns), blocks=blocks, types=types, date_formats=formats)

    def require(self, wanted: Sequence[str], needer: str) -> dict[str, str]:
        """As `find`, for columns that must all be there."""
        found = self.find(wanted)
        implied = {*self.constants, *filter(FEATURE.fullmatch, wanted if self.has_all_features else ())}
        if lacking := [name for name in wanted if name not in found and name not in implied]:
            noun, them = ("columns", "them") if lacking[1:] else ("column", "it")
            may_be_headless = self.header_guessed and not found
            remedy = "If it has no header, add --no-header; else" if may_be_headless else "Add or"
            if not found and " ".join(self.names) in wanted:
                remedy = "If that is one column, add --separator tab; else"
            raise UserError(
                f"{self.source} lacks the {noun} {listed(lacking)}, which {needer}. "
                f"It has {listed(self.names)}. {remedy} rename {them}."
            )
        return {name: found.get(name, name) for name in wanted}


def check_width(source: str, columns: int, limit: int = MAX_COLUMNS) -> None:
    if columns > limit:
        raise UserError(f"{source} has {columns:,} columns, and the limit is {limit:,}. Select fewer.")


def block_rows(columns: int) -> int:
    """Enough to outweigh the calls that each column of a block costs, in a bounded number of cells."""
    return max(2**20 // (columns + 7), min(4096, 2**23 // (columns + 1)))


def constant(text: str | None, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.string()), rows)


def unnamed(position: int) -> str:
    """The name of a column that has none, from 0."""
    return f"column{position + 1}"


@dataclass(frozen=True, eq=False)
class Chunk:
    table: Table
    cells: Mapping[str, pa.Array]
    lines: np.ndarray  # [row] its number in the file
    ids: np.ndarray  # [row] its place among the rows of all the files, from 0

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def uniform_hashes(self) -> np.ndarray:
        """[row] keys for sampling. They take no seed, so a table has one schema."""
        return uniform_hashes(derive_seed("bin edges"), self.ids).astype(np.float32)

    def where(self, keep: np.ndarray) -> "Chunk":
        if keep.all():
            return self
        mask = pa.array(keep)
        cells = {name: column.filter(mask) for name, column in self.cells.items()}
        return Chunk(self.table, cells, self.lines[keep], self.ids[keep])

    def factorised(self, name: str) -> Factorised:
        return factorise(self.cells[name], self.table.notation.missing)

    def fault(self, name: str, row: int, complaint: str) -> UserError:
        """An error about one cell, whose text the complaint follows."""
        place = f"{self.table.place(self.lines[row])}, column {quoted(name)}"
        cell = self.cells[name][row].as_py()
        return UserError(f"{place}: {'an empty cell' if cell is None else quoted(cell)} {complaint}")


def chunks(tables: Sequence[Table], scan: Scan | None = None) -> Iterator[Chunk]:
    """The rows of several tables, as one. Ids count only the rows that this scan gives."""
    count = 0
    for _, table, own in (scan or Scan()).of_files(tables):
        needed = [(name, place) for place, name in enumerate(table.names) if own.needs(name)]
        for cells, lines in _read_ahead(table.blocks(own)):
            if len(lines):
                ids = np.arange(count, count := count + len(lines))
                yield Chunk(table, {name: cells[place] for name, place in needed}, lines, ids)


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Arrow lets go of the interpreter while it parses, so a second core can be at work on the next block."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, blocks, None)
        while block := coming.result():
            coming = thread.submit(next, blocks, None)
            yield block
