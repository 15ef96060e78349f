"""Training a `SiteModel` from genomes and their annotations.

Each pass is fitted once for each fold, without that fold's blocks (cross-fitting). A block is scored only by
the models of its own fold, so the next pass and the thresholds see scores as a new genome would give them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import add, itemgetter
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.learners.notation import parse_recipe
from arbtree.learners.numerics.scores import logs
from arbtree.learners.plugin import refuse_planted
from arbtree.splicing import first_pass
from arbtree.splicing.annotated import GenomeSources, are_true
from arbtree.splicing.blocks import FOLDS, Block, GenomeTotals, OwnBlocks, scattered
from arbtree.splicing.first_pass import WindowSample, fit_coding, fit_words
from arbtree.splicing.model import KINDS, PASSES, SiteModel, context_layout, probabilities_of
from arbtree.splicing.thresholds import threshold_over_regions
from arbtree.splicing.windows import ACCEPTOR, CLASSES, DONOR, site_schema
from arbtree.training.checkpoints import Checkpoints
from arbtree.tree.grow import Growth, leaf_a_shard
from arbtree.tree.merges.rule import Subtree
from arbtree.tree.settings import TreeSettings
from arbtree.tree.trained import Threshold, TrainedTree

T = TypeVar("T")

_FALSE_PER_TRUE, _MOST_TRUE, _MOST_FALSE = 20, 50_000, 350_000  # windows of a class, for the first pass
_FLOOR = 0.7  # log-odds below the base rate's, from which a candidate is likely
_ROWS_PER_ERROR, _MOST_ROWS = 30, 3_000_000  # false rows for each expected false site, and about in all
_LEAST_PROBABILITY = 0.0005  # that a false row is drawn by, so that none gets a vast weight
_ROOT_ROWS = 1_000_000  # which fit in a rank's gigabyte
_LEAST_MEASURED = 0.01  # no threshold is sought below this probability


@dataclass(frozen=True)
class _FoldShards:
    """The `Shards` that one fold learns from."""

    own: dict[int, list[tuple[Rows, np.ndarray]]]  # each block's rows, and the folds that they are barred to
    fold: int
    sizes: Sequence[int] = ()

    def read(self, shard: int) -> Rows:
        return concatenate([rows[barred >> self.fold & 1 == 0] for rows, barred in self.own[shard]])


@dataclass(frozen=True)
class SiteTraining:
    """All ranks make one, and call `run`."""

    sources: Sequence[GenomeSources]
    totals: GenomeTotals
    seed: int
    checkpoints: Checkpoints

    def run(self, comm: Communicator, done: Callable[[str], None]) -> TrainedTree | None:
        """The leader gets the model. `done` is told of each step that has ended."""
        with scattered(self.sources, self.totals, comm) as blocks:
            folds = self._first_pass(blocks, comm)
            done("first pass")
            for number in range(PASSES):
                trees = self._next_pass(folds, blocks, comm)
                pairs = zip(folds, trees, strict=True)
                folds = tuple(replace(fold, passes=(*fold.passes, (tree.model,))) for fold, tree in pairs)
                done(f"pass {number + 2}")
            thresholds = self._thresholds(folds, blocks, comm)
        if not comm.is_leader:
            return None
        learner = self._learner
        schema, model = site_schema(first_pass.WIDTH), SiteModel.mean(folds)
        return TrainedTree(schema, learner, learner, "auto", self.seed, model, trees[0].outline, thresholds)

    @property
    def _learner(self) -> str:
        """Of the later passes. A penalty pays where sites are many, and only slows a fit of few."""
        return f"boost(folds=1, leaves=12, rate=0.15, l2={min(math.ceil(sum(self.totals.sites) / 700), 100)})"

    def _each_fold(
        self, step: str, kind: type[T], comm: Communicator, fit: Callable[[int], T | None]
    ) -> tuple[T, ...]:
        """What `fit` gives the leader for each fold, unless an earlier run has saved it."""
        results = []
        for fold in range(FOLDS):
            name = f"{step}.{fold}"
            result = self.checkpoints.load(name, kind, _check_saved) if comm.is_leader else None
            if not comm.broadcast(result is not None):
                result = fit(fold)
                if comm.is_leader:
                    self.checkpoints.save(name, result)
            results.append(comm.broadcast(result))
        return tuple(results)

    def _first_pass(self, blocks: OwnBlocks, comm: Communicator) -> tuple[SiteModel, ...]:
        """Stochastic gradient descent cannot be shared out, so a sample of the windows goes to the leader."""
        sites = np.array(self.totals.sites)
        candidates = self.totals.bases / np.array([8, 4])  # were all bases equally common
        false = np.minimum(_FALSE_PER_TRUE * sites, _MOST_FALSE)
        shares = np.minimum([false / candidates, _MOST_TRUE / sites], 1)  # [true, class]

        @cache
        def sample() -> WindowSample | None:
            parts = comm.reduce(tuple(self._windows(block, shares) for block in blocks()), add)
            return WindowSample.joined(parts) if parts else None

        def fit(fold: int) -> SiteModel | None:
            return self._fit_windows(windows, shares, fold) if (windows := sample()) else None

        return self._each_fold("windows", SiteModel, comm, fit)

    def _windows(self, block: Block, shares: np.ndarray) -> WindowSample:
        found = block.candidates()
        true, ids = are_true(found, block.stretches), block.ids(np.arange(len(found)))
        drawn = (
            uniform_hashes(derive_seed(self.seed, "windows"), ids) < shares[true.astype(int), found.classes]
        )
        chosen = np.flatnonzero(drawn & found.within())
        found, width = found[chosen], first_pass.WIDTH
        codes = sliding_window_view(found.batch.strands, width)[found.window_starts(width)]
        return WindowSample(
            codes, found.classes, true[chosen], ids[chosen], block.barred(found, self.totals.margin)
        )

    def _fit_windows(self, sample: WindowSample, shares: np.ndarray, fold: int) -> SiteModel:
        allowed, seed = sample.barred >> fold & 1 == 0, derive_seed(self.seed, "words", fold)
        weights = np.array([fit_words(sample[allowed & (sample.classes == kind)], seed) for kind in KINDS])
        thinning = logs(shares[0] / shares[1])[0]
        weights[:, 0] += thinning
        false, true = (np.bincount(sample.classes[sample.true == side], minlength=2) + 1 for side in (0, 1))
        floors = logs(true / false)[0] + thinning - np.float32(_FLOOR)
        coding = fit_coding(sample, allowed)
        return SiteModel(weights, coding, floors)

    def _next_pass(
        self, folds: Sequence[SiteModel], blocks: OwnBlocks, comm: Communicator
    ) -> tuple[Subtree, ...]:
        step, count = f"context {len(folds[0].passes)}", self.totals.shards

        @cache
        def own() -> dict[int, list[tuple[Rows, np.ndarray]]]:
            by_shard = defaultdict(list)
            for block in blocks():
                by_shard[block.number % count].append(self._rows(folds[block.fold], block, step))
            return dict(by_shard)

        def fit(fold: int) -> Subtree | None:
            shards = _FoldShards(own(), fold)
            sizes = np.array(
                [len(shards.read(shard)) if shard in shards.own else 0 for shard in range(count)]
            )
            shards = replace(shards, sizes=comm.allreduce(sizes).tolist())
            settings = TreeSettings(parse_recipe(self._learner), seed=derive_seed(self.seed, step, fold))
            return Growth(shards, context_layout(), leaf_a_shard(shards), settings, comm, _ROOT_ROWS).grow()

        return self._each_fold(step, Subtree, comm, fit)

    def _rows(self, model: SiteModel, block: Block, step: str) -> tuple[Rows, np.ndarray]:
        """All true sites that are likely, and false ones with a chance in proportion to their probability."""
        found, number = block.candidates(), len(model.passes)
        _, likely, sites = model.score(found)
        found, ids = found[likely], block.ids(likely)
        true = are_true(found, block.stretches)
        scale = min(_ROWS_PER_ERROR, _MOST_ROWS / sum(self.totals.sites))
        chances = np.minimum(scale * (probabilities_of(sites.scores[:, number]) + _LEAST_PROBABILITY), 1)
        chances = np.where(true, 1, chances.astype(float))
        drawn = uniform_hashes(derive_seed(self.seed, step), ids) < chances
        kept = model.still_likely(sites, number, np.flatnonzero(drawn & found.within()))
        rows = replace(
            sites.context(number, kept),
            labels=true[kept].astype(np.int32),
            weights=1 / chances[kept],
            ids=ids[kept],
        )
        return rows, block.barred(found[kept], self.totals.margin)

    def _thresholds(
        self, folds: Sequence[SiteModel], blocks: OwnBlocks, comm: Communicator
    ) -> tuple[Threshold, ...]:
        """Measured on every candidate of every block."""
        parts = comm.reduce(tuple(_measured(folds[block.fold], block) for block in blocks()), add)
        if not parts:
            return ()
        _, counts, *columns = zip(*sorted(parts, key=itemgetter(0)), strict=True)
        classes, true, probabilities = map(np.concatenate, columns)
        thresholds = []
        for kind in DONOR, ACCEPTOR:
            (candidates, sites), own = np.sum(counts, axis=0)[:, kind].tolist(), classes == kind
            best = threshold_over_regions(CLASSES[kind], true[own], probabilities[own], sites)
            thresholds.append(replace(best, base_rate=sites / candidates, signatures=self.totals.signatures))
        return tuple(thresholds)


def _measured(model: SiteModel, block: Block) -> tuple[Any, ...]:
    """Its number, [all or true, class] counts, and the class, truth and probability of possible calls."""
    found = block.candidates()
    probabilities = probabilities_of(model.score(found)[0])
    true, within = are_true(found, block.stretches), found.within()
    counts = np.array([np.bincount(found.classes[which], minlength=2) for which in (within, true)])
    kept = np.flatnonzero(within & (probabilities >= _LEAST_MEASURED))
    kept = kept[found[kept].intron_is_known()]
    return block.number, counts, found.classes[kept], true[kept], probabilities[kept]


def _check_saved(saved: SiteModel | Subtree) -> None:
    if isinstance(saved, SiteModel):
        saved.check(site_schema(first_pass.WIDTH).layout)
    else:
        saved.model.check(context_layout())
    refuse_planted(saved if isinstance(saved, SiteModel) else saved.model, "boost")
