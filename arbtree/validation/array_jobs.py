"""Reading the outputs of `cv --fold`, and combining them into the rows of the whole sweep."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from arbtree.errors import UserError, abridged
from arbtree.validation.scores import Score

Row = Mapping[str, Any]

SETTING = ("learner", "arbiter", "merge", "shards", "cap", "pairing", "partition", "arity", "seed")


@dataclass(frozen=True)
class SweepHeader:
    """Printed with each fold's rows, so that a missing fold or one of another sweep is noticed."""

    folds: int
    repeats: int
    settings: int  # how many
    criterion: str  # the score that suits the classes
    sweep: str  # a digest of the data and the options
    train_on: str = field(default="", compare=False)  # DATA and the options that `train` needs to read it


@dataclass(frozen=True)
class FoldResult:
    """What one setting scored on one fold, over the repeats."""

    file: Path
    sweep_header: SweepHeader
    setting: tuple[Any, ...]  # by SETTING
    fold: int
    score: Score

    @classmethod
    def of(cls, file: Path, row: Row) -> "FoldResult":
        sweep_header, score = SweepHeader(**_cells(SweepHeader, row)), Score(**_cells(Score, row))
        return cls(file, sweep_header, tuple(_typed(row[name]) for name in SETTING), int(row["fold"]), score)


def read_results(file: Path) -> Iterator[FoldResult]:
    """From TSV or JSON Lines. Other lines, as in a job's log, are passed over: `combined` sees any gap."""
    header: list[str] = []
    with file.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            cells = line.rstrip("\n").split("\t")
            header = cells if cells[0] == "learner" else header
            with suppress(KeyError, TypeError, ValueError):
                row = json.loads(line) if line.startswith("{") else dict(zip(header, cells, strict=True))
                yield FoldResult.of(file, row)


def combined(results: Sequence[FoldResult]) -> Iterator[dict[str, Any]]:
    """A row for each setting of the one sweep. A fold that was run twice counts once."""
    if len(sweeps := {result.sweep_header: str(result.file) for result in results}) > 1:
        raise UserError(
            f"The files come from {len(sweeps)} sweeps, with different data or options, such as "
            f"{abridged([*sweeps.values()], 2, ' and ')}. Combine each sweep's files apart."
        )
    (sweep_header,) = sweeps
    settings: dict[tuple[Any, ...], dict[int, FoldResult]] = defaultdict(dict)
    for result in results:
        settings[result.setting][result.fold] = result
    _refuse_gaps(sweep_header, settings.values())
    for setting, folds in settings.items():
        score = _pooled([result.score for result in folds.values()], sweep_header.repeats)
        yield {**dict(zip(SETTING, setting, strict=True)), **vars(score), **vars(sweep_header), "fold": None}


def _refuse_gaps(sweep_header: SweepHeader, settings: Collection[Collection[int]]) -> None:
    """Each setting comes with the folds that it has."""
    rows, due = (
        Counter(fold for folds in settings for fold in folds),
        max(sweep_header.settings, len(settings)),
    )
    if gaps := ",".join(str(fold) for fold in range(1, sweep_header.folds + 1) if rows[fold] < due):
        raise UserError(
            f"The sweep has {sweep_header.folds} folds, and these are missing or unfinished: {gaps}. "
            f"Name their files too, or run them, as with --array={gaps}."
        )


def _pooled(folds: Sequence[Score], repeats: int) -> Score:
    """The variance over all repeats is the sum of that within the folds and that between them."""
    score = Score.over(folds)
    within = (repeats - 1) * sum(fold.accuracy_sd**2 for fold in folds) if repeats > 1 else 0
    between = repeats * (len(folds) - 1) * score.accuracy_sd**2
    return replace(score, accuracy_sd=math.sqrt((within + between) / (repeats * len(folds) - 1)))


def _cells(kind: Any, row: Row) -> dict[str, Any]:
    """For the fields of a dataclass. Those with a default may be absent. An undefined figure is empty."""
    given = [each for each in fields(kind) if each.name in row or each.default is MISSING]
    types: dict[str, Any] = {each.name: each.type for each in given}
    return {
        name: convert(math.nan if row[name] in (None, "") else row[name]) for name, convert in types.items()
    }


def _typed(cell: object) -> object:
    """TSV gives numbers as text, and JSON as numbers."""
    with suppress(ValueError):
        return json.loads(str(cell))
    return str(cell)
