"""Section 5.4 of Chan and Stolfo: while a node's owner fits, its other ranks classify for the parent node.

They run the classifiers that are already finished, which are the children of the node's siblings. They take
on the owner's rows too, so that all ranks come to the parent equally far ahead.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows
from arbtree.data.seeds import uniform_hashes
from arbtree.learners.recipe import Model
from arbtree.tree.answers import AnswerCache
from arbtree.tree.union import UnionSet


@dataclass
class Lookahead:
    union: UnionSet  # of the node at work; all its ranks make each call
    models: Sequence[Model]
    seed: int  # by which the parent draws its rows. It classifies those with the lowest draws first
    cache: AnswerCache
    _done: float = 0.0  # models that have been run on all rows, and a share of the next
    _answers: list[tuple[int, np.ndarray, np.ndarray]] = field(default_factory=list)  # for the owner

    @contextmanager
    def during_fit(self, seconds: float) -> Iterator[Communicator]:
        """The group for a fit of about so many seconds. What its waiting members do takes as long."""
        comm, level = self.union.comm, self.union.node.level
        bands = list(self._bands(seconds * (comm.size - 1)))
        own = self.union.own_rows()
        parts = [self._within(own, low, high) for _, low, high in bands]
        owners = comm.broadcast(tuple(parts) if comm.is_leader else None)
        work = zip(bands, parts, owners, strict=True)

        def classify() -> None:
            with comm.trace.span("classify"):
                for (place, _, _), rows, others in work:
                    model = self.models[place]
                    if len(rows):
                        self.cache.add(model, rows.ids, model.probabilities(rows), level)
                    if len(share := others[comm.place - 1 :: comm.size - 1]):
                        self._answers.append((place, share.ids, model.probabilities(share)))

        yield replace(comm, while_waiting=classify)
        for answers in comm.gather(tuple(self._answers)):
            for place, ids, probabilities in answers:
                self.cache.add(self.models[place], ids, probabilities, level)
        self._answers.clear()

    def _bands(self, seconds: float) -> Iterator[tuple[int, float, float]]:
        """The next work of so many seconds: a model's place, and the bounds of its rows' draws."""
        while seconds > 0 and (place := int(self._done)) < len(self.models):
            whole = 1e-9 * self.models[place].cost(self.union.layout) * len(self.union)
            low = self._done - place
            yield place, low, (high := min(1.0, low + seconds / whole))
            self._done, seconds = place + high, seconds - (1 - low) * whole

    def _within(self, rows: Rows, low: float, high: float) -> Rows:
        drawn = uniform_hashes(self.seed, rows.ids)
        return rows[(low <= drawn) & (drawn < high)]
