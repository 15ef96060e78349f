"""arbtree's learners beside their peers, on one core. Each contender gets a process of its own.

    python -m experiments.benchmarks.speed boost,cart dna,adult

`fit` counts binning; `whole` runs from starting the process to holding a model, which for arbtree is the
`baseline` command. Quality is average precision on DNA and accuracy on tables.
"""

import multiprocessing
import os
import shlex
import sys
import time
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas

from arbtree.cluster.resources import peak_resident_bytes
from experiments.benchmarks.peers import contenders
from experiments.commands import ask
from experiments.datasets.tables import TABLES
from experiments.report import print_row
from experiments.timing import best_timed

FOLDER = Path("build/speed")
DNA = {"dna": (1_000_000, 500_000), "dna-small": (20_000, 20_000)}  # rows to learn from and to test on
TIMEOUT = {"boost": 40}  # seconds, after which one of a job's many peers is out of the race
OURS = "arbtree"


class Measurement(NamedTuple):
    fit: float
    predict: float
    quality: float
    whole: float
    megabytes: float


def write_frames(name: str) -> None:
    """The same rows for all, as Parquet: chr19 windows of which 1.2% are sites, or a table split 3 to 1."""
    from experiments.datasets import chr19  # at the top, these would count toward the peers' time and memory
    from experiments.datasets.frames import frame_of, write_pair, write_split

    if name in DNA:
        places = (0, 40_000_000), (40_000_000, 58_600_000)
        train, test = (chr19.windows(count, *place) for count, place in zip(DNA[name], places, strict=True))
        write_pair(name, frame_of(train, "NACGT"), frame_of(test, "NACGT"), FOLDER)
    else:
        write_split(name, FOLDER)


def race(job: str, who: str, name: str, started: float) -> Measurement:
    recipe, peers = contenders.JOBS[job]
    contender = contenders.ours(recipe) if who == OURS else peers[who]()
    frame = pandas.read_parquet(FOLDER / f"{name}-train.parquet")
    labels = frame.pop("label").to_numpy().copy()
    known = contender.prepare(frame)
    loading = time.time() - started
    if who == OURS:  # loads the kernels, as importing a peer loads its library
        contender.fit(contender.prepare(frame[:500]), labels[:500])(contender.prepare(frame[:5]))
    predict, fitting = best_timed(lambda: contender.fit(known, labels))
    peak = peak_resident_bytes() / 1e6

    frame = pandas.read_parquet(FOLDER / f"{name}-test.parquet")
    truth, asked = frame.pop("label").to_numpy(), contender.prepare(frame)
    shares, predicting = best_timed(lambda: predict(asked))
    from sklearn.metrics import average_precision_score

    quality = (
        average_precision_score(truth, shares[:, 1])
        if name in DNA
        else np.mean(shares.argmax(axis=1) == truth)
    )
    return Measurement(fitting, predicting, float(quality), loading + fitting, peak)


def result_of(job: str, who: str, name: str) -> Measurement | None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            result = pool.apply_async(race, (job, who, name, time.time())).get(
                None if who == OURS else TIMEOUT.get(job)
            )
        except multiprocessing.TimeoutError:
            return None
    if who != OURS:
        return result
    command = f"arbtree baseline {name}-train.parquet --learner {shlex.quote(contenders.JOBS[job][0])}"
    facts, whole = best_timed(lambda: ask(command, FOLDER))
    return result._replace(whole=whole, megabytes=facts["peak_memory_mb"])


def compare(job: str, name: str) -> tuple[float, float] | None:
    """Our speed over the fastest peer's, to fit and to predict. A clearly worse fit does not count."""
    results = {}
    for who in (OURS, *contenders.JOBS[job][1]):
        if result := result_of(job, who, name):
            results[who] = result
        print_row(job, name, who, *(result or [f"over {TIMEOUT[job]} s"]))
    ours, margin = results.pop(OURS), 0.005 if name in DNA else 0.002
    equals = [peer for peer in results.values() if peer.quality >= ours.quality - margin] or [
        *results.values()
    ]
    if not equals:
        return None
    rival = min(equals, key=lambda peer: peer.fit)
    ratios = rival.fit / ours.fit, min(peer.predict for peer in results.values()) / ours.predict
    print_row(
        job, name, "ratio", *ratios, "ours is worse" if ours.quality < rival.quality - margin else "kept"
    )
    return ratios


def main(jobs: str = "boost,cart,id3,pruned", names: str = ",".join(["dna", *TABLES])) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ARBTREE_CORES="1")
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in names.split(","):
        if not (FOLDER / f"{name}-test.parquet").exists():
            write_frames(name)
    print_row("job", "data", "contender", *Measurement._fields)
    for job in filter(None, jobs.split(",")):
        ratios = {name: compare(job, name) for name in names.split(",")}
        if of_tables := [pair for name, pair in ratios.items() if pair and name not in DNA]:
            print_row(job, "tables", "geometric mean", *map(geometric_mean, zip(*of_tables, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
