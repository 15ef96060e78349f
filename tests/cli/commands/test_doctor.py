import json
import os
import re
import sys
from pathlib import Path

from arbtree.cli.commands import doctor


def test_doctor_has_two_ranks_exchange_a_message(arbtree, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    found = {
        check["check"]: check["found"] for check in json.loads(arbtree("doctor", "--json").stdout)["checks"]
    }
    assert "reached 2 of 2 ranks" in found["exchange"] and "MPICH" in found["MPI library"]
    assert re.fullmatch(r"--latency [\d.]+ --bandwidth [\d.]+", found["network"])


def test_doctor_fails_with_an_mpirun_whose_ranks_cannot_meet(arbtree, monkeypatch, tmp_path):
    (tmp_path / "mpirun").write_text('#!/bin/sh\nshift 2\nSLURM_STEP_NUM_TASKS=2 exec "$@"\n')
    (tmp_path / "mpirun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    result = arbtree("doctor")
    assert "exchange" in result.error and "MPI sees 1" in result.stdout


def test_compile_runs_every_command_that_it_knows_quietly_and_leaves_no_file(arbtree, monkeypatch):
    monkeypatch.setattr(doctor, "check_ranks", lambda comm: [])
    result = arbtree("doctor", "--compile", "--json")
    assert "checks" in json.loads(result.stdout) and "rows" not in result.stderr and not any(Path().iterdir())
