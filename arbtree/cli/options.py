"""Options and arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it gives the better message

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
force = click.option("--force", is_flag=True, help="Replace a file that is no earlier output of this kind.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help="Decides every random draw."
)
model = click.argument("model", type=click.Path(path_type=Path, readable=False, dir_okay=False))


def output(default: str | None, help: str) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=PATH, default=default, help=help)


def plot(subject: str) -> Callable[[Any], Any]:
    return click.option("--plot", type=PATH, metavar="FILE", help=f"Draw {subject} as .png, .svg or .pdf.")


def example(*lines: str) -> str:
    """A command's `epilog`. Click does not wrap a paragraph that starts with a backspace."""
    return "\n  ".join(["\b\nExamples:" if len(lines) > 1 else "\b\nExample:", *lines])
