"""The sequences of a FASTA file: a block at a time, whole, in any order, or by place."""

import re
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from arbtree.data.genome.files import text_blocks
from arbtree.data.temporary import scratch_folder
from arbtree.errors import UserError

if TYPE_CHECKING:
    import pysam

_IUPAC = "ACGTURYSWKMBDHVNX"
_ALLOWED = f"{_IUPAC}{_IUPAC.lower()}-.*".encode()
_MARKS = ">#;"
_HEADER_OR_COMMENT = re.compile(rf"\n[^\S\n]*([{_MARKS}][^\n]*)")
_MOST_HELD = 1 << 27  # bases of the sequences that wait for their turn


@dataclass(frozen=True)
class Record:
    name: str
    header: str  # without its >
    blocks: Iterable[bytes]  # its letters, which can be taken only until the next record is


@dataclass(frozen=True)
class Listing:
    index: int  # in the file
    name: str
    length: int


def header_fields(header: str) -> list[str]:
    return re.findall(r"[^\s:|,;=]+", header)


def read_fasta(path: Path, name_field: int | None, source: Path | None = None) -> Iterator[Record]:
    """`source` is what messages call it, where `path` is a copy."""
    names, source = set[str](), source or path
    for (_, header), blocks in groupby(_blocks(path, source), itemgetter(0)):
        name = _name(header, name_field, names)
        if not name or name in names:
            fault = f"two sequences named {name!r}" if name else "a sequence with no name"
            raise UserError(f"{source} has {fault}. Give each a name of its own, right after its >.")
        names.add(name)
        yield Record(name, header, _checked(map(itemgetter(1), blocks), name, source))
    if not names:
        raise UserError(f"{source} has no sequences. Give the genome as FASTA.")


def listings(records: Iterable[Record]) -> list[Listing]:
    return [Listing(index, each.name, sum(map(len, each.blocks))) for index, each in enumerate(records)]


def read_in_order(path: Path, name_field: int | None, wanted: Sequence[Listing]) -> Iterator[Record]:
    """Sequences that come too early wait in memory. Where they would be too many, the file is read again."""
    remaining = deque(wanted)
    while remaining:
        turn = _one_reading(remaining)
        indexes, held = {listing.index for listing in turn}, dict[int, Record]()
        for index, record in enumerate(read_fasta(path, name_field)):
            if index == turn[0].index:
                yield record
                turn.popleft()
                while turn and turn[0].index in held:
                    yield held.pop(turn.popleft().index)
                if not turn:
                    break
            elif index in indexes:
                held[index] = Record(record.name, record.header, list(record.blocks))


@contextmanager
def indexed_fasta(path: Path, name_field: int | None) -> Iterator["pysam.FastaFile"]:
    """By the index of `samtools faidx` if it has one. Otherwise a temporary copy is indexed."""
    import pysam

    def copy(folder: Path) -> None:
        with (folder / "genome.fa").open("wb") as file:
            for record in read_fasta(path, name_field):
                file.write(f">{record.name}\n".encode())
                file.writelines(record.blocks)
                file.write(b"\n")

    with ExitStack() as stack:
        fasta = None
        if Path(f"{path}.fai").is_file() and not name_field:
            with suppress(OSError):  # as where the file was compressed with gzip afterwards
                fasta = pysam.FastaFile(str(path.absolute()))
        if fasta is None:
            fasta = pysam.FastaFile(str(stack.enter_context(scratch_folder(fill=copy)) / "genome.fa"))
        yield stack.enter_context(fasta)


def _one_reading(remaining: deque[Listing]) -> deque[Listing]:
    """Takes as many from the front as one pass through the file can give in that order."""
    turn, reached, held = deque[Listing](), -1, 0
    while remaining and (held := held + remaining[0].length * (remaining[0].index < reached)) <= _MOST_HELD:
        turn.append(remaining.popleft())
        reached = max(reached, turn[-1].index)
    return turn


def _name(header: str, field: int | None, taken: Container[str]) -> str:
    """That field of the header, counted from 1. Where it is lacking or taken, the first word."""
    picked = header_fields(header)[field - 1 : field] if field else []
    return picked[0] if picked and picked[0] not in taken else next(iter(header.split()), "")


def _blocks(path: Path, source: Path) -> Iterator[tuple[tuple[int, str], bytes]]:
    """Each block of letters, after its sequence's number and header. Every sequence has at least one."""
    number, header = 0, ""
    for block in text_blocks(path):
        has_marks = any(mark in block for mark in _MARKS)  # which is far quicker to ask than the pattern
        parts = ["", *(_HEADER_OR_COMMENT.split("\n" + block) if has_marks else [block])]
        for line, text in zip(parts[::2], parts[1::2], strict=True):
            if line.startswith(">"):
                number, header = number + 1, line[1:].strip()
            if number:
                yield (number, header), "".join(text.replace("\n", "").split()).encode()
            elif text.strip():
                raise UserError(
                    f"{source} is not FASTA: it begins with {text.strip().splitlines()[0][:20]!r}. "
                    "Give the genome as a line such as >name above the bases of each sequence."
                )


def _checked(blocks: Iterable[bytes], name: str, source: Path) -> Iterator[bytes]:
    earlier = 0
    for block in blocks:
        if invalid := block.translate(None, _ALLOWED):
            at = block.index(invalid[0])
            letter = block[at : at + 4].decode(errors="replace")[0]
            remedy = "Give the genome's DNA, not its proteins" if letter.isalpha() else "Remove it"
            raise UserError(
                f"{source} has {letter!r} at base {earlier + at + 1:,} of {name!r}, which is no nucleotide. "
                + ("Begin each header on a line of its own." if letter == ">" else f"{remedy}.")
            )
        earlier += len(block)
        yield block
