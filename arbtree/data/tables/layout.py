"""How a delimited file is laid out, as its first rows show: separator, titles, header and decimal mark."""

import csv
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice

from arbtree.data.tables.cells import quoted
from arbtree.data.tables.files import File
from arbtree.data.tables.numbers import decimal_mark, reads_two_ways
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import MAX_LINE_BYTES, check_width, unnamed
from arbtree.errors import UserError

_SEPARATORS = "\t;,|"  # at a tie the first wins, since commas are common inside cells
_HEAD_LETTERS = 2**16
_HEAD_LINES = 20  # at least, however long they are

Record = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]  # one for each cell of a row
    above: int  # rows before the data, with the header
    titles: int  # rows that were skipped unasked, and are not blank
    decimal: str | None


def find_layout(file: File, reading: Reading) -> Layout:
    skip = reading.skip or 0
    lines = _head(file, skip)
    separator, records = max(((mark, _split(lines, mark)) for mark in _SEPARATORS), key=_regularity)
    if not any(map(_filled, records)):
        raise UserError(f"{file.source} is empty{' below the skipped lines' * bool(skip)}. Export it again.")
    width, _ = _usual_width(records)
    check_width(file.source, width)
    body = [record for record in records if len(record) == width and _filled(record)]
    used = [any(cell.strip() for cell in column) for column in zip(*body[-_HEAD_LINES:], strict=True)]
    sparest = 0 if reading.no_header or reading.skip is not None else sum(used) // 2
    first = next((place for place, row in enumerate(records) if _starts(row, width, sparest)), None)
    if first is None:
        first = next(place for place, record in enumerate(records) if _filled(record))
    names = [""] * width if reading.no_header else _header(records[first], used)
    if reading.skip is None and not reading.no_header:
        _check_header(file, names, used, skip + first + 1)
    start = first + (not reading.no_header)
    return Layout(
        separator,
        tuple(name or unnamed(position) for position, name in enumerate(names)),
        above=skip + start,
        titles=sum(bool(_filled(record)) for record in records[:first]),
        decimal=reading.decimal or _decimal(file, separator, records[start:]),
    )


def _head(file: File, skip: int) -> list[str]:
    lines, letters = [], 0
    for line in islice(file.lines(), skip, None):
        lines.append(line)
        if (letters := letters + len(line)) > _HEAD_LETTERS and len(lines) >= _HEAD_LINES:
            break
    if lines and lines[0].count("\0") * 3 > len(lines[0]):
        raise file.not_text()
    return lines


def _split(lines: list[str], separator: str) -> list[Record]:
    csv.field_size_limit(MAX_LINE_BYTES * _HEAD_LINES)
    return list(csv.reader(lines, delimiter=separator))


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record)


def _usual_width(records: list[Record]) -> tuple[int, int]:
    """The commonest number of cells, and the rows that have it. At a tie, that of the later rows."""
    widths = Counter(len(record) for record in reversed(records) if any(map(str.strip, record)))
    return widths.most_common(1)[0] if widths else (0, 0)


def _regularity(candidate: tuple[str, list[Record]]) -> int:
    width, rows = _usual_width(candidate[1])
    return rows if width > 1 else 0


def _starts(record: Record, width: int, sparest: int) -> bool:
    """Whether the table starts at this row, and not at a title or a comment above it."""
    is_remark = bool(record) and re.match(r"sep=|```|#", record[0]) and len(record) != width
    return not is_remark and _filled(record) > sparest


def _header(record: Record, used: list[bool]) -> list[str]:
    """A name, or an empty one, for each cell of a row."""
    names = [unicodedata.normalize("NFC", name.strip().strip('"')) for name in record]
    if len(names) == len(used) - 1:  # either the rows end in a separator, or R has put row names first
        return ["", *names] if used[-1] else [*names, ""]
    return names[:-1] if len(names) == len(used) + 1 and not names[-1] else names


def _check_header(file: File, names: list[str], used: list[bool], row: int) -> None:
    """Only the first column may go unnamed, as pandas and R leave their index."""
    for position, (name, has_values) in enumerate(zip(names, used, strict=False)):
        if position and has_values and not name:
            raise UserError(
                f"{file.source}, row {row}: column {position + 1} has no name, so this looks like a title "
                f"and no header. --skip {row} starts below it, and --skip {row - 1} takes it as it is."
            )


def _decimal(file: File, separator: str, records: list[Record]) -> str | None:
    cells = [cell for cell in set(chain.from_iterable(records)) if "." in cell or "," in cell]
    mark = decimal_mark(cells) if cells else None
    if not mark and separator == ";" and (unclear := sorted(filter(reads_two_ways, cells))):
        raise UserError(
            f"{file.source}: {quoted(unclear[0])} may be a fraction or have a mark between its thousands. "
            "Add --decimal . or --decimal , to say which mark starts a fraction."
        )
    return mark
