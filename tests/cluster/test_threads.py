import sys
import threading
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from arbtree.cluster import resources
from arbtree.cluster.threads import in_threads
from tests.cluster.faults import TRAIN, write_table


def test_a_failure_in_one_thread_frees_those_that_wait_for_it():
    freed = threading.Event()

    def job(comm):
        if comm.rank:
            raise KeyError("the cause")
        try:
            comm.allreduce(1)
        finally:
            freed.set()

    with pytest.raises(KeyError, match="the cause"):
        in_threads(2, job)
    assert freed.wait(5)


def test_a_lone_process_uses_its_cores_for_the_same_model(arbtree, mpirun, monkeypatch):
    for variable in resources.THREAD_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    assert arbtree("shard", write_table("table.csv", 30_000), "--shards", 5).status == 0
    assert mpirun(1, *TRAIN, "--json", "-o", "launched.arb").json["threads"] == 1
    monkeypatch.setattr(resources, "allowed_cores", lambda: [0, 1, 2])
    monkeypatch.setattr(resources, "_MEMBERSHIP", Path("no cgroups"))
    for cores in (3, 1):
        monkeypatch.setenv("ARBTREE_CORES", str(cores))
        assert arbtree(*TRAIN, "--json").json["threads"] == cores
        assert Path("model.arb").read_bytes() == Path("launched.arb").read_bytes()


def test_standard_output_survives_threads_that_turn_it_aside_out_of_step(capsys):
    def job(comm):
        if not comm.is_leader:
            comm.receive(0)
        with redirect_stdout(sys.stderr):
            comm.send(None, 1 - comm.rank)
            comm.receive(1 - comm.rank)
        if comm.is_leader:
            comm.send(None, 1)

    in_threads(2, job)
    print("the result")
    assert capsys.readouterr().out == "the result\n"


def test_a_thread_that_exits_ends_the_team():
    with pytest.raises(SystemExit):
        in_threads(2, lambda comm: comm.rank and sys.exit(3))
