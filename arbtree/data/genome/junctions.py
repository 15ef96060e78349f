"""The introns of files that list them by position: STAR's SJ.out.tab, BED6 introns and BED12 transcripts."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from arbtree.data.genome.transcripts import SHORTEST_INTRON

FORWARD, REVERSE, EITHER = range(3)  # the genome's bases tell the strand of the last
STRANDS = {"+": FORWARD, "-": REVERSE, ".": EITHER, "?": EITHER}

_POSITIONS = re.compile(r"\S+\s+[0-9]+\s+[0-9]+(\s|$)")
_STAR = re.compile(r"\S+(\s+[0-9]+){8}\s*")
_STAR_STRANDS = {1: FORWARD, 2: REVERSE}


class Intron(NamedTuple):
    sequence: str
    start: int  # from 0
    stop: int  # exclusive
    strand: int


def is_junction(line: str) -> bool:
    """In GFF and GTF, the second and third columns are words."""
    return bool(_POSITIONS.match(line))


def bed_cells(line: str) -> tuple[str, int, int, list[str]]:
    """The sequence, the start, the end and the further columns."""
    cells = [cell.strip() for cell in (line.strip().split("\t") if "\t" in line else line.split())]
    places = [int(cell) for cell in cells[1:3] if re.fullmatch("[0-9]{1,15}", cell)]
    if len(places) < 2 or places[0] > places[1]:
        raise ValueError("it does not begin with a sequence, a start and an end")
    return cells[0], places[0], places[1], cells[3:]


def introns_of(line: str) -> Iterator[Intron]:
    sequence, start, stop, rest = bed_cells(line)
    if _STAR.fullmatch(line):
        strand, _, is_annotated, unique_reads, _, _ = map(int, rest)
        if strand in _STAR_STRANDS and start and (unique_reads or is_annotated):
            yield Intron(sequence, start - 1, stop, _STAR_STRANDS[strand])
        return
    if (sign := rest[2] if len(rest) > 2 else ".") not in STRANDS:
        raise ValueError(f"the strand is {sign[:20]!r}, not + or -")
    gaps = _between_blocks(start, stop, *rest[7:9]) if len(rest) >= 9 else [(start, stop)]
    yield from (Intron(sequence, *gap, STRANDS[sign]) for gap in gaps if gap[1] - gap[0] >= SHORTEST_INTRON)


def _between_blocks(start: int, stop: int, sizes: str, starts: str) -> list[tuple[int, int]]:
    lengths, offsets = ([*map(int, re.findall("[0-9]+", cell))] for cell in (sizes, starts))
    blocks = sorted(
        (start + offset, start + offset + size) for offset, size in zip(offsets, lengths, strict=False)
    )
    if len(lengths) != len(offsets) or not blocks or max(end for _, end in blocks) > stop:
        raise ValueError("its blocks do not fit it, as those of BED12 must")
    return [(end, following) for (_, end), (following, _) in pairwise(blocks)]
