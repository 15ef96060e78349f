"""LightGBM as a whole command on all cores, from a Parquet or LIBSVM file to a saved model.

    python -m experiments.benchmarks.peers.run_lightgbm TRAIN MODEL quantized|plain [WORKER PORT...]

Quantized gradients are its fastest mode that keeps quality on most tables. On awkward ones they lose
many points. A tenth of the rows stop it.
Given ports of the loopback address, it is one of so many data-parallel workers, on one thread.
"""

import os
import sys
from typing import Any

import lightgbm
import numpy as np
import pandas

SPARSE_FEATURES = 100_000
_MODES = {
    "quantized": {"use_quantized_grad": True, "num_grad_quant_bins": 16, "force_row_wise": True},
    "plain": {},
}


def read(path: str) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """The attributes, the labels, and any weights."""
    if path.endswith(".libsvm"):
        from sklearn.datasets import load_svmlight_file

        matrix, labels = load_svmlight_file(path, n_features=SPARSE_FEATURES, zero_based=False)
        return matrix, labels.astype(int), None
    frame = pandas.read_parquet(path)
    weights = frame.pop("row_weight").to_numpy() if "row_weight" in frame else None
    return frame, frame.pop("label").to_numpy(), weights


def main(train: str, model: str, mode: str, worker: str = "0", *ports: str) -> None:
    frame, labels, weights = read(train)
    held = np.random.default_rng(0).random(len(labels)) < 0.1
    classes = labels.max() + 1
    goal = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    settings = {
        **goal,
        **_MODES[mode],
        "num_threads": len(os.sched_getaffinity(0)),
        "reg_lambda": 1,
        "early_stopping_round": 30,
        "verbose": -1,
    }
    own = ~held
    if ports:
        own &= np.arange(len(labels)) % len(ports) == int(worker)
        settings |= {
            "tree_learner": "data",
            "num_threads": 1,
            "pre_partition": True,
            "num_machines": len(ports),
        }
        settings |= {
            "machines": ",".join(f"127.0.0.1:{port}" for port in ports),
            "local_listen_port": int(ports[int(worker)]),
        }
    learned, stopping = (
        lightgbm.Dataset(frame[part], labels[part], weight=None if weights is None else weights[part])
        for part in (own, held)
    )
    lightgbm.train(settings, learned, 3000, [stopping]).save_model(model)


if __name__ == "__main__":
    main(*sys.argv[1:])
