"""Runs the public commands, as a user would."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from experiments.timing import timed_command


def show(command: str, folder: Path) -> None:
    """Print a command line, and run it with its output left to the terminal."""
    print(f"\n$ {command}", flush=True)
    subprocess.run(shlex.split(command), cwd=folder, check=True)


def ask(command: str, folder: Path) -> Any:
    """What a command line prints with --json."""
    (result,) = ask_rows(command, folder)
    return result


def ask_rows(command: str, folder: Path) -> list[Any]:
    """The same, for a command that prints JSON Lines."""
    return [json.loads(line) for line in timed_command(f"{command} --json", folder).output.splitlines()]


def run_parts(parts: Sequence[Callable[[], None]], folder: Path) -> None:
    """Run the parts of a benchmark that the command line names, or else all, each under its docstring."""
    folder.mkdir(parents=True, exist_ok=True)
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        print(f"\n{by_name[name].__doc__}", flush=True)
        by_name[name]()
