import gc
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from arbtree.cli.main import run
from arbtree.cluster.communicator import Communicator

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
os.environ["ARBTREE_TRACEBACK"] = "1"
gc.set_threshold(100_000)  # as the command does; frequent collections slow imports and compiling


def pytest_collection_modifyitems(items):
    """One worker first compiles for another CPU, where it would have waited for the other to compile."""
    items.sort(key=lambda item: item.path.name != "test_portability.py")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "ARBTREE_DATA" not in os.environ:
        pytest.skip("needs the real data sets: set ARBTREE_DATA to their folder")
    return Path(os.environ["ARBTREE_DATA"]).resolve()


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        """The standard output of a command that must have succeeded."""
        assert self.status == 0, self.stderr
        return self.stdout

    @property
    def json(self):
        return json.loads(self.output)

    @property
    def error(self):
        """The one message of a command that must have failed."""
        assert self.status != 0
        assert f"\n{self.stderr}".count("\nError: ") == 1 and "Traceback" not in self.stderr, self.stderr
        return self.stderr.partition("Error: ")[2].strip()


@pytest.fixture
def arbtree(capfd, monkeypatch, tmp_path):
    """`arbtree("show", path)` runs the command in this process, in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments], Communicator()).announce()
        return Result(status, *capfd.readouterr())

    return call


@pytest.fixture
def mpirun(tmp_path):
    """`mpirun(3, "train")` runs the command on real ranks, in the test's own folder."""

    def call(ranks, *arguments, program=("-m", "arbtree"), timeout=120):
        launcher = Path(sys.executable).with_name("mpirun")
        command = [launcher, "-n", str(ranks), sys.executable, *program, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
            try:
                streams = process.communicate(timeout=timeout)
            finally:
                process.terminate()  # unlike a kill, this lets mpirun end its ranks
        return Result(process.returncode, *streams)

    return call
