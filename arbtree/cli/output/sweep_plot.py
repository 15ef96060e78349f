"""The figure of a sweep."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from arbtree.cli.output.plots import count_axis, shortened
from arbtree.cli.output.sweep_table import grouped, name_of, varied
from arbtree.validation.array_jobs import SETTING, Row

_CHOICES = [name for name in SETTING if name != "shards"]
_MOST_PANELS = 12


def draw_sweep(figure: Figure, rows: Sequence[Row], score: str, title: str) -> None:
    """`score` against the shards, in a panel for each learner. If they do not vary, a dot per setting."""
    figure.suptitle(shortened(title, 80))
    if len({row["shards"] for row in rows}) == 1:
        _draw_dots(figure.subplots(), rows, score)
        return
    panels = grouped(rows, ["learner"] if len(grouped(rows, ["learner"])) <= _MOST_PANELS else [])
    columns = math.ceil(math.sqrt(len(panels)))
    grid = figure.subplots(math.ceil(len(panels) / columns), columns, sharey=True, squeeze=False)
    legend = {}
    for axes, (learner, own) in zip(grid.flat, panels.items(), strict=False):
        axes.set_title(shortened(learner, 80 // columns), size="medium")
        for (name, line), marker in zip(grouped(own, varied(own, _CHOICES)).items(), cycle("os^Dv")):
            legend[name] = _draw_line(axes, sorted(line, key=lambda row: row["shards"]), score, marker)
        count_axis(axes, sorted({row["shards"] for row in own}))
        if score != "log_loss":
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    figure.supxlabel("shards", size="medium")
    figure.supylabel(score.replace("_", " "), size="medium")
    if len(legend) > 1:
        names = [shortened(name, 36) for name in legend]
        figure.legend(legend.values(), names, loc="outside right center", frameon=False)


def _draw_line(axes: Axes, rows: Sequence[Row], score: str, marker: str) -> Any:
    shards, scores = ([row[name] for row in rows] for name in ("shards", score))
    line, _, bars = axes.errorbar(shards, scores, _spread(rows, score), marker=marker, markersize=4)
    bars[0].set(alpha=0.45, linewidth=1)
    return line


def _draw_dots(axes: Axes, rows: Sequence[Row], score: str) -> None:
    names = varied(rows) or ["learner"]
    axes.errorbar([row[score] for row in rows], range(len(rows)), xerr=_spread(rows, score), fmt="o")
    axes.set_yticks(range(len(rows)), [shortened(name_of(row, names), 60) for row in rows])
    axes.set(xlabel=score.replace("_", " "), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(alpha=0.3)


def _spread(rows: Sequence[Row], score: str) -> np.ndarray:
    """The standard deviation over the folds, where the rows have it."""
    return np.nan_to_num([row.get(f"{score}_sd", 0) for row in rows])
