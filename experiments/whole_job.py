"""The whole job on two cores: `mpirun -n 2 arbtree train` on chr19's first 40 Mb, beside LightGBM's fits.

    python -m experiments.whole_job [TIMES]

With TIMES, LightGBM is stopped once it has run so many times as long, and the ratio is a lower bound. Its
quality on these rows is in `experiments.splice_sites`.
"""

import math
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from arbtree.cluster.allowance import peak_resident_bytes
from experiments import chr19
from experiments.commands import ask
from experiments.splice_sites import FIRST_BASE, fit_peer, of_kind
from experiments.tables import line

FOLDER = Path("build/whole_job")


def main(times: float = math.inf) -> None:
    chr19.shards(FOLDER / "train", f"--region {chr19.TRAINING}")
    chr19.shards(FOLDER / "test", f"--region {chr19.TESTING}")
    start = time.monotonic()
    megabytes = 2 * ask("mpirun -n 2 arbtree train train", FOLDER)["peak_memory_mb"]
    ours = time.monotonic() - start
    scores = ask("arbtree evaluate model.arb test", FOLDER)["per_class"]
    line("contender", "seconds", "megabytes", "donor", "acceptor")
    line("arbtree", ours, megabytes, *(scores[kind]["average_precision"] for kind in ("donor", "acceptor")))

    def stop_in_time(_: Any) -> None:
        if time.monotonic() - start > times * ours:
            raise TimeoutError

    inputs = [of_kind(chr19.all_rows(FOLDER / "train"), label)[:2] for label in FIRST_BASE]
    Path("/proc/self/clear_refs").write_text("5")  # the peak so far is that of preparing the peer's input
    start, name = time.monotonic(), "LightGBM, stopped"
    with suppress(TimeoutError):
        for codes, true in inputs:
            fit_peer(codes, true, 2, [stop_in_time])
        name = "LightGBM"
    line(name, time.monotonic() - start, round(peak_resident_bytes() / 1e6))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
