"""How a search splits its rows: folds to train and test on, and an audit set that no choice depends on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.codec import Ints, stored
from arbtree.data.parts import Parts
from arbtree.data.rows import MANY_GROUPS, Rows, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.splits.folds import MAX_FOLDS, fold_of_each
from arbtree.data.splits.holdout import units_to_spare
from arbtree.data.splits.timeline import Timeline, times_of
from arbtree.data.store import ShardFolder
from arbtree.errors import UserError
from arbtree.tree.filtered import copies_in, parts_of, tied

FOLDS = 5
MOST_ROWS = 1_000_000  # in a search's memory; more are sampled
_MOST_BYTES = 256 << 20
_AUDIT_FOLDS = 7  # of which one is kept for the audit
_ENOUGH_TESTED = 2000  # rows, beyond which further folds are not worth their time
_MOST_TESTED = 10_000  # rows, unless the classes are lopsided
_MINORITY_TESTED = 500
_SMALLEST_SAMPLE = 1500
_GROWTH = 4
_NO_FOLD, _AUDITED = -1, -2


@stored("step")
@dataclass(frozen=True)
class Step:
    """One fit, on the first `rows` of those outside `fold`. The final fit has no fold."""

    fold: int | None
    rows: int


@stored("search splits")
@dataclass(frozen=True, eq=False)
class SearchSplits:
    rows: Rows  # shuffled, so that the first few are a sample
    folds: Ints  # [row]
    tests: tuple[Rows, ...]  # [fold], for the folds that are run
    audit: Rows  # no choice of the search depends on these
    seed: int

    @cached_property
    def steps(self) -> list[Step]:
        """The fits of a full trial: growing samples for the first fold, then the other folds."""
        steps = [Step(fold, len(self._outside(fold))) for fold in range(len(self.tests))]
        while (smaller := steps[0].rows // _GROWTH) >= _SMALLEST_SAMPLE:
            steps.insert(0, Step(0, smaller))
        return steps

    @property
    def final(self) -> Step:
        return Step(None, len(self.rows))

    def training(self, step: Step) -> Rows:
        rows = self.rows[slice(step.rows) if step.fold is None else self._outside(step.fold)[: step.rows]]
        return rows.ungrouped() if self._has_few_groups else rows

    @cached_property
    def _has_few_groups(self) -> bool:
        return len(np.unique(self.rows.units)) < MANY_GROUPS

    @cached_property
    def tested(self) -> list[Rows]:
        """[fold] the test rows of all folds up to and including it."""
        return [concatenate(self.tests[: fold + 1]) for fold in range(len(self.tests))]

    def parts(self, folds: int) -> Sequence[np.ndarray]:
        """The parts of `tested` over which σ is taken: the folds, or equal parts if fewer folds are run."""
        places = np.arange(len(self.tested[folds - 1]))
        if folds == FOLDS:
            return np.split(places, [len(rows) for rows in self.tested[:-1]])
        return np.array_split(places, min(FOLDS, len(places)))

    def _outside(self, fold: int) -> np.ndarray:
        return np.flatnonzero((self.folds != fold) & (self.folds != _AUDITED))


def cross_validated(rows: Rows, seed: int) -> SearchSplits:
    rows = _shuffled(rows, seed)
    if (timeline := Timeline.of(Parts.of(rows))) and (
        since := timeline.start_of_latest(1 / FOLDS)
    ) is not None:
        return _tested_on(rows, times_of(rows) >= since, seed)
    wanted = _rows_to_test(rows)
    audited = _fold_numbers(rows, _AUDIT_FOLDS, wanted / 2, derive_seed(seed, "audit")) == 0
    folds = np.full(len(rows), _AUDITED, np.int32)
    folds[~audited] = _fold_numbers(rows[~audited], FOLDS, wanted, seed)
    folds = _with_every_class_in_training(rows, folds)
    tests = [rows[folds == fold] for fold in range(FOLDS)]
    run = math.ceil(_ENOUGH_TESTED / len(tests[0]))
    return SearchSplits(rows, folds, tuple(tests[:run]), rows[folds == _AUDITED], seed)


def _tested_on(rows: Rows, latest: np.ndarray, seed: int) -> SearchSplits:
    """One fold, in which only the final fit learns from the `latest` rows."""
    splits = validated_on(rows[~latest], rows[latest], seed)
    return replace(splits, rows=rows, folds=np.where(latest, _AUDITED, _NO_FOLD).astype(np.int32))


def validated_on(rows: Rows, validation: Rows, seed: int) -> SearchSplits:
    """No row of `validation` is ever learned from."""
    validation = _shuffled(validation, seed)[: 5 * _rows_to_test(validation)]
    audited = _fold_numbers(validation, 4, math.inf, derive_seed(seed, "audit")) == 0
    folds = np.full(len(rows), _NO_FOLD, np.int32)
    return SearchSplits(_shuffled(rows, seed), folds, (validation[~audited],), validation[audited], seed)


def sample_of(shards: ShardFolder, seed: int, comm: Communicator) -> Rows:
    """On every rank: all rows, or as many as a search holds, drawn evenly from the shards."""
    size = sum(entry.size for entry in shards.manifest.entries)
    share = min(MOST_ROWS / max(sum(shards.sizes), 1), _MOST_BYTES / size)
    parts = parts_of(tied(shards, copies_in(shards, comm)), comm)
    return concatenate(
        parts.gather(lambda rows: rows[uniform_hashes(derive_seed(seed, "sample"), rows.ids) < share])
    )


def _with_every_class_in_training(rows: Rows, folds: np.ndarray) -> np.ndarray:
    """The first fold's model may become the winner's, so it must learn every class, if the units allow."""
    unseen = np.isin(folds, (0, _AUDITED))
    spared = np.isin(rows.units, units_to_spare(Parts.of(rows), lambda _: unseen)) & unseen
    no_fold_empties = set(folds[~spared].tolist()) == set(folds.tolist())
    return np.where(spared & no_fold_empties, _NO_FOLD, folds).astype(np.int32)


def _shuffled(rows: Rows, seed: int) -> Rows:
    return rows[np.argsort(uniform_hashes(derive_seed(seed, "order"), rows.ids), kind="stable")]


def _rows_to_test(rows: Rows) -> int:
    minority = len(rows) - np.bincount(rows.labels, minlength=1).max()
    return max(_MOST_TESTED, _MINORITY_TESTED * len(rows) // max(minority, 1))


def _fold_numbers(rows: Rows, fewest: int, most_rows: float, seed: int) -> np.ndarray:
    units = len(np.unique(rows.units))
    if units < fewest:
        raise UserError(
            f"Too little to tell recipes apart: a search needs {_AUDIT_FOLDS} rows, or as many groups where "
            "rows are grouped, in its data and in any validation file. Use `arbtree train`."
        )
    return fold_of_each(rows, int(min(max(fewest, len(rows) / most_rows), units, MAX_FOLDS)), seed)
