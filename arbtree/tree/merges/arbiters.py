"""Chan and Stolfo's merges, which learn from a plain sample of the union set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.data.rows import Rows
from arbtree.learners.ensembles.arbitration import Arbitration
from arbtree.learners.ensembles.combination import Combination, as_predicted
from arbtree.tree.merges.rule import Merge, Subtree, Task


@dataclass(frozen=True)
class Arbitrate(Merge):
    """An arbiter learns from the rows that a selection rule picks, and decides where the children differ."""

    selection_rule: Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray]

    def join(self, task: Task, children: Sequence[Subtree]) -> Subtree:
        models = tuple(child.model for child in children)
        recalling = [*map(task.recalling, models)]

        def wanted(rows: Rows) -> np.ndarray:
            return self.selection_rule([model.classify(rows) for model in recalling], rows.labels)

        selected = task.union.select(wanted, task.cap)
        if selected.count == 0 and len(children) == 2:
            return task.subtree(models[0], "first child", 0, children)
        arbiter = task.fit(selected.own) if selected.count else None
        return task.subtree(Arbitration(models, arbiter), "arbitration", selected.count, children)


class Combine(Merge):
    """A combiner learns the class from the children's predictions on a uniform sample."""

    def join(self, task: Task, children: Sequence[Subtree]) -> Subtree:
        models = tuple(child.model for child in children)
        selected = task.union.select(lambda rows: np.ones(len(rows)), task.cap)
        with task.union.comm.trace.span("classify", is_shared=True):
            predicted = as_predicted([*map(task.recalling, models)], selected.own)
        return task.subtree(Combination(models, task.fit(predicted)), "combiner", selected.count, children)
