import json

import pytest

from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.search.knowledge import ALWAYS, SHIPPED, Knowledge, RunningMean, add_to_file, load, profile_of
from arbtree.search.schemes import head, is_harmless

TRAITS = {"rows": 500, "columns": 8, "classes": 3, "numbers": 0.25}


def test_repositories_merge_by_adding_and_the_data_at_hand_weighs_most(tmp_path):
    knowledge = Knowledge()
    knowledge.add("rules", profile_of(TRAITS), "other", RunningMean(1.5, 2))
    for folder, name in ("a", "x.json"), ("b", "y.json"):
        (tmp_path / folder).mkdir()
        knowledge.write(tmp_path / folder / name)
    folders = [tmp_path / "a", tmp_path / "b"]
    assert load(folders, "z.json").measured("rules", TRAITS)["other"] == RunningMean(3, 4)
    assert load(folders, "x.json").measured("rules", TRAITS)["other"].count > 100


def test_an_experts_statements_add_up_where_their_conditions_hold(tmp_path):
    rules = {ALWAYS: {"svm": 1}, "100 < rows<=500, classes = 3": {"svm": -3}, "rows > 500": {"svm": 50}}
    (tmp_path / "own.json").write_text(json.dumps({"arbtree knowledge": 2, "rules": rules}))
    add_to_file(Knowledge(), tmp_path / "own.json")
    assert load([tmp_path], "").stated("rules", TRAITS) == {"svm": -2}


def test_version_1_keeps_its_weights_and_is_written_as_version_2(tmp_path):
    """It too counted a third for each trait that differed: here the rows and the width."""
    profile, path = "over 8000 rows, categories, wide, many classes", tmp_path / "old.json"
    tables = {"rules": {profile: {"cart": "18 / 9"}}, "recipes": {profile: {"id3": "9 / 9"}}}
    path.write_text(json.dumps({"arbtree knowledge": 1, **tables}))
    add_to_file(Knowledge(), path)
    knowledge = Knowledge.read(path)
    assert json.loads(path.read_text())["arbtree knowledge"] == 2
    assert knowledge.measured("rules", TRAITS)["cart"] == RunningMean(2, 1)
    assert knowledge.measured("portfolio", TRAITS)["id3"] == RunningMean(1, 1)


@pytest.mark.parametrize(
    "tables",
    [
        '"rules": {"always": {"cart": "nan / 1"}}',
        '"rules": {"always": {"cart": NaN}}',
        '"rules": {"colour > 3": {"cart": 1}}',
        '"rule": {"always": {"cart": 1}}',
        '"rules": [',
    ],
)
def test_a_damaged_repository_is_named(tmp_path, tables):
    (tmp_path / "bad.json").write_text(f'{{"arbtree knowledge": 2, {tables}}}')
    with pytest.raises(UserError, match=r"bad\.json is no meta-knowledge"):
        load([tmp_path], "")


def test_shared_knowledge_cannot_name_a_plug_in():
    assert not is_harmless('standardize | SKLEARN("some.Class")') and is_harmless("standardize | cart")


def test_every_shipped_recipe_is_one_that_this_version_can_use():
    recipes = [item for table, _, item in Knowledge.read(SHIPPED).statements if table == "portfolio"]
    assert recipes and all(is_harmless(text) and head(parse_recipe(text)) for text in recipes)
