"""Figures, and the files that they go to."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, SubFigure

from arbtree.cli.output.outline import level_of
from arbtree.cli.output.report import plain
from arbtree.data.outputs.atomic import Kind, head, new_file
from arbtree.errors import UserError
from arbtree.tree.trained import Outline

_SIGNATURE = "arbtree plot"
_SIGNATURE_KEYS = {"png": "Software", "svg": "Creator", "pdf": "Creator"}
_PLOT = Kind("a plot by arbtree", lambda path: _SIGNATURE.encode() in head(path, 1 << 24))
_STYLE: Any = {"text.parse_math": False, "text.usetex": False}  # a label is text, whatever signs it holds
_MOST_LABELS = 16  # nodes in a level whose counts can still be written beside them


@contextmanager
def new_plot(path: Path, inputs: Iterable[Path], force: bool) -> Iterator[Figure]:
    """Checks `path` and yields a figure to draw on, which is saved when the block succeeds."""
    ending = path.suffix[1:].lower()
    if ending not in _SIGNATURE_KEYS:
        raise UserError(f"Cannot tell what to write to {path}. End its name in .png, .svg or .pdf.")
    with new_file(path, _PLOT, inputs, force) as temporary, matplotlib.rc_context(_STYLE):
        yield (figure := Figure(figsize=(9, 5.5), dpi=150, layout="constrained"))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(temporary, format=ending, metadata={_SIGNATURE_KEYS[ending]: _SIGNATURE})


@dataclass(frozen=True)
class _Dot:
    node: Outline
    x: float
    level: int


def draw_tree(figure: Figure | SubFigure, outline: Outline, title: str) -> None:
    """Leaves at the bottom, each node coloured by what it kept, and marked with the rows it learned from."""
    axes = figure.subplots()
    dots: list[_Dot] = []
    edges: list[list[tuple[float, int]]] = []

    def place(node: Outline, first: int) -> _Dot:
        below = []
        for child in node.children:
            below.append(place(child, first))
            first += child.shards
        dot = _Dot(node, (below[0].x + below[-1].x) / 2 if below else first, level_of(node))
        edges.extend([(dot.x, dot.level), (child.x, child.level)] for child in below)
        dots.append(dot)
        return dot

    place(outline, 0)
    level_sizes = np.bincount([dot.level for dot in dots])
    axes.add_collection(LineCollection(edges, colors="0.7", linewidths=0.7, zorder=1))
    for kept in dict.fromkeys(node.kept for node in outline.walk()):
        x, levels = np.array([(dot.x, dot.level) for dot in dots if dot.node.kept == kept]).T
        sizes = np.clip(400 / level_sizes[levels.astype(int)], 1.5, 9) ** 2
        (key,) = axes.plot([], [], "o", label=plain(kept))
        axes.scatter(x, levels, sizes, color=key.get_color(), linewidths=0)
    for dot in dots:
        if level_sizes[dot.level] <= _MOST_LABELS:
            offset = (0, 7 if dot.level else -14)
            count = f"{dot.node.learned_from:,}"
            axes.annotate(count, (dot.x, dot.level), offset, textcoords="offset points", ha="center", size=7)
    axes.set_yticks(
        range(len(level_sizes)), [f"level {level} ({count:,})" for level, count in enumerate(level_sizes)]
    )
    axes.set(xticks=[], ylim=(-0.5, len(level_sizes) - 0.5), title=shortened(title, 80), frame_on=False)
    axes.set_xlabel("beside a level, its nodes; at a node, the rows that it learned from", color="0.4")
    axes.tick_params(length=0)
    figure.legend(loc="outside right upper", title="keeps")


def count_axis(axes: Axes, counts: Sequence[int]) -> None:
    """A logarithmic x axis, marked at these rising counts, or at as many as fit."""
    axes.set_xscale("log", base=2)
    marked = counts[:: 1 + len(counts) // _MOST_LABELS]
    axes.set_xticks(marked, [f"{count:,}" for count in marked])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def shortened(text: str, length: int) -> str:
    text = plain(text)
    return text if len(text) <= length else text[: length - 1] + "…"
