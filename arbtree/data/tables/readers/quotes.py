"""A quotation mark that is never closed, or only by a later row's, takes the rows after it into its cell."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import bytes_of, flags, quoted
from arbtree.data.tables.readers.dialect import Dialect
from arbtree.data.tables.table import MAX_LINE_BYTES
from arbtree.errors import UserError

_LINE_END = "[\r\n]"
_CLOSE_IT = "Close the quotation mark, or add --quoting none if such marks are plain text"
ESCAPED = '--quoting backslash reads \\" as a quotation mark, as Spark and R write it'


def unclosed(place: str, dialect: Dialect, text: bytes) -> UserError:
    """The error for a quoted cell, at the start of `text`, that does not end as a cell must."""
    cell = dialect.quoted.match(text)
    if cell:
        fault = "is not closed before a separator or the end of a line"
    elif len(text) > MAX_LINE_BYTES // 2:
        fault = f"is never closed, or makes a row of over {MAX_LINE_BYTES >> 20} MB"
    else:
        fault = "is never closed"
    line = text.splitlines()[0]
    is_escaped = dialect.quoting == "standard" and b'\\"' in (cell[0] if cell else line)
    opening = f"the quotation mark that opens {quoted(line.decode(errors='replace'))}"
    return UserError(f"{place}: {opening} {fault}. {ESCAPED if is_escaped else _CLOSE_IT}.")


@dataclass(frozen=True)
class MergedRows:
    """`"5 inch` in one row and `6"` in a later one make a cell that RFC 4180 allows.

    Only its shape gives it away: with the rest of its row around it, each of its lines is a row.
    """

    source: str
    separator: str
    names: tuple[str, ...]

    def refuse(self, batch: pa.RecordBatch, lines: np.ndarray) -> None:
        for position, cells in enumerate(batch.columns):
            if bytes_of(cells)[0].min(initial=255) > ord("\r"):
                continue
            broken = np.flatnonzero(flags(pc.match_substring_regex(cells, _LINE_END)))
            texts = dict(zip(broken, cells.take(broken).to_pylist(), strict=True))
            suspects = [row for row, text in texts.items() if self._holds_rows(text, position)]
            has_prose = len(suspects) < len(broken)  # line breaks of other shapes
            for row in suspects:
                if has_prose and texts[row].count(self.separator) == 1:  # which proves nothing there
                    continue
                if not self._is_prose(texts[row], position, batch.columns[-1][row].as_py() or ""):
                    raise self._refusal(
                        f"row {lines[row]}, column {quoted(self.names[position])}", texts[row]
                    )

    def refuse_in_header(self) -> None:
        for position, name in enumerate(self.names):
            if self._holds_rows(name, position) and not self._is_prose(name, position, ""):
                raise self._refusal("in the header", name)

    def _refusal(self, place: str, text: str) -> UserError:
        return UserError(
            f"{self.source}, {place}: a quotation mark takes what look like further rows into the cell "
            f"{quoted(text)}. {_CLOSE_IT}; if it is one cell, add --quoting standard."
        )

    def _holds_rows(self, text: str, position: int) -> bool:
        separator, between = self.separator, len(self.names) - 1
        if not between or text.count(separator) < between:
            return False
        rows = re.split(_LINE_END, separator * position + text + separator * (between - position))
        counts = [row.count(separator) for row in rows if row.strip(" ")]
        return len(counts) > 1 and set(counts) == {between}

    def _is_prose(self, text: str, position: int, last_cell: str) -> bool:
        """Writers put a blank after each comma."""
        marks = text.count(self.separator)
        is_spaced = marks == len(re.findall(rf"{re.escape(self.separator)}\s", text))
        is_padded = last_cell.startswith(" ") and position == 0
        return is_spaced and self.separator != "\t" and not is_padded
