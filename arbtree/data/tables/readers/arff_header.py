"""The header of an ARFF file, in Weka's dialect or KEEL's, and the words that all its lines are made of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from arbtree.data.tables.cells import quoted
from arbtree.data.tables.dates import ISO

# A quoted word, a brace, a comment or a bare word. Commas and blanks only separate.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}'"]|%.*|[^\s,{}%'"][^\s,{}%]*+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMBER_TYPE = re.compile(r"(numeric|real|integer)(\[.*)?", re.IGNORECASE)  # KEEL adds a range
# Dates are declared as for Java's SimpleDateFormat: runs of a letter, text in quotes, and other marks.
_DATE_FIELD = re.compile(r"([A-Za-z])\1*|'[^']*'|%")
_DATE_CODES = {"yy": "%y", "y": "%Y", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"}
_DATE_CODES |= {"E": "%a", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "a": "%p", "Z": "%z", "X": "%z"}
_DATE_CODES |= {"''": "'", "%": "%%"}
_ISO_DATE = re.compile(r"yyyy-MM-dd(( |'T')HH:mm(:ss(\.S+)?)?(Z|X+|'Z')?)?")
_AFTER_SECONDS = re.compile(r"(?<=:ss)([.,]S+)?( ?z+)?$")  # which `dates` passes over in any format


class ArffError(Exception):
    """What is wrong with the line in hand."""


@dataclass(frozen=True)
class Attribute:
    name: str
    values: tuple[str, ...] | None = None  # where it is nominal
    type: pa.DataType | None = field(default_factory=pa.string)  # None for a date
    date_format: str | None = None  # as for strptime, or ISO


@dataclass(frozen=True)
class Header:
    attributes: tuple[Attribute, ...]
    output: str | None  # KEEL's class


def tokens(line: str) -> list[str]:
    """Quoted words keep their quotes, so that none is taken for a brace."""
    found = _TOKEN.findall(line)
    if "'" in found or '"' in found:
        raise ArffError("a quotation mark is never closed")
    return found[:-1] if found and found[-1].startswith("%") else found


def unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def read_header(lines: Iterator[str]) -> Header:
    """Takes lines up to and including `@data`."""
    attributes, output = [], None
    for line in lines:
        keyword, *words = tokens(line) or ["@relation"]
        match keyword.lower():
            case "@attribute":
                latest = words
                while words[1:2] == ["{"] and "}" not in latest:  # a list of values may run over lines
                    words += (latest := tokens(next(lines, "}")))
                attributes.append(_attribute(words))
            case "@output" | "@outputs" if words:
                output = unquoted(words[-1])
            case "@data" if attributes:
                return Header(tuple(attributes), output)
            case "@relation" | "@input" | "@inputs":
                pass
            case _:
                raise ArffError(f"{quoted(keyword)} stands where @attribute should")
    raise ArffError("the file ends before @data")


def _attribute(words: list[str]) -> Attribute:
    match words:
        case [name, "{", *values, "}"] if "{" not in values:
            return Attribute(unquoted(name), tuple(map(unquoted, values)))
        case [name, kind, *_] if _NUMBER_TYPE.fullmatch(kind):
            return Attribute(unquoted(name), type=pa.int64() if kind[0] in "iI" else pa.float64())
        case [name, kind, *pattern] if kind.lower() == "date":
            return Attribute(unquoted(name), None, None, _date_format(" ".join(map(unquoted, pattern))))
        case [name, kind, *_] if kind.lower() == "string":
            return Attribute(unquoted(name))
    raise ArffError("an attribute needs a name, then numeric, string, date or {its, values}")


def _date_format(pattern: str) -> str:
    def code(found: re.Match[str]) -> str:
        if known := _DATE_CODES.get(found[0]) or _DATE_CODES.get(found[1]):
            return known
        if found[1]:
            raise ArffError(f"arbtree reads no {quoted(found[0])} in a date's format; declare it as string")
        return found[0][1:-1].replace("%", "%%")

    if not pattern or _ISO_DATE.fullmatch(pattern):
        return ISO
    return _DATE_FIELD.sub(code, _AFTER_SECONDS.sub("", pattern))
