"""A rank's memory of what slow classifiers said of its rows, so that none is run twice on a row."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from arbtree import codec
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model

_SLOW = 1000  # nanoseconds a row; a quicker answer is not worth its memory


@dataclass
class _Known:
    ids: np.ndarray  # rising
    probabilities: np.ndarray
    level: int  # of the last node that asked


@dataclass
class AnswerCache:
    """Models are known by their bytes, since each message makes a new copy of one."""

    _known: dict[bytes, _Known] = field(default_factory=dict)

    def recalling(self, model: Model, layout: FeatureLayout, level: int) -> Model:
        """The same classifier for a node at `level`. A vote's members keep their answers for the next two."""
        if model.cost(layout) < _SLOW:
            return model
        self._known = {key: known for key, known in self._known.items() if known.level >= level - 2}
        for member in model.members if isinstance(model, Mean) else [model]:
            none = _Known(np.empty(0, np.int64), np.empty((0, layout.classes), np.float32), level)
            self._known.setdefault(_key(member), none).level = level
        return self._wrapped(model)

    def _wrapped(self, model: Model) -> Model:
        known = self._known.get(_key(model))
        if isinstance(model, Mean):
            model = replace(model, members=tuple(map(self._wrapped, model.members)))
        return _Recalling(model, known) if known else model


def _key(model: Model) -> bytes:
    return hashlib.sha256(codec.encode(model)).digest()


@dataclass(frozen=True, eq=False)
class _Recalling(Model):
    model: Model
    known: _Known

    def probabilities(self, rows: Rows) -> np.ndarray:
        known = self.known
        if len(new := rows[~np.isin(rows.ids, known.ids)]):
            order = np.argsort(ids := np.r_[known.ids, new.ids], kind="stable")
            answers = np.concatenate([known.probabilities, self.model.probabilities(new)], dtype=np.float32)
            known.ids, known.probabilities = ids[order], answers[order]
        return known.probabilities[known.ids.searchsorted(rows.ids)]

    def check(self, layout: FeatureLayout) -> None:
        self.model.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return self.model.cost(layout)
