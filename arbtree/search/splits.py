"""How a search splits its rows: folds to train and test on, and among the tested rows those of the audit."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.codec import Flags, Ints, stored
from arbtree.data.parts import Parts
from arbtree.data.rows import MANY_GROUPS, Rows, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.splits.folds import MAX_FOLDS, fold_of_each
from arbtree.data.splits.holdout import units_to_spare
from arbtree.data.splits.timeline import Timeline, times_of
from arbtree.data.store import ShardFolder
from arbtree.errors import UserError
from arbtree.tree.filtered import copies_in, parts_of, tied

PARTS = 5  # of the tested rows, over which σ is taken
MOST_ROWS = 1_000_000  # in a search's memory; more are sampled
_MOST_BYTES = 256 << 20
_FEW_FOLDS, _MANY_FOLDS = 5, 10
_AUDIT_FOLDS = 7  # of which one is kept for the audit
_ENOUGH_WATCHED = 200  # rows; a fit that stopped on fewer would stop badly, and flatter itself
_ENOUGH_TESTED = 2000  # rows, beyond which further folds are not worth their time
_MOST_TESTED = 10_000  # rows, unless the classes are lopsided
_MINORITY_TESTED = 500
_SMALLEST_SAMPLE = 2000
_GROWTH = 4
_NO_FOLD = -1


@stored("step")
@dataclass(frozen=True)
class Step:
    """A fit for each of `folds`, on the first `rows` of those outside it. The refit has no fold."""

    folds: tuple[int, ...]
    rows: int
    repeat: int = 0  # of a refit, with another seed

    @property
    def fits(self) -> int:
        return len(self.folds) or 1


@stored("search splits")
@dataclass(frozen=True, eq=False)
class SearchSplits:
    rows: Rows  # shuffled, so that the first few are a sample
    folds: Ints  # [row]
    tests: tuple[Rows, ...]  # [fold], for the folds that trials are scored on
    audited: Flags  # [row of `tested`] whether no choice of the search may look at its answer
    is_watched: bool  # whether a fold's test rows stop its fit early
    seed: int

    @cached_property
    def steps(self) -> list[Step]:
        """Those of a full trial: growing samples, a fifth of the folds, another fifth, and the rest."""
        ends = sorted({math.ceil(len(self.tests) * fifths / 5) for fifths in (0, 1, 2, 5)})
        steps = [self.step(tuple(range(*span))) for span in itertools.pairwise(ends)]
        while (smaller := steps[0].rows // _GROWTH) >= _SMALLEST_SAMPLE:
            steps.insert(0, Step((0,), smaller))
        return steps

    def step(self, folds: tuple[int, ...]) -> Step:
        return Step(folds, max(int(np.count_nonzero(self.folds != fold)) for fold in folds))

    @property
    def refit(self) -> Step:
        return Step((), len(self.rows))

    @cached_property
    def fold_count(self) -> int:
        """How many folds may have a model, scored or not. It is 1 where the rows are not cross-validated."""
        return int(np.clip(self.folds.max() + 1, 1, _MANY_FOLDS))

    def places(self, fold: int | None, count: int) -> np.ndarray | slice:
        return slice(count) if fold is None else np.flatnonzero(self.folds != fold)[:count]

    def training(self, fold: int | None, count: int) -> Rows:
        rows = self.rows[self.places(fold, count)]
        return rows.ungrouped() if self._has_few_groups else rows

    def watched(self, fold: int | None) -> Rows | None:
        if fold is None or not self.is_watched:
            return None
        if fold >= len(self.tests):
            return self.rows[self.folds == fold]
        return self.tests[fold][~self.audited[sum(map(len, self.tests[:fold])) :][: len(self.tests[fold])]]

    @cached_property
    def _has_few_groups(self) -> bool:
        return len(np.unique(self.rows.units)) < MANY_GROUPS

    @cached_property
    def tested(self) -> Rows:
        """The rows that a trial answers, in the order of its answers."""
        return concatenate(self.tests)


def cross_validated(rows: Rows, seed: int) -> SearchSplits:
    rows, timeline = _shuffled(rows, seed), Timeline.of(Parts.of(rows))
    if timeline and (since := timeline.start_of_latest(1 / _FEW_FOLDS)) is not None:
        return _tested_on(rows, times_of(rows) >= since, seed)
    _require_units(rows, _AUDIT_FOLDS)
    is_watched = len(rows) >= _MANY_FOLDS * _ENOUGH_WATCHED
    count = _MANY_FOLDS if is_watched else _FEW_FOLDS
    count = max(count, min(len(rows) // _rows_to_test(rows), MAX_FOLDS))
    folds = _with_every_class_in_training(rows, fold_of_each(rows, count, seed).astype(np.int32))
    run = math.ceil(_ENOUGH_TESTED / np.count_nonzero(folds == 0))
    tests = tuple(rows[folds == fold] for fold in range(min(run, folds.max() + 1)))
    return SearchSplits(rows, folds, tests, _audited(tests, _AUDIT_FOLDS, seed), is_watched, seed)


def _tested_on(rows: Rows, latest: np.ndarray, seed: int) -> SearchSplits:
    """One fold, so that only the refit learns from the `latest` rows."""
    splits = validated_on(rows[~latest], rows[latest], seed)
    return replace(splits, rows=rows, folds=np.where(latest, 0, _NO_FOLD).astype(np.int32))


def validated_on(rows: Rows, validation: Rows, seed: int) -> SearchSplits:
    """No row of `validation` is ever learned from."""
    _require_units(validation, 4)
    tests = (_shuffled(validation, seed)[: 5 * _rows_to_test(validation)],)
    folds = np.full(len(rows), _NO_FOLD, np.int32)
    return SearchSplits(
        _shuffled(rows, seed), folds, tests, _audited(tests, 4, seed), len(tests[0]) >= _ENOUGH_WATCHED, seed
    )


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
    unseen = folds == 0
    spared = np.isin(rows.units, units_to_spare(Parts.of(rows), lambda _: unseen)) & unseen
    no_fold_empties = set(folds[~spared].tolist()) == set(folds.tolist())
    return np.where(spared & no_fold_empties, _NO_FOLD, folds).astype(np.int32)


def _shuffled(rows: Rows, seed: int) -> Rows:
    return rows[np.argsort(uniform_hashes(derive_seed(seed, "order"), rows.ids), kind="stable")]


def _rows_to_test(rows: Rows) -> int:
    minority = len(rows) - np.bincount(rows.labels, minlength=1).max()
    return max(_MOST_TESTED, _MINORITY_TESTED * len(rows) // max(minority, 1))


def _audited(tests: Sequence[Rows], one_in: int, seed: int) -> np.ndarray:
    """Whole units, but never all of the first fold, by which a trial is first judged."""
    audited = fold_of_each(concatenate(tests), one_in, derive_seed(seed, "audit")) == 0
    first = audited[: len(tests[0])]
    first &= ~first.all()
    return audited


def _require_units(rows: Rows, fewest: int) -> None:
    if len(np.unique(rows.units)) < fewest:
        raise UserError(
            f"Too little to tell recipes apart: a search needs {_AUDIT_FOLDS} rows, or as many groups where "
            "rows are grouped, in its data and in any validation file. Use `arbtree train`."
        )
