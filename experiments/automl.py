"""`arbtree search` against FLAML and plain `boost`, on rows that none of them saw.

    python -m experiments.automl [--budget 30] [--results FILE] [SET...]

The sets are those in `small` and `tables` under $ARBTREE_DATA. Each core runs one contender at a time.
Results are appended as they come, so a run that was stopped goes on where it left off.
"""

import json
import math
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from statistics import fmean
from typing import Any

import click
import numpy as np
import pandas as pd

from arbtree.cluster.allowance import allowed_cores
from arbtree.data.folds import fold_of_each
from arbtree.data.schema import CategoryColumn
from experiments.commands import ask
from experiments.searching import benchmark_sets, read_table

CONTENDERS = ("flaml", "search", "search-half", "boost")
Result = dict[str, Any]


def split(table: Path, folder: Path) -> None:
    """Write a stratified quarter of the rows as test.parquet, and the rest as train.parquet."""
    schema, rows = read_table(table)
    codes, numbers, columns = iter(rows.space.unpack(rows.packed)), iter(rows.numbers.T), {}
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
        return ask(f"{pinned} experiments.flaml_peer {folder} {budget}", Path.cwd())
    seconds = budget / 2 if contender == "search-half" else budget
    command = "baseline" if contender == "boost" else f"search --budget {seconds}s"
    start = time.monotonic()
    made = ask(f"{pinned} arbtree {command} train.parquet -o {model}", folder)
    facts = {
        "seconds": time.monotonic() - start,
        **{key: made.get(key) for key in ("recipe", "score", "trials")},
    }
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
        line = json.dumps({"set": name, "contender": contender, "budget": budget, **result})
        with results.open("a") as file:
            file.write(line + "\n")
        print(line[:150], file=sys.stderr)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores.qsize()) as pool:
        for table in tables:
            split(table, Path(scratch, _name(table)))
        warm_up(Path(scratch))
        list(pool.map(run_and_append, *zip(*due, strict=True)))


def warm_up(scratch: Path) -> None:
    """Compile the kernels, as an earlier run would have."""
    for folder in sorted(scratch.iterdir(), key=lambda its: (its / "train.parquet").stat().st_size)[:3]:
        ask(f"{sys.executable} -m arbtree search train.parquet --trials 100", folder)


def summarise(results: Sequence[Result]) -> None:
    found = {(result["set"], result["contender"]): result for result in results}
    names = [
        name
        for name in dict.fromkeys(name for name, _ in found)
        if all((name, c) in found for c in CONTENDERS)
    ]
    accuracy = {contender: [found[name, contender]["accuracy"] for name in names] for contender in CONTENDERS}
    print("set", *CONTENDERS, sep="\t")
    for name, *row in [
        *zip(names, *accuracy.values(), strict=True),
        ("mean", *map(fmean, accuracy.values())),
    ]:
        print(name, *(f"{100 * share:.2f}" for share in row), sep="\t")
    print(
        "seconds",
        *(f"{fmean(found[name, c]['seconds'] for name in names):.1f}" for c in CONTENDERS),
        sep="\t",
    )
    for ours in ("search", "search-half"):
        for peer in ("flaml", "boost"):
            leads = {name: _lead(found[name, ours], found[name, peer]) for name in names}
            ahead, equal = sum(z > 0 for z in leads.values()), sum(z == 0 for z in leads.values())
            print(
                f"{ours} against {peer} on {len(names)} sets: ahead on {ahead}, equal on {equal}, within a "
                f"standard error below on {sum(-1 <= z < 0 for z in leads.values())}; more than two below "
                f"on: {', '.join(name for name, z in leads.items() if z < -2) or 'none'}"
            )
        print(f"{ours} took at most {max(found[name, ours]['seconds'] for name in names):.1f} s")


def _lead(ours: Result, peer: Result) -> float:
    """In standard errors of the peer's accuracy, counted as at least one row."""
    rows, share = peer["rows"], peer["accuracy"]
    return round((ours["accuracy"] - share) * rows) / max(math.sqrt(rows * share * (1 - share)), 1)


def _name(table: Path) -> str:
    return table.name.partition(".")[0]


def _read(results: Path, budget: float) -> list[Result]:
    lines = results.read_text().splitlines() if results.exists() else []
    return [result for result in map(json.loads, lines) if result["budget"] == budget]


@click.command(help=__doc__)
@click.option("--budget", default=30.0)
@click.option("--results", type=Path, default="build/automl.jsonl")
@click.argument("names", nargs=-1)
def main(budget: float, results: Path, names: Sequence[str]) -> None:
    results.parent.mkdir(parents=True, exist_ok=True)
    tables = [table for table in benchmark_sets("small", "tables") if not names or _name(table) in names]
    done = {(result["set"], result["contender"]) for result in _read(results, budget)}
    due = [pair for table in tables for c in CONTENDERS if (pair := (_name(table), c)) not in done]
    if due:
        measure([table for table in tables if _name(table) in dict(due)], due, budget, results)
    summarise(_read(results, budget))


if __name__ == "__main__":
    main()
