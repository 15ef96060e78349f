"""A trained tree's outline, and the end of its boosting, as text."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from arbtree.cli.output import report
from arbtree.inspection.trees import last_boosting, rounds_of
from arbtree.learners.recipe import Model
from arbtree.tree.trained import Outline

_TREE_LINES = 32  # that fit a screen


def boosting_facts(model: Model) -> dict[str, float | None]:
    boosting = last_boosting(model)
    return {
        "rounds": rounds_of(boosting) if boosting else None,
        "validation_log_loss": float(boosting.curve.min()) if boosting and len(boosting.curve) else None,
    }


def level_of(node: Outline) -> int:
    """0 for a leaf, and one more than its highest child's for any other node."""
    return max((level_of(child) + 1 for child in node.children), default=0)


def print_outline(outline: Outline, depth: int | None = None) -> None:
    """The top of the tree, and a line for each level where that is not all of it."""
    depth = _depth_that_fits(outline) if depth is None else depth
    branches = list(_branches(outline, depth))
    report.lines([""])
    header = ["node", "rows", "learned from", "keeps", "held-out accuracy", "log loss"]
    columns = len(header) if outline.held_out_accuracy is not None else 4
    report.aligned(header[:columns], [branch[:columns] for branch in branches])
    if len(branches) < sum(1 for _ in outline.walk()):
        report.lines([""])
        report.aligned(["level", "nodes", "learned from", "at most", "keeps"], list(_levels(outline)))


def _depth_that_fits(outline: Outline) -> int:
    depth, lines, tier = 0, 1, outline.children
    while tier and (lines := lines + len(tier)) <= _TREE_LINES:
        depth, tier = depth + 1, tuple(child for node in tier for child in node.children)
    return depth


def _branches(node: Outline, depth: int, stem: str = "", below: str = "") -> Iterator[list[object]]:
    """`stem` is drawn before the node, and `below` before its children's stems."""
    name = f"{node.shards:,} shards" if node.shards > 1 else "shard"
    yield [
        stem + name,
        node.rows,
        node.learned_from,
        node.kept,
        node.held_out_accuracy,
        node.held_out_log_loss,
    ]
    for place, child in enumerate(node.children if depth else (), 1):
        fork, line = ("└─ ", "   ") if place == len(node.children) else ("├─ ", "│  ")
        yield from _branches(child, depth - 1, below + fork, below + line)


def _levels(outline: Outline) -> Iterator[list[object]]:
    levels = defaultdict(list)
    for node in outline.walk():
        levels[level_of(node)].append(node)
    for level, nodes in sorted(levels.items(), reverse=True):
        learned = [node.learned_from for node in nodes]
        kept = Counter(node.kept for node in nodes).most_common()
        keeps = ", ".join(f"{name} ({count:,})" if len(kept) > 1 else name for name, count in kept)
        yield [level, len(nodes), sum(learned), max(learned), keeps]
