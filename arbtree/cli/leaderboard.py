"""What a search shows: its leaders while it runs, its result, and its progress as a plot."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from arbtree.cli import report
from arbtree.search.course import Finding
from arbtree.search.engine import Search

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 10
_SHOWN_LIVE = 8
_REFRESH_SECONDS = 0.25


@contextmanager
def live() -> Iterator[Callable[[Search], None]]:
    """A table on a terminal, and a line now and then in a batch log."""
    if not sys.stderr.isatty():
        yield _every(report.LOG_SECONDS, lambda search: report.note("; best ".join(_leaders(search)[:2])))
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as view:
        console.show_cursor()  # a signal would leave it hidden

        def show(search: Search) -> None:
            view.update(Text("\n".join(_leaders(search)), no_wrap=True, overflow="ellipsis"), refresh=True)

        yield _every(_REFRESH_SECONDS, show)


def _every(seconds: float, show: Callable[[Search], None]) -> Callable[[Search], None]:
    due = seconds

    def watch(search: Search) -> None:
        nonlocal due
        if (now := search.limits.elapsed()) >= due:
            due = now + seconds
            show(search)

    return watch


def _leaders(search: Search) -> list[str]:
    title = f"{len(search.tried):,} trials after {search.limits.elapsed():.0f} s"
    leaders = search.board.champions()[:_SHOWN_LIVE]
    return [title, *(report.plain(f"{trial.mark.score:.4f}  {trial.name}") for trial in leaders)]


def note_surprises(finding: Finding, rows: int) -> None:
    if failures := finding.failures:
        report.note(f"Note: {len(failures):,} of the trials failed, such as {failures[0]}.")
    if finding.learned_from < rows:
        report.note(
            f"Note: for lack of time or memory, some of the model learned from only {finding.learned_from:,} "
            f"of the {rows:,} rows. To learn from all, give the recipe to `arbtree train --learner`."
        )


def print_json(finding: Finding, model: Path, seconds: float) -> None:
    report.as_json({**_facts(finding, model, seconds), "leaderboard": _rows(finding)})


def print_text(finding: Finding, model: Path, seconds: float) -> None:
    facts = {key.replace("_", " "): value for key, value in _facts(finding, model, seconds).items()}
    report.summary(facts | {"seconds": f"{seconds:.1f}"})
    report.lines([""])
    header = ["score", "mean", "deviation", "recipe"]
    report.table(header, [[row[key] for key in header] for row in _rows(finding)])


def _facts(finding: Finding, model: Path, seconds: float) -> dict[str, Any]:
    return {
        "model": str(model),
        "recipe": str(finding.standings[0].recipe),
        "criterion": finding.criterion.name,
        "score": finding.score,
        "audit": finding.audit,
        "audit_rows": finding.audited,
        "rows": finding.learned_from,
        "trials": finding.trials,
        "seconds": seconds,
    }


def _rows(finding: Finding) -> list[dict[str, Any]]:
    return [{"recipe": str(each.recipe), **vars(each.mark)} for each in finding.standings[:_SHOWN]]


def draw_progress(figure: Figure, finding: Finding, title: str) -> None:
    sign, axes = finding.criterion.sign, figure.subplots()
    seconds, scores = np.reshape(finding.history, (-1, 2)).T
    axes.plot(seconds, scores, ".", color="0.7", label="a trial among its classifier's best")
    axes.step(seconds, sign * np.fmax.accumulate(sign * scores), where="post", label="the best so far")
    axes.axhline(finding.standings[0].mark.score, color="C1", linestyle=":", label="the winner")
    axes.axhline(finding.audit, color="C2", linestyle="--", label="the winner on the audit's rows")
    axes.set(xlabel="seconds", ylabel=finding.criterion.name, title=report.plain(title))
    axes.grid(alpha=0.3)
    axes.legend()
