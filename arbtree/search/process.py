"""Both ends of a child process. A kernel cannot be interrupted, but a process can be ended."""

import functools
import logging
import os
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO

from arbtree.cluster.resources import THREAD_VARIABLES

GLANCE = 0.05  # seconds between a parent's looks at the clock


class Child:
    """Runs a module that calls `work_for_parent`. In its own session, Ctrl-C does not reach it."""

    def __init__(self, module: str) -> None:
        self.pipe, far_end = Pipe()
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(far_end.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1"),
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        threading.Thread(target=_pass_on, args=[self.process.stderr], daemon=True).start()

    def cause_of_death(self) -> str:
        return f"its process ended with status {self.process.wait()}, perhaps for lack of memory"

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.pipe.close()


def _pass_on(notes: IO[str]) -> None:
    """Written straight to the terminal, a child's notes would tear the live leaderboard."""
    with notes:
        for line in notes:
            _note_once(line.rstrip())


@functools.lru_cache
def _note_once(text: str) -> None:
    logging.getLogger(__name__).info("%s", text)


def work_for_parent(work: Callable[[Connection], None]) -> None:
    descriptor, parent = map(int, sys.argv[1:])
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    warnings.simplefilter("ignore")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("native_kernels").setLevel(logging.INFO)
    with suppress(OSError):  # where memory runs out, Linux should end this process and not its rank
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, OSError):
        work(Connection(descriptor))


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
