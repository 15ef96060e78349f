import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster import faults
from tests.cluster.faults import FAULTY, SHARD, TRAIN, all_have_ended, nodes_made, nodes_saved, processes_here
from tests.hosts.launchers import LAUNCHERS

PROGRAM = sys.executable, *FAULTY
SECONDS = 10


@pytest.fixture(params=["MPICH", "Open MPI", "srun with PMI-2"])
def failure(request, shell, model, monkeypatch, record_property):
    """Runs a job that must fail in time, spare the earlier model, and leave no process."""
    monkeypatch.delenv("ARBTREE_TRACEBACK")

    def call(output=Path("model.arb"), command=TRAIN):
        result = shell(LAUNCHERS[request.param], *command, "--seed", 1, "-o", output, program=PROGRAM)
        assert result.status and all_have_ended()
        record_property("seconds", seconds := time.time() - Path("fault").stat().st_mtime)
        assert seconds < SECONDS
        assert not output.exists() or output.read_bytes() == model
        return result

    return call


@pytest.mark.parametrize("spoil", faults.SHARD_FAULTS)
def test_a_bad_shard(failure, arbtree, spoil):
    spoil(arbtree)
    assert SHARD.name in failure().error


def test_an_exception_in_a_learner(failure, monkeypatch):
    monkeypatch.setenv("FAULT", "1.6:exception")
    assert "a learner's fault" in failure().error


@pytest.mark.parametrize("node", ["1.0", "1.6"])
def test_a_killed_rank(failure, monkeypatch, node):
    monkeypatch.setenv("FAULT", f"{node}:SIGKILL")
    failure()


@pytest.mark.parametrize(("fault", "words"), [("SIGKILL", ""), ("exception", "a learner's fault")])
def test_a_fault_in_the_middle_of_a_shared_fit(failure, arbtree, monkeypatch, fault, words):
    assert arbtree("shard", faults.write_table("big.csv", 101_000), "--shards", 4, "-o", "big").status == 0
    monkeypatch.setenv("FAULT", f"100:{fault}")
    result = failure(command=("train", "big", "--learner", "boost(rounds=2000)"))
    assert not words or (words in result.error and not result.stdout)


def test_under_srun_a_killed_rank_ends_ranks_that_are_stuck_inside_mpi(shell, arbtree):
    program = sys.executable, FAULTY[0].with_name("ranks.py")
    result = shell(LAUNCHERS["srun with PMI-2"], "stuck", program=program)
    assert result.status and "rank 3 on node2 was killed" in result.stderr
    assert all_have_ended() and time.time() - Path("fault").stat().st_mtime < SECONDS


def test_a_full_disk(failure):
    folder = Path("/run/small/out")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copy("model.arb", folder)
    (folder / "ballast").write_bytes(bytes(shutil.disk_usage(folder).free))
    assert "No space left" in failure(folder / "model.arb").error


def test_an_unwritable_output_is_found_before_training(failure):
    assert "Read-only" in failure(Path("/run/frozen/model.arb")).error and not nodes_made()


@pytest.mark.parametrize("name", ["USR1", "USR2", "XCPU"])
def test_a_search_that_slurm_signals_saves_its_model(arbtree, name):
    search = "search", faults.write_table("table.csv", 300), "--scheme", "boost", "--budget", "1h"
    command = [*LAUNCHERS["srun with PMI-2"].split(), sys.executable, "-m", "arbtree", *search]
    with subprocess.Popen([*command, "--cache", "kept"], stdin=subprocess.DEVNULL) as job:
        while not any(Path().glob("kept/*/*.arb")) and job.poll() is None:
            time.sleep(0.1)
        subprocess.run(
            ["scancel", f"--signal={signal.Signals['SIG' + name].value}", "--user=root"], check=True
        )
        assert job.wait(60) == 0
    assert arbtree("evaluate", "best.arb", "table.csv").output


def test_a_job_that_slurm_warns_of_its_time_limit_stops_and_resumes(shell, model, monkeypatch):
    monkeypatch.setenv("NODE_SECONDS", "0.5")
    command = [*LAUNCHERS["srun with PMI-2"].split(), *PROGRAM, *TRAIN, "-o", "new.arb"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        while not nodes_saved() and job.poll() is None:
            time.sleep(0.01)
        subprocess.run(["scancel", "--signal=USR1", "--user=root"], check=True)
        assert job.communicate(timeout=SECONDS)[1].count("Stopped by SIGUSR1. The same command resumes") == 1
    assert "Resuming" in shell("", *TRAIN, "-o", "new.arb").stderr and Path("new.arb").read_bytes() == model


@pytest.mark.parametrize("seed", range(20))
def test_a_job_killed_at_a_random_moment_repeats_only_the_nodes_under_way(shell, model, monkeypatch, seed):
    chance = random.Random(seed)
    before, after = chance.randint(1, 3), chance.randint(1, 3)
    monkeypatch.setenv("NODE_SECONDS", "0.05")
    command = ["mpirun", "-n", str(before), *PROGRAM, *TRAIN, "-o", "new.arb"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as job:
        while not Path("made.txt").exists() and job.poll() is None:
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.6 / before))  # the job has at least that long to go
        for process in processes_here():
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    assert all_have_ended()
    first = set(nodes_made())
    assert shell(f"mpirun -n {after}", *TRAIN, "-o", "new.arb", program=PROGRAM).output
    second = set(nodes_made())
    assert len(first | second) == 15 and len(first & second) <= before
    assert Path("new.arb").read_bytes() == model
