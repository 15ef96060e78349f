"""How each allele of a VCF changes the probabilities of the splice sites near it, in SpliceAI's terms."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np
import pysam

from arbtree.codec import LongTable, stored
from arbtree.data.genome import vcf
from arbtree.data.genome.genes import Genes
from arbtree.data.genome.naming import Naming
from arbtree.errors import UserError
from arbtree.splicing.scanning import Scorer
from arbtree.splicing.stretches import Candidates, Stretch, between, spread
from arbtree.splicing.windows import CODES

LONGEST_ALLELE = 1000
RESCORED = 100  # bases beyond the distance, within which an allele changes what a site's neighbours see of it
_MOST_RECORDS = 250  # of a batch
_CODES = CODES.tobytes()
_HALF = 1 << 20  # more than any offset
_BOTH_STRANDS = [("+", False), ("-", True)]


@dataclass(frozen=True)
class Allele:
    sequence: str  # as the genome names it
    place: int  # of the first base of `ref`, from 0
    ref: str
    alt: str


@dataclass(frozen=True)
class Variant:
    line: str  # of the VCF
    alleles: Sequence[Allele] = ()  # those that are scored
    symbols: Sequence[tuple[str, bool]] = ()  # each gene or strand, and whether it is the reverse one


@stored("allele batch")
@dataclass(frozen=True, eq=False)
class AlleleBatch:
    reference: tuple[Stretch, ...]
    alleles: tuple[Stretch, ...]  # with places as if each were the only change of its sequence
    # [allele, 5] its stretch of `reference`, its place, the lengths of REF and ALT, and `_same_last`.
    table: LongTable


@dataclass
class VariantReader:
    """Checks records against the genome, and gathers them into batches."""

    fasta: pysam.FastaFile
    genome: Path
    aliases: Path | None
    genes: Mapping[str, Genes] | None
    scorer: Scorer
    distance: int
    counts: Counter[str] = field(default_factory=Counter)  # of records, and of alleles scored and skipped
    unknown: Counter[str] = field(default_factory=Counter)  # records, by a sequence that the genome lacks

    def __post_init__(self) -> None:
        self._in_genome = Naming(set(self.fasta.references), self.aliases)
        self._in_genes = Naming(self.genes or (), self.aliases)
        self._matches: dict[str, tuple[str | None, str | None]] = {}

    def batches(self, records: Iterable[pysam.VariantRecord]) -> Iterator[tuple[list[Variant], AlleleBatch]]:
        """A batch ends at so many records, or sooner where each lies far enough to need its own flanks."""
        variants, letters, last = list[Variant](), 0, Allele("", 0, "", "")
        for variant in map(self._variant, records):
            variants.append(variant)
            for allele in variant.alleles:
                gap = abs(allele.place - last.place) if allele.sequence == last.sequence else math.inf
                letters, last = letters + int(min(gap, 2 * (self.scorer.flank + self.distance))), allele
            if len(variants) >= _MOST_RECORDS or letters >= self.scorer.size:
                yield variants, self._batch(variants)
                variants, letters = [], 0
        if variants:
            yield variants, self._batch(variants)

    def _variant(self, record: pysam.VariantRecord) -> Variant:
        self.counts["records"] += 1
        (sequence, annotated), place, ref = self._match(record.chrom), record.start, record.ref or ""
        if sequence is None:
            self.unknown[record.chrom] += 1
            return Variant(str(record))
        alts = [alt for alt in record.alts or () if _are_bases(alt) and _are_bases(ref) and place >= 0]
        self.counts["skipped"] += len(record.alts or ()) - len(alts)
        if not alts:
            return Variant(str(record))
        if (bases := self.fasta.fetch(sequence, place, place + len(ref)).upper()) != ref:
            self._check_ref(record, bases)
        symbols = _BOTH_STRANDS
        if self.genes is not None:
            symbols = self.genes[annotated].overlapping(place, place + len(ref)) if annotated else []
        alleles = [Allele(sequence, place, ref, alt) for alt in alts if symbols]
        self.counts["scored" if symbols else "outside genes"] += len(alts)
        return Variant(str(record), alleles, symbols)

    def _match(self, name: str) -> tuple[str | None, str | None]:
        """The names that the genome and the annotation have for a sequence."""
        if name not in self._matches:
            sequence = self._in_genome.match(names := self._in_genome.with_aliases(name))
            self._matches[name] = sequence, self._in_genes.match([*names, sequence or name])
        return self._matches[name]

    def _check_ref(self, record: pysam.VariantRecord, bases: str) -> None:
        """An ambiguous base matches any, since VCF writes one of its meanings in its place."""
        ref = record.ref or ""
        own, found = ref.encode().translate(_CODES), bases.encode().translate(_CODES)
        if len(own) != len(found) or any(a and b and a != b for a, b in zip(own, found, strict=True)):
            has = bases[:20] if len(own) == len(found) else "ended"
            raise UserError(
                f"At {record.chrom}:{record.pos}, REF is {ref[:20]}, and {self.genome} has {has} there. "
                "Give the assembly that the variants were called on."
            )

    def _batch(self, variants: Sequence[Variant]) -> AlleleBatch:
        alleles, margin = (
            [allele for variant in variants for allele in variant.alleles],
            self.distance + RESCORED,
        )
        spans: list[tuple[str, int, int]] = []
        origins = {}
        for allele in sorted(alleles, key=lambda each: (each.sequence, each.place)):
            start, stop = allele.place - margin, allele.place + len(allele.ref) + margin
            if spans and spans[-1][0] == allele.sequence and start < spans[-1][2] + 2 * self.scorer.flank:
                _, start, reached = spans.pop()
                stop = max(stop, reached)
            origins[allele] = len(spans)
            spans.append((allele.sequence, start, stop))
        reference = tuple(self._fetched(*span) for span in spans)
        changed = tuple(self._changed(reference[origins[each]], each, margin) for each in alleles)
        table = [
            (origins[each], each.place, len(each.ref), len(each.alt), _same_last(each)) for each in alleles
        ]
        return AlleleBatch(reference, changed, np.array(table, np.int64).reshape(-1, 5))

    def _fetched(self, sequence: str, start: int, stop: int) -> Stretch:
        first = max(start - self.scorer.flank, 0)
        letters = self.fasta.fetch(sequence, first, stop + self.scorer.flank).encode()
        return Stretch(sequence, start, stop, first, np.frombuffer(letters, np.uint8))

    def _changed(self, reference: Stretch, allele: Allele, margin: int) -> Stretch:
        at, around = allele.place - reference.first, margin + self.scorer.allele_flank
        before, after = reference.letters[max(at - around, 0) : at], reference.letters[at + len(allele.ref) :]
        letters = np.concatenate([before, np.frombuffer(allele.alt.encode(), np.uint8), after[:around]])
        start, stop = allele.place - margin, allele.place + len(allele.alt) + margin
        return Stretch(allele.sequence, start, stop, allele.place - len(before), letters)


def _are_bases(allele: str) -> bool:
    """Not so are symbolic alleles, breakends and `*`."""
    return 0 < len(allele) <= LONGEST_ALLELE and not allele.strip("ACGTNacgtn")


def _same_last(allele: Allele) -> int:
    """How many last bases REF and ALT share, beyond the first ones that they share."""
    ref, alt = allele.ref.upper(), allele.alt.upper()
    first = _same_first(ref, alt)
    return _same_first(ref[first:][::-1], alt[first:][::-1])


def _same_first(ref: str, alt: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, ref, alt)))


def largest_changes(scorer: Scorer, distance: int, batch: AlleleBatch) -> tuple[np.ndarray, np.ndarray]:
    """[allele, reverse, AG AL DG DL] changes in probability, and their offsets from the allele's place.

    A site is the same in both alleles if its dinucleotide is. Its offset is that of its exon's nearest base.
    """
    count = len(batch.table)
    largest, offsets = np.zeros((4 * count, 2)), np.zeros((4 * count, 2), np.int64)
    if count:
        origins, places, ref_lengths, alt_lengths, same_last = batch.table.T
        shifts, lows = alt_lengths - ref_lengths, spread(origins, places - distance - 2)

        def pairs(found: Candidates) -> tuple[np.ndarray, np.ndarray]:
            """Of an allele and a candidate near it."""
            return between(spread(found.stretch, found.places), lows, lows + ref_lengths + 2 * distance + 4)

        reference = scorer.score(
            batch.reference, lambda found: np.bincount(pairs(found)[1], minlength=len(found)) > 0
        )
        changed = scorer.score_alleles(batch.alleles, reference, origins, shifts)
        owners, near = pairs(reference.found)
        before = _by_site(reference.found[near], owners, reference.found.places[near], places)
        found, own = changed.found, changed.found.stretch
        ref_ends = (places + ref_lengths - same_last)[own]  # of the bases that differ
        moved = np.where(
            found.places >= ref_ends + shifts[own],
            found.places - shifts[own],
            np.minimum(found.places, ref_ends - 1),
        )
        after = _by_site(found, own, moved, places)
        sites, index = np.unique(np.r_[before, after], return_inverse=True)
        old, new = np.zeros((2, len(sites)))
        old[index[: len(before)]] = reference.probabilities[near]
        np.maximum.at(new, index[len(before) :], changed.probabilities)
        groups, offset = np.divmod(sites + _HALF, 2 * _HALF)
        offset -= _HALF
        gains = (new - old) * ((-distance <= offset) & (offset < ref_lengths[groups // 4] + distance))
        for column, change in enumerate((gains, -gains)):
            np.maximum.at(largest[:, column], groups, change)
            best = np.flatnonzero((change > 0) & (change == largest[groups, column]))
            offsets[groups[best], column] = offset[best]
    return np.abs(largest).reshape(count, 2, 4), offsets.reshape(count, 2, 4)  # never -0


def _by_site(
    found: Candidates, alleles: np.ndarray, places: np.ndarray, allele_places: np.ndarray
) -> np.ndarray:
    """A number for each, of its allele, strand, class and offset. `places` are those in the reference."""
    offsets = places + np.where(found.intron_follows, -1, 2) - allele_places[alleles]
    return ((2 * alleles + found.reverse) * 2 + found.classes) * 2 * _HALF + offsets


def scored_lines(variants: Sequence[Variant], changes: np.ndarray, offsets: np.ndarray) -> bytes:
    figures, lines = zip(changes.tolist(), offsets.tolist(), strict=True), []
    for variant in variants:
        entries = [
            vcf.entry(allele.alt, symbol, change[reverse], offset[reverse])
            for allele, (change, offset) in zip(variant.alleles, figures, strict=False)
            for symbol, reverse in variant.symbols
        ]
        lines.append(vcf.with_entries(variant.line, entries))
    return b"".join(lines)
