import re

from click.shell_completion import ShellComplete

from arbtree.cli.commands.recipes import recipes
from arbtree.learners import NAMED


def test_the_help_of_train_and_the_list_both_name_every_part(arbtree):
    for command in (["train", "--help"], ["recipes"]):
        assert set(re.findall(r"\w+", arbtree(*command).output)) >= NAMED.keys()


def test_a_part_is_described_with_its_defaults_and_limits(arbtree):
    described = " ".join(arbtree("recipes", *NAMED).output.split())
    assert "k=5 neighbours that vote (1 to 1000)" in described and "rank=f_score a ranking" in described
    assert "Did you mean forest" in arbtree("recipes", "forrest").error


def test_a_recipe_of_many_parts_gives_equal_bytes_on_any_ranks_and_threads(
    arbtree, mpirun, data, tmp_path, monkeypatch
):
    recipe = (
        "standardize | pca | stack(linear, svm, fsm, edit | knn, forest(trees=3), discretize | ssv(folds=2))"
    )
    training = (
        "train",
        data / "small/vehicle.arff",
        "--shards",
        2,
        "--merge",
        "different",
        "--learner",
        recipe,
    )
    assert arbtree(*training, "-o", "alone.arb").output
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert mpirun(2, *training).output
    assert (tmp_path / "alone.arb").read_bytes() == (tmp_path / "model.arb").read_bytes()


def test_a_shell_completes_the_name_of_a_learner():
    found = ShellComplete(recipes, {}, "recipes", "").get_completions([], "bo")
    assert [item.value for item in found] == ["boost"]
