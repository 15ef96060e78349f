"""A multilayer perceptron: its answers, and its training by AdamW (Loshchilov and Hutter).

Every hidden layer has the same number of units, a multiple of LANES. Units lie across the lanes, so each sum
is taken in one fixed order, whatever the CPU and the other rows of a batch.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.runtime.elementary import exp
from native_kernels.runtime.hashing import mix
from native_kernels.runtime.jit import allocating, inner, kernel
from native_kernels.runtime.lanes import every, lane_sum, load, store
from native_kernels.runtime.simd import LANES

_RUN = 32  # terms of a product whose factors stay in the first cache
_ROWS_AT_ONCE = 64
_HALF, _ONE, _BEND = np.float32(0.5), np.float32(1), np.float32(2)
_BETA_1, _BETA_2, _EPSILON = np.float32(0.9), np.float32(0.98), np.float32(1e-8)
_TINY = np.float32(1e-15)  # keeps Adam's moments clear of the slow subnormals


class Inputs(NamedTuple):
    """A row feeds the first layer its numbers, and for each attribute's bin up to two adjacent inputs."""

    numbers: np.ndarray  # float32 [row, number], which are the first inputs
    codes: np.ndarray  # [row, attribute]
    first_bin: np.ndarray  # [attribute]
    places: np.ndarray  # [bin] the first of its inputs
    levels: np.ndarray  # float32 [bin, 2] what it gives each


class Weights(NamedTuple):
    first: np.ndarray  # [input, unit]
    hidden: np.ndarray  # [layer - 1, unit below, unit]
    last: np.ndarray  # [class, unit]
    biases: np.ndarray  # [layer, unit]
    priors: np.ndarray  # [class] the last layer's biases
    gates: np.ndarray  # [input] a factor on it, which lets training turn a useless one off quickly


class Optimiser(NamedTuple):
    """Its arrays are flat, and the Weights are views of the first two."""

    values: np.ndarray
    gradients: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    averages: np.ndarray  # of the values over the latest steps (Polyak)
    decayed: int  # how many values, from the first, are subject to weight decay
    decay: float
    averaging: float  # the latest step's share in the averages


class _Batch(NamedTuple):
    places: np.ndarray  # [row, term] the inputs that are not 0
    levels: np.ndarray  # [row, term]
    terms: np.ndarray  # [row] how many there are
    outputs: np.ndarray  # [layer, row, unit]
    slopes: np.ndarray  # [layer, row, unit] of the activation, and on the way back of the loss
    shares: np.ndarray  # [row, class]


@allocating
def _new_batch(inputs: Inputs, weights: Weights, rows: int) -> _Batch:
    terms, (layers, units) = inputs.numbers.shape[1] + 2 * inputs.codes.shape[1], weights.biases.shape
    return _Batch(
        np.empty((rows, terms), np.int32),
        np.empty((rows, terms), np.float32),
        np.empty(rows, np.int32),
        np.empty((layers, rows, units), np.float32),
        np.empty((layers, rows, units), np.float32),
        np.empty((rows, len(weights.priors)), np.float32),
    )


@kernel
def probabilities(inputs: Inputs, weights: Weights) -> np.ndarray:
    """[row, class]."""
    shares = np.empty((len(inputs.codes), len(weights.priors)), np.float32)
    batch, order = _new_batch(inputs, weights, _ROWS_AT_ONCE), np.arange(len(shares))
    all_kept = np.ones(batch.outputs.size, np.float32)
    for start in range(0, len(shares), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        _forward(inputs, rows, weights, all_kept, batch)
        for row in range(len(rows)):
            for label in range(shares.shape[1]):
                shares[start + row, label] = batch.shares[row, label]
    return shares


@kernel
def train_epoch(
    inputs: Inputs,
    labels: np.ndarray,
    amounts: np.ndarray,
    order: np.ndarray,
    rates: np.ndarray,
    kept: np.ndarray,
    seed: int,
    weights: Weights,
    gradients: Weights,
    optimiser: Optimiser,
) -> None:
    """A step for each of `rates`, on an equal part of `order`.

    `kept` holds dropout's factors. Each step takes a run of them from a random place in the first half.
    """
    batch = _new_batch(inputs, weights, len(order) // len(rates) + 1)
    for step in range(len(rates)):
        rows = order[step * len(order) // len(rates) : (step + 1) * len(order) // len(rates)]
        offset = np.int64(mix(seed, step) >> np.uint64(1)) % (len(kept) // 2)
        _forward(inputs, rows, weights, kept[offset:], batch)
        for row in range(len(rows)):
            batch.shares[row, labels[rows[row]]] -= _ONE
            for label in range(batch.shares.shape[1]):
                batch.shares[row, label] *= amounts[rows[row]]
        _backward(len(rows), weights, batch, gradients)
        _update(optimiser, rates[step])


@inner
def _forward(inputs: Inputs, rows: np.ndarray, weights: Weights, kept: np.ndarray, batch: _Batch) -> None:
    layers, units = weights.biases.shape
    blocks = units // LANES
    for layer in range(layers):
        sums = batch.outputs[layer]
        for row in range(len(rows)):
            for block in range(blocks):
                store(sums, row * blocks + block, load(weights.biases, layer * blocks + block))
        if layer:
            _add_product(batch.outputs[layer - 1], weights.hidden[layer - 1], sums, len(rows), units)
        else:
            _read(inputs, rows, batch)
            _add_inputs(len(rows), weights, batch)
        _activate(sums, batch.slopes[layer], kept[layer * sums.size :], len(rows))
    for row in range(len(rows)):
        for label in range(len(weights.priors)):
            total = every(0)
            for block in range(blocks):
                total += load(batch.outputs[layers - 1, row], block) * load(weights.last[label], block)
            batch.shares[row, label] = lane_sum(total) + weights.priors[label]
        _softmax(batch.shares[row])


@inner
def _read(inputs: Inputs, rows: np.ndarray, batch: _Batch) -> None:
    for row in range(len(rows)):
        places, levels, terms = batch.places[row], batch.levels[row], inputs.numbers.shape[1]
        for number in range(terms):
            places[number], levels[number] = number, inputs.numbers[rows[row], number]
        for attribute in range(inputs.codes.shape[1]):
            own = inputs.first_bin[attribute] + inputs.codes[rows[row], attribute]
            for side in range(2):
                places[terms], levels[terms] = inputs.places[own] + side, inputs.levels[own, side]
                terms += inputs.levels[own, side] != 0
        batch.terms[row] = terms


@inner
def _add_inputs(rows: int, weights: Weights, batch: _Batch) -> None:
    blocks = weights.first.shape[1] // LANES
    for block in range(blocks):
        for row in range(rows):
            total = load(batch.outputs, row * blocks + block)
            for term in range(batch.terms[row]):
                place = batch.places[row, term]
                level = batch.levels[row, term] * weights.gates[place]
                total += load(weights.first, place * blocks + block) * every(level)
            store(batch.outputs, row * blocks + block, total)


@inner
def _add_product(left: np.ndarray, right: np.ndarray, sums: np.ndarray, rows: int, terms: int) -> None:
    """`sums[:rows] += left[:rows, :terms] @ right[:terms]`."""
    blocks = right.shape[1] // LANES
    for block in range(blocks):
        for start in range(0, terms, _RUN):
            for row in range(rows):
                total = load(sums, row * blocks + block)
                for term in range(start, min(start + _RUN, terms)):
                    total += load(right, term * blocks + block) * every(left[row, np.uint64(term)])
                store(sums, row * blocks + block, total)


@inner
def _activate(sums: np.ndarray, slopes: np.ndarray, kept: np.ndarray, rows: int) -> None:
    """`x` times a sigmoid of `x`, much as GELU. This sigmoid needs only a root, which CPUs round alike."""
    for row in range(rows):
        own, own_slopes, own_kept = sums[row], slopes[row], kept[row * sums.shape[1] :]
        for unit in range(len(own)):
            x, factor = own[unit], own_kept[unit] * _HALF
            sine = x / np.sqrt(x * x + _BEND)
            own[unit] = factor * x * (_ONE + sine)
            own_slopes[unit] = factor * (_ONE + sine * (_ONE + _ONE - sine * sine))


@inner
def _softmax(scores: np.ndarray) -> None:
    top, total = scores[0], np.float32(0)
    for score in scores:
        top = max(top, score)
    for label in range(len(scores)):
        scores[label] = exp(scores[label] - top)
    for share in scores:
        total += share
    for label in range(len(scores)):
        scores[label] /= total


@allocating
def _backward(rows: int, weights: Weights, batch: _Batch, gradients: Weights) -> None:
    """Adds to `gradients`, given in `batch.shares` those of the scores."""
    layers, units = weights.biases.shape
    above, outward, blocks = batch.shares, weights.last, units // LANES
    _add_product(above.T, batch.outputs[layers - 1], gradients.last, len(outward), rows)
    for row in range(rows):
        for label in range(len(outward)):
            gradients.priors[label] += above[row, label]
    for layer in range(layers - 1, -1, -1):
        own, sums = batch.slopes[layer], np.zeros((rows, units), np.float32)
        _add_product(above, outward, sums, rows, len(outward))
        for at in range(rows * blocks):
            store(own, at, load(own, at) * load(sums, at))
            bias = layer * blocks + at % blocks
            store(gradients.biases, bias, load(gradients.biases, bias) + load(own, at))
        if layer:
            _add_product(batch.outputs[layer - 1].T, own, gradients.hidden[layer - 1], units, rows)
            above, outward = own, _transposed(weights.hidden[layer - 1])
    _add_input_gradients(rows, weights, batch, gradients)


@allocating
def _transposed(square: np.ndarray) -> np.ndarray:
    turned = np.empty_like(square)
    for start in range(0, len(square), 16):
        for column in range(len(square)):
            for step in range(16):
                turned[column, np.uint64(start + step)] = square[np.uint64(start + step), column]
    return turned


@inner
def _add_input_gradients(rows: int, weights: Weights, batch: _Batch, gradients: Weights) -> None:
    blocks = weights.first.shape[1] // LANES
    for block in range(blocks):
        for row in range(rows):
            slope = load(batch.slopes, row * blocks + block)
            for term in range(batch.terms[row]):
                at = batch.places[row, term] * blocks + block
                store(gradients.first, at, load(gradients.first, at) + slope * every(batch.levels[row, term]))
    for place in range(len(weights.first)):
        total = every(0)
        for at in range(place * blocks, (place + 1) * blocks):
            total += load(gradients.first, at) * load(weights.first, at)
            store(gradients.first, at, load(gradients.first, at) * every(weights.gates[place]))
        gradients.gates[place] += lane_sum(total)


@inner
def _update(optimiser: Optimiser, rate: float) -> None:
    """It leaves the gradients at 0. The rate's warm-up stands in for Adam's correction of bias."""
    values, gradients, means, squares, averages, decayed, decay, averaging = optimiser
    shrink, share = np.float32(1 - rate * decay), np.float32(averaging)
    for at in range(decayed):
        values[at] *= shrink
    for at in range(len(values)):
        gradient = gradients[at] + _TINY
        gradients[at] = 0
        means[at] = _BETA_1 * means[at] + (_ONE - _BETA_1) * gradient
        squares[at] = _BETA_2 * squares[at] + (_ONE - _BETA_2) * gradient * gradient
    for at in range(len(values)):
        values[at] -= rate * means[at] / (np.sqrt(squares[at]) + _EPSILON)
        averages[at] += share * (values[at] - averages[at])
