"""Labelled windows, from an annotated genome to shards."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.codec import Longs, stored
from arbtree.data.genome.annotation import read_annotation
from arbtree.data.genome.naming import Naming
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.shard_writer import AssignedRows, write_shards
from arbtree.data.splits.partition import Partitioner
from arbtree.data.store import ShardEntry
from arbtree.splicing.annotated import AnnotatedGenome, AnnotatedSequence, GenomeSources
from arbtree.splicing.stretches import stretches
from arbtree.splicing.windows import CLASSES, NEITHER, Candidates, Stretch, site_schema


@stored("labelled stretch")
@dataclass(frozen=True, eq=False)
class LabelledStretch:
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

    def labelled(self, sequences: Iterable[AnnotatedSequence]) -> Iterator[LabelledStretch]:
        for sequence in sequences:
            for stretch in stretches(sequence.record, sequence.spans, self.width):
                first, last = sequence.sites.searchsorted([stretch.start, stretch.start + len(stretch)])
                yield LabelledStretch(stretch, sequence.sites[first:last])

    def kept(self, labelled: LabelledStretch) -> tuple[Candidates, np.ndarray]:
        """The sites that get a row, and their labels. Neither regions nor width change the draw."""
        found = labelled.stretch.candidates()
        true = np.isin(found.places, labelled.sites, kind="table")
        if self.negatives < 1:
            hashes = uniform_hashes(derive_seed(self.seed, "negatives", labelled.stretch.name), found.places)
            kept = np.flatnonzero(true | (hashes < self.negatives))
            found, true = found[kept], true[kept]
        return found, np.where(true, found.classes, NEITHER)

    def weights(self, labels: np.ndarray) -> np.ndarray:
        return np.where(labels == NEITHER, 1 / self.negatives, 1.0)


Tracker = Callable[
    [str, Iterable[LabelledStretch]], Iterator[LabelledStretch]
]  # shows the progress of a task


@dataclass(frozen=True, eq=False)
class SiteCounts:
    """A first reading of the genome, which checks and counts before anything is written."""

    genome: AnnotatedGenome
    class_counts: np.ndarray
    parts: Iterator[LabelledStretch]  # the second reading, not yet begun

    @classmethod
    def count(cls, sources: GenomeSources, windowing: Windowing, tracked: Tracker) -> "SiteCounts":
        annotation = read_annotation(sources.annotation)
        naming = Naming(annotation.introns, sources.aliases)
        first, second = (
            AnnotatedGenome(sources, annotation, naming),
            AnnotatedGenome(sources, annotation, naming),
        )
        counts = np.zeros(len(CLASSES), np.int64)
        for part in tracked("Counting sites", windowing.labelled(first.sequences())):
            counts += np.bincount(windowing.kept(part)[1], minlength=len(CLASSES))
        return cls(first, counts, tracked("Writing sites", windowing.labelled(second.sequences())))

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
