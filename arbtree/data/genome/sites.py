"""Labelled windows, from a surveyed genome to shards."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from arbtree.codec import Longs, stored
from arbtree.data.draws import derive, draws
from arbtree.data.genome.survey import Annotated
from arbtree.data.genome.windows import CLASSES, NEITHER, Candidates, Stretch, site_schema, stretches
from arbtree.data.partition import Dealer
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.data.spool import Dealt, write_shards
from arbtree.data.store import ShardEntry


@stored("marked stretch")
@dataclass(frozen=True, eq=False)
class Marked:
    stretch: Stretch
    sites: Longs  # the places of the true sites in it


@dataclass(frozen=True)
class Windowing:
    width: int = 60
    negatives: float = 1.0  # the share of false sites that is kept
    seed: int = 0

    @property
    def schema(self) -> Schema:
        return site_schema(self.width)

    def marked(self, sequences: Iterable[Annotated]) -> Iterator[Marked]:
        for sequence in sequences:
            for stretch in stretches(sequence.record, sequence.spans, self.width):
                first, last = sequence.sites.searchsorted([stretch.start, stretch.start + len(stretch)])
                yield Marked(stretch, sequence.sites[first:last])

    def kept(self, marked: Marked) -> tuple[Candidates, np.ndarray]:
        """The sites that get a row, and their labels. Neither regions nor width change the draw."""
        found = marked.stretch.candidates()
        true = np.isin(found.places, marked.sites, kind="table")
        if self.negatives < 1:
            lots = draws(derive(self.seed, "negatives", marked.stretch.name), found.places)
            kept = np.flatnonzero(true | (lots < self.negatives))
            found, true = found[kept], true[kept]
        return found, np.where(true, found.classes, NEITHER)

    def class_counts(self, parts: Iterable[Marked]) -> np.ndarray:
        counts = (np.bincount(self.kept(part)[1], minlength=len(CLASSES)) for part in parts)
        return sum(counts, np.zeros(len(CLASSES), np.int64))

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels == NEITHER, 1 / self.negatives, 1.0)


def write_site_shards(
    folder: Path, own: range, parts: Iterable[Marked], windowing: Windowing, dealer: Dealer
) -> tuple[ShardEntry, ...]:
    """Write the shards `own`. Every site is dealt, but only theirs get a window."""
    schema = windowing.schema

    def batches() -> Iterator[Dealt]:
        earlier = 0
        for found, labels in map(windowing.kept, parts):
            nothing, ids = np.empty((len(found), 0)), earlier + np.arange(len(found))
            bare = Rows(schema.space, nothing, nothing, labels, windowing.weights(labels), ids)
            shards = dealer.deal(bare)
            mine = np.flatnonzero((own.start <= shards) & (shards < own.stop))
            rows = replace(bare[mine], packed=found[mine].rows(schema).packed)
            yield Dealt(rows, None, shards[mine] - own.start)
            earlier += len(found)

    return write_shards(folder, len(own), schema.space, batches(), own.start)
