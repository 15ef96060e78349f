import json
import os
import subprocess
import sys
from pathlib import Path

from tests.cluster.faults import write_table


def test_doctor_has_two_ranks_exchange_a_message(arbtree, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    found = {
        check["check"]: check["found"] for check in json.loads(arbtree("doctor", "--json").stdout)["checks"]
    }
    assert "reached 2 of 2 ranks" in found["exchange"] and "MPICH" in found["MPI library"]


def test_doctor_fails_with_an_mpirun_whose_ranks_cannot_meet(arbtree, monkeypatch, tmp_path):
    (tmp_path / "mpirun").write_text('#!/bin/sh\nshift 2\nSLURM_STEP_NUM_TASKS=2 exec "$@"\n')
    (tmp_path / "mpirun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    result = arbtree("doctor")
    assert "exchange" in result.error and "MPI sees 1" in result.stdout


def test_after_compile_a_first_job_needs_no_further_kernel(tmp_path):
    """Loading a kernel from the cache, like compiling it, goes through its dispatcher's `compile`."""
    script = """
import sys
from numba.core.dispatcher import Dispatcher
from arbtree.cli.main import run
from arbtree.cli.commands import doctor
from arbtree.cluster.communicator import Communicator

needed, compile = [], Dispatcher.compile
Dispatcher.compile = lambda kernel, types: needed.append(kernel) or compile(kernel, types)
doctor.check_ranks = doctor.check_host = lambda comm: []
for command in sys.argv[1:]:
    needed.clear()
    print(run(command.split(), Communicator()).announce(), bool(needed), file=open("needed", "a"))
"""
    write_table(tmp_path / "table.csv")
    commands = "doctor --compile", "train table.csv", "predict model.arb table.csv"
    run = subprocess.run([sys.executable, "-c", script, *commands], cwd=tmp_path, capture_output=True)
    assert (tmp_path / "needed").read_text().splitlines() == ["0 True", "0 False", "0 False"], run.stderr
