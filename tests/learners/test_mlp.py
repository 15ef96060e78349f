import numpy as np
import pytest

import native_kernels as kernels
from arbtree.learners import mlp
from arbtree.learners.notation import parse_recipe
from tests.samples import noisy_rows, rows_of


def plain_shares(inputs, weights):
    """The network's definition, in float64."""
    dense = np.zeros((len(inputs.codes), len(weights.first) + 1))
    dense[:, : inputs.numbers.shape[1]] = inputs.numbers
    for row, bins in enumerate(inputs.codes + inputs.first_bin):
        for side in 0, 1:
            np.add.at(
                dense[row],
                inputs.places[bins].clip(0, len(weights.first) - 1) + side,
                inputs.levels[bins, side],
            )
    outputs = dense[:, :-1] * weights.gates
    for matrix, biases in zip([weights.first, *weights.hidden], weights.biases, strict=True):
        sums = outputs @ matrix + biases
        outputs = sums * (1 + sums / np.sqrt(sums**2 + 2)) / 2
    shares = np.exp(outputs @ weights.last.T + weights.priors)
    return shares / shares.sum(axis=1, keepdims=True)


def test_the_kernels_answers_and_gradients_are_those_of_the_definition():
    rng = np.random.default_rng(0)
    rows = rows_of(rng.integers(12, size=(70, 3)), rng.integers(3, size=70), ordered=[True, False, True])
    model = parse_recipe("mlp(layers=3, epochs=3)").fit(rows, 0)
    inputs, shapes, values = model.encoding.inputs(rows), model.shapes(rows.layout), model.values.copy()
    np.testing.assert_allclose(
        model.probabilities(rows), plain_shares(inputs, mlp._views(values, shapes)), atol=1e-5
    )

    gradients, means, squares, averages = np.zeros((4, len(values)), np.float32)
    optimiser = kernels.network.Optimiser(values, gradients, means, squares, averages, 0, 0.0, 1.0)
    ones, state = (
        np.ones(1 << 16, np.float32),
        (mlp._views(values, shapes), mlp._views(gradients, shapes), optimiser),
    )
    order, no_step = np.arange(70), np.zeros(1, np.float32)
    kernels.network.train_epoch(inputs, rows.labels.astype(int), ones, order, no_step, ones, 0, *state)

    def loss(moved):
        return -np.log(plain_shares(inputs, mlp._views(moved, shapes))[order, rows.labels]).sum()

    for places in mlp._views(np.arange(len(values)), shapes):
        step = np.zeros(len(values))
        step[places] = rng.normal(0, 1e-6, places.shape)
        assert 10 * means @ step == pytest.approx((loss(values + step) - loss(values - step)) / 2, rel=1e-2)


def test_it_learns_parity_which_no_linear_model_can():
    flags = np.random.default_rng(0).integers(2, size=(600, 3))
    rows = rows_of(1 + flags, flags.sum(axis=1) % 2)
    np.testing.assert_array_equal(parse_recipe("mlp").fit(rows, 0).classify(rows), rows.labels)


def test_validation_rows_stop_it_before_it_learns_the_noise():
    rows, watched, new = (noisy_rows(300, seed=seed, noise=0.5) for seed in range(3))
    recipe = parse_recipe("mlp(epochs=100, decay=0, dropout=0, units=64)")
    assert mlp._loss(recipe.fit(rows, 0, watched), new) < mlp._loss(recipe.fit(rows, 0), new) / 2
