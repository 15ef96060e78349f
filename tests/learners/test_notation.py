import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arbtree.errors import UserError
from arbtree.learners import NAMED
from arbtree.learners.boost.recipe import Boost
from arbtree.learners.notation import parse_recipe


def test_a_recipe_prints_as_it_is_written_without_its_defaults():
    recipe = parse_recipe(" Boost( rounds=100,sampling=0.5, rate=0.05 )")
    assert recipe == Boost(rounds=100, rate=0.05)
    assert str(recipe) == "boost(rounds=100, rate=0.05)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bost", "Did you mean boost"),
        ("boost(trees=5)", "takes only these, by name: rounds"),
        ("boost(100)", "by name"),
        ("boost(leaves=1)", "leaves must be a whole number from 2 to 256"),
        ("boost(leaves=2.5)", "whole number"),
        ("boost(rate=-1)", "rate must be a number"),
        ("boost(sampling=None)", "sampling must be a number"),
        ("boost(rounds=5", "Cannot read"),
        ("boost(rounds=1+1)", "Cannot read"),
        ("print('run').upper()", "Cannot read"),
        ("3", "no classifier"),
        ("standardize", "Follow it with one"),
        ("cart | bayes", "Only a transform"),
        ("standardize | rescale", "ends in a classifier"),
        ("select(rank=cart) | cart", "takes a ranking"),
        ("vote(cart)", "two or more classifiers"),
        ("standardize | " * 30 + "cart", "nests at most"),
        ("cart(" * 30 + ")" * 30, "nests at most"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(text, message):
    with pytest.raises(UserError, match=message):
        parse_recipe(text)


def test_pipelines_and_committees_nest_and_print_as_they_are_written():
    text = 'rescale(low=-1) | select(keep=20) | vote(cart, standardize | bayes, ballot="hard")'
    assert str(parse_recipe(text)) == text
    assert parse_recipe("standardize | (rescale | cart)") == parse_recipe("(standardize | rescale) | cart")


def test_a_mix_takes_turns_behind_a_transform():
    assert str(parse_recipe("standardize | mix(knn, svm)").for_turn(1)) == "standardize | svm"


TOKENS = [*NAMED, *"(),=|-' ", "rounds", "k", "arbiter", "1", "0.5", "1e999", "None", "1if"]


@settings(max_examples=300)
@given(st.text() | st.lists(st.sampled_from(TOKENS), max_size=8).map("".join))
def test_any_text_is_refused_or_gives_a_recipe_that_reads_back_as_itself(text):
    try:
        recipe = parse_recipe(text)
    except UserError:
        return
    assert parse_recipe(str(recipe)) == recipe
