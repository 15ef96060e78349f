import numpy as np

from arbtree.learners.neighbours.wpebls import Wpebls
from tests.samples import codes_of, noisy_rows, rows_of


def plain_distances(exemplars, labels, queries):
    distances = np.zeros((len(queries), len(exemplars)))
    for column, asked in zip(exemplars.T, queries.T, strict=True):
        shares = {
            code: np.bincount(labels[column == code], minlength=3) / (column == code).sum() for code in column
        }
        own, other = (np.array([shares[code] for code in codes]) for codes in (asked, column))
        distances += np.abs(own[:, None] - other).sum(axis=2) ** 2
    return distances


def test_weights_and_answers_are_those_of_the_plain_algorithm():
    learned, tested = (noisy_rows(count, seed=count) for count in (400, 90))
    rows, queries = (rows_of(codes_of(part)[:, :6], part.labels) for part in (learned, tested))
    rows = rows[np.unique(rows.packed, axis=0, return_index=True)[1][:390]]
    model = Wpebls().fit(rows, 0)
    codes = rows.layout.unpack(model.packed).T

    distances, used, right = plain_distances(codes, model.labels, codes), np.ones(390), np.ones(390)
    for row in range(1, 390):
        nearest = (distances[row] * used / right)[:row].argmin()
        used[nearest] += 1
        right[nearest] += model.labels[nearest] == model.labels[row]
    np.testing.assert_allclose(model.factors, used / right, rtol=1e-6)

    nearest = (plain_distances(codes, model.labels, codes_of(queries)) * used / right).argmin(axis=1)
    np.testing.assert_array_equal(model.classify(queries), model.labels[nearest])
