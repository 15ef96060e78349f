"""The real tables of the benchmarks, found through ARBTREE_DATA."""

import os
from pathlib import Path

TABLES = ("adult", "connect-4", "electricity", "flights", "krkopt", "letter", "nursery", "shuttle", "sleep")
SPLICE = "splice"


def path_of(name: str) -> Path:
    data = Path(os.environ["ARBTREE_DATA"]).resolve()
    return data / "splice/splice.csv" if name == SPLICE else next(data.glob(f"tables/{name}.*"))


def small_sets() -> list[Path]:
    return sorted(Path(os.environ["ARBTREE_DATA"], "small").resolve().iterdir())
