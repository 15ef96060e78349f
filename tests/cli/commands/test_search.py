import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from arbtree.cli.commands import search as search_command
from arbtree.search import splits
from arbtree.search.full_tree import grow_full_tree
from tests.cluster.faults import processes_here

QUICK = ("--scheme", "?transform | bayes", "--scheme", "cart")
SAMPLING = ("-c", "from arbtree.search import splits; splits.MOST_ROWS = 200; import arbtree.__main__")
OVERRUNNING = (  # the tree is of a recipe that never ends, and has the budget's last two seconds
    "-c",
    f"""
import os
from arbtree.search import budget, full_tree
grow, endless = full_tree.grow_full_tree, os.environ["ENDLESS"]
full_tree.grow_full_tree = lambda _, *rest: grow(endless, *rest[:-1], budget.Budget(seconds=2))
{SAMPLING[1]}""",
)


def write_table(name, rows, columns=3, signal=1, seed=0):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows, columns))
    labels = signal * 4 * numbers[:, 0] + rng.normal(size=rows) > 0
    header = ",".join([*(f"x{column}" for column in range(columns)), "y"])
    np.savetxt(name, np.c_[numbers, labels], "%.3g", ",", header=header, comments="")
    return name


def test_a_count_of_trials_gives_one_model_for_any_ranks_and_cache(arbtree, mpirun):
    command = ("search", write_table("t.csv", 200), "--trials", 12, *QUICK, "--json", "--cache", "kept")
    result = arbtree(*command[:-2], "-o", "alone.arb").json
    assert result["trials"] == 12 and result["leaderboard"][0]["recipe"] == result["recipe"]
    assert mpirun(2, *command, "-o", "ranks.arb").json["leaderboard"] == result["leaderboard"]
    assert arbtree(*command, "-o", "warm.arb").json["score"] == result["score"]
    assert Path("alone.arb").read_bytes() == Path("ranks.arb").read_bytes() == Path("warm.arb").read_bytes()
    assert (
        arbtree("evaluate", "alone.arb", write_table("new.csv", 300, seed=1), "--json").json["accuracy"]
        > 0.85
    )


def test_selecting_among_noise_is_reported_near_chance(arbtree):
    table = write_table("noise.csv", 100, 2000, signal=0)
    result = arbtree(
        "search", table, "--trials", 20, "--scheme", "select(rank=?ranking) | bayes", "--json"
    ).json
    assert result["score"] < 0.62


def test_a_validation_file_ranks_and_the_run_leaves_knowledge_and_a_plot(arbtree):
    later = write_table("later.csv", 400, signal=-1, seed=1)
    options = ("--validation", later, "--knowledge", "known", "--plot", "course.svg")
    result = arbtree("search", write_table("t.csv", 200), "--trials", 3, *QUICK, *options, "--json").json
    assert result["rows"] == 200 and result["score"] < 0.5
    (written,) = Path("known").iterdir()
    assert json.loads(written.read_text())["rules"] and "the best so far" in Path("course.svg").read_text()


def test_the_winner_of_a_sample_is_fitted_on_all_but_the_tested_rows(arbtree, mpirun, monkeypatch):
    monkeypatch.setattr(splits, "MOST_ROWS", 200)
    command = ("search", write_table("t.csv", 3000, 12), "--trials", 2, "--scheme", "bayes", "--json")
    result = arbtree(*command).json
    tested = result["leaderboard"][0]["tested"] + result["audit_rows"]
    assert (
        mpirun(3, *command, "-o", "ranks.arb", program=SAMPLING).json["rows"]
        == result["rows"]
        == 3000 - tested
    )
    assert Path("best.arb").read_bytes() == Path("ranks.arb").read_bytes()


def test_a_fit_on_all_rows_that_is_worse_is_left_out(arbtree, monkeypatch):
    monkeypatch.setattr(splits, "MOST_ROWS", 200)
    monkeypatch.setattr(
        search_command, "grow_full_tree", lambda _, *rest: grow_full_tree("linear(l2=1e9)", *rest)
    )
    result = arbtree("search", write_table("t.csv", 1000), "--trials", 1, "--scheme", "linear", "--json")
    assert result.json["rows"] < 300 and "no better" in result.stderr


def test_costs_and_limits_shape_the_model_and_its_recipe_can_be_trained(arbtree):
    command = ("search", write_table("t.csv", 400, signal=0.2), "--trials", 6, *QUICK, "--json")
    result = arbtree(*command, "--cost", "1:0=50", "--max-size", "20K", "--max-predict-time", "1ms").json
    assert result["criterion"] == "cost" and Path("best.arb").stat().st_size <= 20 * 1024
    assert arbtree("train", "t.csv", "--learner", result["recipe"]).status == 0
    for model in "best.arb", "model.arb":
        assert arbtree("predict", model, "t.csv").output.count("\n1,") > 380
    assert "Raise --max-size" in arbtree(*command, "--max-size", "1K").error


@pytest.mark.parametrize(
    ("ranks", "endless"), [(1, "forest(trees=100000)"), (3, "boost(rounds=100000, min_leaf=1, rate=0.0001)")]
)
def test_a_tree_that_outlasts_the_budget_gives_way_to_the_model_of_the_sample(
    arbtree, mpirun, monkeypatch, ranks, endless
):
    monkeypatch.setenv("ENDLESS", endless)
    command = ("search", write_table("t.csv", 1000), "--trials", 1, "--scheme", "bayes", "--budget", "1h")
    result = mpirun(ranks, *command, "--json", program=OVERRUNNING, timeout=60)
    assert result.json["rows"] < 300 and "the saved model stands" in result.stderr
    assert arbtree("evaluate", "best.arb", "t.csv", "--json").json["accuracy"] > 0.8


def test_a_winner_whose_tree_would_not_fit_keeps_the_model_of_the_sample(arbtree, monkeypatch):
    monkeypatch.setattr(splits, "MOST_ROWS", 200)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "50")
    result = arbtree("search", write_table("t.csv", 1000), "--trials", 2, "--scheme", "bayes", "--json")
    assert result.json["rows"] < 300 and "memory" in result.stderr


@pytest.mark.parametrize(
    ("launcher", "number"),
    [([], signal.SIGINT), ([Path(sys.executable).with_name("mpirun"), "-n", "2"], signal.SIGTERM)],
)
def test_a_signal_to_every_process_leaves_the_best_model_so_far(arbtree, launcher, number):
    command = [sys.executable, "-m", "arbtree", "search", write_table("t.csv", 200), *QUICK, "--budget", "1h"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*launcher, *command, "--cache", "kept"], **pipes) as process:
        while not any(Path().glob("kept/*/*.arb")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        for pid in processes_here():
            if b"hydra_pmi_proxy" not in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, number)
        assert b"failed" not in process.communicate(timeout=60)[1] and process.returncode == 0
    assert arbtree("evaluate", "best.arb", "t.csv", "--json").json["rows"] == 200


def test_a_terminal_shows_the_leaders_and_no_line_of_theirs_wraps(arbtree, monkeypatch):
    for name, value in {"COLUMNS": "70", "TERM": "xterm", "TTY_COMPATIBLE": "1"}.items():
        monkeypatch.setenv(name, value)
    for stream in sys.stdout, sys.stderr:
        monkeypatch.setattr(stream, "isatty", lambda: True)
    long = "vote(" + ", ".join(["bayes"] * 12) + ")"
    result = arbtree("search", write_table("t.csv", 200), "--trials", 1, "--scheme", long)
    assert re.search(r"\n0\.\d{4}  vote\(.{56}…\nTrial 1, after \d+ s\. Ctrl-C", result.stderr)
    assert long in result.output and len(result.output.splitlines()[-1]) == 70


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--budget", "soon"), "45s"),
        (("--scheme", "?model"), "?classifier"),
        ((), "needs 7 rows"),
        (("--criterion", "auc"), "roc-auc"),
        (("--max-predict-time", "3"), "20us"),
    ],
)
def test_a_search_that_cannot_run_says_why(arbtree, options, words):
    assert words in arbtree("search", write_table("t.csv", 6), *options).error
    assert not Path("best.arb").exists()
