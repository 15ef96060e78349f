import json
from collections import Counter, defaultdict

import numpy as np
import pytest

from arbtree.data.splits.folds import fold_of_each
from arbtree.data.store import ShardFolder
from arbtree.learners.notation import parse_recipe

LEARNERS = ["id3", "cart", "bayes", "wpebls", "boost"]


@pytest.fixture
def table(tmp_path):
    """Bases and a number, with a class that depends on both."""
    rng = np.random.default_rng(0)
    bases, doses = rng.choice(list("ACGT"), (2400, 20)), rng.normal(size=2400).round(2)
    signal = 2 * (bases[:, 3] == "G") + (bases[:, 7] == "T") + doses + rng.normal(0, 0.5, 2400)
    labels = np.array(["low", "mid", "high"])[np.digitize(signal, [0.2, 1.5])]
    lines = (
        f"{''.join(row)},{dose},{label}\n" for row, dose, label in zip(bases, doses, labels, strict=True)
    )
    (tmp_path / "table.csv").write_text("bases,dose,class\n" + "".join(lines))
    return "table.csv"


@pytest.mark.parametrize("learner", LEARNERS)
def test_one_three_and_eight_ranks_write_the_same_model(arbtree, mpirun, table, tmp_path, learner):
    assert arbtree("shard", table, "--shards", 11).status == 0
    options = "train", "--learner", learner, "--merge", "different", "--json", "-o"
    assert arbtree(*options, "1.arb").json["largest_arbiter_set"] > 0
    for ranks in (3, 8):
        assert mpirun(ranks, *options, f"{ranks}.arb").json["ranks"] == ranks
        assert (tmp_path / f"{ranks}.arb").read_bytes() == (tmp_path / "1.arb").read_bytes()


def test_a_trace_shows_the_papers_division_of_work(arbtree, mpirun, table, tmp_path):
    assert arbtree("shard", table, "--shards", 8).status == 0
    assert mpirun(8, "train", "--learner", "id3", "--merge", "different", "--trace", "trace.jsonl").output
    spans = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    fitting = defaultdict(Counter)
    for span in spans:
        fitting[span["node"]][span["rank"]] += span["cpu_seconds"] * (span["activity"] == "fit")
    assert [fitting[node].most_common(1)[0][0] for node in ("0.3", "1.6", "2.4", "3.0")] == [3, 6, 4, 0]
    assert all(span["shard"] in (None, span["rank"]) for span in spans)
    for level in "123":
        own = {span["shard"] for span in spans if span["activity"] == "classify" and span["node"][0] == level}
        assert own >= {*range(8)}
    assert {"Subtree", "DecisionTree"} < {span["sent"] for span in spans}


def test_a_slow_subtree_does_not_hold_up_the_other(arbtree, mpirun, table, tmp_path):
    """Rank 0 cannot finish its leaf until ranks 4 to 7 have finished two levels, so a barrier would hang."""
    (tmp_path / "held.py").write_text(
        "import pathlib, time\n"
        "from arbtree.cli.main import main\n"
        "from arbtree.tree.merges.rule import Task\n"
        "subtree, flag = Task.subtree, pathlib.Path('flag')\n"
        "def held(task, *arguments):\n"
        "    if task.union.node.name == '2.4': flag.touch()\n"
        "    while task.union.node.name == '0.0' and not flag.exists(): time.sleep(0.01)\n"
        "    return subtree(task, *arguments)\n"
        "Task.subtree = held\n"
        "main()\n"
    )
    assert arbtree("shard", table, "--shards", 8).status == 0
    assert mpirun(8, "train", "--learner", "bayes", "--merge", "different", program=["held.py"]).output
    assert (tmp_path / "flag").exists()


def test_spare_ranks_stay_idle_and_a_table_is_sharded_on_the_fly(arbtree, mpirun, table, tmp_path):
    options = "train", table, "--learner", "bayes", "--shards", 2, "-o"
    assert arbtree(*options, "1.arb").output
    assert "3 ranks outnumber the 2 shards" in mpirun(3, *options, "3.arb").stderr
    assert (tmp_path / "3.arb").read_bytes() == (tmp_path / "1.arb").read_bytes()


def test_a_shard_cut_short_ends_all_ranks_and_spares_the_earlier_model(arbtree, mpirun, table, tmp_path):
    assert arbtree("shard", table, "--shards", 4).status == 0
    assert arbtree("train", "--learner", "bayes").output
    earlier, shard = (tmp_path / "model.arb").read_bytes(), tmp_path / "shards/shard-00003.h5"
    shard.write_bytes(shard.read_bytes()[:100])
    assert "shard-00003.h5" in mpirun(3, "train", "--learner", "id3").error
    assert (tmp_path / "model.arb").read_bytes() == earlier
    assert {path.name for path in tmp_path.iterdir()} == {"model.arb", "shards", "table.csv"}


def test_a_plug_in_that_exits_ends_all_ranks(mpirun, table, tmp_path):
    (tmp_path / "script.py").write_text("raise SystemExit(2)")
    assert "sys.exit(2)" in mpirun(2, "train", table, "--learner", 'sklearn("script.Own")', timeout=30).error


def test_the_baseline_is_the_same_under_mpirun_and_its_summary_has_every_field(
    arbtree, mpirun, table, tmp_path
):
    assert arbtree("shard", table, "--shards", 5).status == 0
    facts = arbtree("baseline", "--learner", "cart", "--json").json
    assert (facts["rows"], facts["shards"], facts["learner"], facts["largest_arbiter_set"]) == (
        2400,
        5,
        "cart",
        0,
    )
    assert set(facts["seconds"]) == {"total", "read", "fit", "classify", "exchange", "wait", "critical_path"}
    assert 0 < facts["seconds"]["critical_path"] <= facts["seconds"]["total"] and facts["peak_memory_mb"] > 20
    assert mpirun(2, "baseline", "--learner", "cart", "-o", "2.arb").output
    assert (tmp_path / "2.arb").read_bytes() == (tmp_path / "baseline.arb").read_bytes()


@pytest.mark.parametrize(("option", "value"), [("--cap", "0"), ("--cap", "nan"), ("--learner", "bost")])
def test_a_bad_option_is_named(arbtree, option, value):
    assert option in arbtree("train", option, value).error


@pytest.mark.parametrize(("learner", "least"), [*zip(LEARNERS, [89.4, 91.4, 93.9, 93.5, 95.5], strict=True)])
def test_baselines_reach_the_reference_accuracy_on_the_splice_data(arbtree, data, tmp_path, learner, least):
    assert arbtree("shard", data / "splice/splice.csv", "--shards", 1).status == 0
    rows = ShardFolder(tmp_path / "shards").read(0)
    folds = fold_of_each(rows, 5, 0)
    models = [parse_recipe(learner).fit(rows[folds != fold], 0) for fold in range(5)]
    right = [
        model.classify(rows[folds == fold]) == rows.labels[folds == fold] for fold, model in enumerate(models)
    ]
    assert 100 * np.concatenate(right).mean() >= least


@pytest.mark.parametrize(
    "options",
    [
        "--cap 2",
        "--cap 1 --learner cart --arbiter bayes --arity 3 --pairing min-size",
        "--merge weighted-vote --learner bayes --pairing max-size",
        "--merge combiner --learner id3",
    ],
)
def test_every_way_to_merge_gives_the_same_model_on_any_ranks(arbtree, mpirun, table, tmp_path, options):
    assert arbtree("shard", table, "--shards", 7).status == 0
    assert arbtree("train", *options.split(), "-o", "1.arb").output
    assert mpirun(3, "train", *options.split()).output
    assert (tmp_path / "model.arb").read_bytes() == (tmp_path / "1.arb").read_bytes()
    assert mpirun(1, "evaluate", "model.arb", table, "--json").json["accuracy"] > 0.7


def test_a_trace_cannot_take_the_models_place(arbtree, table):
    assert "both name" in arbtree("train", table, "--trace", "model.arb").error


def test_one_process_in_a_job_of_many_tasks_says_that_they_are_unused(arbtree, doses, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "32")
    notes = [arbtree(command, "--learner", "bayes").stderr for command in ("train", "cv", "baseline")]
    notes.append(arbtree("baseline", "--learner", "linear").stderr)  # which ranks cannot fit together
    assert ["The job has 32 tasks" in note for note in notes] == [True, True, True, False]


@pytest.mark.parametrize(("groups", "same"), [(4, True), (100, False)])
def test_groups_too_few_to_hold_out_a_tenth_leave_the_stopping_to_rows(arbtree, tmp_path, groups, same):
    lines = (
        f"g{row % groups},{row * 7 % 31},{row * 5 % 23},{row * 7 % 31 > row * 5 % 23}" for row in range(600)
    )
    (tmp_path / "sites.csv").write_text("\n".join(["site,a,b,y", *lines]))
    answers = []
    for option in ("--group", "--ignore"):
        assert arbtree("train", "sites.csv", option, "site").status == 0
        answers.append(arbtree("predict", "model.arb", "sites.csv").output)
    assert (answers[0] == answers[1]) == same
