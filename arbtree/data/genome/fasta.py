"""The sequences of a FASTA file, one in memory at a time."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from arbtree.data.genome.files import text_lines
from arbtree.errors import UserError

_IUPAC = "ACGTURYSWKMBDHVNX"
_ALLOWED = f"{_IUPAC}{_IUPAC.lower()}-.*".encode()


@dataclass(frozen=True)
class Record:
    name: str
    header: str  # without its >
    letters: bytes


def header_fields(header: str) -> list[str]:
    return re.findall(r"[^\s:|,;=]+", header)


def read_fasta(path: Path, name_field: int | None) -> Iterator[Record]:
    names: set[str] = set()
    for header, letters in _entries(path):
        record = Record(_name(header, name_field, names), header, letters)
        if not record.name or record.name in names:
            fault = f"two sequences named {record.name!r}" if record.name else "a sequence with no name"
            raise UserError(f"{path} has {fault}. Give each a name of its own, right after its >.")
        if invalid := record.letters.translate(None, _ALLOWED):
            at = record.letters.index(invalid[0])
            letter = record.letters[at : at + 4].decode(errors="replace")[0]
            remedy = "Give the genome's DNA, not its proteins" if letter.isalpha() else "Remove it"
            raise UserError(
                f"{path} has {letter!r} at base {at + 1:,} of {record.name!r}, which is no nucleotide. "
                + ("Begin each header on a line of its own." if letter == ">" else f"{remedy}.")
            )
        names.add(record.name)
        yield record
    if not names:
        raise UserError(f"{path} has no sequences. Give the genome as FASTA.")


def _name(header: str, field: int | None, taken: Container[str]) -> str:
    """That field of the header, counted from 1. Where it is lacking or taken, the first word."""
    picked = header_fields(header)[field - 1 : field] if field else []
    return picked[0] if picked and picked[0] not in taken else next(iter(header.split()), "")


def _entries(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each header and its letters."""
    header, lines = None, list[str]()
    for line in map(str.strip, text_lines(path)):
        if not line or line[0] in "#;":
            continue
        if line[0] == ">":
            if header is not None:
                yield header, _drained(lines)
            header = line[1:].strip()
        elif header is None:
            raise UserError(
                f"{path} is not FASTA: it begins with {line[:20]!r}. "
                "Give the genome as a line such as >name above the bases of each sequence."
            )
        else:
            lines.append(line)
    if header is not None:
        yield header, _drained(lines)


def _drained(lines: list[str]) -> bytes:
    """Their letters. The list is emptied, since it takes twice their memory."""
    joined = "".join(lines)
    lines.clear()
    return joined.encode().translate(None, b" \t")
