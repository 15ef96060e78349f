"""A lack of room is put down to the place that lacks it. A limit on a file's size stands for a full disk."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster.faults import write_table
from tests.conftest import Result
from tests.genomes import Genome

# MPI needs larger files than the limit allows, so the limit is set once it has started.
LIMITED = """
import resource, sys
sys.dont_write_bytecode = True  # which the limit would cut short
from arbtree.cli import main
run = main.run
main.run = lambda *given: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)) or run(*given)
main.main()
"""


@pytest.fixture
def temporary(arbtree, monkeypatch, tmp_path):
    """The folder that TMPDIR names."""
    write_table("table.csv", 5000)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def limited(*arguments, piped=""):
    done = subprocess.run(
        [sys.executable, "-c", LIMITED, *arguments], input=piped, text=True, capture_output=True
    )
    return Result(done.returncode, done.stdout, done.stderr)


def blames(result, folder):
    return f"temporary files in {folder}:" in result.error and "TMPDIR" in result.error


@pytest.mark.parametrize(
    "command", ["train table.csv", "cv table.csv", "shard -", "predict model.arb - -o p.csv"]
)
def test_a_table_that_overflows_the_temporary_folder_names_it(arbtree, temporary, command):
    assert arbtree("baseline", "table.csv", "--learner", "bayes", "-o", "model.arb").status == 0
    assert blames(limited(*command.split(), piped=Path("table.csv").read_text()), temporary)
    assert not list(temporary.glob(".arbtree*"))


def test_a_scan_needs_no_temporary_space(arbtree, temporary):
    assert arbtree("sites", *Genome.made_up(genes_each=30).write(), "--shards", 1).status == 0
    assert arbtree("baseline", "--learner", "bayes", "-o", "model.arb").status == 0
    assert len(limited("scan", "model.arb", "genome.fa", "--min-probability", "0").output) > 20_000


def test_a_rank_whose_answers_overflow_the_temporary_folder_names_it(arbtree, mpirun, temporary):
    assert arbtree("shard", "table.csv", "--shards", 2).status == 0
    assert arbtree("baseline", "--learner", "bayes", "-o", "model.arb").status == 0
    arguments = "predict", "model.arb", "shards", "-o", os.devnull
    assert blames(mpirun(2, *arguments, program=("-c", LIMITED)), temporary)


def test_an_output_that_overflows_is_named_though_the_input_waits_in_the_temporary_folder(arbtree, temporary):
    assert arbtree("baseline", "table.csv", "--learner", "bayes", "-o", "model.arb").status == 0
    result = limited("predict", "model.arb", "-", "-o", "p.csv", piped="x,y\n" + "1,2\n" * 4000)
    assert result.error.startswith("Cannot write p.csv:")
