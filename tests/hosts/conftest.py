"""These tests run on the two hosts that start.sh makes: see `make test-cluster`."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.cluster import faults
from tests.conftest import Result

collect_ignore_glob = [] if "ARBTREE_HOSTS" in os.environ else ["test_*.py"]


@pytest.fixture
def model(arbtree):
    return faults.trained(arbtree)


@pytest.fixture
def shell(tmp_path):
    """`shell("srun -n 2", "train")` runs the command under that launcher, in the test's own folder."""

    def call(launcher, *arguments, program=(sys.executable, "-m", "arbtree")):
        command = ["timeout", "300", *shlex.split(launcher), *program, *map(str, arguments)]
        run = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return Result(run.returncode, run.stdout, run.stderr)

    return call
