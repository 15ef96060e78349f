"""What a search shows: its leaders while it runs, its result, and its progress as a plot."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from arbtree.cli.output import report
from arbtree.search.budget import Budget
from arbtree.search.engine import Search
from arbtree.search.run import SearchResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 10
_SHOWN_LIVE = 8
_FIGURES_WIDTH = len("0.0000  0.0000  deviation  tested  trained  ")


@dataclass
class _View:
    """The live table. Another thread draws it, so its clock keeps running during a long fit."""

    budget: Budget
    trials: int = 0
    criterion: str = ""
    leaders: Sequence[tuple[float, str]] = ()  # score and recipe
    logged: float = 0.0  # seconds

    def update(self, search: Search) -> None:
        criterion, incumbents = search.state.scorer.criterion, search.state.incumbents()
        peers = [trial for trial in incumbents if trial.tested == incumbents[0].tested]
        peers.sort(key=lambda trial: -criterion.sign * trial.cv.score)
        self.trials, self.criterion = len(search.tried), criterion.name
        self.leaders = [(trial.cv.score, trial.name) for trial in peers[:_SHOWN_LIVE]]

    def log(self, search: Search) -> None:
        if self.budget.elapsed() >= self.logged + report.LOG_SECONDS:
            self.logged = self.budget.elapsed()
            self.update(search)
            report.note("; best ".join([self._title(), *self._rows()[:1]]))

    def __str__(self) -> str:
        """The last line is empty, so that the terminal's ^C or the shell's prompt tears no row."""
        table = [f"{'score':6}  recipe, by {self.criterion}", *self._rows()] if self.leaders else []
        hint = "Stopping." if self.budget.interrupted.is_set() else "Ctrl-C stops, and keeps the best so far."
        return "\n".join(["", *table, f"{self._title()}. {hint}", ""])

    def _title(self) -> str:
        budget = f" of {self.budget.seconds:,.0f}" if self.budget.timed else ""
        return f"Trial {self.trials:,}, after {self.budget.elapsed():,.0f}{budget} s"

    def _rows(self) -> list[str]:
        return [report.plain(f"{score:.4f}  {recipe}") for score, recipe in self.leaders]


@contextmanager
def live(budget: Budget) -> Iterator[Callable[[Search], None]]:
    """A table on a terminal, and a line now and then in a batch log."""
    view = _View(budget)
    if not sys.stderr.isatty():
        yield view.log
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    def drawn() -> Text:
        return Text(str(view), no_wrap=True, overflow="ellipsis")

    console = Console(stderr=True)
    with Live(console=console, get_renderable=drawn, transient=True, redirect_stdout=False):
        console.show_cursor()  # a signal would leave it hidden
        yield view.update


def note_surprises(result: SearchResult, rows: int) -> None:
    if failures := result.failures:
        report.note(f"Note: {len(failures):,} of the trials failed, such as {failures[0]}.")
    if result.training_rows + len(result.scorer.splits.tested) < rows:
        report.note(
            f"Note: for lack of time or memory, the model learned from only {result.training_rows:,} "
            f"of the {rows:,} rows. To learn from all, give the recipe to `arbtree train --learner`."
        )


def print_json(result: SearchResult, model: Path, seconds: float) -> None:
    report.as_json({**_facts(result, model, seconds), "leaderboard": _rows(result)})


def print_text(result: SearchResult, model: Path, seconds: float) -> None:
    facts = {key.replace("_", " "): value for key, value in _facts(result, model, seconds).items()}
    report.summary(facts | {"seconds": f"{seconds:.1f}"})
    report.lines([""])
    header = ["score", "mean", "deviation", "tested", "trained", "recipe"]
    rows = [row | {"recipe": _fitted_to_terminal(row["recipe"])} for row in _rows(result)]
    report.table(header, [[row[key] for key in header] for row in rows])


def _fitted_to_terminal(recipe: str) -> str:
    width = shutil.get_terminal_size().columns - _FIGURES_WIDTH
    return recipe[: width - 1] + "…" if sys.stdout.isatty() and len(recipe) > width > 0 else recipe


def _facts(result: SearchResult, model: Path, seconds: float) -> dict[str, Any]:
    audit, audit_rows = result.audit
    return {
        "model": str(model),
        "recipe": str(result.winner.recipe),
        "criterion": result.scorer.criterion.name,
        "score": result.score,
        "audit": audit,
        "audit_rows": audit_rows,
        "rows": result.training_rows,
        "trials": result.trials,
        "seconds": seconds,
    }


def _rows(result: SearchResult) -> list[dict[str, Any]]:
    shown = result.leaderboard[:_SHOWN]
    return [{"recipe": str(each.recipe), **vars(each.cv), "trained": each.trained} for each in shown]


def draw_progress(figure: Figure, result: SearchResult, title: str) -> None:
    sign, axes = result.scorer.criterion.sign, figure.subplots()
    seconds, scores = np.reshape(result.history, (-1, 2)).T
    axes.plot(seconds, scores, ".", color="0.7", label="a trial among its classifier's best")
    axes.step(seconds, sign * np.fmax.accumulate(sign * scores), where="post", label="the best so far")
    axes.axhline(result.winner.cv.score, color="C1", linestyle=":", label="the winner")
    axes.axhline(result.audit[0], color="C2", linestyle="--", label="the winner on the audit's rows")
    axes.set(xlabel="seconds", ylabel=report.plain(result.scorer.criterion.name), title=report.plain(title))
    axes.grid(alpha=0.3)
    axes.legend()
