"""`arbtree search` against FLAML and plain `boost`, on rows that none of them saw.

    python -m experiments.benchmarks.search.automl [--budget 30] [--results FILE] [SET...]

The sets are those in `small` and `tables` under $ARBTREE_DATA. Each core runs one contender at a time.
Results are appended as they come, so a run that was stopped goes on where it left off. To start
anew, delete their file, build/automl.jsonl.
"""

import json
import math
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue
from statistics import fmean
from typing import Any

import click
import numpy as np
import pandas as pd

from arbtree.cluster.resources import allowed_cores
from arbtree.data.schema import CategoryColumn
from arbtree.data.splits.folds import fold_of_each
from experiments.benchmarks.search.in_process import read_table
from experiments.commands import ask
from experiments.datasets.tables import TABLES, path_of, small_sets
from experiments.report import print_row, print_table
from experiments.timing import timed

CONTENDERS = ("flaml", "search", "search-half", "boost")
Result = dict[str, Any]


def split(table: Path, folder: Path) -> None:
    """Write a stratified quarter of the rows as test.parquet, and the rest as train.parquet."""
    schema, rows = read_table(table)
    codes, numbers, columns = iter(rows.layout.unpack(rows.packed)), iter(rows.numbers.T), {}
    for place, column in enumerate(schema.columns):
        own = np.array([next(codes) for _ in column.sizes])
        if isinstance(column, CategoryColumn):
            names = [f"c{code}" for code in range(len(column.categories))]
            columns[f"x{place}"] = pd.Categorical.from_codes(column.places(own), names)
        else:
            columns[f"x{place}"] = next(numbers)
    frame = pd.DataFrame({**columns, "label": [f"y{label}" for label in rows.labels]})
    tested = fold_of_each(rows, 4, seed=1) == 0
    folder.mkdir()
    for name, part in (("train", frame[~tested]), ("test", frame[tested])):
        part.sample(frac=1, random_state=0).to_parquet(folder / f"{name}.parquet", index=False)


def run(contender: str, folder: Path, budget: float, core: int) -> Result:
    pinned, model = f"taskset -c {core} {sys.executable} -m", f"{contender}.arb"
    if contender == "flaml":
        return ask(f"{pinned} experiments.benchmarks.peers.run_flaml {folder} {budget}", Path.cwd())
    seconds = budget / 2 if contender == "search-half" else budget
    command = "baseline" if contender == "boost" else f"search --budget {seconds}s"
    made, seconds = timed(lambda: ask(f"{pinned} arbtree {command} train.parquet -o {model}", folder))
    facts = {"seconds": seconds, **{key: made.get(key) for key in ("recipe", "score", "trials")}}
    scores = ask(f"{pinned} arbtree evaluate {model} test.parquet", folder)
    return {"accuracy": scores["accuracy"], "rows": scores["rows"], **facts}


def measure(tables: Sequence[Path], due: Sequence[tuple[str, str]], budget: float, results: Path) -> None:
    cores: SimpleQueue[int] = SimpleQueue()
    for core in allowed_cores():
        cores.put(core)

    def run_and_append(name: str, contender: str) -> None:
        core = cores.get()
        try:
            result = run(contender, Path(scratch, name), budget, core)
        finally:
            cores.put(core)
        record = json.dumps({"set": name, "contender": contender, "budget": budget, **result})
        with results.open("a") as file:
            file.write(record + "\n")
        print(record[:150], file=sys.stderr)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores.qsize()) as pool:
        for table in tables:
            split(table, Path(scratch, _name(table)))
        warm_up(Path(scratch))
        list(pool.map(run_and_append, *zip(*due, strict=True)))


def warm_up(scratch: Path) -> None:
    """Compile the kernels, as an earlier run would have."""
    for folder in sorted(scratch.iterdir(), key=lambda its: (its / "train.parquet").stat().st_size)[:3]:
        ask(f"{sys.executable} -m arbtree search train.parquet --trials 100", folder)


def summarise(sets: Mapping[str, Mapping[str, Result]], budget: float) -> None:
    """`sets` has the result of each contender on each."""
    print_row("set", *CONTENDERS)
    for name, found in sets.items():
        print_row(name, *(100 * found[contender]["accuracy"] for contender in CONTENDERS))
    titles = (
        f"FLAML {version('flaml')}, {budget:g} s",
        f"`search`, {budget:g} s",
        f"`search`, {budget / 2:g} s",
        "plain `boost`",
    )
    print_table(
        ["contender", "mean accuracy", "sets ahead of / level with / behind FLAML", "longest run, s"],
        (
            [title, *_figures(contender, sets.values())]
            for title, contender in zip(titles, CONTENDERS, strict=True)
        ),
    )
    for title, ours in zip(titles[1:3], CONTENDERS[1:3], strict=True):
        flaml, boost = (_shortfalls(ours, peer, sets) for peer in ("flaml", "boost"))
        print(
            f"- {title}: over two standard errors below FLAML on {flaml}, and below {titles[3]} on {boost}."
        )


def _shortfalls(ours: str, peer: str, sets: Mapping[str, Mapping[str, Result]]) -> str:
    clear = [
        f"`{name}` ({100 * (found[peer]['accuracy'] - found[ours]['accuracy']):.1f} points)"
        for name, found in sets.items()
        if _lead(found[ours], found[peer]) < -2
    ]
    return ", ".join(clear) or "no set"


def _figures(contender: str, sets: Collection[Mapping[str, Result]]) -> list[str]:
    signs = Counter(np.sign(_lead(found[contender], found["flaml"])) for found in sets)
    return [
        f"{100 * fmean(found[contender]['accuracy'] for found in sets):.2f}",
        "" if contender == "flaml" else f"{signs[1]} / {signs[0]} / {signs[-1]}",
        f"{max(found[contender]['seconds'] for found in sets):.1f}",
    ]


def _lead(ours: Result, peer: Result) -> float:
    """In standard errors of the peer's accuracy, counted as at least one row."""
    rows, share = peer["rows"], peer["accuracy"]
    return round((ours["accuracy"] - share) * rows) / max(math.sqrt(rows * share * (1 - share)), 1)


def _name(table: Path) -> str:
    return table.name.partition(".")[0]


def _read(results: Path, budget: float) -> dict[str, dict[str, Result]]:
    """By set and contender."""
    sets = defaultdict[str, dict[str, Result]](dict)
    for result in map(json.loads, results.read_text().splitlines() if results.exists() else []):
        if result["budget"] == budget:
            sets[result["set"]][result["contender"]] = result
    return sets


@click.command(help=__doc__)
@click.option("--budget", default=30.0)
@click.option("--results", type=Path, default="build/automl.jsonl")
@click.argument("names", nargs=-1)
def main(budget: float, results: Path, names: Sequence[str]) -> None:
    results.parent.mkdir(parents=True, exist_ok=True)
    tables = [table for table in (*small_sets(), *map(path_of, TABLES)) if not names or _name(table) in names]
    done = _read(results, budget)
    due = [(name, each) for name in map(_name, tables) for each in CONTENDERS if each not in done[name]]
    if due:
        measure([table for table in tables if _name(table) in dict(due)], due, budget, results)
    done = _read(results, budget)
    summarise({name: done[name] for name in map(_name, tables)}, budget)


if __name__ == "__main__":
    main()
