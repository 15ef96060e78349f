"""Figures of what a model has learned, and of how well it scores."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from arbtree.cli.output.plots import shortened
from arbtree.metrics import Calibration, Curve

MOST_CLASSES = 20  # that get a line each
_MOST_BARS = 30
_CURVE_POINTS = 2000


def draw_scores(figure: Figure, classes: Mapping[str, tuple[Curve, Calibration]], title: str) -> None:
    """A precision-recall curve for each class, and beside it a reliability diagram."""
    figure.set_size_inches(12, 5.2)
    figure.suptitle(shortened(title, 90))
    ranking, reliability = figure.subplots(1, 2)
    reliability.plot([0, 1], [0, 1], color="0.6", linewidth=0.8)
    _style_lines(ranking)
    lines = []
    for curve, bins in classes.values():
        shown = np.unique(np.linspace(0, len(curve.thresholds) - 1, _CURVE_POINTS).astype(int))
        recall, precision = curve.recall[shown], curve.precision[shown]
        (line,) = ranking.plot(np.r_[0, recall], np.r_[precision[0], precision], drawstyle="steps-pre")
        reliability.plot(
            bins.predicted, bins.observed, color=line.get_color(), linestyle=line.get_linestyle()
        )
        reliability.scatter(bins.predicted, bins.observed, 4 + 200 * bins.shares, color=line.get_color())
        lines.append(line)
    ranking.set(title="precision and recall", xlabel="recall", ylabel="precision")
    reliability.set(title="calibration", xlabel="predicted probability", ylabel="observed share")
    for axes in ranking, reliability:
        axes.set(xlim=(0, 1.01), ylim=(0, 1.01))
        axes.grid(alpha=0.3)
    labels = (
        f"{shortened(name, 24)} ({curve.average_precision:.3f})" for name, (curve, _) in classes.items()
    )
    _legend(figure, lines, labels, "average precision")


def draw_learning_curve(figure: Figure | SubFigure, losses: np.ndarray, rounds: int, title: str) -> None:
    axes = figure.subplots()
    axes.plot(losses)
    axes.axvline(rounds, color="0.4", linestyle="--", label=f"the model's {rounds:,} rounds")
    axes.set(xlabel="round", ylabel="validation log loss", title=shortened(title, 60))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)


def draw_importances(figure: Figure, ranked: Mapping[str, float], measure: str) -> None:
    axes, shown = figure.subplots(), dict(islice(ranked.items(), _MOST_BARS))
    axes.barh(range(len(shown)), [*shown.values()], tick_label=[shortened(name, 40) for name in shown])
    among = f"the top {len(shown)} of {len(ranked):,} columns" if len(shown) < len(ranked) else "columns"
    axes.set(xlabel=measure, title=f"importance of {among}", axisbelow=True)
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)


def draw_effect(
    figure: Figure, column: str, values: Sequence[float | str | None], means: Mapping[str, np.ndarray]
) -> None:
    """Partial dependence, for the classes that change most. Of two classes, the last says it all."""
    axes = figure.subplots()
    _style_lines(axes)
    shown = (
        [*means][1:]
        if len(means) == 2
        else sorted(means, key=lambda name: -np.ptp(means[name]))[:MOST_CLASSES]
    )
    if numbers := [value for value in values if isinstance(value, float)]:
        lines = [axes.plot(numbers, means[name][: len(numbers)], marker="o")[0] for name in shown]
    else:
        lines = [axes.plot(means[name], marker="o", linestyle="none")[0] for name in shown]
        ticks = ["(missing)" if value is None else shortened(str(value), 20) for value in values]
        axes.set_xticks(range(len(ticks)), ticks, rotation=45, ha="right")
    axes.set(
        xlabel=shortened(column, 60), ylabel="mean probability", title=f"effect of {shortened(column, 60)}"
    )
    axes.grid(alpha=0.3)
    _legend(figure, lines, (shortened(name, 24) for name in shown), "class")


def _style_lines(axes: Axes) -> None:
    axes.set_prop_cycle(color=[*TABLEAU_COLORS] * 2, linestyle=np.repeat(["-", "--"], len(TABLEAU_COLORS)))


def _legend(figure: Figure, lines: Sequence[Line2D], labels: Iterable[str], title: str) -> None:
    legend = figure.legend(lines, [""] * len(lines), loc="outside right center", title=title)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, size="small")  # given at once, one that starts with "_" would be hidden
