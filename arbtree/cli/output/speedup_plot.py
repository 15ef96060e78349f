"""The figure of `speedup`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from arbtree.cli.output.plots import count_axis, shortened
from arbtree.training.timing import ACTIVITIES
from arbtree.validation.runs import Run

Row = Mapping[str, Any]

_COLOURS = dict(zip((*ACTIVITIES, "other"), ("C2", "C0", "C1", "C3", "0.72", "0.9"), strict=True))


def draw_speedup(figure: Figure, results: Sequence[tuple[Run, Row]], title: str) -> None:
    """The timeline is of the most ranks that really ran, and of the most in all."""
    rows = [row for _, row in results]
    measured = [result for result in results if result[1]["measured"]]
    timelines = {run.ranks: (run, row) for run, row in (*measured[-1:], results[-1])}
    top, bottom = figure.subfigures(2, 1, squeeze=False).flat
    speed, shares = top.subplots(1, 2)
    _draw_speed(speed, rows)
    _draw_shares(shares, rows)
    for axes, (run, row) in zip(
        bottom.subplots(1, len(timelines), squeeze=False).flat, timelines.values(), strict=True
    ):
        _draw_timeline(axes, run)
        axes.set_title(f"-n {run.ranks}, {'measured' if row['measured'] else 'projected'}", size="medium")
    keys = [Patch(color=colour, label=activity) for activity, colour in _COLOURS.items()]
    bottom.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.suptitle(shortened(title, 80))
    figure.set_figheight(7)


def _draw_speed(axes: Axes, rows: Sequence[Row]) -> None:
    ranks = [row["ranks"] for row in rows]
    axes.plot(ranks, ranks, ":", color="0.6", label="linear")
    for name, colour in (("over_serial_tree", "black"), ("over_baseline", "C4")):
        if rows[0][name]:
            gains, faces = (
                [row[name] for row in rows],
                [colour if row["measured"] else "white" for row in rows],
            )
            axes.plot(ranks, gains, color=colour, label=name.replace("_", " "))
            axes.scatter(ranks, gains, c=faces, edgecolors=colour, zorder=3)
    count_axis(axes, ranks)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set(xlabel="ranks", ylabel="speed-up")
    axes.set_title("speed-up; hollow is projected", size="medium")
    axes.legend(frameon=False, fontsize="small")


def _draw_shares(axes: Axes, rows: Sequence[Row]) -> None:
    names, below = [f"{row['ranks']}{'' if row['measured'] else '*'}" for row in rows], [0.0] * len(rows)
    for activity, colour in _COLOURS.items():
        bars = axes.bar(names, [row[activity] for row in rows], bottom=below, color=colour)
        below = [bar.get_y() + bar.get_height() for bar in bars]
    axes.set(xlabel="ranks", ylabel="seconds")
    axes.set_title("a rank's mean time; * is projected", size="medium")
    axes.spines[["top", "right"]].set_visible(False)


def _draw_timeline(axes: Axes, run: Run) -> None:
    bars = defaultdict(list, {(rank, "other"): [(0.0, run.seconds)] for rank in range(run.ranks)})
    for span in run.spans:
        bars[span.rank, span.activity].append((span.start, span.seconds))
    for (rank, activity), stretches in bars.items():
        axes.broken_barh(stretches, (rank - 0.4, 0.8), color=_COLOURS[activity], linewidth=0)
    axes.set(xlabel="seconds", ylabel="rank", xlim=(0, run.seconds), ylim=(run.ranks - 0.5, -0.5))
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
