from pathlib import Path

from arbtree.cli.output.outline import print_outline
from arbtree.tree.trained import Outline


def test_a_shard_folder_is_described_by_its_manifest(arbtree, doses):
    facts = arbtree("show", "shards", "--json").json
    assert (facts["shard_rows"], facts["id"]) == ([100] * 4, "name")
    assert facts["columns"] == {"dose": "number", "pet": "category"}
    assert "high, low" in arbtree("show", "shards").output


def test_a_model_is_shown_with_every_node(arbtree, doses):
    tree = arbtree("show", "model.arb", "--json").json["tree"]
    assert [child["rows"] for child in tree["children"]] == [200, 200]
    assert arbtree("show", "model.arb").output.count("─ shard") == 4


def test_a_plot_replaces_only_an_earlier_plot(arbtree, doses):
    assert [arbtree("show", "model.arb", "--plot", "tree.pdf").status for _ in range(2)] == [0, 0]
    Path("photo.png").write_bytes(b"\x89PNG")
    assert "--force" in arbtree("show", "model.arb", "--plot", "photo.png").error
    assert ".png, .svg or .pdf" in arbtree("show", "model.arb", "--plot", "tree.txt").error


def test_a_tree_of_1024_shards_fits_a_screen_and_accounts_for_every_level(capsys):
    node = Outline(1, 10, 10, "leaf")
    for _ in range(10):
        node = Outline(2 * node.shards, 2 * node.rows, 3, "arbitration", (node, node))
    print_outline(node)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 50
    assert [line.split()[1] for line in lines[-11:]] == [f"{2**depth:,}" for depth in range(11)]


def test_a_plot_runs_a_plug_in_only_with_trust(arbtree, monkeypatch):
    Path("t.csv").write_text("bases,y\n" + "ACGTACGTACGT,a\nTTGTACGTACGA,b\n" * 20)
    learner = 'sklearn("sklearn.naive_bayes.BernoulliNB")'
    assert arbtree("train", "t.csv", "--sequence", "bases", "--learner", learner).output
    assert arbtree("show", "model.arb", "--plot", "tree.svg", "--trust").output
    assert "bits" in Path("tree.svg").read_text()
    monkeypatch.delattr("skops.io.loads")
    result = arbtree("show", "model.arb", "--plot", "tree.svg")
    assert result.output and "--trust" in result.stderr


def test_a_boosted_model_shows_its_rounds_and_its_learning_curve(arbtree, doses):
    assert arbtree("train", "--learner", "boost(rounds=7)").status == 0
    assert arbtree("show", "model.arb", "--json").json["rounds"] == 7
    assert arbtree("train").status == 0
    facts = arbtree("show", "model.arb", "--json", "--plot", "curve.svg").json
    assert min(facts["learning_curve"]) == facts["validation_log_loss"] < facts["learning_curve"][0] / 2
    assert f"{facts['rounds']} rounds" in Path("curve.svg").read_text()
