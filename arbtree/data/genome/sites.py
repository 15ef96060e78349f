"""Labelled windows, from a surveyed genome to shards."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.codec import Longs, stored
from arbtree.data.genome.annotation import read_annotation
from arbtree.data.genome.naming import Naming
from arbtree.data.genome.reading import stretches
from arbtree.data.genome.survey import Annotated, Sources, Survey
from arbtree.data.genome.windows import CLASSES, NEITHER, Candidates, Stretch, site_schema
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.shard_writer import Dealt, write_shards
from arbtree.data.splits.partition import Dealer
from arbtree.data.store import ShardEntry


@stored("marked stretch")
@dataclass(frozen=True, eq=False)
class Marked:
    stretch: Stretch
    sites: Longs  # the places of the true sites in it

    def __len__(self) -> int:
        return len(self.stretch)


@dataclass(frozen=True)
class Windowing:
    width: int
    negatives: float  # the share of false sites that is kept
    seed: int

    @cached_property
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
            lots = uniform_hashes(derive_seed(self.seed, "negatives", marked.stretch.name), found.places)
            kept = np.flatnonzero(true | (lots < self.negatives))
            found, true = found[kept], true[kept]
        return found, np.where(true, found.classes, NEITHER)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels == NEITHER, 1 / self.negatives, 1.0)


Tracker = Callable[[str, Iterable[Marked]], Iterator[Marked]]  # shows the progress of a task


@dataclass(frozen=True, eq=False)
class SiteCounts:
    """A first reading of the genome, which checks and counts before anything is written."""

    survey: Survey
    class_counts: np.ndarray
    parts: Iterator[Marked]  # the second reading, not yet begun

    @classmethod
    def take(cls, sources: Sources, windowing: Windowing, tracked: Tracker) -> "SiteCounts":
        annotation = read_annotation(sources.annotation)
        naming = Naming(annotation.introns, sources.aliases)
        first, second = Survey(sources, annotation, naming), Survey(sources, annotation, naming)
        counts = np.zeros(len(CLASSES), np.int64)
        for part in tracked("Counting sites", windowing.marked(first.sequences())):
            counts += np.bincount(windowing.kept(part)[1], minlength=len(CLASSES))
        return cls(first, counts, tracked("Writing sites", windowing.marked(second.sequences())))

    def facts(self) -> dict[str, Any]:
        classes = dict(zip(CLASSES, self.class_counts.tolist(), strict=True))
        return {"rows": sum(classes.values()), "classes": classes, **self.survey.facts()}


def write_site_shards(
    folder: Path, own: range, parts: Iterable[Marked], windowing: Windowing, dealer: Dealer
) -> tuple[ShardEntry, ...]:
    """Write the shards `own`. Every site is dealt, but only theirs get a window."""
    schema = windowing.schema

    def batches() -> Iterator[Dealt]:
        earlier = 0
        for found, labels in map(windowing.kept, parts):
            nothing, ids = np.empty((len(found), 0)), earlier + np.arange(len(found))
            bare = Rows(schema.layout, nothing, nothing, labels, windowing.weights(labels), ids)
            shards = dealer.deal(bare)
            mine = np.flatnonzero((own.start <= shards) & (shards < own.stop))
            rows = replace(bare[mine], packed=found[mine].rows(schema).packed)
            yield Dealt(rows, None, shards[mine] - own.start)
            earlier += len(found)

    return write_shards(folder, len(own), schema.layout, batches(), own.start)
