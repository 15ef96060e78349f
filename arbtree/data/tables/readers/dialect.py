"""How a delimited file marks off its cells and rows. All text here is UTF-8."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = " "  # as a separator, any run of spaces and tabs
LINE_END = rb"(?:\r\n?|\n)"
_NEVER_IN_UTF8 = b"\xff"
_AFTER_OPENING = {  # the rest of a quoted cell
    "standard": rb'[^"]*+(?:""[^"]*+)*+"',
    "backslash": rb'[^"\\]*+(?:\\[\x00-\xff][^"\\]*+)*+"',
    "none": rb"[^\x00-\xff]",
}
_ON_ONE_LINE = _AFTER_OPENING | {
    "standard": rb'[^"\r\n]*+(?:""[^"\r\n]*+)*+"',
    "backslash": rb'[^"\\\r\n]*+(?:\\[^\r\n][^"\\\r\n]*+)*+"',
}


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: str = "standard"  # as for --quoting

    def whole_rows(self, text: bytes) -> int:
        """The length of the leading rows whose quoted cells end as cells must. `text` ends a line."""
        if self.quoting == "none" or b'"' not in text:
            return len(text)
        return len(text) if _is_all(self._rows, text) else matched(self._rows, text)

    def count_rows(self, text: bytes) -> int:
        """Of whole rows, with blank lines."""
        on_one_line = self._rows.replace(_AFTER_OPENING[self.quoting], _ON_ONE_LINE[self.quoting])
        if self.quoting != "none" and b'"' in text and not _is_all(on_one_line, text):
            text = self.outline(text)
        returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
        return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))) + returns

    def broken_cell(self, row: bytes) -> tuple[int, bytes]:
        """Of a row that is not whole: the position of the cell at fault, and the text from there on."""
        start = matched(self._cells, row)
        return self.standard(self.outline(row[:start]) + b"x").count(self.separator.encode()), row[start:]

    def outline(self, text: bytes) -> bytes:
        """The text with its quoted cells emptied, so that each line is a row."""
        return self.quoted.sub(b'""', text)

    def bare_cells(self, text: bytes) -> list[bytes]:
        return [cell for cell in re.split(rb"[%s\r\n]" % self.marks, self.outline(text)) if cell != b'""']

    def standard(self, text: bytes) -> bytes:
        """The same rows on the same lines, as RFC 4180 would have them."""
        unescapes = self.quoting == "backslash" and b"\\" in text
        if not unescapes and self.separator != BLANKS:
            return text
        parts = self.quoted.split(text) if b'"' in text else [text]
        if unescapes:
            parts[1::2] = [re.sub(rb'\\(\\)|\\(")', rb"\1\2\2", cell) for cell in parts[1::2]]
        if self.separator == BLANKS:
            text.decode()  # raises unless it is UTF-8
            lines = _NEVER_IN_UTF8.join(parts[::2]).splitlines()
            parts[::2] = b"".join(b" ".join(line.split()) + b"\n" for line in lines).split(_NEVER_IN_UTF8)
        return b"".join(parts)

    @cached_property
    def quoted(self) -> re.Pattern[bytes]:
        """A quotation mark opens a cell only at its start."""
        return re.compile(rb'("(?<![^%s\r\n]")%s)' % (self.marks, _AFTER_OPENING[self.quoting]))

    @property
    def marks(self) -> bytes:
        return b" \t" if self.separator == BLANKS else self.separator.encode()

    @property
    def _rows(self) -> bytes:
        return b"(?:%s%s%s)*+" % (self._cells, self._cell, LINE_END)

    @property
    def _cells(self) -> bytes:
        return b"(?:%s[%s])*+" % (self._cell, self.marks)

    @property
    def _cell(self) -> bytes:
        bare = rb'[^"%s\r\n][^%s\r\n]*+' % (self.marks, self.marks)
        padding = b"" if self.separator == BLANKS else b" *+"
        forms = [bare, b'"' + _AFTER_OPENING[self.quoting] + padding, b""]
        if self.quoting == "standard":
            # `"Big" Al` loses nothing, unless its second mark was meant to open a cell or was escaped.
            forms.append(rb'"(?:(?:[^"\r\n]|"")*[^"\\%s\r\n](?:"")*)?"%s' % (self.marks, bare))
        return b"(?:%s)" % b"|".join(forms)


def _is_all(pattern: bytes, text: bytes) -> bool:
    """Arrow's RE2 is several times faster than `re`, but says only yes or no. It never backtracks."""
    return bool(pc.match_substring_regex(pa.scalar(text), b"^%s$" % pattern.replace(b"*+", b"*")).as_py())


def matched(pattern: bytes, text: bytes) -> int:
    """The length of the match at the start of `text`, or 0."""
    found = re.match(pattern, text)
    return found.end() if found else 0
