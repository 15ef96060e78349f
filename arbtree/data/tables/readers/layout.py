"""How a delimited file is laid out, as its first rows show: dialect, titles and header."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Reversible
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from arbtree.data.tables.readers.dialect import BLANKS, Dialect
from arbtree.data.tables.readers.files import File
from arbtree.data.tables.readers.quotes import unclosed
from arbtree.data.tables.reading import SEPARATORS, Reading
from arbtree.data.tables.table import MAX_LINE_BYTES, check_width, unnamed
from arbtree.errors import UserError

_SEPARATORS = "\t;,|\x01"  # at a tie the first wins, since commas are common inside cells; the last is Hive's
_HEAD_LETTERS = 2**16
_HEAD_LINES = 20  # at least, however long they are
_BARE_IN_R = {"NA", "NaN", "Inf", "TRUE", "FALSE", "true", "false", "True", "False"}

Record = list[str]
Records = dict[int, Record]  # the rows that are not blank, by the number of their last line


@dataclass(frozen=True)
class FileLayout:
    dialect: Dialect
    names: tuple[str, ...]  # one for each cell of a row
    above: int  # lines before the data, with the header
    titles: int  # rows that were skipped unasked, and are not blank
    quotes_texts: bool  # as R does, so that a bare NA is no text


def find_layout(file: File, reading: Reading) -> FileLayout:
    lines = _head(file, skip := reading.skip or 0)
    dialect = _dialect(head := b"".join(lines), reading)
    records = _split(head, dialect)
    if not records:
        raise UserError(f"{file.source} has only blank lines{' below those skipped' * bool(skip)}.")
    width, _ = _usual_width(records.values())
    check_width(file.source, width)
    body = [record for record in records.values() if len(record) == width]
    used = [any(map(str.strip, column)) for column in zip(*body, strict=True)]
    guessing = reading.skip is None and not reading.no_header
    titles = _count_titles(list(records.values()), width, sum(used) // 2) if guessing else 0
    last_line, header = (0, [""] * width) if reading.no_header else list(records.items())[titles]
    top, data = b"".join(lines[:last_line]), b"".join(lines[last_line:])
    spans_lines = any("\n" in cell for record in islice(records.values(), titles + 1) for cell in record)
    if spans_lines and (whole := dialect.whole_rows(top)) < len(top):
        place = f"{file.source}, row {skip + len(top[:whole].splitlines()) + 1}"
        raise unclosed(place, dialect, dialect.broken_cell(top[whole:])[1])
    names = _names(header, used, dialect.separator)
    if guessing:
        _check_names(file, names, used, last_line)
    return FileLayout(
        dialect,
        tuple(name or unnamed(position) for position, name in enumerate(names)),
        above=skip + last_line,
        titles=titles,
        quotes_texts=_quotes_texts(head, data, dialect),
    )


def _head(file: File, skip: int) -> list[bytes]:
    lines, letters = [], 0
    for line in islice(file.lines(), skip, None):
        lines.append(line.removesuffix("\n").encode() + b"\n")
        if (letters := letters + len(line)) > _HEAD_LETTERS and len(lines) >= _HEAD_LINES:
            break
    if lines and lines[0].count(0) * 3 > len(lines[0]):
        raise file.not_text()
    return lines


def _dialect(head: bytes, reading: Reading) -> Dialect:
    """The one under which most rows have the same number of cells."""

    def with_separator(separator: str) -> Dialect:
        return Dialect(separator, reading.quoting or _quoting(head, separator))

    if reading.separator:
        return with_separator(SEPARATORS[reading.separator])
    splits = {dialect: _split(head, dialect) for dialect in map(with_separator, _SEPARATORS)}
    best = max(splits, key=lambda dialect: _regularity(splits[dialect]))
    # Commas inside numbers or quoted texts can be as regular as separators, but a header has none.
    outside = Dialect(BLANKS).outline(head)
    if not reading.no_header:
        outside = re.sub(rb",(?<=\d,)(?=\d)", b"", outside)
    if best.separator.encode() in outside and 2 * _regularity(splits[best]) > len(splits[best]):
        return best
    blanks = with_separator(BLANKS)
    if _is_table(head, blanks):
        return blanks
    header = next(iter(splits[best].values()), [])
    is_one_column = best.separator == "," and b"," not in outside and len(header) == 1  # of decimal commas
    return with_separator(";") if is_one_column else best


def _quoting(head: bytes, separator: str) -> str:
    if b'"' not in head:
        return "standard"
    if b'\\"' in head and _loose_marks(head, separator, "backslash") < _loose_marks(
        head, separator, "standard"
    ):
        return "backslash"
    if separator == "\t":  # many programs write TSV without quoting
        plain, standard = (_split(head, Dialect(separator, way)) for way in ("none", "standard"))
        width, rows = _usual_width(plain.values())
        is_regular = all(len(record) == width for record in list(plain.values())[-rows:])
        if is_regular and _regularity(plain) > _regularity(standard):
            return "none"
    return "standard"


def _loose_marks(head: bytes, separator: str, quoting: str) -> int:
    """The quotation marks that are not those of a quoted cell."""
    dialect = Dialect(separator, quoting)
    return sum(cell.count(b'"') for cell in dialect.bare_cells(head))


def _is_table(head: bytes, blanks: Dialect) -> bool:
    """Whether blanks separate columns, and not just words. If so, the header has as many cells."""
    records = [record for record in _split(head, blanks).values() if not record[0].startswith("#")]
    width, rows = _usual_width(records)
    header, *body = records or [[]]
    if width == 1 or len(header) != width - 1:
        return width > 1 and len(header) == width and 2 * rows > len(records)
    row_names = [record[0] for record in body]  # R gives them no header
    are_counted = row_names == [str(row + 1) for row in range(len(body))]
    return len(set(row_names)) == len(body) and (are_counted or width > 3 or b'\n"' in head)


def _quotes_texts(head: bytes, data: bytes, dialect: Dialect) -> bool:
    """Whether some text is quoted that need not be, and no word in the data goes without."""
    if not any(re.fullmatch(rb'"[^"%s\n]+"' % dialect.marks, cell) for cell in dialect.quoted.findall(head)):
        return False
    cells = {cell.decode().strip() for cell in set(dialect.bare_cells(data[: dialect.whole_rows(data)]))}
    return not any(cell[:1].isalpha() for cell in cells - _BARE_IN_R)


def _split(head: bytes, dialect: Dialect) -> Records:
    """A last row that is still inside a quotation tells nothing, and is left out."""
    csv.field_size_limit(MAX_LINE_BYTES * _HEAD_LINES)
    lines = [*map(bytes.decode, dialect.standard(head).splitlines(keepends=True)), "\n"]
    reader = csv.reader(
        lines, delimiter=dialect.separator, quotechar=None if dialect.quoting == "none" else '"'
    )
    numbered = ((reader.line_num, record) for record in reader)
    records = {line: record for line, record in numbered if any(map(str.strip, record))}
    if len(records) > 1:
        records.pop(len(lines), None)
    return records


def _usual_width(records: Reversible[Record]) -> tuple[int, int]:
    """The commonest number of cells, and the rows that have it. At a tie, that of the later rows."""
    return max(Counter(map(len, reversed(records))).items(), key=itemgetter(1), default=(0, 0))


def _regularity(records: Records) -> int:
    width, rows = _usual_width(records.values())
    return rows if width > 1 else 0


def _count_titles(records: list[Record], width: int, most_cells: int) -> int:
    """A title fills few cells, or is a remark that is not as wide as the table."""

    def is_title(record: Record) -> bool:
        is_remark = len(record) != width and record[0].startswith(("#", "sep=", "```"))
        return is_remark or sum(bool(cell.strip()) for cell in record) <= most_cells

    return next((place for place, record in enumerate(records) if not is_title(record)), 0)


def _names(header: Record, used: list[bool], separator: str) -> list[str]:
    """A name, or an empty one, for each cell of a row."""
    names = [unicodedata.normalize("NFC", name.strip().strip('"')) for name in header]
    if len(names) == len(used) + 1 and not names[-1]:
        return names[:-1]
    if len(names) == len(used) - 1 and not used[-1]:  # the rows end in a separator
        return [*names, ""]
    if len(names) == len(used) - 1 and separator in ("\t", BLANKS):  # R's write.table puts row names first
        return ["", *names]
    return names


def _check_names(file: File, names: list[str], used: list[bool], line: int) -> None:
    """Only the first column may go unnamed, as pandas and R leave their index."""
    for position, (name, has_values) in enumerate(zip(names, used, strict=False)):
        if position and has_values and not name:
            raise UserError(
                f"{file.source}, row {line}: column {position + 1} has no name. If this row is a title, add "
                f"--skip {line}; if it is the header, --skip {line - 1}; if it is data, --no-header."
            )
