import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.cluster import faults
from tests.cluster.faults import FAULTY, ON_OWN_DISKS, SHARD, TRAIN, all_have_ended, nodes_made, nodes_saved


@pytest.fixture
def model(arbtree):
    return faults.trained(arbtree)


@pytest.mark.parametrize("spoil", faults.SHARD_FAULTS)
def test_a_bad_shard_is_named_before_any_node_is_made(arbtree, model, spoil):
    spoil(arbtree)
    assert SHARD.name in arbtree(*TRAIN, "--seed", 1).error
    assert Path("model.arb").read_bytes() == model and not nodes_saved()


@pytest.mark.parametrize(
    ("fault", "words"), [("exception", "a learner's fault"), ("SIGUSR1", "by SIGUSR1"), ("SIGKILL", "")]
)
def test_a_stopped_job_resumes_on_other_ranks_with_only_what_it_lacks(
    mpirun, model, monkeypatch, fault, words
):
    Path("model.arb").write_bytes(b"")
    monkeypatch.setenv("FAULT", f"2.4:{fault}")
    stopped = mpirun(2, *TRAIN, program=FAULTY, timeout=30)
    assert stopped.status and words in stopped.stderr and all_have_ended()
    assert Path("model.arb").read_bytes() == b""
    saved, _ = nodes_saved(), nodes_made()
    assert saved >= {"0.4", "0.5", "0.6", "0.7", "1.4", "1.6"}
    monkeypatch.delenv("FAULT")
    assert "Resuming" in mpirun(3 if fault == "SIGKILL" else 1, *TRAIN, program=FAULTY).stderr
    made = nodes_made()
    assert len(made) == 15 - len(saved) and not saved & set(made)
    assert Path("model.arb").read_bytes() == model and not list(Path().glob(".arbtree*"))


@pytest.mark.parametrize(("fault", "words"), [("exception", "a learner's fault"), ("SIGKILL", "")])
def test_a_fault_inside_a_shared_fit_ends_the_job_and_the_rerun_gives_the_same_bytes(
    arbtree, mpirun, monkeypatch, fault, words
):
    assert arbtree("shard", faults.write_table("large.csv", 101_000), "--shards", 4).status == 0
    train = "train", "--learner", "boost(rounds=40)"
    assert arbtree(*train, "-o", "whole.arb").output
    monkeypatch.setenv("FAULT", f"400:{fault}")
    stopped = mpirun(2, *train, program=FAULTY, timeout=60)
    assert time.time() - Path("fault").stat().st_mtime < 10
    assert stopped.status and words in stopped.stderr and all_have_ended()
    assert fault == "SIGKILL" or (stopped.status, stopped.stdout) == (1, "")
    assert mpirun(3, *train).output and Path("model.arb").read_bytes() == Path("whole.arb").read_bytes()


def test_other_options_neither_use_nor_remove_saved_nodes(arbtree, mpirun, model, monkeypatch):
    monkeypatch.setenv("FAULT", "2.4:SIGTERM")
    assert mpirun(1, *TRAIN, "--seed", 1, program=FAULTY).status == 128 + signal.SIGTERM
    saved = nodes_saved()
    assert "Resuming" not in arbtree(*TRAIN).stderr
    assert Path("model.arb").read_bytes() == model and nodes_saved() == saved != set()


def test_ranks_need_only_their_own_shards(arbtree, mpirun, model):
    """Each rank works in a folder of its own, as on a node's disk."""
    for rank in range(2):
        Path(f"disk{rank}/shards").mkdir(parents=True)
        for name in ["manifest.arb", *(f"shard-0000{shard}.h5" for shard in range(4 * rank, 4 * rank + 4))]:
            shutil.copy(Path("shards", name), f"disk{rank}/shards")
    assert mpirun(2, *TRAIN, program=ON_OWN_DISKS).output
    assert Path("disk0/model.arb").read_bytes() == model
    for command in ("predict", "evaluate"):
        arguments = command, Path("model.arb").resolve(), "shards"
        assert mpirun(2, *arguments, program=ON_OWN_DISKS).output == arbtree(*arguments).output
    assert "shard-00004.h5, shard-00005.h5" in arbtree("train", "disk0/shards").error
