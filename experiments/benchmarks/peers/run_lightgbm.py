"""LightGBM as a whole command on two threads, from a Parquet file to a saved model.

    python -m experiments.benchmarks.peers.run_lightgbm TRAIN MODEL quantized|plain [WORKER PORT...]

Quantized gradients are its fastest mode that keeps quality on most tables. On awkward ones they lose
many points. A tenth of the rows stop it.
Given ports of the loopback address, it is one of so many data-parallel workers, on one thread.
"""

import sys

import lightgbm
import numpy as np
import pandas

_MODES = {
    "quantized": {"use_quantized_grad": True, "num_grad_quant_bins": 16, "force_row_wise": True},
    "plain": {},
}


def main(train: str, model: str, mode: str, worker: str = "0", *ports: str) -> None:
    frame = pandas.read_parquet(train)
    labels, held = frame.pop("label").to_numpy(), np.random.default_rng(0).random(len(frame)) < 0.1
    weights = frame.pop("row_weight").to_numpy() if "row_weight" in frame else None
    classes = labels.max() + 1
    goal = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    settings = {
        **goal,
        **_MODES[mode],
        "num_threads": 2,
        "reg_lambda": 1,
        "early_stopping_round": 30,
        "verbose": -1,
    }
    own = ~held
    if ports:
        own &= np.arange(len(frame)) % len(ports) == int(worker)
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
