"""A rank's memory of what slow classifiers said of its rows, so that none is run twice on a row."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from arbtree import codec
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.ensembles.arbitration import Arbitration
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model

_SLOW = 1000  # nanoseconds a row; a quicker answer is not worth its memory


@dataclass
class _Known:
    ids: np.ndarray  # rising
    probabilities: np.ndarray
    level: int  # of the last node that asked

    def add(self, ids: np.ndarray, probabilities: np.ndarray) -> None:
        order = np.argsort(ids := np.r_[self.ids, ids], kind="stable")
        answers = np.concatenate([self.probabilities, probabilities], dtype=np.float32)
        self.ids, self.probabilities = ids[order], answers[order]


@dataclass
class AnswerCache:
    """Models are known by their bytes, since each message makes a new copy of one."""

    _known: dict[bytes, _Known] = field(default_factory=dict)

    def recalling(self, model: Model, layout: FeatureLayout, level: int) -> Model:
        """The same classifier for a node at `level`. It, or a vote's members, remember for two more."""
        if not is_slow(model, layout):
            return model
        self._known = {key: known for key, known in self._known.items() if known.level >= level - 2}
        for member in model.members if isinstance(model, Mean) else [model]:
            self._entry(member, layout.classes, level)
        return self._wrapped(model)

    def add(self, model: Model, ids: np.ndarray, probabilities: np.ndarray, level: int) -> None:
        """Answers that another rank has worked out."""
        self._entry(model, probabilities.shape[1], level).add(ids, probabilities)

    def _entry(self, model: Model, classes: int, level: int) -> _Known:
        none = _Known(np.empty(0, np.int64), np.empty((0, classes), np.float32), level)
        known = self._known.setdefault(_key(model), none)
        known.level = level
        return known

    def _wrapped(self, model: Model, depth: int = 3) -> Model:
        """Answers are kept of the last levels only, and those lie near the top of a model."""
        known = self._known.get(_key(model))
        model = _with_members(model, lambda member: self._wrapped(member, depth - 1)) if depth else model
        return _Recalling(model, known) if known else model


def is_slow(model: Model, layout: FeatureLayout) -> bool:
    return model.cost(layout) >= _SLOW


def _with_members(model: Model, change: Callable[[Model], Model]) -> Model:
    match model:
        case Mean(members):
            return replace(model, members=tuple(map(change, members)))
        case Arbitration(children):
            return replace(model, children=tuple(map(change, children)))
    return model


def _key(model: Model) -> bytes:
    return hashlib.sha256(codec.encode(model)).digest()


@dataclass(frozen=True, eq=False)
class _Recalling(Model):
    model: Model
    known: _Known

    def probabilities(self, rows: Rows) -> np.ndarray:
        known = self.known
        if len(new := rows[~np.isin(rows.ids, known.ids)]):
            known.add(new.ids, self.model.probabilities(new))
        return known.probabilities[known.ids.searchsorted(rows.ids)]

    def check(self, layout: FeatureLayout) -> None:
        self.model.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return self.model.cost(layout)
