"""What `grow` keeps, so that a stopped job resumes: each finished node, and the rounds of a long fit."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from arbtree.cluster.communicator import Communicator
from arbtree.learners.recipe import Monitor, Saved

T = TypeVar("T")

_MOST_LOST = 0.03  # of a fit's rounds
_MOST_REPLAYED, _FEWEST_REPLAYED = (
    0.1,
    32,
)  # a share of the rounds, and rounds, that a member's own part lacks
_LEAST_SECONDS = 0.5  # between checkpoints


class CheckpointStore(Protocol):
    def load(self, name: str, kind: type, check: Callable[[Any], None]) -> Any: ...

    def save(self, name: str, value: object) -> None: ...


def restored(
    store: CheckpointStore, name: str, kind: type[T], check: Callable[[T], None], comm: Communicator
) -> T | None:
    """Called by all ranks, which get what the leader has."""
    return comm.broadcast(store.load(name, kind, check) if comm.is_leader else None)


@dataclass
class RoundCheckpoints(Monitor):
    """The leader keeps them. The members' own parts are large, and are kept less often."""

    store: CheckpointStore
    name: str
    comm: Communicator
    _rounds: int = 0  # at the last checkpoint
    _own_rounds: int = 0
    _time: float = field(default_factory=time.monotonic)

    def restore(self, kind: type[T], check: Callable[[T], None]) -> T | None:
        return restored(self.store, self.name, kind, check, self.comm)

    def restore_own(self, kind: type[T]) -> T | None:
        return self.store.load(f"{self.name} {self.comm.place}", kind, lambda _: None)

    def after_round(self, rounds: int, loss: float | None, checkpoint: Saved, own: Saved | None) -> None:
        """Own parts fall due by the rounds alone, so that the leader never lacks the rounds of one."""
        is_own_due = rounds - self._own_rounds >= max(_MOST_REPLAYED * rounds, _FEWEST_REPLAYED)
        self._own_rounds = rounds if is_own_due else self._own_rounds
        is_due = rounds * (1 - _MOST_LOST) >= self._rounds and time.monotonic() - self._time >= _LEAST_SECONDS
        if is_due or is_own_due:
            self._rounds, self._time = rounds, time.monotonic()
            if self.comm.is_leader:
                self.store.save(self.name, checkpoint())
        if is_own_due and own:
            self.store.save(f"{self.name} {self.comm.place}", own())
