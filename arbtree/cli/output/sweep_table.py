"""The rows of a sweep: their columns, what tells them apart, and the best of them."""

import shlex
from collections.abc import Sequence

import click

from arbtree.cli.output import report
from arbtree.tree.settings import AUTO, TreeSettings
from arbtree.validation.array_jobs import SETTING, Row
from arbtree.validation.scores import MEANS

_LAST = "roc_auc"  # also after the columns of --fold, which scripts cut by position
COLUMNS = (
    *("learner", "merge", "shards", "cap", "pairing", "partition"),
    *("accuracy", "accuracy_sd", "balanced_accuracy", "log_loss", "average_precision"),
    *("largest_arbiter_share", "rows", "arity", "arbiter", "seed", "fold", "seconds"),
)
_OPTIONAL = ("rows", "largest_arbiter_share", "balanced_accuracy", "seconds", _LAST)  # on a narrow terminal
_SPEAK_FOR_THEMSELVES = ("learner", "merge", "pairing", "partition")

plot_score = click.option(
    "--plot-score",
    type=click.Choice([*MEANS, "largest_arbiter_share"]),
    help="What --plot draws.  [default: accuracy, or average_precision where a class is under 1%]",
)


def printer(settings: Sequence[Row], as_json: bool, more: Sequence[str] = ()) -> report.RowPrinter:
    """Of COLUMNS and `more`. A terminal is too narrow for all: it leaves out `more` and fixed settings."""
    header = (*COLUMNS, *more, _LAST)
    if as_json:
        show = report.json_lines()
        return lambda row: show({name: row[name] for name in header})
    fixed = set(SETTING) - {*COLUMNS[:3], *varied(settings)}
    return report.running_table(header, {*fixed, "fold", *more}, settings, _OPTIONAL)


def conclude(rows: Sequence[Row]) -> None:
    criterion, fold = rows[0]["criterion"], rows[0]["fold"]
    compares_trees = {*varied(rows)} - {"learner", "seed"}
    if compares_trees and any(row["merge"] == AUTO and row["largest_arbiter_share"] == 1 for row in rows):
        report.note("Under --merge auto, one learner saw every row. --cap 1 tests the merging alone.")
    if fold:
        report.note(
            f"This is fold {fold} of {rows[0]['folds']}. `arbtree cv --combine FILE...` joins them all."
        )
    elif len(rows) > 1:
        report.note(f"The best {criterion}: {_as_typed(max(rows, key=lambda row: row[criterion]))}")


def _as_typed(row: Row) -> str:
    """The command that trains the row's setting."""
    usual = {**vars(TreeSettings), "arbiter": row["learner"], "cap": AUTO if row["merge"] == AUTO else 1}
    choices = ("seed",) if row["shards"] == 1 else ("arbiter", "merge", "cap", "pairing", "arity", "seed")
    names = ["learner", *(name for name in choices if row[name] != usual[name])]
    command, sharding = ("baseline", []) if row["shards"] == 1 else ("train", ["shards", "partition"])
    typed = " ".join(f"--{name} {shlex.quote(str(row[name]))}" for name in (*names, *sharding))
    return f"`arbtree {command} {row['train_on'] or 'DATA'} {typed}`"


def varied(rows: Sequence[Row], choices: Sequence[str] = SETTING) -> list[str]:
    """The choices that tell these rows apart. One that follows from the others does not."""
    names: list[str] = []
    for name in choices:
        if len(grouped(rows, [*names, name])) > len(grouped(rows, names)):
            names.append(name)
    return names


def grouped(rows: Sequence[Row], names: Sequence[str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(name_of(row, names), []).append(row)
    return groups


def name_of(row: Row, names: Sequence[str]) -> str:
    return ", ".join(
        str(row[name]) if name in _SPEAK_FOR_THEMSELVES else f"{name} {row[name]}" for name in names
    )
