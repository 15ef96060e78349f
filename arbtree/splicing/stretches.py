"""A genome, cut into stretches."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from arbtree.data.genome.fasta import Record, read_fasta
from arbtree.data.genome.regions import Region, Selection
from arbtree.data.tables.cells import listed
from arbtree.splicing.windows import Stretch

_STRETCH_BASES = 2**25  # in all of a stretch's windows, were there one at every place


def stretches(record: Record, spans: Iterable[range], width: int) -> Iterator[Stretch]:
    step = _STRETCH_BASES // max(width, 64)
    for span in spans:
        for start in span[::step]:
            first, last = start - width, min(start + step, span.stop) + width
            letters = (b"N" * -first + record.letters[max(first, 0) : last]).ljust(last - first, b"N")
            yield Stretch(record.name, start, width, np.frombuffer(letters, np.uint8))


def selected_stretches(
    genome: Path, name_field: int | None, regions: Sequence[Region], width: int
) -> Iterator[Stretch]:
    selection, names = Selection(regions), []
    for record in read_fasta(genome, name_field):
        names.append(record.name)
        yield from stretches(record, selection.spans([record.name], len(record.letters)), width)
    selection.check_all_met(str(genome), listed(names))
