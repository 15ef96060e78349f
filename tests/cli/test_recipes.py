import re

from arbtree.learners import NAMED


def test_the_help_of_train_and_the_list_both_name_every_part(arbtree):
    for command in (["train", "--help"], ["recipes"]):
        assert set(re.findall(r"\w+", arbtree(*command).output)) >= NAMED.keys()


def test_a_part_is_described_with_its_defaults_and_limits(arbtree):
    described = " ".join(arbtree("recipes", *NAMED).output.split())
    assert "k=5 neighbours that vote (1 to 1000)" in described and "rank=f_score a ranking" in described
    assert "Did you mean forest" in arbtree("recipes", "forrest").error
