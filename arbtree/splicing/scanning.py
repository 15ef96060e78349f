"""Scoring every candidate of a genome with either kind of model, a batch of stretches at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow as pa

import native_kernels as kernels
from arbtree.codec import Bytes, Longs, LongTable, stored
from arbtree.data.genome.fasta import listings, read_fasta, read_in_order
from arbtree.data.genome.regions import Region, Selection
from arbtree.data.genome.scores import bed_lines, spsc_lines
from arbtree.data.tables.cells import listed
from arbtree.errors import UserError, abridged
from arbtree.learners.numerics.scores import logs
from arbtree.splicing.model import GAP, KINDS, LikelySites, SiteModel, flank, probabilities_of
from arbtree.splicing.stretches import (
    GUARDED_BASES,
    Candidates,
    Stretch,
    StretchBatch,
    batched,
    between,
    cut,
    spread,
    stretch_size,
)
from arbtree.splicing.thresholds import pair_counts
from arbtree.splicing.windows import CLASSES, DONOR, GC_TOO, GT_AG, is_site_schema, labels_in
from arbtree.tree.trained import Threshold, TrainedTree

_UNKNOWN = np.zeros(1, np.uint8)
_HUMAN_BASE_RATE = 0.002  # of chromosome 19, for a model that has none stored
_SPSC_LOWEST, _SPSC_HIGHEST = -5, 13  # as minisplice writes them

Wanted = Callable[[Candidates], np.ndarray]  # flags those to score, none of them far into a flank


def _in_stretches(found: Candidates) -> np.ndarray:
    """With the two places before each, whose junctions may lie in it."""
    return found.within(2)


@dataclass(frozen=True, eq=False)
class Scored:
    found: Candidates
    probabilities: np.ndarray
    sites: LikelySites | None = None

    @classmethod
    def guarded(
        cls, found: Candidates, probabilities: np.ndarray, sites: LikelySites | None = None
    ) -> "Scored":
        return cls(found, probabilities * found.intron_is_known(), sites)


@dataclass(frozen=True)
class WindowScorer:
    """For a model that `train` grew on the windows of `sites`."""

    tree: TrainedTree

    @property
    def flank(self) -> int:
        return len(self.tree.schema.layout.sizes) + GUARDED_BASES

    @property
    def size(self) -> int:
        return stretch_size(self.flank)

    @property
    def allele_flank(self) -> int:
        return self.flank

    def score(self, stretches: Sequence[Stretch], wanted: Wanted = _in_stretches) -> Scored:
        found, schema = StretchBatch(stretches, self.flank).candidates(GT_AG), self.tree.schema
        found = found[wanted(found)]
        shares = self.tree.model.probabilities(found.rows(schema)) if found else np.empty((0, len(CLASSES)))
        return Scored.guarded(found, shares[np.arange(len(found)), labels_in(schema)[found.classes]])

    def score_alleles(
        self, alleles: Sequence[Stretch], reference: Scored, origins: np.ndarray, shifts: np.ndarray
    ) -> Scored:
        return self.score(alleles)


@dataclass(frozen=True)
class ContextScorer:
    """For a model of `train-sites`."""

    model: SiteModel
    size: ClassVar[int] = 500_000
    allele_flank: ClassVar[int] = GAP

    @property
    def flank(self) -> int:
        return flank()

    def score(self, stretches: Sequence[Stretch], wanted: Wanted = _in_stretches) -> Scored:
        found = StretchBatch(stretches, GAP).candidates(GC_TOO)
        scores, _, sites = self.model.score(found, own := wanted(found))
        return Scored.guarded(found[own], probabilities_of(scores[own]), sites)

    def score_alleles(
        self, alleles: Sequence[Stretch], reference: Scored, origins: np.ndarray, shifts: np.ndarray
    ) -> Scored:
        """Each allele replaces a part of the reference's stretch `origins`, and is `shifts` bases longer.

        The sites beyond an allele's stretch are its context, with the scores that they have in the reference.
        """
        assert reference.sites
        batch, reach = StretchBatch(alleles, GAP), kernels.exons.NEIGHBOUR_REACH
        found = batch.candidates(GC_TOO)
        found = found[found.within()]
        scores, likely, own = self.model.screen(found)
        starts, stops = spread(origins, batch.starts), spread(origins, batch.stops - shifts)
        lows, highs = np.c_[starts - reach, stops].ravel(), np.c_[starts, stops + reach].ravel()
        sides, neighbours = between(reference.sites.spread_places, lows, highs)
        allele = sides // 2
        places = reference.sites.places[neighbours] + shifts[allele] * (sides % 2)
        stretch, places = np.r_[own.stretch, allele], np.r_[own.places, places]
        order = np.argsort(spread(stretch, places), kind="stable")
        rows = np.r_[np.arange(len(likely)), len(likely) + neighbours][order]
        sites = replace((own + reference.sites)[rows], stretch=stretch[order], places=places[order])
        targets = np.flatnonzero(order < len(likely))
        for number in range(len(self.model.passes)):
            self.model.rescore(sites, number, targets)
        scores[likely] = sites.scores[targets, len(self.model.passes)]
        return Scored.guarded(found, probabilities_of(scores))


Scorer = WindowScorer | ContextScorer


def scorer_of(tree: TrainedTree, path: Path) -> Scorer:
    remedy = "Run `arbtree train-sites GENOME ANNOTATION` to make one."
    if not is_site_schema(tree.schema):
        raise UserError(
            f"{path} is no model of splice-site windows. Those have one column of bases and the classes "
            f"{', '.join(CLASSES)}; it has {abridged(tree.schema.classes, 6)}. {remedy}"
        )
    if not {CLASSES[kind] for kind in KINDS} <= {threshold.label for threshold in tree.thresholds}:
        raise UserError(f"{path} was not trained on windows with GT or AG in their middle. {remedy}")
    return ContextScorer(tree.model) if isinstance(tree.model, SiteModel) else WindowScorer(tree)


def sorted_batches(
    genome: Path, source: Path, name_field: int | None, regions: Sequence[Region], scorer: Scorer
) -> Iterator[tuple[Stretch, ...]]:
    """In the order of the sequences' names. A first reading checks the file and the regions."""
    selection, sequences = Selection(regions), listings(read_fasta(genome, name_field, source))
    spans = {each.name: selection.spans([each.name], each.length) for each in sequences}
    selection.check_all_met(str(source), listed(list(spans)))
    wanted = sorted((each for each in sequences if spans[each.name]), key=lambda each: each.name)
    stretches = (
        stretch
        for record in read_in_order(genome, name_field, wanted)
        for stretch in cut(record.name, record.blocks, spans[record.name], scorer.size, scorer.flank)
    )
    return batched(stretches, scorer.size)


@stored("scanned")
@dataclass(frozen=True, eq=False)
class Scanned:
    lines: Bytes
    counts: Longs  # [class] of those lines
    pairs: LongTable  # see `pair_counts`


@dataclass(frozen=True, eq=False)
class Scanner:
    """Turns a batch into lines of BED or of spsc."""

    scorer: Scorer
    thresholds: Sequence[Threshold]
    form: str
    min_probability: float | None

    def __call__(self, stretches: Sequence[Stretch]) -> Scanned:
        scored = self.scorer.score(stretches)
        written, lines = (self._spsc if self.form == "spsc" else self._bed)(
            scored.found, scored.probabilities
        )
        pairs = pair_counts(np.concatenate([part for each in stretches for part in (each.codes, _UNKNOWN)]))
        return Scanned(lines, np.bincount(written.classes, minlength=len(KINDS)), pairs)

    def _by_class(self, figure: Callable[[Threshold], float]) -> np.ndarray:
        by_label = {threshold.label: figure(threshold) for threshold in self.thresholds}
        return np.array([by_label[CLASSES[kind]] for kind in KINDS])

    def _bed(self, found: Candidates, probabilities: np.ndarray) -> tuple[Candidates, np.ndarray]:
        given = self.min_probability
        least = self._by_class(lambda threshold: threshold.probability if given is None else given)
        called = np.flatnonzero(found.within() & (probabilities >= least[found.classes]))
        sites, scores = found[called], np.rint(1000 * probabilities[called]).astype(np.int32)
        return sites, bed_lines(_names(sites), sites.places, sites.classes == DONOR, sites.reverse, scores)

    def _spsc(self, found: Candidates, probabilities: np.ndarray) -> tuple[Candidates, np.ndarray]:
        """A site goes with the stretch that holds its offset, so that the lines are in order."""
        base_rates = self._by_class(lambda threshold: threshold.base_rate or _HUMAN_BASE_RATE)
        bits = logs(probabilities / base_rates[found.classes])[0] / math.log(2)
        scores, offsets = np.minimum(np.rint(2 * bits), _SPSC_HIGHEST).astype(np.int32), found.junctions
        wanted = (scores >= _SPSC_LOWEST) & (probabilities >= (self.min_probability or 0))
        kept = np.flatnonzero(wanted & found.batch.holds(found.stretch, offsets))
        kept = kept[np.argsort(spread(found.stretch[kept], offsets[kept]), kind="stable")]
        sites = found[kept]
        return sites, spsc_lines(
            _names(sites), offsets[kept], sites.classes == DONOR, sites.reverse, scores[kept]
        )


def _names(sites: Candidates) -> pa.Array:
    return pa.array(sites.batch.names).take(sites.stretch)
