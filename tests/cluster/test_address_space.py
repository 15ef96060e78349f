"""Jobs under `ulimit -v`, which the kernel enforces."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster.faults import write_table
from tests.conftest import Result

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
TRAIN = "train", "table.csv", "--learner", "bayes"


def limited(kilobytes, *arguments):
    command = ["sh", "-c", f'ulimit -v {kilobytes} && exec "$@"', "sh", sys.executable, "-m", "arbtree"]
    run = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=120)
    return Result(run.returncode, run.stdout, run.stderr)


def test_too_little_for_the_libraries_is_refused_with_the_limits_name(arbtree):
    write_table("table.csv")
    assert "ulimit -v" in limited(500_000, *TRAIN).error


def test_a_job_that_fits_gives_the_usual_model(arbtree):
    write_table("table.csv")
    assert arbtree(*TRAIN).output and limited(700_000, *TRAIN, "-o", "limited.arb").output
    assert Path("limited.arb").read_bytes() == Path("model.arb").read_bytes()
