"""A small neural network."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import Floats, Ints, stored
from arbtree.collective import ALONE, Group, all_rows, on_first_member
from arbtree.data.feature_layout import MISSING, FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import require
from arbtree.learners.checks import are_rising_places, bounded
from arbtree.learners.numerics.features import Features, likely_width
from arbtree.learners.numerics.scores import among_all_classes, logs, scores_of
from arbtree.learners.numerics.shuffle import random_order
from arbtree.learners.numerics.tiles import LANES, batches, by_batch
from arbtree.learners.recipe import SILENT, Model, Monitor, Recipe, parameter

if TYPE_CHECKING:
    from native_kernels.network import Inputs, Weights

_MOST_UNITS, _MOST_LAYERS, _MOST_KNOTS = 2048, 8, 255
_SOFT_LIMIT = 4  # deviations, which a standardised number nears and never passes
_WARM_UP = 0.1  # of the steps
_AVERAGED = 0.05  # of the steps
_PATIENCE = 0.3  # of the epochs


@stored("network inputs")
@dataclass(frozen=True, eq=False)
class Encoding:
    """A network's inputs: the features, then a piecewise-linear encoding of each number's rank."""

    features: Features
    knots: int  # the most for a number

    def count(self, layout: FeatureLayout) -> int:
        return self.features.width + int(self._knots(layout).sum())

    def inputs(self, rows: Rows) -> Inputs:
        layout, flagged = rows.layout, self.features.flagged
        numbers = np.concatenate([self._numbers(batch) for batch in batches(rows, len(layout.sizes))])
        first_bin, sizes, knots = layout.packing.first_bin[:-1], np.array(layout.sizes), self._knots(layout)
        codes = np.arange(layout.bins) - first_bin.repeat(sizes)
        ranks = (codes - 1) * (knots - 1).repeat(sizes) / np.maximum(sizes - 2, 1).repeat(sizes)
        places = (self.features.width + knots.cumsum() - knots).repeat(sizes) + ranks.astype(int)
        levels = np.c_[1 - ranks % 1, ranks % 1] * ((codes != MISSING) & (knots > 0).repeat(sizes))[:, None]
        places[flagged], levels[flagged] = numbers.shape[1] + np.arange(len(flagged)), (1, 0)
        own_codes = np.ascontiguousarray(layout.unpack(rows.packed).T)
        return kernels.network.Inputs(numbers, own_codes, first_bin.copy(), places, levels.astype(np.float32))

    def _numbers(self, rows: Rows) -> np.ndarray:
        numbers = self.features.numbers(rows)
        return np.ascontiguousarray(numbers / np.sqrt(1 + np.square(numbers / _SOFT_LIMIT)))

    def _knots(self, layout: FeatureLayout) -> np.ndarray:
        """[attribute]. A line through two values needs none."""
        knots = np.minimum(np.array(layout.sizes) - 1, self.knots) * layout.ordered
        return knots * (knots > 2)


@stored("network")
@dataclass(frozen=True, eq=False)
class Perceptron(Model):
    encoding: Encoding
    present: Ints  # the classes that training saw
    layers: int
    units: int
    values: Floats  # the kernels' Weights, end to end

    def probabilities(self, rows: Rows) -> np.ndarray:
        weights = _views(self.values, self.shapes(rows.layout))

        def score(batch: Rows) -> np.ndarray:
            return kernels.network.probabilities(self.encoding.inputs(batch), weights)

        shares = by_batch(score, rows, len(rows.layout.sizes))
        return among_all_classes(shares, self.present, rows.layout.classes)

    def shapes(self, layout: FeatureLayout) -> list[tuple[int, ...]]:
        inputs, classes, layers, units = (
            self.encoding.count(layout),
            len(self.present),
            self.layers,
            self.units,
        )
        matrices = (inputs, units), (layers - 1, units, units), (classes, units)
        return [*matrices, (layers, units), (classes,), (inputs,)]

    def check(self, layout: FeatureLayout) -> None:
        self.encoding.features.check(layout)
        fault = "a neural network is malformed"
        require(0 < self.layers <= _MOST_LAYERS and 0 <= self.encoding.knots <= _MOST_KNOTS, fault)
        require(0 < self.units <= _MOST_UNITS and self.units % LANES == 0, fault)
        require(len(self.present) and are_rising_places(self.present, layout.classes), fault)
        require(len(self.values) == sum(map(math.prod, self.shapes(layout))) and bounded(self.values), fault)

    def cost(self, layout: FeatureLayout) -> float:
        terms = 2 * len(layout.sizes) + (self.layers - 1) * self.units + 2 * len(self.present)
        return 20 * len(layout.sizes) + self.units * (0.04 * terms + 0.5 * self.layers)


def _views(values: np.ndarray, shapes: list[tuple[int, ...]]) -> Weights:
    parts = np.split(values, np.cumsum([*map(math.prod, shapes)])[:-1])
    return kernels.network.Weights(*map(np.reshape, parts, shapes))


@dataclass(frozen=True)
class Mlp(Recipe):
    """A multilayer perceptron on standardised numbers, their ranks, and a flag for each category."""

    name = "mlp"
    stops_early = True

    layers: int = parameter(2, "hidden layers", int, (1, _MOST_LAYERS), (1, 4))
    units: int = parameter(
        128, "in each, rounded to a multiple of 64", int, (LANES, _MOST_UNITS), (LANES, 256)
    )
    knots: int = parameter(
        8, "of a piecewise-linear function that it learns of each number", int, (0, _MOST_KNOTS), (0, 48)
    )
    epochs: int | None = parameter(None, "passes over the rows; by default set by effort", int, (1, 100_000))
    effort: float = parameter(
        1.0, "sets epochs to this times 200 over the fourth root of the rows", float, (1e-3, 1e3), (0.3, 6.0)
    )
    rate: float = parameter(0.02, "the highest learning rate", float, (1e-6, 0.1), (0.003, 0.05))
    decay: float = parameter(
        3.0, "how often weight decay alone would divide a weight by e", float, (0, 1000), (0.5, 20.0)
    )
    dropout: float = parameter(
        0.1, "the share of the units that a step leaves out", float, (0, 0.9), (0, 0.4)
    )

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> Perceptron:
        """Given `validation`, it keeps the epoch that does best there."""
        watched = rows[:0] if validation is None else all_rows(validation, group)
        return on_first_member(lambda rows: _Training(self, rows, seed).run(watched), rows, group)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        units, width = self.whole_units, len(layout.sizes) + 2 * bool(self.knots) * sum(layout.ordered)
        hidden = (self.layers - 1) * units + layout.classes
        inputs = likely_width(layout) + self.knots * sum(layout.ordered)
        row = 1.6e-10 * units * (width + hidden + 10 * self.layers)
        step = 1e-9 * units * (inputs + hidden)
        return 2e-3 + self.epochs_for(rows) * (5e-5 + rows * row + _steps(rows) * step)

    @property
    def whole_units(self) -> int:
        return round(self.units / LANES) * LANES

    def epochs_for(self, rows: int) -> int:
        return self.epochs or math.ceil(self.effort * 200 / math.sqrt(math.sqrt(rows or 1)))


def _steps(rows: int) -> int:
    """In an epoch."""
    return math.ceil(rows / min(max(math.isqrt(rows), 32), 256))


class _Training:
    def __init__(self, recipe: Mlp, rows: Rows, seed: int) -> None:
        self.recipe, self.rows, self.seed = recipe, rows, seed
        encoding = Encoding(Features.standardised(rows), recipe.knots)
        present = np.flatnonzero(rows.class_weights()).astype(np.int32)
        self.form = encoding, present, recipe.layers, recipe.whole_units
        self.shapes = Perceptron(*self.form, np.empty(0, np.float32)).shapes(rows.layout)
        self.inputs, self.labels = encoding.inputs(rows), present.searchsorted(rows.labels)
        self.amounts = (rows.weights / rows.weights.mean()).astype(np.float32)

    def run(self, validation: Rows) -> Perceptron:
        recipe, rates = self.recipe, self._rates()
        values, decayed = self._first_values(), sum(map(math.prod, self.shapes[:3]))
        gradients, means, squares = np.zeros((3, len(values)), np.float32)
        decay = min(recipe.decay / float(rates.sum(dtype=float)), 0.5 / recipe.rate)
        averages, averaging = values.copy(), min(1 / (_AVERAGED * rates.size), 1.0)
        optimiser = kernels.network.Optimiser(
            values, gradients, means, squares, averages, decayed, decay, averaging
        )
        state = _views(values, self.shapes), _views(gradients, self.shapes), optimiser
        kept, stride = self._dropout(rates.shape[1]), math.ceil(len(rates) / 20)
        best, least, best_epoch = Perceptron(*self.form, averages), math.inf, 0
        for epoch, own_rates in enumerate(rates):
            order = random_order(self.rows, seed := derive_seed(self.seed, "epoch", epoch))
            kernels.network.train_epoch(
                self.inputs, self.labels, self.amounts, order, own_rates, kept, seed, *state
            )
            if len(validation) and (len(rates) - 1 - epoch) % stride == 0:
                if (loss := _loss(model := Perceptron(*self.form, averages.copy()), validation)) < least:
                    best, least, best_epoch = model, loss, epoch
                elif epoch - best_epoch > _PATIENCE * len(rates):
                    break
        return best

    def _rates(self) -> np.ndarray:
        """[epoch, step] rising in a line, and then falling in one."""
        shape = self.recipe.epochs_for(len(self.rows)), _steps(len(self.rows))
        done = (np.arange(math.prod(shape)) + 0.5) / math.prod(shape)
        shares = np.minimum(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        return (self.recipe.rate * shares).astype(np.float32).reshape(shape)

    def _first_values(self) -> np.ndarray:
        """Each layer's sums start with a variance near 1. The knots and the last layer start flat."""
        draws = self._draws("weights", sum(map(math.prod, self.shapes)))
        weights = _views(values := (2 * draws - 1).astype(np.float32), self.shapes)
        encoding, present, _, units = self.form
        weights.first[:] *= math.sqrt(3 / len(self.rows.layout.sizes))
        weights.first[encoding.features.width :] = 0
        weights.hidden[:] *= math.sqrt(6 / units)
        weights.last[:], weights.gates[:] = 0, 1
        totals = self.rows.class_weights()[present]
        weights.priors[:] = logs(totals / totals.sum())[0]
        return values

    def _dropout(self, steps: int) -> np.ndarray:
        *_, layers, units = self.form
        draws = self._draws("dropout", 2 * layers * units * (len(self.rows) // steps + 1))
        return ((draws >= self.recipe.dropout) / (1 - self.recipe.dropout)).astype(np.float32)

    def _draws(self, purpose: str, count: int) -> np.ndarray:
        return uniform_hashes(derive_seed(self.seed, purpose), np.arange(count))


def _loss(model: Model, rows: Rows) -> float:
    own = model.probabilities(rows)[np.arange(len(rows)), rows.labels]
    return -(scores_of(own)[0] * rows.weights).sum()
