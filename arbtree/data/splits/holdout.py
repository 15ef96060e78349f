"""The one rule for holding rows out: the latest, or else whole units at random, and never most of a class."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from arbtree.data.parts import Parts
from arbtree.data.rows import Rows
from arbtree.data.seeds import uniform_hashes
from arbtree.data.splits.timeline import Timeline, times_of


def validation_share(rows: int) -> float:
    return 0.2 if rows < 5000 else 0.1 if rows < 2_000_000 else 0.05


@dataclass(frozen=True, eq=False)
class HoldOut:
    """Whether a row is held out depends on the data and the seed, and never on how the data is sharded."""

    seed: int
    share: float
    spared: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # units, though drawn
    since: float | None = None  # where rows have times, those from this one on are drawn

    @classmethod
    def of(cls, data: Parts, seed: int, share: float) -> "HoldOut":
        timeline = Timeline.of(data) if share else None
        drawn = cls(seed, share, since=timeline.start_of_latest(share) if timeline else None)
        return replace(drawn, spared=units_to_spare(data, drawn.holds))

    def holds(self, rows: Rows) -> np.ndarray:
        if self.since is None:
            drawn = uniform_hashes(self.seed, rows.units) < self.share
        else:
            drawn = times_of(rows) >= self.since
        return drawn & ~np.isin(rows.units, self.spared)


def units_to_spare(data: Parts, drawn: Callable[[Rows], np.ndarray]) -> np.ndarray:
    """The drawn units of each class that would lose most of its rows, as one with a single group would."""

    def surplus(rows: Rows) -> np.ndarray:
        return np.bincount(rows.labels, np.where(drawn(rows), 1.0, -1.0), rows.layout.classes)

    if not (at_risk := data.reduce(surplus) > 0).any():
        return np.empty(0, np.int64)
    return np.concatenate(data.gather(lambda rows: np.unique(rows.units[drawn(rows) & at_risk[rows.labels]])))
