import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from arbtree.cluster.launchers import find_launcher
from arbtree.cluster.resources import core_share

RANKS = [Path(__file__).with_name("ranks.py")]


def test_ranks_exchange_values_of_any_size_and_speak_once(mpirun):
    result = mpirun(3, "talk", program=RANKS)
    share = core_share(3)
    assert result.json == {"gathered": [0, 1, 2], "whole": 3, "node": [0, 1, 2], "cores": share}
    assert result.stderr == "a note\n"


def test_a_waiting_rank_sleeps(mpirun):
    assert max(mpirun(2, "idle", program=RANKS).json["cpu_seconds"]) < 0.3


@pytest.mark.parametrize("who", ["one", "all"])
def test_a_failure_ends_busy_ranks_with_one_message_and_no_files(mpirun, tmp_path, who):
    result = mpirun(4, "fail", who, program=RANKS, timeout=30)
    assert (result.status, result.stdout, result.stderr) == (1, "", "Error: a bad shard\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_signal_ends_all_ranks_and_leaves_no_files(mpirun, tmp_path, ranks):
    result = mpirun(ranks, "fail", "SIGTERM", program=RANKS, timeout=30)
    assert (result.status, result.stderr) == (128 + signal.SIGTERM, "Stopped by SIGTERM.\n")
    assert not list(tmp_path.iterdir())


def test_help_and_usage_errors_are_printed_once(mpirun):
    assert mpirun(2, "--help").output.count("Usage:") == 1
    assert "--wrong" in mpirun(2, "--wrong").error


def test_a_launcher_of_another_mpi_is_refused_with_both_counts():
    environment = {**os.environ, "SLURM_STEP_NUM_TASKS": "4"}
    result = subprocess.run([sys.executable, *RANKS, "talk"], env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "started 4 ranks" in result.stderr and "MPI sees 1" in result.stderr


def test_ranks_that_are_told_only_a_port_are_one_job():
    command = [Path(sys.executable).with_name("mpiexec"), "-pmi-port", "-n", "2", sys.executable, *RANKS]
    output = subprocess.check_output([*command, "talk"], stdin=subprocess.DEVNULL, timeout=60)
    assert json.loads(output)["gathered"] == [0, 1]


@pytest.mark.parametrize(
    "variables", [{"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1"}, {"PMI_SIZE": "2", "PMI_RANK": "0"}]
)
def test_a_command_typed_in_an_interactive_step_runs_alone_whatever_its_pmi(variables):
    """`pty.spawn` gives it a controlling terminal, as `srun --pty` does. It must need no MPI library."""
    shell = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) != 0)"
    output = subprocess.check_output(
        [sys.executable, "-c", shell, sys.executable, "-m", "arbtree", "--version"],
        env=os.environ | {"SLURM_PTY_PORT": "1", "SLURM_STEP_ID": "0", "MPI4PY_LIBMPI": "none", **variables},
        stdin=subprocess.DEVNULL,
        timeout=60,
    )
    assert output.startswith(b"arbtree ")


def test_one_process_in_a_larger_allocation_has_no_launcher(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "32")
    assert find_launcher() is None


def test_mpirun_inside_slurm_is_believed_over_the_step_of_its_daemons(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    monkeypatch.setenv("PMI_SIZE", "32")
    assert find_launcher().size == 32
