"""What the Levin order, the meta-knowledge and the cache each buy the search.

    python -m experiments.benchmarks.search.ablation

Time is the CPU time of the fits, so the machine need not be idle. The sets are every other one in `small`
under $ARBTREE_DATA; the knowledge was made from none of them.
"""

import sys
from collections import defaultdict
from statistics import fmean, geometric_mean

from arbtree.search.engine import Entry, Search
from arbtree.search.jobs import Fitter
from arbtree.search.knowledge import SHIPPED, Knowledge
from arbtree.search.splits import SearchSplits, cross_validated
from experiments.benchmarks.search.in_process import CpuBudget, read_table, search_on_cpu_time, timed_fit
from experiments.datasets.tables import small_sets
from experiments.report import print_table

MOMENTS = (0.25, 0.75, 2.0)  # seconds


class RandomOrder(Search):
    """The same generators and the same racing."""

    def _choose(self, entries: list[Entry]) -> Entry:
        return self.random.choice([entry for entry in entries if entry[1].started] or entries)


def loss_curve(
    splits: SearchSplits, kind: type[Search], knowledge: Knowledge
) -> tuple[list[float], CpuBudget]:
    """The least loss of a fully validated trial at each moment; with none yet, that of guessing."""
    rows, budget, losses = splits.tested[-1], CpuBudget(MOMENTS[-1]), dict[float, float]()
    shares = (rows.class_weights() / rows.weights.sum())[None].repeat(len(rows), axis=0)

    def watch(search: Search) -> None:
        if (leader := search.state.leader) and len(leader.results) == len(splits.tests):
            losses.update({moment: leader.loss.mean for moment in MOMENTS if budget.elapsed() <= moment})

    search = search_on_cpu_time(Fitter(splits), knowledge, budget, kind, watch)
    guessing = search.state.scorer.criterion.losses(rows, shares).mean()
    return [losses.get(moment, guessing) for moment in MOMENTS], budget


def main() -> None:
    shipped = Knowledge.read(SHIPPED)
    variants = {
        "random order": (RandomOrder, Knowledge()),
        "Levin order": (Search, Knowledge()),
        "random order, knowledge": (RandomOrder, shipped),
        "Levin order, knowledge": (Search, shipped),
    }
    ratios, savings = defaultdict(list), []
    for table in small_sets()[::2]:
        splits = cross_validated(read_table(table)[1], 0)
        runs = {name: loss_curve(splits, *variant) for name, variant in variants.items()}
        least = min(losses[-1] for losses, _ in runs.values())
        for name, (losses, _) in runs.items():
            ratios[name].append([loss / least for loss in losses])
        budget, forgetful = runs["Levin order, knowledge"][1], Fitter(splits, kept=0)
        savings.append(sum(timed_fit(forgetful, job)[1] for job in budget.jobs) / budget.elapsed())
        print(table.stem, *(f"{rows[-1][-1]:.3f}" for rows in ratios.values()), file=sys.stderr)
    means = {name: map(geometric_mean, zip(*rows, strict=True)) for name, rows in ratios.items()}
    print_table(
        ["variant", *(f"{moment:g} s" for moment in MOMENTS)],
        ([name, *(f"{mean:.2f}" for mean in row)] for name, row in means.items()),
    )
    print(f"Without the cache in memory, the same fits take {fmean(savings):.2f} times as long.")


if __name__ == "__main__":
    main()
