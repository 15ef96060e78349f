"""Real runs of `arbtree train` and `arbtree baseline`, timed from launch to exit."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from arbtree.cluster.resources import THREAD_VARIABLES
from arbtree.cluster.shutdown import STOP_SIGNALS
from arbtree.cluster.trace import Span
from arbtree.errors import UserError


@dataclass(frozen=True)
class Run:
    ranks: int
    seconds: float
    spans: Sequence[Span]  # timed from the launch
    largest_arbiter_set: int
    model_bytes: int


@dataclass(frozen=True)
class TimedRuns:
    launcher: Sequence[str]  # a command that takes -n RANKS
    scratch: Path

    def run(self, ranks: int, arguments: Sequence[str]) -> Run:
        """A run that had to compile kernels is made again."""
        model, trace = self.scratch / "model.arb", self.scratch / "trace.jsonl"
        outputs = ["--output", str(model), "--trace", str(trace), "--json"]
        command = [*self.launcher, "-n", str(ranks), sys.executable, "-m", "arbtree", *arguments, *outputs]
        for _ in range(2):
            start = time.time()
            stdout, stderr = _execute(command)
            seconds = time.time() - start
            if "Compiling" not in stderr:
                break
        facts = json.loads(stdout.splitlines()[-1])
        if facts["ranks"] != ranks:
            raise UserError(
                f"{command[0]} -n {ranks} started {facts['ranks']} ranks. Name another --launcher."
            )
        spans = [Span(**json.loads(line)) for line in trace.read_text().splitlines()]
        spans = [replace(span, start=span.start - start) for span in spans]
        return Run(ranks, seconds, spans, facts["largest_arbiter_set"], model.stat().st_size)


def _execute(command: Sequence[str]) -> tuple[str, str]:
    """A rank gets one thread, or a lone one would already use every core."""
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen(command, env=environment, errors="replace", **pipes) as process,
        _stopped_with_us(process),
    ):
        stdout, stderr = process.communicate()
    if process.returncode or not stdout:
        reason = stderr.rpartition("Error: ")[2].strip()
        raise UserError(f"`{shlex.join(command)}` failed with status {process.returncode}: {reason}")
    return stdout, stderr


@contextmanager
def _stopped_with_us(process: subprocess.Popen[str]) -> Iterator[None]:
    """A signal that stops this process stops the launcher first, which would else run on alone."""
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    def stop(number: int, frame: Any) -> None:
        process.terminate()
        process.wait()
        handlers[number](number, frame)

    for number, handler in handlers.items():
        signal.signal(number, stop if callable(handler) else handler)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
