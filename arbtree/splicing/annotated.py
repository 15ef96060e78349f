"""An annotation held against its genome: which sites are true, and whether the files belong together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.codec import Longs, stored
from arbtree.data.genome.annotation import Annotation, read_annotation
from arbtree.data.genome.fasta import Record, read_fasta
from arbtree.data.genome.naming import Naming
from arbtree.data.genome.regions import Region, Selection
from arbtree.data.tables.cells import listed
from arbtree.errors import UserError, abridged
from arbtree.splicing.introns import Introns
from arbtree.splicing.stretches import Candidates, Stretch, between, cut, site_keys, spread

_LEAST_SPLICEABLE = 0.8  # of the introns; real annotations have over 0.9, and chance gives 0.01
_JUDGED_ALONE = 20  # introns, from which a sequence that does not fit is left out
_NAMED_OVERRUNS = 3


@dataclass(frozen=True)
class GenomeSources:
    genome: Path
    annotation: Path
    regions: Sequence[Region] = ()
    excluded: Sequence[Region] = ()
    name_field: int | None = None  # see read_fasta
    aliases: Path | None = None  # see Naming

    @cached_property
    def parsed(self) -> tuple[Annotation, Naming]:
        """The annotation is read once, so it may be a pipe."""
        annotation = read_annotation(self.annotation)
        return annotation, Naming(annotation.introns, self.aliases)


@stored("labelled stretch")
@dataclass(frozen=True, eq=False)
class LabelledStretch(Stretch):
    sites: Longs  # the keys of the true sites in it


@dataclass(frozen=True, eq=False)
class AnnotatedSequence:
    name: str
    letters: bytes
    spans: list[range]  # that are selected
    sites: np.ndarray  # see Introns.sites

    def stretches(self, size: int, flank: int) -> Iterator[LabelledStretch]:
        for stretch in cut(self.name, [self.letters], self.spans, size, flank):
            first, last = self.sites.searchsorted(site_keys(np.array([stretch.start, stretch.stop]), False))
            yield LabelledStretch(**vars(stretch), sites=self.sites[first:last])


def are_true(found: Candidates, stretches: Sequence[LabelledStretch]) -> np.ndarray:
    """For the candidates of a batch of these stretches. None in a flank is."""
    true = np.concatenate([spread(index, stretch.sites) for index, stretch in enumerate(stretches)])
    line, flags = spread(found.stretch, found.keys), np.zeros(len(found), bool)
    flags[between(line, true, true + 1)[1]] = True
    return flags


def annotated_sequences(genomes: Sequence["AnnotatedGenome"]) -> Iterator[tuple[int, AnnotatedSequence]]:
    """Each with its genome's index. At their end, it refuses files that do not fit.

    The genomes have the same regions, of which each must be in one of them.
    """
    selection = Selection(genomes[0].sources.regions, genomes[0].sources.excluded)
    for index, genome in enumerate(genomes):
        yield from ((index, sequence) for sequence in genome.sequences(selection))
    names = [name for genome in genomes for name in genome.names]
    selection.check_all_met(" or ".join(str(genome.sources.genome) for genome in genomes), listed(names))
    for genome in genomes:
        genome.check_sites()


class AnnotatedGenome:
    """One reading of a genome. Its facts cover the selected parts of the sequences taken so far."""

    def __init__(self, sources: GenomeSources) -> None:
        self.sources = sources
        self._annotation, self._naming = sources.parsed
        self._counts: Counter[str] = Counter()
        self._headers: dict[str, str] = {}  # by name
        self._matched: dict[str, str] = {}  # the genome's names, by the annotation's
        self._bare: list[str] = []  # sequences with no gene
        self._misfits: list[str] = []  # and those whose genes are out of place
        self._overruns: list[str] = []  # and those whose genes run past their end, with how far

    @property
    def names(self) -> list[str]:
        return list(self._headers)

    def sequences(self, selection: Selection) -> Iterator[AnnotatedSequence]:
        """Those that are selected and whose genes fit."""
        for record in read_fasta(self.sources.genome, self.sources.name_field):
            names, letters = self._naming.names(record), b"".join(record.blocks)
            name, spans = self._match(record, names), selection.spans(names, len(letters))
            if spans and not name:
                self._bare.append(record.name)
            elif spans and name:
                yield from self._if_fitting(record, letters, spans, name)
        self._check_names()

    def facts(self) -> dict[str, Any]:
        counts = self._counts
        return {
            **{key: counts[key] for key in ("introns", "donors", "gt_donors", "acceptors", "ag_acceptors")},
            "not_gt_ag_share": (counts["introns"] - counts["gt_ag_introns"]) / (counts["introns"] or 1),
            "sequences": counts["sequences"],
            "sequences_left_out": len(self._bare) + len(self._misfits),
            "notes": list(self._notes()),
        }

    def _notes(self) -> Iterator[str]:
        if renamed := [(own, name) for name, own in self._matched.items() if own != name]:
            yield "the files' names were matched, such as {!r} with {!r}".format(*renamed[0])
        absent = [name for name in self._annotation.introns if name not in self._matched]
        for what, names in (
            ("sequences left out, since they have no annotated gene", self._bare),
            ("sequences left out, since many of their introns do not fit their bases", self._misfits),
            ("annotated sequences that the genome lacks", absent),
            ("genes whose CDS rows have IDs of their own, and so were not joined", self._annotation.unjoined),
        ):
            if names:
                yield f"{what} ({len(names):,}): {listed(names)}"
        if self._overruns:
            yield self._overrun
        if crossing := self._counts["cut_introns"]:
            yield f"introns that cross a region's edge, so that a split there shares a gene: {crossing:,}"
        if self._annotation.unstranded:
            yield f"spliced transcripts left out, since they have no strand: {self._annotation.unstranded:,}"

    @property
    def _overrun(self) -> str:
        return f"genes run past the end of {abridged(self._overruns, _NAMED_OVERRUNS)}"

    def _match(self, record: Record, names: Sequence[str]) -> str | None:
        self._headers[record.name] = record.header
        name = self._naming.match(names)
        if name and (other := self._matched.setdefault(name, record.name)) != record.name:
            raise UserError(
                f"Both {other!r} and {record.name!r} of {self.sources.genome} match {name!r} of "
                f"{self.sources.annotation}. Rename one, or check --name-field and --aliases."
            )
        return name

    def _if_fitting(
        self, record: Record, letters: bytes, spans: list[range], name: str
    ) -> Iterator[AnnotatedSequence]:
        length, last_base = len(letters), self._annotation.last_bases[name]
        if last_base > length == spans[-1].stop and name not in self._annotation.circular:
            self._overruns.append(f"{record.name!r} (to base {last_base:,}, and it has only {length:,})")
        introns = Introns.read(letters, self._annotation.on(name, length))
        judged = _judged(introns, spans)
        self._counts.update(judged=len(judged), spliceable=judged.spliceable)
        if len(judged) >= _JUDGED_ALONE and not _fit(judged.spliceable, len(judged)):
            self._misfits.append(record.name)
        else:
            self._counts.update(introns.counts(spans), sequences=1)
            yield AnnotatedSequence(record.name, letters, spans, introns.sites)

    def _check_names(self) -> None:
        if not self._matched:
            raise UserError(
                "No sequence has the same name in both files.\n"
                f"  {self.sources.genome}: {listed(self.names)}\n"
                f"  {self.sources.annotation}: {listed(list(self._annotation.introns))}\n"
                + self._naming.remedy(list(self._headers.values()))
            )

    def check_sites(self) -> None:
        sources, counts = self.sources, self._counts
        is_selected = bool(sources.regions or sources.excluded)
        fits = _fit(counts["spliceable"], counts["judged"])
        if fits and counts["gt_donors"] + counts["ag_acceptors"]:
            return
        misfit = f"{sources.annotation} does not fit {sources.genome}"
        share = f"{counts['spliceable']:,} of {counts['judged']:,} introns read GT-AG, GC-AG or AT-AC"
        if self._overruns:
            raise UserError(
                f"{misfit}: {self._overrun}. In all, {share}. "
                "Check that the FASTA is not cut short, and take both from the same assembly."
            )
        if not fits:
            where, other = (" where it is selected", ", or select another part") if is_selected else ("", "")
            raise UserError(f"{misfit}{where}: only {share}. Take both from the same assembly{other}.")
        remedy = "Select more of it" if is_selected else "It needs transcripts of several exons"
        raise UserError(f"{sources.annotation} gives no splice site in {sources.genome}. {remedy}.")


def _judged(introns: Introns, spans: list[range]) -> Introns:
    """Those of the selected parts. A few odd ones there are no proof, so then the whole sequence decides."""
    own = introns.touching(spans)
    return own if len(own) >= _JUDGED_ALONE or _fit(own.spliceable, len(own)) else introns


def _fit(spliceable: int, introns: int) -> bool:
    return spliceable >= _LEAST_SPLICEABLE * introns - introns**0.5 / 2  # the root allows for chance
