import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, log_loss, roc_auc_score

from arbtree.data.rows import concatenate
from arbtree.data.splits.folds import fold_of_each
from arbtree.data.store import ShardFolder
from arbtree.learners import NAMED
from arbtree.learners.bayes import Bayes
from arbtree.tree.settings import MERGES
from arbtree.validation import source, sweep

SWEEP = ("--learner", "bayes", "--learner", "id3", "--merge", "different,vote,auto", "--cap", 1, "--folds", 3)
ON_DISK = "import arbtree.validation.source as s, arbtree.cli.main as m; s.SMALL_BYTES = 0; m.main()"


def rows_of(result):
    return [
        json.loads(line) | dict.fromkeys(("seconds", "settings", "sweep"))
        for line in result.output.splitlines()
    ]


@pytest.fixture
def fitted(monkeypatch):
    """The rows of each fit of the learner `spy`."""
    seen = []

    @dataclass(frozen=True)
    class Spy(Bayes):
        name = "spy"

        def fit(self, rows, *others):
            seen.append(rows)
            return super().fit(rows, *others)

    monkeypatch.setitem(NAMED, "spy", Spy)
    return seen


def test_one_shard_scores_as_scikit_learn_scores_the_learner_on_the_same_folds(arbtree, doses):
    folder = ShardFolder(Path("shards"))
    rows, expected = concatenate([folder.read(shard) for shard in range(4)]), []
    for folds in (fold_of_each(rows, 4, 0, repeat) for repeat in range(2)):
        for test, training in ((rows[folds == fold], rows[folds != fold]) for fold in range(4)):
            shares = Bayes().fit(training, 0).probabilities(test)
            rates = (
                score(test.labels, shares.argmax(1)) for score in (accuracy_score, balanced_accuracy_score)
            )
            expected.append([*rates, log_loss(test.labels, shares)])
    row = arbtree("cv", "--learner", "bayes", "--shards", 1, "--folds", 4, "--repeats", 2, "--json").json
    assert [row["accuracy"], row["balanced_accuracy"], row["log_loss"]] == pytest.approx(np.mean(expected, 0))
    assert row["accuracy_sd"] == pytest.approx(np.std(expected, 0, ddof=1)[0]) and row["rows"] == 800


def test_no_fit_sees_the_test_fold_or_its_groups_and_each_row_is_tested_once(arbtree, fitted):
    Path("t.csv").write_text("family,x,y\n" + "".join(f"f{n // 6},{n % 7},{n % 2}\n" for n in range(300)))
    unseen = []
    for fold in (1, 2, 3):
        every = ("--merge", ",".join(MERGES), "--cap", "1,none", "--shards", "1,3", "--group", "family")
        rows = rows_of(
            arbtree("cv", "t.csv", "--learner", "spy", *every, "--folds", 3, "--fold", fold, "--json")
        )
        held_out = set(range(300)) - set(np.concatenate([rows.ids for rows in fitted]))
        assert {row["rows"] for row in rows} == {len(held_out)} == {6 * len({n // 6 for n in held_out})}
        unseen += held_out
        fitted.clear()
    assert sorted(unseen) == list(range(300))


def test_settings_share_their_leaves_and_score_as_they_do_alone(arbtree, doses, fitted):
    common = ("cv", "--learner", "spy", "--fold", 1, "--json")
    assert len(rows_of(arbtree(*common, "--merge", "vote,soft-vote", "--arity", "2,3"))) == len(fitted) == 4
    together = rows_of(arbtree(*common, "--cap", 1, "--merge", ",".join(MERGES)))
    assert together == [rows_of(arbtree(*common, "--cap", 1, "--merge", merge))[0] for merge in MERGES]


def test_the_rows_of_an_array_job_average_to_the_whole(arbtree, doses):
    common = ("cv", "--learner", "bayes", "--merge", "different", "--folds", 3, "--json")
    whole, parts = arbtree(*common).json, [arbtree(*common, "--fold", fold).json for fold in (1, 2, 3)]
    assert whole["accuracy"] == pytest.approx(np.mean([part["accuracy"] for part in parts]))
    assert [part["fold"] for part in (whole, *parts)] == [None, 1, 2, 3]
    assert "from 1 to 3" in arbtree(*common, "--fold", 0).error


def array_job(arbtree, *arguments, folds=(1, 2, 3)):
    """Each fold's log, with its notes."""
    for fold in folds:
        result = arbtree("cv", *arguments, "--fold", fold)
        Path(f"{fold}.log").write_text(result.stderr + result.output)
    return [f"{fold}.log" for fold in folds]


@pytest.mark.parametrize("form", [(), ("--json",)])
@pytest.mark.parametrize("repeats", [1, 3])
def test_an_array_job_combines_to_the_rows_of_one_run(arbtree, doses, form, repeats):
    arguments = (
        doses,
        *SWEEP[:4],
        "--folds",
        3,
        "--cap",
        "0.5,none",
        "--shards",
        "1,4",
        "--repeats",
        repeats,
    )
    logs = array_job(arbtree, *arguments, *form)
    whole = arbtree("cv", *arguments, "--json")
    joined = arbtree("cv", "--combine", *logs, logs[0], "--json", "--plot", "cv.svg")
    assert rows_of(joined) == [pytest.approx(row, abs=1e-5) for row in rows_of(whole)]
    assert (
        joined.stderr.splitlines()[-1] == whole.stderr.splitlines()[-1]
        and "id3" in Path("cv.svg").read_text()
    )


def test_combining_names_the_folds_that_are_missing_cut_short_or_of_another_sweep(arbtree, doses):
    logs = array_job(arbtree, *SWEEP)
    assert "--array=1,3" in arbtree("cv", "--combine", "2.log").error
    Path("2.log").write_text(Path("2.log").read_text()[:-50])
    assert "--array=2." in arbtree("cv", "--combine", *logs).error
    doses.write_text(doses.read_text().replace("high", "low", 1))
    assert arbtree("shard", doses, "--shards", 4).status == 0
    array_job(arbtree, *SWEEP, folds=[2])
    assert "from 2 sweeps" in arbtree("cv", "--combine", *logs).error
    assert "no rows" in arbtree("cv", "--combine", doses, "model.arb").error
    assert "takes no --folds" in arbtree("cv", "--combine", *logs, "--folds", 3).error
    assert "Only --combine" in arbtree("cv", *logs).error


@pytest.mark.parametrize(
    "data", [("shards",), ("doses.csv", "--ignore", "pet", "--missing", "n a", "--class-weight", "low=2.0")]
)
@pytest.mark.parametrize(("shards", "command"), [(1, "baseline"), (3, "train")])
def test_a_sweep_ends_with_the_command_that_trains_its_best_setting(arbtree, doses, data, shards, command):
    result = arbtree("cv", *data, *SWEEP, "--shards", shards, "--json")
    best = max(rows_of(result), key=lambda row: row["accuracy"])
    program, *typed = shlex.split(result.stderr.split("`")[-2])
    facts = arbtree(*typed, "--json").json
    assert (program, *typed[: 1 + len(data)], facts["learner"]) == (
        "arbtree",
        command,
        *data,
        best["learner"],
    )
    assert (facts["merge"], facts["shards"]) == (best["merge"], 3) if shards > 1 else facts["merge"] == "none"


def test_each_item_of_a_list_in_a_recipe_gets_a_row(arbtree, doses):
    rows = rows_of(arbtree("cv", "--learner", "cart(folds=0, depth=[1, 2], min_leaf=[3, 4])", "--json"))
    grid = [f"cart(folds=0, min_leaf={least}, depth={depth})" for depth in (1, 2) for least in (3, 4)]
    assert [row["learner"] for row in rows] == grid
    assert "depth must be" in arbtree("cv", "--learner", "cart(depth=[1, 0])").error


def test_out_of_fold_predictions_give_the_printed_scores_on_any_number_of_ranks(arbtree, mpirun, doses):
    arguments = "cv", "--learner", "bayes", "--repeats", 2, "--json", "--predictions"
    row, table, source = arbtree(*arguments, "own.csv").json, pd.read_csv("own.csv"), pd.read_csv(doses)
    assert list(table) == ["name", "y", "repeat", "fold", "row", "prediction", "p_high", "p_low"]
    assert table[["name", "y"]].to_numpy().tolist() == source[["name", "y"]].to_numpy().tolist() * 2
    folds = [fold for _, fold in table.groupby(["repeat", "fold"])]
    assert row["roc_auc"] == pytest.approx(np.mean([roc_auc_score(fold.y, fold.p_low) for fold in folds]))
    assert list(row)[-1] == "roc_auc" and arbtree(*arguments, "own.csv").status == 0
    assert mpirun(2, *arguments, "ranks.csv").status == 0
    assert Path("ranks.csv").read_text() == Path("own.csv").read_text()
    assert "one setting" in arbtree(*arguments, "own.csv", "--seed", "1,2").error


def test_the_numbers_depend_neither_on_the_ranks_nor_on_where_rows_are_held(
    arbtree, mpirun, doses, monkeypatch
):
    arguments = (*SWEEP, "--shards", "4,1,5", "--partition", "proportional,contiguous", "--json")
    alone = rows_of(arbtree("cv", *arguments))
    assert len(alone) == 36 and rows_of(arbtree("cv", doses, *arguments)) == alone
    assert rows_of(mpirun(4, "cv", *arguments)) == alone
    assert rows_of(mpirun(2, "cv", *arguments, program=("-c", ON_DISK))) == alone
    monkeypatch.setattr(source, "SMALL_BYTES", 0)
    monkeypatch.setattr(sweep, "_THREADED_ROWS", 0)
    monkeypatch.setattr(sweep, "most_threads", lambda _: 2)
    assert rows_of(arbtree("cv", *arguments)) == alone


def test_ranks_that_outnumber_the_jobs_grow_trees_together(arbtree, mpirun, doses):
    arguments = ("cv", "--learner", "id3", "--merge", "different", "--folds", 2, "--json")
    assert rows_of(mpirun(3, *arguments)) == rows_of(arbtree(*arguments))


def test_random_labels_score_chance_under_every_merge(arbtree):
    rng = np.random.default_rng(0)
    lines = (f"{''.join(rng.choice(list('ACGT'), 20))},{rng.choice(['a', 'b'])}\n" for _ in range(1000))
    Path("noise.csv").write_text("sequence,class\n" + "".join(lines))
    learners = ("--learner", "id3", "--learner", "wpebls")  # both know their training rows by heart
    rows = rows_of(
        arbtree("cv", "noise.csv", *learners, "--merge", ",".join(MERGES), "--shards", 4, "--json")
    )
    assert [row["balanced_accuracy"] for row in rows] == pytest.approx([0.5] * 2 * len(MERGES), abs=0.05)


def test_a_stopped_sweep_resumes_and_leaves_nothing_behind(arbtree, doses, monkeypatch):
    unbroken, files = rows_of(arbtree("cv", *SWEEP, "--json")), set(Path().iterdir())
    scores, started = sweep.Sweep._scores, []

    def failing_once(self, job, *rest):
        started.append(job.number)
        if len(started) == 5:
            raise MemoryError
        return scores(self, job, *rest)

    monkeypatch.setattr(sweep.Sweep, "_scores", failing_once)
    assert "memory" in arbtree("cv", *SWEEP, "--json").error
    assert rows_of(arbtree("cv", *SWEEP, "--json")) == unbroken
    assert started == [0, 1, 2, 3, 4, 4, 5] and set(Path().iterdir()) == files


def test_a_sweep_that_cannot_fit_is_refused_before_its_first_row(arbtree, doses):
    result = arbtree("cv", *SWEEP, "--memory", "50M")
    assert "--memory" in result.error and result.stdout == ""


def test_a_closed_pipe_ends_the_run_quietly(doses):
    reader, writer = os.pipe()
    os.close(reader)
    files, command = set(Path().iterdir()), [sys.executable, "-m", "arbtree", "cv", *map(str, SWEEP)]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (141, "") and set(Path().iterdir()) == files


@pytest.mark.parametrize("shards", ["4", "1,4"])
def test_a_pipe_gets_one_header_and_the_plot_names_each_setting(arbtree, doses, shards):
    header, *lines = arbtree("cv", *SWEEP, "--shards", shards, "--plot", "cv.svg").output.splitlines()
    assert header.split("\t")[:7] == ["learner", "merge", "shards", "cap", "pairing", "partition", "accuracy"]
    assert len(lines) == 6 * len(shards.split(","))
    assert all(name in Path("cv.svg").read_text() for name in ("id3", "bayes", "vote", "different"))


def test_uncapped_trees_on_32_shards_of_splice_junctions_match_their_baselines(arbtree, data):
    """The claim of Chan and Stolfo's section 6.2."""
    learners = [word for name in ("id3", "cart", "bayes", "wpebls") for word in ("--learner", name)]
    options = ("--merge", "different", "--cap", "none", "--shards", "1,32", "--json")
    rows = rows_of(arbtree("cv", data / "splice/splice.csv", *learners, *options))
    for baseline, tree in zip(rows[:4], rows[4:], strict=True):
        assert tree["accuracy"] > baseline["accuracy"] - 0.025 and tree["largest_arbiter_share"] < 0.2


def test_a_setting_scores_the_same_beside_one_that_fits_a_single_model(arbtree):
    rng = np.random.default_rng(0)
    lines = (f"{a:.2f},{b:.2f},{a + b + noise > 2.9}\n" for a, b, noise in rng.normal(size=(4000, 3)))
    Path("rare.csv").write_text("a,b,class\n" + "".join(lines))
    arguments = "cv", "rare.csv", "--shards", 16, "--fold", 1, "--json", "--cap"
    single, capped = rows_of(arbtree(*arguments, "auto,1"))
    (alone,) = rows_of(arbtree(*arguments, "1"))
    assert single["largest_arbiter_share"] == 1
    assert capped["log_loss"] == alone["log_loss"]


def test_only_a_sweep_over_trees_is_told_that_one_learner_saw_every_row(arbtree):
    Path("t.csv").write_text("dose,well\n" + "".join(f"{row * 7 % 50},{row % 3 > 0}\n" for row in range(90)))
    command = "cv", "t.csv", "--learner", "boost(rounds=[1, 2])", "--folds", 2, "--shards"
    assert ["--cap 1" in arbtree(*command, shards).stderr for shards in ("2", "2,3")] == [False, True]
