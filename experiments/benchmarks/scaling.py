"""The timed claims of docs/validation.md. Name some to run only those: `sweep ranks superlinear`."""

from pathlib import Path
from typing import Any

from experiments.commands import ask, ask_rows, run_parts
from experiments.datasets import chr19, packaged
from experiments.papers.figures import SWEEP, WINDOWS
from experiments.timing import timed

FOLDER = Path("build/scaling")


def timed_rows(command: str) -> tuple[list[Any], float]:
    return timed(lambda: ask_rows(command, FOLDER))


def prepared(name: str, options: str) -> str:
    return chr19.shards(FOLDER / name, f"{options} --shards 32").name


def sweep() -> None:
    """The paper's Figure 7 in one command, against one baseline."""
    table = packaged.splice_table(FOLDER).name
    command = f"arbtree cv {table} {SWEEP} --merge different,different-incorrect,vote --shards"
    timed_rows(f"{command} 4 --fold 1")  # compiles
    once = sorted(timed_rows(f"arbtree baseline {table}")[1] for _ in range(5))[2]
    (alone, seconds), (spread, _) = (
        timed_rows(f"{ranks}{command} 1,2,4,8,16,32,64") for ranks in ("", "mpirun -n 4 ")
    )
    same = [row | {"seconds": 0} for row in alone] == [row | {"seconds": 0} for row in spread]
    print(
        f"sweep: {seconds:.1f} s, {seconds / once:.1f} baselines of {once:.2f} s; the same on 4 ranks: {same}"
    )


def ranks() -> None:
    """The default learner and merge on the first 40 Mb of chr19."""
    data = prepared("chr19", f"--region {chr19.TRAINING}")
    one, two = ask_rows(f"arbtree speedup {data} --ranks 1,2 --no-baseline --plot ranks.png", FOLDER)
    print(
        f"ranks: one {one['seconds']:.1f} s, two {two['seconds']:.1f} s, {two['over_serial_tree']:.2f} times"
    )
    projected = two["projected_seconds"]
    print(f"ranks: two projected at {projected:.1f} s, off by {projected / two['seconds'] - 1:+.1%}")


def superlinear() -> None:
    """A quadratic learner's baseline, against the critical path of its tree. Both are in CPU seconds."""
    options = f"{prepared('windows', WINDOWS)} --learner wpebls"

    def path(command: str) -> float:
        return ask(f"mpirun -n 1 arbtree {command} {options}", FOLDER)["seconds"]["critical_path"]

    print(f"superlinear: baseline {(whole := path('baseline')):.2f} s")
    for cap in (1, 0.5, 0.25):
        seconds = path(f"train --merge different --cap {cap}")
        print(f"superlinear: cap {cap}, critical path {seconds:.3f} s, {whole / seconds:.1f} times")


if __name__ == "__main__":
    run_parts([sweep, ranks, superlinear], FOLDER)
