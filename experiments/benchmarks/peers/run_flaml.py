"""FLAML on FOLDER/train.parquet for SECONDS, scored on FOLDER/test.parquet. Reading is not timed."""

import json
import sys
from pathlib import Path

import pandas as pd
from flaml import AutoML

from experiments.timing import timed


def main(folder: Path, budget: float) -> None:
    train, test = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
    labels, truth, peer = train.pop("label"), test.pop("label"), AutoML()
    settings = {"task": "classification", "metric": "accuracy", "n_jobs": 1, "seed": 0, "verbose": 0}
    _, seconds = timed(lambda: peer.fit(train, labels, time_budget=budget, **settings))
    facts = {"seconds": seconds, "recipe": peer.best_estimator}
    print(json.dumps({"accuracy": float((truth == peer.predict(test)).mean()), "rows": len(test), **facts}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
