"""Judging a node's candidates on held-out rows, with due regard to how few those may be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from arbtree import metrics
from arbtree.data.rows import Rows
from arbtree.learners.ensembles.vote import Pool
from arbtree.learners.numerics.scores import best_sharpness, softmax
from arbtree.learners.recipe import Model
from arbtree.tree.merges.rule import Subtree

_FEWEST = 30  # held-out rows that can judge anything
_NEGLIGIBLE = 0.003  # of the loss, for each halving of the time to predict
_CLEARLY = 2  # standard errors
_SHARPNESSES = (0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0)


@dataclass(frozen=True)
class Candidate:
    name: str
    model: Model
    members: int


def best(candidates: Sequence[Candidate], held_out: Rows) -> Candidate:
    """The first, unless others are clearly better, and then the best of those."""
    if len(held_out) < _FEWEST:
        return candidates[0]
    return candidates[_best(_losses(candidates, held_out), held_out)]


def cheapest_of_the_best(candidates: Sequence[Candidate], held_out: Rows) -> Candidate:
    """The quickest to run among the best and those that are shown to fall short of it by a trifle at most."""
    if len(held_out) < _FEWEST:
        return candidates[0]
    losses = _losses(candidates, held_out)
    winner = _best(losses, held_out)
    gaps, doubts = _gaps(losses, winner, held_out)
    costs = np.array([candidate.model.cost(held_out.layout) for candidate in candidates])
    halvings = np.log2(costs[winner] / costs)
    bearable = _NEGLIGIBLE * halvings * np.average(losses[winner], weights=held_out.weights)
    equals = np.r_[winner, np.flatnonzero(gaps + doubts <= bearable)]
    return candidates[equals[costs[equals].argmin()]]


def calibrated(pool: Pool, held_out: Rows) -> Pool:
    """Sharpened or softened to the least log loss. Its answers stay as they are."""
    if len(held_out) < _FEWEST:
        return pool
    scores = pool.scores(held_out)
    sharpness = best_sharpness(_SHARPNESSES, lambda power: softmax(scores * np.float32(power)), held_out)
    return replace(pool, weights=tuple(sharpness * weight for weight in pool.weights))


def scored(subtree: Subtree, held_out: Rows) -> Subtree:
    if len(held_out) == 0:
        return subtree
    answers = held_out.labels, subtree.model.probabilities(held_out), held_out.weights
    # Rounded, because the last digits of NumPy's logarithm depend on the CPU.
    accuracy, loss = (round(metric(*answers), 5) for metric in (metrics.accuracy, metrics.log_loss))
    outline = replace(subtree.outline, held_out_accuracy=accuracy, held_out_log_loss=loss)
    return replace(subtree, outline=outline)


def _losses(candidates: Sequence[Candidate], rows: Rows) -> np.ndarray:
    """[candidate, row] squared errors, which follow accuracy closely; log losses where a class is rare."""
    loss = metrics.log_losses if metrics.rare_classes(rows.class_weights()).any() else metrics.squared_errors
    return np.array([loss(rows.labels, each.model.probabilities(rows).astype(float)) for each in candidates])


def _gaps(losses: np.ndarray, reference: int, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's mean loss less the reference's, and the standard error of that."""
    shares, differences = rows.weights / rows.weights.sum(), losses - losses[reference]
    gaps = (differences * shares).sum(axis=1)
    spread = (((differences - gaps[:, None]) * shares) ** 2).sum(axis=1)
    return gaps, np.sqrt(spread + shares.min() ** 2)  # one more row might have gone against it


def _best(losses: np.ndarray, rows: Rows) -> int:
    gaps, doubts = _gaps(losses, 0, rows)
    return int(np.where(gaps + _CLEARLY * doubts < 0, gaps, 0).argmin())
