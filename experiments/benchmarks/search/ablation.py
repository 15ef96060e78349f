"""What each of the search's ideas buys: the same search, with one of them removed at a time.

    python -m experiments.benchmarks.search.ablation [SECONDS [TABLE ...]]

Time is CPU time, so the machine need not be idle. The tables are under $ARBTREE_DATA, and the knowledge was
made from none of them. Each seed holds out another quarter.
"""

import math
import sys
from statistics import fmean, stdev

from arbtree import metrics
from arbtree.data.rows import Rows
from arbtree.data.splits.folds import fold_of_each
from arbtree.search.engine import Entry, Search
from arbtree.search.execution.jobs import Fitter
from arbtree.search.generators import standard_generators
from arbtree.search.knowledge import SHIPPED, Knowledge
from arbtree.search.splits import cross_validated
from experiments.benchmarks.search.in_process import SMALL_LOSS, read_table, search_on_cpu_time
from experiments.datasets.tables import small_sets
from experiments.report import print_table

IDEAS = ("the Levin order", "the knowledge", "growing structures", "the cache")
SEEDS = 3


class RandomOrder(Search):
    """The same generators and the same racing."""

    def _choose(self, entries: list[Entry]) -> Entry:
        return self.random.choice([entry for entry in entries if entry[1].started] or entries)


def log_loss(rows: Rows, seed: int, seconds: float, without: str | None) -> float:
    """Without the cache, no transform is shared, and a committee fits its members for itself."""
    held = fold_of_each(rows, 4, 0) == seed
    splits, test = cross_validated(rows[~held], seed), rows[held]
    knowledge = Knowledge() if without == "the knowledge" else Knowledge.read(SHIPPED)
    generators = standard_generators(knowledge, splits)
    for generator in generators:
        generator.grows &= without != "growing structures"
        generator.joins_trials &= without != "the cache"
    fitter = Fitter(splits, 0 if without == "the cache" else None)
    kind = RandomOrder if without == "the Levin order" else Search
    *_, model = search_on_cpu_time(fitter, generators, seconds, kind)
    return metrics.log_loss(test.labels, model.probabilities(test), test.weights)


def main(seconds: float, names: list[str]) -> None:
    changes: dict[str, list[float]] = {idea: [] for idea in IDEAS}
    for table in [table for table in small_sets() if table.stem in names] or small_sets()[::2]:
        rows = read_table(table)[1]
        for seed in range(SEEDS):
            whole, *others = (log_loss(rows, seed, seconds, idea) for idea in (None, *IDEAS))
            print(table.stem, seed, *(f"{loss:.4f}" for loss in (whole, *others)), file=sys.stderr)
            for own, loss in zip(changes.values(), others, strict=True):
                own.append(100 * math.log((loss + SMALL_LOSS) / (whole + SMALL_LOSS)))
    print_table(
        ["without", "change in log loss, %", "standard error"],
        (
            [idea, f"{fmean(own):+.1f}", f"{stdev(own) / len(own) ** 0.5:.1f}"]
            for idea, own in changes.items()
        ),
    )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 8.0, sys.argv[2:])
