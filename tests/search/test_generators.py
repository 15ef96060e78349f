from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.search.generators import generators_for, standard_generators
from arbtree.search.knowledge import Knowledge, RunningMean, load
from arbtree.search.schemes import Scheme, abstracted, head, is_harmless, mutated, parts
from arbtree.search.splits import cross_validated
from tests.samples import noisy_rows

PROFILE = "under 1000 rows, categories, narrow, many classes"


@pytest.fixture
def splits():
    return cross_validated(noisy_rows(50), 0)


@given(st.integers())
def test_mutation_changes_only_free_parameters_and_the_result_reads_back(seed):
    recipe = start = parse_recipe("select(keep=3) | vote(boost, bayes)")
    random = Random(seed)
    for _ in range(30):
        recipe = mutated(recipe, {"keep"}, random)
    assert recipe != start and recipe.transform.keep == 3
    assert [part.name for part in parts(recipe)] == [part.name for part in parts(start)]
    assert parse_recipe(str(recipe)) == recipe


def test_a_hole_takes_a_whole_recipe_from_another_scheme():
    inner = parse_recipe("standardize | bayes")
    assert str(Scheme("vote(?classifier, cart)").filled(lambda _: inner)) == "vote(standardize | bayes, cart)"


@pytest.mark.parametrize("text", ["?learner", "?transform", "?classifier | bayes", "select(rank=?) | id3"])
def test_a_scheme_with_a_wrong_hole_is_refused(text):
    with pytest.raises(UserError):
        Scheme(text)


def test_generators_keep_to_the_users_scheme(splits):
    for generator in generators_for(
        [Scheme("select(rank=?ranking, keep=2) | ?classifier")], Knowledge(), splits
    ):
        for trial in generator.candidates([]):
            assert trial.recipe.transform.keep == 2 and trial.recipe.learner.name == generator.name


def test_a_winner_is_abstracted_to_its_transforms():
    assert (
        abstracted(parse_recipe("standardize | select(keep=4) | cart"))
        == "standardize | select | ?classifier"
    )


def test_knowledge_steers_the_generators_and_counts_most_from_like_data(splits):
    knowledge = Knowledge()
    knowledge.add("rules", PROFILE, "cart", RunningMean(0, 9))
    knowledge.add("rules", "over 8000 rows, numbers, wide, two classes", "cart", RunningMean(81, 9))
    knowledge.add("recipes", PROFILE, "standardize | cart(min_leaf=7)", RunningMean(1, 1))
    knowledge.add("recipes", PROFILE, "unheard_of(x=1)", RunningMean(1, 1))
    knowledge.add("recipes", PROFILE, "composition | cart", RunningMean(1, 1))
    (generator,) = (
        generator for generator in standard_generators(knowledge, splits) if generator.name == "cart"
    )
    assert generator.prior < 0.5
    assert [trial.name for trial in generator.warm_start] == ["cart", "standardize | cart(min_leaf=7)"]


def test_repositories_merge_by_adding_and_the_data_at_hand_weighs_most(tmp_path):
    knowledge = Knowledge()
    knowledge.add("rules", PROFILE, "other", RunningMean(1.5, 2))
    for folder, name in ("a", "x.json"), ("b", "y.json"):
        (tmp_path / folder).mkdir()
        knowledge.write(tmp_path / folder / name)
    folders = [tmp_path / "a", tmp_path / "b"]
    assert load(folders, "z.json").weighted_for("rules", PROFILE)["other"] == RunningMean(3, 4)
    assert load(folders, "x.json").weighted_for("rules", PROFILE)["other"].count > 100


@pytest.mark.parametrize("text", ["", "[]", '{"arbtree knowledge": 1, "rules": {"p": {"cart": "nan / 1"}}}'])
def test_a_damaged_repository_is_named(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(UserError, match=r"bad\.json is no meta-knowledge"):
        load([tmp_path], "")


def test_shared_knowledge_cannot_name_a_plug_in():
    assert not is_harmless('standardize | SKLEARN("some.Class")') and is_harmless("standardize | cart")


def test_every_shipped_recipe_is_one_that_this_version_can_use():
    for text in load([], "").weighted_for("recipes", PROFILE):
        assert is_harmless(text) and head(parse_recipe(text)).role == "classifier"
