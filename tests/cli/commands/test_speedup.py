import json
from pathlib import Path

import pytest

TREE = ("--learner", "bayes", "--merge", "different")


def test_ranks_are_run_up_to_the_cores_and_projected_beyond(arbtree, doses):
    result = arbtree("speedup", *TREE, "--ranks", "1,2,4,8", "--cores", 2, "--json", "--plot", "s.svg")
    rows = [json.loads(line) for line in result.output.splitlines()]
    assert [row["measured"] for row in rows] == [True, True, False, False] and "projected" in result.stderr
    assert rows[0]["wait"] == 0 < rows[1]["wait"] and rows[0]["exchange"] < rows[1]["exchange"]
    assert rows[0]["projected_seconds"] == pytest.approx(rows[0]["seconds"])
    for row in rows:
        assert row["over_serial_tree"] == pytest.approx(rows[0]["seconds"] / row["seconds"])
        assert row["over_baseline"] / row["over_serial_tree"] == pytest.approx(rows[0]["over_baseline"])
    assert [row["rows_that_fit"] for row in rows] == [400, 800, 1600, 1600]  # there are 4 shards
    assert "-n 8, projected" in Path("s.svg").read_text()


def test_a_launcher_that_is_missing_or_fails_is_named(arbtree, doses):
    assert "no-such-launcher" in arbtree("speedup", "--launcher", "no-such-launcher").error
    assert "failed with status 1" in arbtree("speedup", "--launcher", "false").error


def test_another_launcher_finds_a_tables_shards_in_the_current_folder(arbtree, doses):
    assert f"baseline {Path.cwd()}/" in arbtree("speedup", doses, "--launcher", "false").error
    assert not list(Path().glob(".arbtree*"))


def test_it_refuses_to_run_under_a_launcher(mpirun):
    assert "starts the launcher itself" in mpirun(2, "speedup").error


def test_in_a_job_the_ranks_get_its_cores_and_a_folder_that_all_hosts_see(arbtree, doses, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "48")
    assert arbtree("speedup", *TREE, "--ranks", 1, "--no-baseline", "--json").json["cores"] == 48
    monkeypatch.setattr("arbtree.cli.commands.speedup.own_mpirun", lambda: "false")
    assert f"baseline {Path.cwd()}/" in arbtree("speedup", doses).error
