import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree import codec
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import DamagedError, UserError
from arbtree.learners.notation import parse_recipe
from arbtree.learners.transforms.composition import Composed
from arbtree.splicing.windows import site_schema


def rows_of(sequences, labels=None):
    schema = site_schema(len(sequences[0]))
    packed, numbers = schema.encode([np.array([list(text.encode()) for text in sequences], np.uint8)])
    labels = np.array(labels or [0] * len(packed), np.int32)
    return Rows(schema.layout, packed, numbers, labels, np.ones(len(packed)), np.arange(len(packed)))


@given(st.lists(st.text("ACGT", min_size=20, max_size=20), min_size=1, max_size=5), st.integers(1, 3))
def test_it_keeps_the_middle_and_counts_each_halfs_words(sequences, k):
    image = Composed(k, 4).apply(rows_of(sequences))
    words = list(map("".join, itertools.product("ACGT", repeat=k)))
    for text, codes, numbers in zip(
        sequences, image.layout.unpack(image.packed).T, image.numbers, strict=True
    ):
        counts = [
            sum(half.startswith(word, at) for at in range(10))
            for half in (text[:10], text[10:])
            for word in words
        ]
        assert codes[:4].tolist() == ["NACGT".index(base) for base in text[8:12]]
        assert numbers.tolist() == (codes[4:] - 1).tolist() == counts


def test_unknown_bases_count_like_the_known_ones_of_their_window():
    image = Composed(1, 0).apply(rows_of(["NNNNAACG", "AANNCCCC", "NNNNNNNN"]))
    assert image.numbers.tolist() == [[2, 1, 1, 0, 2, 1, 1, 0], [3, 1, 0, 0, 0, 4, 0, 0], [0] * 8]


@pytest.mark.parametrize("rest", ["boost", "standardize | select(keep=6) | bayes"])
def test_it_finds_a_word_that_has_no_fixed_place(rest):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 3000).tolist()
    sequences = []
    for label, place in zip(labels, rng.integers(0, 14, len(labels)), strict=True):
        bases = "".join(rng.choice(list("ACGT"), 34))
        sequences.append(bases[:place] + ("CGCGCG" if label else "CCCGGG") + bases[place:])
    rows = rows_of(sequences, labels)
    model = parse_recipe(f"composition(keep=0) | {rest}").fit(rows[:2500], 0)
    assert (model.probabilities(rows[2500:]).argmax(axis=1) == rows.labels[2500:]).mean() > 0.95


@pytest.mark.parametrize(
    "rest",
    [
        "standardize(outliers=ignore) | knn",
        "rescale(over=row, outliers=ignore) | linear",
        "rescale(over=all) | fsm",
        "select(rank=correlation) | pca | svm",
        "discretize(by=width) | bayes",
        "one_hot | discretize | bayes",
    ],
)
def test_later_steps_take_its_counts_as_any_other_numbers(rest):
    bases = np.random.default_rng(0).choice(list("ACGT"), (60, 40))
    image = Composed(2, 4).apply(rows_of(list(map("".join, bases)), [0, 1] * 30))
    sent, doubles = codec.decode(codec.encode(image)), replace(image, numbers=image.numbers.astype(float))
    found, expected = (parse_recipe(rest).fit(rows, 0).probabilities(rows) for rows in (sent, doubles))
    np.testing.assert_array_equal(found, expected)


def test_rows_that_are_no_bases_are_refused():
    layout = FeatureLayout((5, 9), (False, False), 2)
    with pytest.raises(UserError, match="one column of bases"):
        parse_recipe("composition | bayes").fit(
            Rows.unlabelled(layout, np.zeros((1, 1), np.uint8), np.arange(1)), 0
        )
    with pytest.raises(DamagedError):
        Composed(3, 60).check(layout)
