"""The sequences of a FASTA file, one in memory at a time."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import dnaio

from arbtree.data.genome.files import opened
from arbtree.errors import UserError

_IUPAC = "ACGTURYSWKMBDHVNX"
_ALLOWED = f"{_IUPAC}{_IUPAC.lower()}-.*".encode()


@dataclass(frozen=True)
class Record:
    header: str  # without its >
    letters: bytes

    @property
    def name(self) -> str:
        return next(iter(self.header.split()), "")


def read_fasta(path: Path) -> Iterator[Record]:
    names: set[str] = set()
    for record in _records(path):
        if not record.name or record.name in names:
            fault = f"two sequences named {record.name!r}" if record.name else "a sequence with no name"
            raise UserError(f"{path} has {fault}. Give each a name of its own, right after its >.")
        if strays := record.letters.translate(None, _ALLOWED):
            raise UserError(
                f"{path} has {chr(strays[0])!r} at base {record.letters.index(strays[0]) + 1:,} of "
                f"{record.name!r}, which is no nucleotide. Give the genome's DNA, not its proteins."
            )
        names.add(record.name)
        yield record
    if not names:
        raise UserError(f"{path} has no sequences. Give the genome as FASTA.")


def _records(path: Path) -> Iterator[Record]:
    with opened(path) as stream:
        if stream.peek(3).startswith(codecs.BOM_UTF8):
            stream.read(3)
        try:
            yield from cast(Iterable[Record], dnaio.FastaReader(stream, sequence_class=_record))
        except (dnaio.FastaFormatError, ValueError) as error:
            raise UserError(
                f"{path} is not FASTA ({str(error).rstrip('.')}). Name the genome's file here."
            ) from error


def _record(header: str, sequence: str, qualities: None) -> Record:
    """dnaio's own record refuses a description that is not ASCII."""
    return Record(header, sequence.encode().translate(None, b" \t"))
