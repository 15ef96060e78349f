"""Labelled windows, from an annotated genome to shards."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.shard_writer import AssignedRows, write_shards
from arbtree.data.splits.partition import Partitioner
from arbtree.data.store import ShardEntry
from arbtree.splicing.annotated import (
    AnnotatedGenome,
    GenomeSources,
    LabelledStretch,
    annotated_sequences,
    are_true,
)
from arbtree.splicing.stretches import Candidates, StretchBatch, stretch_size
from arbtree.splicing.windows import CLASSES, GT_AG, NEITHER, site_schema


@dataclass(frozen=True)
class Windowing:
    width: int
    negatives: float  # the share of false sites that is kept
    seed: int

    @cached_property
    def schema(self) -> Schema:
        return site_schema(self.width)

    def stretches(self, genome: AnnotatedGenome) -> Iterator[LabelledStretch]:
        for _, sequence in annotated_sequences([genome]):
            yield from sequence.stretches(stretch_size(self.width), self.width)

    def kept(self, stretch: LabelledStretch) -> tuple[Candidates, np.ndarray]:
        """The sites that get a row, and their labels. Neither regions nor width change the draw."""
        found = StretchBatch([stretch], self.width).candidates(GT_AG)
        found = found[found.within()]
        true = are_true(found, [stretch])
        if self.negatives < 1:
            hashes = uniform_hashes(derive_seed(self.seed, "negatives", stretch.name), found.places)
            kept = np.flatnonzero(true | (hashes < self.negatives))
            found, true = found[kept], true[kept]
        return found, np.where(true, found.classes, NEITHER)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels == NEITHER, 1 / self.negatives, 1.0)


# Shows the progress of a named task.
Tracker = Callable[[str, Iterable[LabelledStretch]], Iterator[LabelledStretch]]


@dataclass(frozen=True, eq=False)
class SiteCounts:
    """A first reading of the genome, which checks and counts before anything is written."""

    genome: AnnotatedGenome
    class_counts: np.ndarray
    parts: Iterator[LabelledStretch]  # the second reading, not yet begun

    @classmethod
    def count(cls, sources: GenomeSources, windowing: Windowing, tracked: Tracker) -> "SiteCounts":
        first, second = AnnotatedGenome(sources), AnnotatedGenome(sources)
        counts = np.zeros(len(CLASSES), np.int64)
        for part in tracked("Counting sites", windowing.stretches(first)):
            counts += np.bincount(windowing.kept(part)[1], minlength=len(CLASSES))
        return cls(first, counts, tracked("Writing sites", windowing.stretches(second)))

    def facts(self) -> dict[str, Any]:
        classes = dict(zip(CLASSES, self.class_counts.tolist(), strict=True))
        return {"rows": sum(classes.values()), "classes": classes, **self.genome.facts()}


def write_site_shards(
    folder: Path, own: range, parts: Iterable[LabelledStretch], windowing: Windowing, partitioner: Partitioner
) -> tuple[ShardEntry, ...]:
    """Write the shards `own`. Every site is assigned a shard, but only theirs get a window."""
    schema = windowing.schema

    def batches() -> Iterator[AssignedRows]:
        earlier = 0
        for found, labels in map(windowing.kept, parts):
            nothing, ids = np.empty((len(found), 0)), earlier + np.arange(len(found))
            bare = Rows(schema.layout, nothing, nothing, labels, windowing.weights(labels), ids)
            shards = partitioner.assign(bare)
            mine = np.flatnonzero((own.start <= shards) & (shards < own.stop))
            rows = replace(bare[mine], packed=found[mine].rows(schema).packed)
            yield AssignedRows(rows, None, shards[mine] - own.start)
            earlier += len(found)

    return write_shards(folder, len(own), schema.layout, batches(), own.start)
