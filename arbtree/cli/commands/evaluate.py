"""`arbtree evaluate`: score a model on labelled rows."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from arbtree.cli import options
from arbtree.cli.output import report
from arbtree.cli.tables import model_reading_options
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import gather_stream, ordered_map, readers_and_workers, serve
from arbtree.data.rows import Rows
from arbtree.data.tables.reading import Reading
from arbtree.errors import UserError
from arbtree.metrics import (
    Calibration,
    ClassScores,
    Curve,
    OperatingPoint,
    Scores,
    operating_points,
    rare_classes,
)
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree, load_tree

if TYPE_CHECKING:
    from arbtree.data.tables.stream import Stream

_UNKNOWN = "(unknown to the model)"
_MOST_CONFUSED = 30  # classes in a printed confusion matrix
_Scored = tuple[np.ndarray, np.ndarray, np.ndarray]  # labels, probabilities and weights


@click.command(
    epilog=options.example(
        "arbtree evaluate model.arb test.csv --plot curves.png",
        "arbtree evaluate model.arb test.csv --thresholds fraud",
    )
)
@options.model
@click.argument("data", type=options.PATH)
@click.option("--thresholds", metavar="LABEL", help="List this class's precision and recall by threshold.")
@options.plot("precision-recall and calibration curves")
@options.trust
@options.force
@options.as_json
@model_reading_options
@click.pass_obj
def evaluate(
    comm: Communicator,
    model: Path,
    data: Path,
    thresholds: str | None,
    plot: Path | None,
    trust: bool,
    force: bool,
    as_json: bool,
    reading: Reading,
) -> None:
    """Score a model on a labelled table or a shard folder.

    The rows should be new to the model. With only one table, use `arbtree cv`.
    """
    tree = load_tree(model, trust)
    sought = None if thresholds is None else tree.schema.class_named(thresholds)
    if not comm.is_leader:
        _, workers = readers_and_workers(data, comm)
        if workers.is_leader:
            _score_share(tree, data, reading, comm)
        else:
            serve(workers, partial(_score, tree))
        return
    with options.figure_for(plot, [model, data], force) as figure:
        scored = _score_all(tree, data, reading, comm)
        classes = [*tree.schema.classes, _UNKNOWN][: scored[1].shape[1]]
        points = [] if sought is None else _operating_points(classes, sought, *scored)
        if figure:
            from arbtree.cli.output.model_plots import MOST_CLASSES, draw_scores

            draw_scores(figure, _curves(classes, MOST_CLASSES, *scored), f"{model.name} on {data.name}")
    if as_json:
        _print_json(classes, Scores.of(*scored), points)
    elif points:
        rows = [{**vars(point), "threshold": str(point.threshold)} for point in points]  # with all its digits
        report.table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        _print_text(classes, Scores.of(*scored))


def _score(tree: TrainedTree, rows: Rows) -> _Scored:
    return rows.labels, confined_probabilities(tree, rows), rows.weights


def _score_share(
    tree: TrainedTree, data: Path, reading: Reading, comm: Communicator
) -> tuple[list[_Scored], "Stream"]:
    """Run by each rank that reads. The leader gets the scores of all."""
    from arbtree.cli.scoring import open_share
    from arbtree.serving.pieces import pieces

    readers, workers = readers_and_workers(data, comm)
    parts = []
    with open_share(data, tree, reading, comm) as stream, report.progress("scoring") as advance:
        batches = (piece.rows for piece in pieces(stream.labelled(), tree))
        for part in gather_stream(readers, ordered_map(workers, partial(_score, tree), batches)):
            parts.append(part)
            advance(len(part[0]))
    return parts, stream


def _score_all(tree: TrainedTree, data: Path, reading: Reading, comm: Communicator) -> _Scored:
    """Labels that the model lacks become one more class, to which it gives no chance."""
    from arbtree.cli.scoring import counted, note_surprises

    parts, stream = _score_share(tree, data, reading, comm)
    if not parts:
        raise UserError(f"{data} has no labelled rows. `arbtree predict` classifies rows without labels.")
    labels, probabilities, weights = map(np.concatenate, zip(*parts, strict=True))
    if (unknown := labels < 0).all():
        raise UserError(
            f"{data} has only labels that the model lacks: {counted(stream.unknown_labels)}. Spell them as "
            f"in training ({report.listed(tree.schema.classes)}), or name their column with --label."
        )
    note_surprises(stream)
    if len(labels) == tree.outline.rows:
        report.note(
            "Note: the model learned from just as many rows. If these are the same, the scores flatter it, "
            "and `arbtree cv` gives honest ones."
        )
    if unknown.any():
        report.note(f"Note: labels that the model lacks count as errors: {counted(stream.unknown_labels)}.")
        labels[unknown], probabilities = probabilities.shape[1], np.pad(probabilities, [(0, 0), (0, 1)])
    return labels, probabilities, weights


def _operating_points(
    classes: Sequence[str], sought: int, labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> list[OperatingPoint]:
    if sought not in labels:
        raise UserError(f"No row has the label {classes[sought]!r}, so its thresholds cannot be measured.")
    return operating_points(labels == sought, probabilities[:, sought], weights)


def _curves(
    classes: Sequence[str], most: int, labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> dict[str, tuple[Curve, Calibration]]:
    """Of the smallest classes."""
    sizes = np.bincount(labels, weights)
    smallest = sorted(np.flatnonzero(sizes).tolist(), key=sizes.__getitem__)[:most]
    scored = {classes[at]: (labels == at, probabilities[:, at], weights) for at in sorted(smallest)}
    return {name: (Curve.of(*arrays), Calibration.of(*arrays)) for name, arrays in scored.items()}


def _print_json(classes: Sequence[str], scores: Scores, points: Sequence[OperatingPoint]) -> None:
    per_class = dict(zip(classes, map(dataclasses.asdict, scores.per_class), strict=True))
    facts = {**vars(scores), "classes": classes, "confusion": _counts(scores), "per_class": per_class}
    report.as_json(facts | ({"thresholds": [*map(vars, points)]} if points else {}))


def _print_text(classes: Sequence[str], scores: Scores) -> None:
    per_class = dict(zip(classes, scores.per_class, strict=True))
    is_rare = rare_classes(scores.confusion.sum(axis=1))
    if rare := [name for name in compress(classes, is_rare) if name != _UNKNOWN]:
        ranking = [[name, per_class[name].average_precision, per_class[name].top_k_accuracy] for name in rare]
        report.table(["class under 1%", "average precision", "top-k accuracy"], ranking)
        report.lines([""])
    overall = ("rows", "accuracy", "balanced_accuracy", "log_loss")
    report.summary({name.replace("_", " "): getattr(scores, name) for name in overall})
    report.lines([""])
    header = ["class", *(field.name for field in dataclasses.fields(ClassScores))]
    report.table(header, [[name, *dataclasses.astuple(figures)] for name, figures in per_class.items()])
    if len(classes) <= _MOST_CONFUSED:
        report.lines([""])
        rows = [[name, *counts] for name, counts in zip(classes, _counts(scores), strict=True)]
        report.table(["true \\ predicted", *classes], rows)


def _counts(scores: Scores) -> np.ndarray:
    """The confusion matrix, in whole numbers unless the weights make fractions."""
    whole = (scores.confusion % 1 == 0).all() and scores.confusion.max() < 2**53
    return scores.confusion.astype(np.int64) if whole else scores.confusion
