"""How workers get at a table's columns. Each profiles some columns, and must see all their rows in order.

Parquet can be read by column. Text can be divided only by row, so workers parse their share of the blocks,
spill them, and then read their own columns from all the spill files.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from arbtree.codec import LongTable, stored
from arbtree.data.tables.cells import normal_form
from arbtree.data.tables.inference.roles import Roles, usable
from arbtree.data.tables.inference.spill import SpillFile
from arbtree.data.tables.table import Chunk, Scan, Table, chunks
from arbtree.data.worker_pool import WorkerPool

_TOTALS = ("total", "totals", "grand total", "sum")


@stored("scan report")
@dataclass(frozen=True, eq=False)
class _ScanReport:
    """What a scan found, besides the cells."""

    blocks: LongTable  # [block with usable rows or without, 4] its table, first line, rows and usable rows
    left_out: tuple[tuple[str | int, ...], ...]  # reasons and their rows
    repeated_headers: tuple[tuple[str | int, ...], ...]  # files and their rows


@dataclass
class ColumnSource:
    """Divides `names` among the workers. All the ranks make each call, but for `own_chunks`."""

    tables: Sequence[Table]
    roles: Roles
    names: Sequence[str]
    pool: WorkerPool
    advance: Callable[[float], None]
    _reports: dict[int, _ScanReport] = field(default_factory=dict)  # by worker
    _spills: Sequence[SpillFile] = ()

    def own_names(self, worker: int) -> Sequence[str]:
        return self.names[worker :: self.pool.size]

    @contextmanager
    def transposed(self, folder: Path) -> Iterator[None]:
        """Parses the blocks into spill files in `folder`, unless each worker can read its columns itself."""
        if self.pool.size == 1 or all(table.columnar for table in self.tables):
            yield
            return

        def spill(worker: int) -> tuple[SpillFile, _ScanReport]:
            scanned = self._scanned(worker, Scan(worker, self.pool.size), self.names)
            pieces = (
                replace(chunk, cells={name: chunk.cells[name] for name in self.own_names(reader)})
                for chunk in scanned
                for reader in range(self.pool.size)
            )
            return SpillFile.write(folder / f"cells-{worker}", self.tables, pieces), self._reports[worker]

        self._spills, reports = zip(*self.pool.run(spill), strict=True)
        self._reports = dict(enumerate(reports))
        yield
        self.pool.run(lambda worker: Path(self._spills[worker].path).unlink())

    def own_chunks(self, worker: int) -> Iterator[Chunk]:
        """All the usable rows, in the worker's columns at least."""
        if self._spills:
            return self.pool.until_failure(worker, self._spilled(worker))
        return self._scanned(worker, Scan(), self.own_names(worker))

    def losses(self) -> tuple[Counter[str], list[str]]:
        """The rows that are not usable, by reason, and the readers' notes."""
        reports = self._reports.values() if self._spills else self.pool.run(self._reports.__getitem__)[:1]
        left_out, scan = Counter[str](), Scan()
        for report in reports:
            left_out.update({str(reason): int(rows) for reason, rows in report.left_out})
            scan.repeated_headers.update({str(file): int(rows) for file, rows in report.repeated_headers})
        notes = [note for table in self.tables for note in table.notes]
        return Counter(dict(sorted(left_out.items(), reverse=True))), [*notes, *scan.notes()]

    def _scanned(self, worker: int, scan: Scan, names: Iterable[str]) -> Iterator[Chunk]:
        label, weight = self.roles.label, self.roles.weight
        firsts = [table.names[0] for table in self.tables if worker == scan.worker]
        scan = replace(scan, columns=frozenset(filter(None, [*names, label, weight, *firsts])))
        place_of = {table: place for place, table in enumerate(self.tables)}
        blocks, left_out = [], Counter[str]()
        for whole in self.pool.until_failure(worker, chunks(self.tables, scan)):
            chunk = usable(whole, label, weight, left_out)
            blocks.append((place_of[whole.table], whole.lines[0], len(whole), len(chunk)))
            if chunk:
                _refuse_totals(chunk)
                yield chunk
            if worker == 0:
                self.advance(len(whole) * scan.workers)
        counts = tuple(left_out.items()), tuple(scan.repeated_headers.items())
        self._reports[worker] = _ScanReport(np.array(blocks, np.int64).reshape(-1, 4), *counts)

    def _spilled(self, reader: int) -> Iterator[Chunk]:
        """A worker numbered only its own rows, so the others' rows before a block are added to its ids."""
        blocks = sorted(
            (*block, worker) for worker, report in self._reports.items() for block in report.blocks.tolist()
        )
        rows_before, chunks_before = Counter[int](), Counter[int]()  # by worker
        for _, _, rows, usable_rows, worker in blocks:
            if usable_rows:
                place = chunks_before[worker] * self.pool.size + reader
                chunk = SpillFile.read([self._spills[worker]], place, self.tables)
                yield replace(chunk, ids=chunk.ids + (rows_before.total() - rows_before[worker]))
                chunks_before[worker] += 1
            rows_before[worker] += rows


def _refuse_totals(chunk: Chunk) -> None:
    """Where labels are numbers, a row of sums below the data would be learned as a class."""
    if (cells := chunk.cells.get(name := chunk.table.names[0])) is None:
        return
    last = cells[-1].as_py()
    if normal_form(str(last)).rstrip(":") in _TOTALS and pc.index(cells, last).as_py() == len(cells) - 1:
        raise chunk.fault(name, len(chunk) - 1, "starts a row of totals, it seems. Delete that row.")
