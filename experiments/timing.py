"""The timer of every experiment, for a call or for a whole command."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")
Clock = Callable[[], float]  # `time.perf_counter` for wall time, `time.process_time` for CPU time


class CommandRun(NamedTuple):
    seconds: float  # from launch to exit
    peak_mb: float  # Linux counts it from the memory of the process that launched the command
    output: str
    cpu_seconds: float


def timed(call: Callable[[], T], clock: Clock = time.perf_counter) -> tuple[T, float]:
    """The result of one call, and its seconds."""
    start = clock()
    return call(), clock() - start


def best_timed(call: Callable[[], T], clock: Clock = time.perf_counter) -> tuple[T, float]:
    """The same for the fastest of up to five calls, made within about a second."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.6:
        result, seconds = timed(call, clock)
        times.append(seconds)
    return result, min(times)


def timed_command(command: str, folder: Path = Path(), stdout: int = subprocess.PIPE) -> CommandRun:
    """Run a command line in `folder`. If it fails, exit with its message."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            shlex.split(command), cwd=folder, stdout=stdout, stderr=errors, text=True
        ) as run:
            output = run.stdout.read() if run.stdout else ""
            _, status, usage = os.wait4(run.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise SystemExit(f"{command}\n{errors.read()}")
    return CommandRun(seconds, usage.ru_maxrss * 1024 / 1e6, output, usage.ru_utime + usage.ru_stime)
