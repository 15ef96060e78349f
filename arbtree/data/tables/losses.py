"""What shards with their own schema no longer know about a column, and a model needs."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from arbtree.data.schema import (
    BASES,
    MAX_CATEGORIES,
    CategoryColumn,
    Column,
    DateColumn,
    ManyValuedColumn,
    NumberColumn,
    SequenceColumn,
)
from arbtree.data.tables.cells import quoted
from arbtree.data.tables.dates import ISO
from arbtree.data.tables.encoding import UNKNOWN, Vocabulary
from arbtree.data.tables.numbers import NOT_AVAILABLE, TIME_UNITS, is_optional
from arbtree.errors import UserError

_NUMERAL = re.compile(r"[\W\deE]*\d[\W\deE]*")
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,8})(\.0)?")  # Arrow spells larger ones with an exponent
_DAY_AND_MONTH = re.compile(r"%[dm].?%[dm]")


@dataclass(frozen=True)
class LostDetail:
    reason: str  # follows the column's name
    remedy: str  # follows "shard it again"
    in_gaps: bool = False  # whether it is the missing cells that may have held something

    def touches(self, cells: pa.Array) -> bool:
        return cells.null_count > 0 if self.in_gaps else cells.null_count < len(cells)

    def error(self, source: str, name: str) -> UserError:
        return UserError(
            f"{source} was not sharded as this model needs: {quoted(name)} {self.reason}. "
            f"Name the table itself, or shard it again {self.remedy}."
        )


def left_out(name: str, wanted: Column) -> LostDetail:
    return LostDetail("was left out", _as(name, wanted))


def losses(own: Column, wanted: Column) -> Iterator[LostDetail]:
    """Of a column that the shards hold as `own`, and the model reads as `wanted`."""
    match own, wanted:
        case CategoryColumn(), _:
            yield from _of_categories(own, wanted)
        case SequenceColumn(), SequenceColumn() if own.alphabet != BASES or wanted.alphabet == BASES:
            pass
        case SequenceColumn(), _:
            if own.alphabet == BASES:
                reason = "is held as bases, and the model tells other letters and their case apart"
                yield from (
                    LostDetail(reason, _with("--categorical", own.name), gaps) for gaps in (False, True)
                )
        case DateColumn(), DateColumn():
            if _read_otherwise(own.format, wanted.format):
                reason = f"was read as {own.format}, and the model reads {wanted.format}"
                yield LostDetail(reason, _with("--date-format", wanted.format))
        case DateColumn(), _:
            yield LostDetail("is held as dates, and the model does not read it so", _as(own.name, wanted))
        case NumberColumn(), _:
            yield from _of_numbers(own, wanted)


def taken_for_missing(texts: Sequence[str], wanted: Column) -> Iterator[LostDetail]:
    """`texts` were given as --missing for the shards, and not for the model."""
    for text in texts:
        if isinstance(wanted, CategoryColumn):
            is_value = isinstance(wanted, ManyValuedColumn) or _finds(wanted, text)
        else:
            is_value = isinstance(wanted, NumberColumn) and bool(re.search(r"\d", text))
        if is_value:
            reason = f"may have held {quoted(text)}, which is a value to the model"
            yield LostDetail(reason, f"without --missing {shlex.quote(text)}", in_gaps=True)


def _of_categories(own: CategoryColumn, wanted: Column) -> Iterator[LostDetail]:
    """Values that are too rare to be listed are known by their hashes, or in the first format not at all."""
    if own.is_complete:
        return
    reason = f"lists only its {MAX_CATEGORIES:,} most frequent values"
    if not isinstance(own, ManyValuedColumn):
        if type(wanted) is not CategoryColumn or not set(wanted.categories) <= set(own.categories):
            yield LostDetail(reason, "with this release of arbtree", in_gaps=True)
    elif not isinstance(wanted, CategoryColumn):
        yield LostDetail(reason, _as(own.name, wanted))
    else:
        respelled = pa.array(set(own.categories) - set(wanted.categories), pa.string())
        if (Vocabulary(wanted.categories).places(respelled) != UNKNOWN).any():
            yield LostDetail(
                f"{reason}, which the model spells otherwise", "with the training data's spellings"
            )


def _of_numbers(own: NumberColumn, wanted: Column) -> Iterator[LostDetail]:
    remedy = _as(own.name, wanted)
    match wanted:
        case DateColumn() if wanted.format.startswith("%Y"):  # which loses no leading zero
            pass
        case DateColumn() | SequenceColumn():
            yield LostDetail("is held as numbers, and the model does not read it so", remedy)
        case NumberColumn():
            if own.decimal and wanted.decimal and own.decimal != wanted.decimal:
                reason = (
                    f"was read with the decimal mark {own.decimal!r}, and the model's is {wanted.decimal!r}"
                )
                yield LostDetail(reason, _with("--decimal", wanted.decimal))
            if _units_clash(own.unit, wanted.unit):
                yield LostDetail(
                    f"is in {quoted(own.unit)}, and the model's is not", "in the training data's unit"
                )
        case CategoryColumn() if own.unit:
            yield LostDetail(
                f"is held as numbers in {quoted(own.unit)}, and the model reads categories", remedy
            )
        case CategoryColumn():
            reason = "is held as numbers, and the model reads categories such as {}"
            for text in wanted.categories:
                if text in NOT_AVAILABLE:
                    yield LostDetail(reason.format(quoted(text)), remedy, in_gaps=True)
            if codes := [text for text in wanted.categories if _needs_its_spelling(wanted, text)]:
                yield LostDetail(reason.format(quoted(codes[0])), remedy)


def _units_clash(own: str, wanted: str) -> bool:
    """Whether the model would refuse a table whose numbers had the unit `own`."""
    are_times = own in TIME_UNITS and wanted in TIME_UNITS
    return own not in ("", wanted) and not are_times and bool(wanted or not is_optional(own))


def _needs_its_spelling(column: CategoryColumn, text: str) -> bool:
    """Whether a category looks like a number, and its value alone would not lead back to it."""
    if not _WHOLE.fullmatch(text):
        return bool(_NUMERAL.fullmatch(text))
    return text.endswith(".0") and (not column.is_complete or text[:-2] in column.categories)


def _finds(column: CategoryColumn, text: str) -> bool:
    return bool(Vocabulary(column.categories).places(pa.array([text]))[0] != UNKNOWN)


def _read_otherwise(own: str, wanted: str) -> bool:
    """Whether two formats can take one text for different days: by swapping its month, or in its century."""
    first, second = (found[0] if (found := _DAY_AND_MONTH.search(each)) else "" for each in (own, wanted))
    is_swapped = first != second and sorted(first) == sorted(second)
    return is_swapped or (own != wanted and "%y" in own and "%y" in wanted)


def _as(name: str, wanted: Column) -> str:
    """The options that shard a column as the model reads it."""
    match wanted:
        case DateColumn() if wanted.format != ISO:
            return f"{_with('--date-format', wanted.format)} --numeric {shlex.quote(name)}"
        case NumberColumn():
            return _with("--numeric", name)
    return _with("--sequence" if isinstance(wanted, SequenceColumn) else "--categorical", name)


def _with(option: str, value: str) -> str:
    return f"with {option} {shlex.quote(value)}"
