"""Genomes cut into blocks, which take turns among the folds and stay on the ranks that own their shards."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, starmap

import numpy as np

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.data.temporary import spooled
from arbtree.errors import UserError
from arbtree.splicing.annotated import AnnotatedGenome, GenomeSources, LabelledStretch, annotated_sequences
from arbtree.splicing.model import GAP, flank
from arbtree.splicing.stretches import Candidates, StretchBatch, batched
from arbtree.splicing.thresholds import pair_counts, signature
from arbtree.splicing.windows import GC_TOO
from arbtree.tree.plan import Placement

FOLDS = 4
_FEWEST_BLOCKS, _LONGEST_BLOCK, _MOST_SHARDS = 32, 500_000, 128
_FEWEST_SITES = 20  # of each class


@codec.stored("genome totals")
@dataclass(frozen=True)
class GenomeTotals:
    """What a first reading finds in the selected parts of all the genomes."""

    bases: int
    sites: tuple[int, ...]  # [class]
    signatures: tuple[tuple[float, ...], ...]  # of each genome
    checksum: int

    @classmethod
    def read(cls, genomes: Sequence[AnnotatedGenome]) -> "GenomeTotals":
        bases, checksum, pairs = 0, 0, np.zeros((len(genomes), 4, 4), np.int64)
        for index, sequence in annotated_sequences(genomes):
            for stretch in sequence.stretches(_LONGEST_BLOCK, flank()):
                bases, checksum = bases + len(stretch), zlib.crc32(codec.encode(stretch), checksum)
                pairs[index] += pair_counts(stretch.codes)
        facts = [genome.facts() for genome in genomes]
        acceptors, donors = (sum(each[key] for each in facts) for key in ("ag_acceptors", "gt_donors"))
        if min(acceptors, donors) < _FEWEST_SITES:
            raise UserError(
                f"There are {donors:,} donors and {acceptors:,} acceptors to learn from, and at least "
                f"{_FEWEST_SITES} of each are needed. Select more, or add the files of a related species."
            )
        return cls(bases, (acceptors, donors), tuple(filter(None, map(signature, pairs))), checksum)

    @property
    def block(self) -> int:
        return min(math.ceil(self.bases / _FEWEST_BLOCKS), _LONGEST_BLOCK)

    @property
    def margin(self) -> int:
        """Of a block, kept from the fold of the block next to it. A small genome cannot spare a flank."""
        return min(flank(), self.block // 8)

    @property
    def shards(self) -> int:
        return min(math.ceil(self.bases / self.block), _MOST_SHARDS)


@codec.stored("genome block")
@dataclass(frozen=True, eq=False)
class Block:
    number: int
    stretches: tuple[LabelledStretch, ...]

    @property
    def fold(self) -> int:
        return self.number % FOLDS

    def candidates(self) -> Candidates:
        return StretchBatch(self.stretches, GAP).candidates(GC_TOO)

    def ids(self, candidates: np.ndarray) -> np.ndarray:
        return self.number << 32 | candidates

    def barred(self, found: Candidates, margin: int) -> np.ndarray:
        """A bit for each fold that must not learn from a site: its own, and those whose flanks hold it."""
        batch, stretch = found.batch, found.stretch
        cut_before, cut_after = batch.firsts < batch.starts, batch.stops < batch.firsts + batch.lengths
        early = cut_before[stretch] & (found.places < batch.starts[stretch] + margin)
        late = cut_after[stretch] & (found.places >= batch.stops[stretch] - margin)
        return 1 << self.fold | early << (self.fold - 1) % FOLDS | late << (self.fold + 1) % FOLDS


OwnBlocks = Callable[[], Iterator[Block]]  # goes through a rank's own


def read_blocks(sources: Sequence[GenomeSources], size: int) -> Iterator[Block]:
    sequences = annotated_sequences([*map(AnnotatedGenome, sources)])
    stretches = chain.from_iterable(sequence.stretches(size, flank()) for _, sequence in sequences)
    return starmap(Block, enumerate(batched(stretches, size)))


@contextmanager
def scattered(
    sources: Sequence[GenomeSources], totals: GenomeTotals, comm: Communicator
) -> Iterator[OwnBlocks]:
    """The leader reads the genomes and sends each block to its rank, where it waits on disk."""

    def kept_by_leader() -> Iterator[Block]:
        placement = Placement(totals.shards, comm.size)
        for block in read_blocks(sources, totals.block):
            if place := placement.rank_of(block.number % totals.shards):
                comm.send(block, comm.ranks[place])
            else:
                yield block
        for rank in comm.ranks[1:]:
            comm.send(None, rank)

    own = kept_by_leader() if comm.is_leader else iter(lambda: comm.receive(comm.ranks[0]), None)
    with spooled(map(codec.encode, own)) as readers:
        yield lambda: (codec.decode(read()) for read in readers)
