"""A classifier's probabilities, made more or less sure and then weighed by what each decision gains."""

import re
from dataclasses import dataclass

import numpy as np

from arbtree.codec import FloatTable, stored
from arbtree.collective import ALONE, Group
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import UserError, require
from arbtree.learners.checks import are_shares
from arbtree.learners.ensembles.vote import Constant, Pool
from arbtree.learners.numerics.scores import FLOOR, scores_of, softmax
from arbtree.learners.recipe import SILENT, Ability, Model, Monitor, Recipe, parameter, slot

_NUMBER = r"\d{1,9}(\.\d+)?(e-\d\d?)?"


def sharpened(probabilities: np.ndarray, sharpness: float) -> np.ndarray:
    """Temperature scaling: each to the power of `sharpness`, and then all of a row's to a sum of 1."""
    return probabilities if sharpness == 1 else softmax(scores_of(probabilities) * np.float32(sharpness))


def weighed(probabilities: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each class's share of the expected gain. `gains` are [class], or [true class, predicted class]."""
    floored = probabilities + FLOOR
    if gains.ndim == 1:
        expected = floored * gains
    else:
        expected = sum(own[:, None] * row for own, row in zip(floored.T, gains, strict=True))
    return (expected / expected.sum(axis=1, keepdims=True)).astype(np.float32)


def spelled(gains: np.ndarray) -> str:
    rows = np.atleast_2d(gains / gains.max()).tolist()
    return "/".join(":".join(f"{gain:.3g}" for gain in row) for row in rows)


@stored("expected gain")
@dataclass(frozen=True, eq=False)
class ExpectedGain(Model):
    model: Model
    gains: FloatTable  # [true class, predicted class]

    def probabilities(self, rows: Rows) -> np.ndarray:
        return weighed(self.model.probabilities(rows), self.gains)

    def check(self, layout: FeatureLayout) -> None:
        is_sound = self.gains.shape == (layout.classes,) * 2 and are_shares(self.gains)
        require(is_sound and self.gains.max() == 1, "a table of gains is malformed")
        self.model.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return self.model.cost(layout) + self.gains.size


@dataclass(frozen=True)
class Adjust(Recipe):
    """Sharpens and reweighs a classifier's probabilities, as in adjust(learner=boost, gains="1:4")."""

    name = "adjust"

    learner: Recipe = slot(None, "the classifier", Recipe)
    sharpness: float = parameter(1.0, "the power to which its probabilities are raised", float, (0.01, 100))
    gains: str = ""  # of being right on each class; or a row for each true class, with / between the rows

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learner is None:
            raise UserError("adjust needs a learner, as in adjust(learner=boost, sharpness=1.2).")
        is_written = isinstance(self.gains, str) and re.fullmatch(f"({_NUMBER}([:/]{_NUMBER})*)?", self.gains)
        if not is_written or (self.gains and not any(map(any, self._rows_of_gains()))):
            raise UserError('In adjust, gains must give each class a number, not all 0, as in gains="1:4".')

    @property
    def abilities(self) -> Ability:  # type: ignore[override]
        return self.learner.abilities

    @property
    def comfortable_rows(self) -> int:  # type: ignore[override]
        return self.learner.comfortable_rows

    @property
    def reads_numbers(self) -> bool:  # type: ignore[override]
        return self.learner.reads_numbers

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> Model:
        self._gains(rows.layout.classes)  # which may refuse, and had better do so at once
        return self.applied(self.learner.fit(rows, seed, validation, group, monitor), rows.layout.classes)

    def applied(self, model: Model, classes: int) -> Model:
        gains, sharpness = self._gains(classes), float(self.sharpness)
        if gains is not None and gains.ndim == 1:
            return Pool((model, Constant(gains / gains.sum())), (sharpness, 1.0))
        model = model if sharpness == 1 else Pool((model,), (sharpness,))
        return model if gains is None else ExpectedGain(model, gains)

    def answers(self, probabilities: np.ndarray) -> np.ndarray:
        """Those of the `applied` model, given the learner's."""
        gains, sharp = self._gains(probabilities.shape[1]), sharpened(probabilities, self.sharpness)
        return sharp if gains is None else weighed(sharp, gains)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return self.learner.cost(layout, rows)

    def _rows_of_gains(self) -> list[list[float]]:
        return [[*map(float, row.split(":"))] for row in self.gains.split("/")]

    def _gains(self, classes: int) -> np.ndarray | None:
        if not self.gains:
            return None
        rows = self._rows_of_gains()
        if len(rows) not in (1, classes) or {*map(len, rows)} != {classes}:
            raise UserError(f"In adjust, gains must have a number for each of the {classes} classes.")
        gains = np.array(rows if rows[1:] else rows[0])
        return (gains / gains.max()).astype(np.float32)
