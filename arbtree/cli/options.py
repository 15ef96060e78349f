"""Options and arguments that several commands share."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it gives the better message

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
as_json_lines = click.option("--json", "as_json", is_flag=True, help="Print each row as a line of JSON.")
force = click.option("--force", is_flag=True, help="Replace a file that is no earlier output of this kind.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="N", help="Decides every random draw."
)
trust = click.option(
    "--trust", is_flag=True, help="Let a model with a sklearn(...) learner run the code that it names."
)
model = click.argument("model", type=click.Path(path_type=Path, readable=False, dir_okay=False))


class CommaList(click.ParamType):
    """One or more values of another type, such as 1,2,4."""

    def __init__(self, item: click.ParamType) -> None:
        self.item, self.name = item, item.name

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"{self.item.get_metavar(param, ctx) or self.name.upper()},..."

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[Any, ...]:
        return tuple(self.item.convert(part.strip(), param, ctx) for part in str(value).split(","))


class Number(click.FloatRange):
    """A finite number. No range excludes NaN."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value!r} is no number.", param, ctx)
        return number


class Labelled(click.ParamType):
    """LABEL=NUMBER. The label may itself hold an equals sign."""

    name = "label=number"

    def __init__(self, number: Number) -> None:
        self.number = number

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        label, sign, number = str(value).rpartition("=")
        if not sign:
            self.fail(f"{value!r} lacks its label or its number. Write it like yes=0.3.", param, ctx)
        return label, self.number.convert(number, param, ctx)


def output(default: str | None, help: str) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=PATH, default=default, help=help)


def plot(subject: str) -> Callable[[Any], Any]:
    return click.option("--plot", type=PATH, metavar="FILE", help=f"Draw {subject} as .png, .svg or .pdf.")


def figure_for(
    plot: Path | None, inputs: Iterable[Path], force: bool
) -> AbstractContextManager["Figure | None"]:
    """What to draw on for --plot. Without one, matplotlib is not even imported."""
    if not plot:
        return nullcontext()
    from arbtree.cli.output.plots import new_plot

    return new_plot(plot, inputs, force)


def example(*lines: str) -> str:
    """A command's `epilog`. Click does not wrap a paragraph that starts with a backspace."""
    return "\n  ".join(["\b\nExamples:" if len(lines) > 1 else "\b\nExample:", *lines])
