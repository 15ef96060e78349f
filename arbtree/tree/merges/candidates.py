"""Judging a node's candidates on held-out rows, with due regard to how few those may be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arbtree import metrics
from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows, concatenate
from arbtree.learners.ensembles.vote import Pool
from arbtree.learners.numerics.scores import best_sharpness, logs, softmax
from arbtree.learners.recipe import Model
from arbtree.tree.trained import Outline

_FEWEST = 30  # held-out rows that can judge anything
_NEGLIGIBLE = 0.003  # of the loss, for each halving of the time to predict
_CLEARLY = 2  # standard errors
_SHARPNESSES = (0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)


@dataclass(frozen=True)
class Candidate:
    name: str
    model: Model
    members: int = 1


class Judge:
    """A node's held-out rows. Each rank classifies its own, and all ranks make each call and agree."""

    def __init__(self, own: Rows, comm: Communicator, recalling: Callable[[Model], Model]) -> None:
        self.own, self._comm, self._recalling = own, comm, recalling
        bare = Rows(own.layout, own.packed[:, :0], own.binned().numbers, own.labels, own.weights, own.ids)
        rows = concatenate(comm.allreduce((bare,)))
        self._order = np.argsort(rows.ids)
        self.rows = rows[self._order]  # those of all ranks, without their attributes
        self._answers: dict[int, tuple[Model, np.ndarray]] = {}

    def probabilities(self, model: Model) -> np.ndarray:
        """[row, class], for `rows`."""
        if id(model) not in self._answers:
            own = np.empty((0, self.own.layout.classes), np.float32)
            with self._comm.trace.span("classify", is_shared=True):
                own = self._recalling(model).probabilities(self.own) if len(self.own) else own
            self._answers[id(model)] = model, np.concatenate(self._comm.allreduce((own,)))[self._order]
        return self._answers[id(model)][1]

    def least_loss(self, candidates: Sequence[Candidate]) -> Candidate:
        if len(self.rows) < _FEWEST or len(candidates) == 1:
            return candidates[0]
        return candidates[int(self._gaps(self._losses(candidates), 0)[0].argmin())]

    def best(self, candidates: Sequence[Candidate]) -> Candidate:
        """The first, unless others are clearly better, and then the best of those."""
        if len(self.rows) < _FEWEST or len(candidates) == 1:
            return candidates[0]
        return candidates[self._best(self._losses(candidates))]

    def cheapest_of_the_best(self, candidates: Sequence[Candidate]) -> Candidate:
        """The quickest to run among the best and those that are shown to fall short of it by a trifle."""
        if len(self.rows) < _FEWEST or len(candidates) == 1:
            return candidates[0]
        losses = self._losses(candidates)
        winner = self._best(losses)
        gaps, errors = self._gaps(losses, winner)
        costs = np.array([candidate.model.cost(self.rows.layout) for candidate in candidates])
        halvings = np.log2(costs[winner] / costs)
        bearable = _NEGLIGIBLE * halvings * np.average(losses[winner], weights=self.rows.weights)
        equals = np.r_[winner, np.flatnonzero(gaps + errors <= bearable)]
        return candidates[equals[costs[equals].argmin()]]

    def calibrated(self, pool: Pool) -> Pool:
        """Sharpened or softened to the least log loss (temperature scaling). Its answers stay as they are."""
        if len(self.rows) < _FEWEST:
            return pool
        scores = logs(self.probabilities(pool))
        sharpness = best_sharpness(_SHARPNESSES, lambda power: softmax(scores * np.float32(power)), self.rows)
        return replace(pool, weights=tuple(sharpness * weight for weight in pool.weights))

    def scored(self, outline: Outline, model: Model) -> Outline:
        if len(self.rows) == 0:
            return outline
        answers = self.rows.labels, self.probabilities(model), self.rows.weights
        # Rounded, because the last digits of NumPy's logarithm depend on the CPU.
        accuracy, loss = (round(metric(*answers), 5) for metric in (metrics.accuracy, metrics.log_loss))
        return replace(outline, held_out_accuracy=accuracy, held_out_log_loss=loss)

    def _losses(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """[candidate, row] squared errors, which follow accuracy closely; log losses if a class is rare."""
        is_rare = metrics.rare_classes(self.rows.class_weights()).any()
        loss = metrics.log_losses if is_rare else metrics.squared_errors
        return np.array(
            [loss(self.rows.labels, self.probabilities(each.model).astype(float)) for each in candidates]
        )

    def _gaps(self, losses: np.ndarray, reference: int) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's mean loss less the reference's, and the standard error of that."""
        shares, differences = self.rows.weights / self.rows.weights.sum(), losses - losses[reference]
        gaps = (differences * shares).sum(axis=1)
        spread = (((differences - gaps[:, None]) * shares) ** 2).sum(axis=1)
        return gaps, np.sqrt(spread + shares.min() ** 2)  # one more row might have gone against it

    def _best(self, losses: np.ndarray) -> int:
        gaps, errors = self._gaps(losses, 0)
        return int(np.where(gaps + _CLEARLY * errors < 0, gaps, 0).argmin())
