"""Which rows of an annotation make one transcript, and so which gaps between them are introns."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

SHORTEST_INTRON = 4  # annotators write shorter gaps to mend a reading frame

Span = tuple[int, int]  # the start from 0, and the exclusive stop


def _bounds() -> "array[int]":
    return array("q")


@dataclass(slots=True)
class Parent:
    """The rows that name one parent: mostly a transcript, but a CDS may stand straight under its gene.

    Each array holds the start and the stop of one row after another.
    """

    exons: "array[int]" = field(default_factory=_bounds)  # and UTRs, and CDS rows with no name
    codons: "array[int]" = field(default_factory=_bounds)
    cds: dict[str, "array[int]"] = field(default_factory=lambda: defaultdict(_bounds))  # by name
    names_proteins: bool = True  # all those names are of proteins, and none a mere ID
    splits_codon: bool = False  # one of those rows starts within a codon

    @property
    def stop(self) -> int:
        return max(max(bounds, default=0) for bounds in (self.exons, self.codons, *self.cds.values()))

    @property
    def has_several_cds(self) -> bool:
        """In GFF3 the rows of one CDS share an ID. Many files number each row, so IDs alone do not tell."""
        return len(self.cds) > 1 and (
            self.names_proteins or any(len(_spans(bounds)) > 1 for bounds in self.cds.values())
        )

    @property
    def has_only_numbered_rows(self) -> bool:
        """Several CDS rows, each with an ID of its own, and no exon to tell how they are joined."""
        return len(self.cds) > 1 and not self.exons and not self.has_several_cds

    @property
    def cds_overlap(self) -> bool:
        return any(start < stop for (_, stop), (start, _) in pairwise(_spans(*self.cds.values())))

    def introns(self) -> set[Span]:
        if not self.has_several_cds:
            return set(self._gaps_of_all())
        within = {gap for bounds in self.cds.values() for gap in _gaps(_spans(bounds))}
        return within.union(self._gaps_of_all()) if self.exons else within

    def _gaps_of_all(self) -> Iterator[Span]:
        return _gaps(_spans(self.exons, self.codons, *self.cds.values()))


def _spans(*arrays: "array[int]") -> list[Span]:
    return sorted({span for bounds in arrays for span in zip(bounds[::2], bounds[1::2], strict=True)})


def _gaps(ordered: Iterable[Span]) -> Iterator[Span]:
    (_, reached), *later = ordered
    for start, stop in later:
        if start - reached >= SHORTEST_INTRON:
            yield reached, start
        reached = max(reached, stop)
