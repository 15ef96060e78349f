"""Cells as numbers, each on its own: under either decimal mark, and with its unit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import NO_TEXT, flags, normalized, tidy

# These are missing among numbers or dates, and values among words.
NOT_AVAILABLE = tuple(r"NA N/A n/a na #N/A <NA> NaN nan NaT NULL null None \N . - --".split())  # noqa: SIM905
SECONDS_A_DAY = 86_400
OTHER_MARK = {".": ",", ",": "."}
TIME_UNITS = DAY, _MINUTES, _SECONDS = "day", "h:mm", "h:mm:ss"  # all are read as days

_CURRENCY = "(?:US|AU|CA|NZ|HK|[ACRS])?[$]|[€£¥₹₩₽₺₪₫฿₴₦₱]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_UNIT = r"(?:sq\.? |fl\.? )?[A-Za-zμ°Ω][A-Za-zμłč/]{0,7}(?:/[a-z]+[23]|\.)?|[kcm]?m[23]"
_AMOUNT = (
    rf"^(?P<sign>[-+(]?) ?(?P<before>{_CURRENCY})? ?(?P<inner_sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d+)?|(?i:infinity|inf|nan))"
    rf"(?P<late_sign>[-)]?) ?(?P<after>%|{_CURRENCY}|{_UNIT})?(?P<last_sign>\)?)$"
)
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}  # accountants put a loss in brackets
_TIME = (
    r"^(?:(?P<days>-?\d+) days?,? ?\+?)?"  # as pandas writes a duration
    r"(?:(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r"(?: ?(?P<half>[AaPp])[Mm])?)?$"
)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a fraction to some, thousands to others


@dataclass(frozen=True)
class Notation:
    """What the user or the format has said of all the cells of a table."""

    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None


@dataclass(frozen=True)
class ParsedNumbers:
    under: dict[str, np.ndarray]  # [text] its number under each decimal mark, or NaN
    units: np.ndarray  # [text] empty for a bare number or a percentage
    invalid: np.ndarray  # [text] whether it is neither a number nor missing

    def numbers(self, mark: str = ".") -> np.ndarray:
        """The mark counts only for a text that can be read under both."""
        return np.where(np.isnan(self.under[mark]), self.under[OTHER_MARK[mark]], self.under[mark])

    @property
    def are_plain(self) -> np.ndarray:
        """[text] whether it is a number that could stand among bare ones."""
        kinds = [unit for unit in set(self.units) if is_optional(unit)]
        return np.isin(self.units, kinds) & ~np.isnan(self.numbers())


def parse_numbers(cells: pa.Array) -> ParsedNumbers:
    """Numbers as people write them: `-$1,234.50`, `(12,5 €)`, `25%`, `628.7 kg`, `13:44`, `2 days`."""
    texts = tidy(cells, NOT_AVAILABLE)
    invalid = flags(texts.is_valid())
    under = {mark: np.full(len(texts), np.nan) for mark in OTHER_MARK}
    units = np.full(len(texts), "", object)
    if pc.match_substring_regex(texts, r"^[^a-z]{0,8}(?:\d|(?i:inf|nan))").true_count:
        texts = pc.replace_substring(normalized(texts, "NFKC"), "−", "-")
        texts = pc.replace_substring(texts, "’", "'")
        for pattern, read in (_AMOUNT, _quantities), (_TIME, _times):
            places = np.flatnonzero(
                flags(pc.match_substring_regex(texts, pattern))
            )  # quicker than extracting
            if len(places):
                groups = pc.extract_regex(texts.take(places), pattern)
                fit, *found = read({group.name: groups.field(group.name) for group in groups.type})
                places = places[fit]
                under["."][places], under[","][places], units[places] = (part[fit] for part in found)
                invalid[places] = False
    return ParsedNumbers(under, units, invalid)


def is_optional(unit: str) -> bool:
    """Whether numbers with this unit may stand among bare ones."""
    return unit in ("", DAY) or bool(re.fullmatch(_CURRENCY, unit))


def are_numbers(labels: pa.Array, notation: Notation) -> bool:
    """Whether distinct labels are two or more numbers, with at most the likes of `NA` beside them."""
    found = parse_numbers(tidy(labels, notation.missing + NOT_AVAILABLE).drop_null())
    return len(found.units) > 1 and bool(found.are_plain.all())


def _quantities(parts: dict[str, pa.Array]) -> tuple[np.ndarray, ...]:
    """[match] whether it is a number, what it is under a point and under a comma, and its unit."""
    signs = _joined(parts, "sign", "inner_sign", "late_sign", "last_sign")
    factors = _floats(pa.array(_SIGNS.values()).take(pc.index_in(signs, pa.array(_SIGNS.keys()))))
    units = _joined(parts, "before", "after")
    is_file_name = pc.match_substring_regex(_joined(parts, "digits", "after"), "[.,][A-Za-z]")
    point, comma = (_digits(parts["digits"], mark) for mark in ".,")
    fit = ~np.isnan(factors) & ~flags(is_file_name) & flags(pc.or_(point.is_valid(), comma.is_valid()))
    divisors = factors * np.where(flags(pc.equal(units, "%")), 100, 1)
    names = pc.dictionary_encode(units)
    singular = [re.sub(r"%|(?<=[a-z]{2})s?\.?$", "", name) for name in names.dictionary.to_pylist()]
    own_units = np.array(singular, object)[names.indices.to_numpy()]
    return fit, _floats(point) / divisors, _floats(comma) / divisors, own_units


def _digits(texts: pa.Array, mark: str) -> pa.Array:
    """Null where they are no number under this mark. India groups its thousands in twos, but for the last."""
    between = f"[{OTHER_MARK[mark]} ']"
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{between}\d{{3}})+|[1-9]\d?(?:{between}\d\d)+{between}\d{{3}}"
    fit = pc.match_substring_regex(texts, rf"^(?:(?:{whole})(?:[{mark}]\d*)?(?:[eE].*)?|[A-Za-z]+)$")
    texts = pc.if_else(fit, texts, NO_TEXT)
    for old, new in (OTHER_MARK[mark], ""), (" ", ""), ("'", ""), (",", "."):
        texts = pc.replace_substring(texts, old, new)
    return texts.cast(pa.float64())


def _times(parts: dict[str, pa.Array]) -> tuple[np.ndarray, ...]:
    """As `_quantities`, for durations and times of day."""
    names = "days", "hours", "minutes", "seconds"
    days, hours, minutes, seconds = (_floats(pc.utf8_lpad(parts[name], 1, "0")) for name in names)
    has = {name: flags(pc.not_equal(part, "")) for name, part in parts.items()}
    hours = np.where(has["half"], hours % 12 + 12 * flags(pc.is_in(parts["half"], pa.array("Pp"))), hours)
    numbers = (((days * 24 + hours) * 60 + minutes) * 60 + seconds) / SECONDS_A_DAY
    units = np.select([has["days"], has["seconds"]], [DAY, _SECONDS], _MINUTES)
    return np.ones(len(numbers), bool), numbers, numbers, units


def _joined(parts: dict[str, pa.Array], *names: str) -> pa.Array:
    return pc.binary_join_element_wise(*(parts[name] for name in names), "")


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark under which more of the cells are numbers; None at a tie."""
    point, comma = (
        np.isnan(numbers).sum() for numbers in parse_numbers(pa.array(cells, pa.string())).under.values()
    )
    return None if point == comma else "." if point < comma else ","


def reads_two_ways(text: str) -> bool:
    return bool(_EITHER.fullmatch(text.strip()))
