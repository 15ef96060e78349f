"""A trained tree: what the model file holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from arbtree import codec
from arbtree.data.genome.windows import confine_to_candidates, is_site_schema
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.errors import UserError, require
from arbtree.learners.plugin import plugins_in
from arbtree.learners.recipe import Model
from arbtree.tree.cutoffs import Cutoff

LEAF = "leaf"
ALL_ROWS = "arbiter on all rows"


@codec.stored("outline")
@dataclass(frozen=True)
class Outline:
    """How a node and those below it came about. It takes no part in predicting."""

    shards: int  # how many lie below it
    rows: int  # in its union set
    learned_from: int  # rows in the leaf's or the arbiter's training set
    kept: str  # what answers at this node, such as "leaf" or "arbitration"
    children: tuple["Outline", ...] = ()
    held_out_accuracy: float | None = None  # on rows of its union set that no learner has seen
    held_out_log_loss: float | None = None

    def walk(self) -> Iterator["Outline"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def largest_arbiter_set(self) -> int:
        return max((node.learned_from for node in self.walk() if node.kept != LEAF), default=0)


@codec.stored("model")
@dataclass(frozen=True, eq=False)
class TrainedTree:
    schema: Schema
    learner: str
    arbiter: str
    merge: str
    seed: int
    model: Model
    outline: Outline
    cutoffs: tuple[Cutoff, ...] = ()  # only where it learned from splice-site windows

    def __post_init__(self) -> None:
        self.model.check(self.schema.layout)
        require(not self.cutoffs or is_site_schema(self.schema), "it has thresholds for sites that it lacks")

    def probabilities(self, rows: Rows) -> np.ndarray:
        """[row, class]. A model of splice sites saw only GT and AG, so it never learned that they matter."""
        learned = self.model.probabilities(rows)
        return confine_to_candidates(learned, rows, self.schema) if self.cutoffs else learned


def load_tree(path: Path, trust: bool = False) -> TrainedTree:
    """A model that is safe to score with, unless the user trusts it."""
    tree = codec.load(path, TrainedTree)
    if not trust and (source := next(plugins_in(tree.model), None)) is not None:
        raise UserError(
            f"{path} holds a plug-in learner ({source}), and using it can run any code. "
            "If you trust whoever made the file, add --trust."
        )
    return tree
