"""The paper's case study from end to end: shard, train under mpirun, and compare with the baseline."""

import random
from pathlib import Path

from experiments.commands import ask, show
from experiments.datasets import packaged

FOLDER = Path("build/demo")


def main() -> None:
    header, marker, body = packaged.splice().read_text().partition("@data\n")
    rows = body.splitlines()
    random.Random(0).shuffle(rows)
    FOLDER.mkdir(parents=True, exist_ok=True)
    held_out = len(rows) // 5
    for name, part in (("test", rows[:held_out]), ("train", rows[held_out:])):
        (FOLDER / f"{name}.arff").write_text(header + marker + "\n".join(part) + "\n")
    print(f"Of {len(rows):,} splice junctions, {held_out} are held out. Working in {FOLDER}.")

    show("arbtree shard train.arff --shards 8", FOLDER)
    show("mpirun -n 8 arbtree train --cap 2", FOLDER)  # uncapped, the root would take all of so few rows
    show("arbtree show model.arb --plot tree.png", FOLDER)
    show("arbtree baseline", FOLDER)
    print("\nAccuracy on the held-out rows")
    for title, model in (("arbiter tree", "model.arb"), ("baseline", "baseline.arb")):
        print(f"  {title:14}{ask(f'arbtree evaluate {model} test.arff', FOLDER)['accuracy']:.1%}")


if __name__ == "__main__":
    main()
