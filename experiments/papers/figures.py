"""Figures 2 and 7 to 13 of Chan and Stolfo's paper, redrawn into docs/figures by the public commands.

The figures behind them are kept as JSON Lines in build/figures. Name some to redraw only those: `7 10`.
"""

import json
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from arbtree.cli.output.plots import count_axis
from experiments.commands import ask, ask_rows
from experiments.datasets import chr19, packaged

FOLDER, PAGES = Path("build/figures"), Path("docs/figures")
LEARNERS = ("id3", "cart", "bayes", "wpebls")
SHARDS = (2, 4, 8, 16, 32, 64)
SWEEP = " ".join(f"--learner {learner}" for learner in LEARNERS)
WINDOWS = "--negatives 0.005"  # 103,755 of them
SIZES = "--cap none --plot-score largest_arbiter_share"
# One pass of Python's garbage collector takes longer than many of the fits that are timed.
_UNPAUSED = """python -c 'import gc, runpy; gc.disable(); runpy.run_module("arbtree", run_name="__main__")'"""
Rows = list[dict[str, Any]]


def sweep(options: str, plot: Path) -> Rows:
    table, shards = packaged.splice_table(FOLDER).name, ",".join(map(str, (1, *SHARDS)))
    return ask_rows(f"arbtree cv {table} {SWEEP} --shards {shards} {options} --plot {plot.name}", FOLDER)


@cache
def _windows() -> tuple[str, list[str]]:
    header, *lines = chr19.shards(FOLDER / "windows.csv", WINDOWS).read_text().splitlines(keepends=True)
    random.Random(0).shuffle(lines)
    return header, lines


def shard_windows(rows: int, shards: int) -> None:
    """A sample of real windows, where `train` and `baseline` look for it."""
    header, lines = _windows()
    (FOLDER / "sample.csv").write_text(header + "".join(lines[:rows]))
    ask(f"arbtree shard sample.csv --shards {shards}", FOLDER)


def cpu_seconds(command: str) -> dict[str, float]:
    """In all, on the critical path, and by the paper's estimate: the longest fit of each level."""
    critical_path = ask(f"mpirun -n 1 {_UNPAUSED} {command} --trace trace.jsonl", FOLDER)["seconds"][
        "critical_path"
    ]
    spans = [json.loads(line) for line in (FOLDER / "trace.jsonl").read_text().splitlines()]
    fits = defaultdict(list)
    for span in spans:
        if span["activity"] == "fit":
            fits[span["node"].partition(".")[0]].append(span["cpu_seconds"])
    return {
        "serial": sum(span["cpu_seconds"] for span in spans),
        "parallel": critical_path,
        "serial_fits": sum(map(sum, fits.values())),
        "parallel_fits": sum(map(max, fits.values())),
    }


def training_times(plot: Path) -> Rows:
    counts = (100, 300, 1000, 3000, 10_000, 30_000, 100_000)
    rows: Rows = []
    for count in counts:
        shard_windows(count, 1)
        for learner in LEARNERS:
            seconds = cpu_seconds(f"baseline --learner {learner}")["serial_fits"]
            rows.append({"learner": learner, "rows": count, "seconds": seconds})
    figure = Figure(figsize=(7, 4.5), dpi=150, layout="constrained")
    axes = figure.subplots()
    for learner, marker in zip(LEARNERS, "os^D", strict=True):
        own = [row for row in rows if row["learner"] == learner]
        axes.loglog(
            [row["rows"] for row in own], [row["seconds"] for row in own], marker=marker, label=learner
        )
    count_axis(axes, counts)
    axes.set(xlabel="training rows", ylabel="CPU seconds", title="Training time on chr19 windows")
    axes.legend(frameon=False)
    figure.savefig(plot)
    return rows


@cache
def tree_times() -> Rows:
    rows = []
    for count in (1, *SHARDS):
        shard_windows(50_000, count)
        for learner in LEARNERS:
            times = cpu_seconds(f"train --learner {learner} --merge different")
            rows.append({"learner": learner, "shards": count, **times})
    return rows


def speedups(title: str, serial_run: Callable[[Rows, int], dict[str, Any]], plot: Path) -> Rows:
    """`serial_run` picks, from a learner's rows, the one to set against each."""
    figure, counts = Figure(figsize=(9, 4.5), dpi=150, layout="constrained"), (1, *SHARDS)
    panels = {"_fits": "fitting alone, as the paper estimates", "": "with reading and classifying"}
    for axes, (kind, name) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        for learner, marker in zip(LEARNERS, "os^D", strict=True):
            own = [row for row in tree_times() if row["learner"] == learner]
            gains = [
                serial_run(own, at)[f"serial{kind}"] / row[f"parallel{kind}"] for at, row in enumerate(own)
            ]
            axes.plot(counts, gains, marker=marker, label=learner)
        _draw_guides(axes, counts)
        axes.set_title(name, size="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(title)
    figure.savefig(plot)
    return tree_times()


def _draw_guides(axes: Axes, counts: Sequence[int]) -> None:
    axes.plot(counts, counts, ":", color="0.5", label="s")
    axes.plot(
        counts[1:],
        [count / (count.bit_length() - 1) for count in counts[1:]],
        "--",
        color="0.5",
        label="s / log s",
    )
    count_axis(axes, counts)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("shards s, each with a core")


FIGURES: dict[str, Callable[[Path], Rows]] = {
    "2": training_times,
    "7": partial(sweep, "--merge different,different-incorrect,vote"),
    "8": partial(speedups, "Speed-up over the same tree in one process", lambda rows, at: rows[at]),
    "9": partial(speedups, "Speed-up over the baseline", lambda rows, _: rows[0]),
    "10": partial(sweep, "--merge different --cap 1,2,3,none"),
    "11": partial(sweep, f"--merge different {SIZES}"),
    "12": partial(sweep, "--merge different --cap none --partition proportional,random"),
    "13": partial(
        sweep, f"--merge different --partition contiguous --pairing neighbor,min-size,max-size {SIZES}"
    ),
}


def main() -> None:
    for folder in (FOLDER, PAGES):
        folder.mkdir(parents=True, exist_ok=True)
    for number in sys.argv[1:] or FIGURES:
        plot = FOLDER / f"figure-{number}.png"
        rows = FIGURES[number](plot)
        plot.with_suffix(".jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        Image.open(plot).convert("RGB").quantize(128).save(PAGES / plot.name, optimize=True)
        print(f"Drew {PAGES / plot.name}.", flush=True)


if __name__ == "__main__":
    main()
