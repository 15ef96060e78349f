"""A trained tree: what the model file holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from arbtree import codec
from arbtree.data.schema import Schema
from arbtree.errors import UserError, require
from arbtree.learners.plugin import plugins_in
from arbtree.learners.recipe import Model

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


@codec.stored("cutoff", positives="sites")
@dataclass(frozen=True)
class Threshold:
    """The probability from which a class is called, and what that gave on held-out rows."""

    label: str
    probability: float = 0.5
    positives: int = 0  # among those rows; 0 where they were too few to measure by
    precision: float = 0.0
    recall: float = 0.0
    precision_range: tuple[float, ...] = ()  # the lowest and highest to expect on new rows
    base_rate: float = 0.0  # the class's share of the rows that could have it
    signatures: tuple[tuple[float, ...], ...] = ()  # of the data's sources, by which to tell unlike data

    def __post_init__(self) -> None:
        shares = self.probability, self.precision, self.recall, self.base_rate, *self.precision_range
        in_range = all(0 <= share <= 1 for share in shares) and len(self.precision_range) in (0, 2)
        require(in_range, "a threshold is out of range")


@codec.stored("model", thresholds="cutoffs")
@dataclass(frozen=True, eq=False)
class TrainedTree:
    schema: Schema
    learner: str
    arbiter: str
    merge: str
    seed: int
    model: Model
    outline: Outline
    thresholds: tuple[Threshold, ...] = ()  # only where it learned from splice-site windows

    def __post_init__(self) -> None:
        self.model.check(self.schema.layout)
        labels = {threshold.label for threshold in self.thresholds}
        require(labels <= set(self.schema.classes), "it has thresholds for classes that it lacks")


def load_tree(path: Path, trust: bool = False) -> TrainedTree:
    """A model that is safe to score with, unless the user trusts it."""
    tree = codec.load(path, TrainedTree)
    if not trust and (source := next(plugins_in(tree.model), None)) is not None:
        raise UserError(
            f"{path} holds a plug-in learner ({source}), and using it can run any code. "
            "If you trust whoever made the file, add --trust."
        )
    return tree
