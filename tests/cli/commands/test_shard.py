import csv
import sys
from pathlib import Path

import h5py
import pytest

from arbtree.data.store import ShardFolder

TABLE = "x,y\n" + "1,a\n5,b\n" * 100

OPEN_SHARDS = """
from pathlib import Path
from arbtree.cli.tables import open_shards
from arbtree.cluster.shutdown import Outcome
from arbtree.cluster.launch import launch
from arbtree.data.tables.reading import Reading, Sharding

def job(team):
    from dataclasses import replace
    team = replace(team, on_host=frozenset(rank for rank in team.ranks if rank // 2 == team.rank // 2))
    with open_shards(Path("table.csv"), Reading(), Sharding(3), team) as shards:
        seen = team.gather((str(shards.path), len(shards.read(team.rank))))
    for path, rows in seen:
        print(path, rows)
    return Outcome()

launch(job)
"""


def test_shards_are_hdf5_files_and_the_summary_says_what_was_assumed(arbtree):
    Path("table.csv").write_text(TABLE + "3,\n")
    result = arbtree("shard", "table.csv")
    assert result.output == "" and "'a' (100), 'b' (100)" in result.stderr
    assert "rows with no label (1)" in result.stderr
    assert ShardFolder(Path("shards")).sizes == [50] * 4
    with h5py.File("shards/shard-00000.h5") as shard:
        assert sorted(set(shard["numbers"][:, 0])) == [1, 5]


def test_more_shards_than_rows_leaves_some_empty(arbtree):
    Path("table.csv").write_text("k,x,y\np,1,a\nq,5,b\n")
    assert arbtree("shard", "table.csv", "--shards", 4, "--id", "k", "--json").json["shards"] == 4
    folder = ShardFolder(Path("shards"))
    assert [len(folder.read(shard)) for shard in range(4)] == [1, 1, 0, 0]
    assert [folder.names(shard).to_arrow().to_pylist() for shard in range(4)] == [["p"], ["q"], [], []]


def test_a_failure_leaves_the_earlier_shards(arbtree):
    Path("table.csv").write_text(TABLE)
    arbtree("shard", "table.csv")
    Path("table.csv").write_text(TABLE + "oops,a\n")
    assert "table.csv, row 202, column 'x': 'oops'" in arbtree("shard", "table.csv").error
    assert sum(ShardFolder(Path("shards")).sizes) == 200
    assert sorted(path.name for path in Path().iterdir()) == ["shards", "table.csv"]


def test_standard_input_gives_the_shards_of_the_file(arbtree, monkeypatch):
    Path("table.csv").write_text(TABLE)
    arbtree("shard", "table.csv")
    with Path("table.csv").open() as table:
        monkeypatch.setattr(sys, "stdin", table)
        arbtree("shard", "-", "-o", "piped")
    assert Path("piped/manifest.arb").read_bytes() == Path("shards/manifest.arb").read_bytes()


def test_standard_input_is_refused_under_a_launcher(mpirun):
    assert "standard input" in mpirun(2, "shard", "-").error


def test_each_node_shards_a_table_into_a_folder_of_its_own_and_removes_it(mpirun, tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    folders, rows = zip(
        *map(str.split, mpirun(3, program=("-c", OPEN_SHARDS)).output.splitlines()), strict=True
    )
    assert folders[0] == folders[1] != folders[2] and sum(map(int, rows)) == 200
    assert not any(Path(folder).exists() for folder in folders)


def test_a_shard_folder_is_sharded_again_as_its_table_would_be(arbtree, doses):
    options = "--learner", "bayes", "--merge", "vote", "--shards", 3, "--partition", "random", "--seed", 1
    assert (
        arbtree("train", "shards", *options).status
        == 0
        == arbtree("train", doses, *options, "-o", "b").status
    )
    assert Path("model.arb").read_bytes() == Path("b").read_bytes()


@pytest.mark.parametrize("option", [("--label", "y"), ("--time", "row"), ("--no-header",)])
def test_an_option_for_a_table_is_refused_with_a_shard_folder(arbtree, doses, option):
    assert f"{option[0]} is for a table" in arbtree("train", "shards", *option).error


def test_a_file_sorted_by_class_trains_a_model_that_knows_all_classes(arbtree):
    Path("table.csv").write_text("p,q,y\n" + "0,9,no\n" * 60 + "9,0,yes\n" * 60 + "5,5,None\n" * 60)
    Path("new.csv").write_text("q,note,p\n9,a,0\n0,b,9\n5,c,5\n")
    assert arbtree("train", "table.csv", "--learner", "bayes", "--partition", "contiguous").status == 0
    header, *rows = csv.reader(arbtree("predict", "model.arb", "new.csv").output.splitlines())
    assert header == ["prediction", "p_no", "p_None", "p_yes"] and len(rows) == 3


def test_names_and_labels_cannot_steer_the_terminal(arbtree):
    Path("table.csv").write_text("\x1b[2Jx,y\n1,\x1b[31ma\n2,b\n")
    assert "\x1b" not in arbtree("shard", "table.csv").stderr


def test_a_label_that_most_rows_lack_is_pointed_out(arbtree, tmp_path):
    for blanks, is_noted in (1, False), (3, True):
        (tmp_path / "t.csv").write_text("churned,notes\n" + ("yes,vip\nno,late\n" + "no,\n" * blanks) * 9)
        result = arbtree("shard", "t.csv")
        assert (result.status, "most rows have no 'notes'" in result.stderr) == (0, is_noted)
