from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif
from sklearn.metrics import mutual_info_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale, scale

from arbtree import codec
from arbtree.learners.notation import parse_recipe
from tests.samples import any_rows, codes_of, measured_rows, noisy_rows, rows_of, with_extremes

TRANSFORMS = ["standardize(outliers=ignore)", "standardize(over=row)", "rescale(over=all)", "pca"]
TRANSFORMS += [
    "rescale(over=row, outliers=ignore)",
    "one_hot",
    "class_shares",
    "edit",
    "condense",
    "prototypes",
]
TRANSFORMS += ["discretize", "discretize(by=width)", "discretize(by=ssv)"]
TRANSFORMS += ["select(rank=mean_rank(f_score, correlation, mutual_information, ssv_score))"]


def transform(text):
    return parse_recipe(f"{text} | bayes").transform


def trained_on(text, rows):
    return transform(text).fit(rows, 0)[1]


def merits(text, rows):
    return transform(f"select(rank={text})").rank.merits(rows)


def of_numbers(numbers, labels=None):
    labels = np.zeros(len(numbers)) if labels is None else labels
    return replace(
        rows_of(np.ones(numbers.shape), labels, ordered=[True] * numbers.shape[1]), numbers=numbers
    )


NUMBERS = np.random.default_rng(0).normal(size=(200, 5)) * [1, 2, 4, 8, 16] + 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", TRANSFORMS)
@settings(max_examples=15)
@given(rows=any_rows(most=80).map(with_extremes))
def test_any_rows_map_one_by_one_into_the_space_that_the_fit_fixed(text, rows):
    mapping, trained = transform(text).fit(rows, 0)
    mapping = codec.decode(codec.encode(mapping))
    mapped, layout = mapping.apply(rows), mapping.check(rows.layout)
    assert mapped.layout == trained.layout == layout and set(trained.labels) == set(rows.labels)
    assert mapped.numbers.shape == (len(rows), sum(layout.ordered)) and len(mapping.apply(rows[:0])) == 0
    layout.check(mapped.packed)
    assert codec.encode(mapping.apply(rows[-1:])) == codec.encode(mapped[-1:])
    assert (
        transform(text).cost(rows.layout, len(rows)) >= 0 < transform(text).outcome(rows.layout, len(rows))[1]
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("standardize", scale(NUMBERS)),
        ("standardize(over=row)", scale(NUMBERS, axis=1)),
        ("standardize(over=all)", (NUMBERS - NUMBERS.mean()) / NUMBERS.std()),
        ("rescale", minmax_scale(NUMBERS)),
        ("rescale(low=-1, over=row)", minmax_scale(NUMBERS, (-1, 1), axis=1)),
    ],
)
def test_scaling_agrees_with_scikit_learn(text, expected):
    np.testing.assert_allclose(trained_on(text, of_numbers(NUMBERS)).numbers, expected, atol=1e-9)


def test_an_ignored_outlier_is_scaled_but_does_not_set_the_scale():
    rows = of_numbers(np.r_[0:11, 1000, np.nan, np.inf][:, None])
    np.testing.assert_allclose(trained_on("rescale(outliers=ignore)", rows).numbers, rows.numbers / 10)


@pytest.mark.parametrize("count", [4, 200])
def test_pca_agrees_with_scikit_learn(count):
    found = trained_on("pca", of_numbers(NUMBERS[:count])).numbers
    np.testing.assert_allclose(found, PCA(0.95).fit_transform(NUMBERS[:count]), atol=1e-3)


def test_rankings_agree_with_their_peers():
    rows = measured_rows(500)
    np.testing.assert_allclose(
        merits("f_score", rows)[5:] * (500 - 3) / 2, f_classif(rows.numbers, rows.labels)[0], rtol=1e-6
    )
    correlations = np.corrcoef(rows.numbers.T, rows.labels == np.arange(3)[:, None])[:2, 2:]
    np.testing.assert_allclose(merits("correlation", rows)[5:], np.abs(correlations).max(axis=1))
    by_chance = (4 - 1) * (3 - 1) / 2 / 500
    expected = [mutual_info_score(column, rows.labels) - by_chance for column in codes_of(rows).T[:4]]
    np.testing.assert_allclose(merits("mutual_information", rows)[:4], expected, atol=1e-6)


def test_the_ssv_score_counts_parted_pairs_less_split_classes():
    rows = rows_of([[1], [1], [1], [2], [2]], [0, 0, 1, 1, 1], ordered=[True])
    assert merits("ssv_score", rows) == [2 * (2 * 2) - 1]


@pytest.mark.parametrize(
    "ranking", ["f_score", "correlation", "ssv_score", "mean_rank(f_score, mutual_information)"]
)
def test_select_keeps_the_attributes_that_tell_the_class(ranking):
    rows = noisy_rows(600)
    kept = trained_on(f"select(rank={ranking}, keep=2)", rows)
    np.testing.assert_array_equal(codes_of(kept), codes_of(rows)[:, [0, 5]])
    np.testing.assert_array_equal(kept.numbers, rows.numbers[:, :1])


@pytest.mark.parametrize(
    ("by", "sizes"), [("frequency", [10, 10, 10]), ("width", [17, 7, 6]), ("ssv", [4, 21, 5])]
)
def test_discretize_cuts_where_its_rule_says(by, sizes):
    rows = of_numbers(np.arange(30.0)[:, None] ** 2, np.repeat([0, 1, 2], [4, 21, 5]))
    assert np.bincount(codes_of(trained_on(f"discretize(by={by}, bins=3)", rows))[:, 0]).tolist() == [
        0,
        *sizes,
    ]


def test_one_hot_gives_each_category_a_number():
    np.testing.assert_array_equal(
        trained_on("one_hot", rows_of([[1], [3], [0]], [0] * 3)).numbers, np.eye(3)[[1, 2, 0]]
    )


def test_class_shares_do_not_give_a_training_rows_own_class_away():
    rows = rows_of(np.arange(200)[:, None], np.arange(200) % 2)
    mapping, trained = transform("class_shares(smoothing=1)").fit(rows, 0)
    np.testing.assert_array_equal(trained.numbers, 0.5)
    np.testing.assert_array_equal(mapping.apply(rows).numbers[:, 0], np.where(rows.labels, 0.25, 0.75))


NOISY = of_numbers(NUMBERS, NUMBERS[:, 4] + 2 * NUMBERS[:, 2] > 9)


def test_edit_drops_the_rows_that_their_neighbours_outvote():
    agrees = KNeighborsClassifier(3).fit(NUMBERS, NOISY.labels).predict(None) == NOISY.labels
    assert sorted(trained_on("edit", NOISY).ids) == NOISY.ids[agrees].tolist() != NOISY.ids.tolist()


def test_the_condensed_rows_classify_all_rightly():
    kept = trained_on("condense", NOISY)
    assert (
        len(kept) < 100
        and KNeighborsClassifier(1).fit(kept.numbers, kept.labels).score(NUMBERS, NOISY.labels) == 1
    )


def test_prototypes_carry_the_weight_of_their_class():
    kept = trained_on("prototypes(share=0.1)", NOISY)
    assert 15 <= len(kept) <= 21 and (kept.class_weights() == NOISY.class_weights()).all()


def test_a_learner_behind_a_transform_stops_on_the_rows_that_are_held_out_for_it():
    rows, held_out = noisy_rows(1000), noisy_rows(300, seed=1)
    piped = parse_recipe("standardize | rescale | boost").fit(rows, 0, held_out)
    plain = parse_recipe("boost").fit(rows, 0, held_out)  # scaling changes no bin
    np.testing.assert_array_equal(piped.probabilities(rows), plain.probabilities(rows))
