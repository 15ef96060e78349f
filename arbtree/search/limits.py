"""When a search stops, and what it knows of time."""

import math
import threading
import time
from dataclasses import dataclass, field

from arbtree.search.hands import LINGER

_GRACE_SHARE, _GRACE_SECONDS = 0.04, 0.5  # by which a fit that is under way may pass the budget


@dataclass(frozen=True)
class Budget:
    """With no budget, nothing that the search does depends on a clock."""

    budget: float = math.inf  # seconds
    trials: float = math.inf
    patience: float = math.inf  # trials in a row that bring no gain
    target: float | None = None  # a score that is good enough
    interrupted: threading.Event = field(default_factory=threading.Event)
    start: float = field(default_factory=time.monotonic)

    @property
    def timed(self) -> bool:
        return math.isfinite(self.budget)

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def left(self) -> float:
        return self.budget - self.elapsed()

    def share_spent(self, trials: int) -> float:
        return max(self.elapsed() / self.budget, trials / self.trials)

    def left_at_most(self) -> float:
        """For the final fit."""
        left = self.left() + _GRACE_SHARE * self.budget + _GRACE_SECONDS
        return min(left, LINGER) if self.interrupted.is_set() else left
