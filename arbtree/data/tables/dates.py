"""Cells as dates, counted in days since the start of 1970."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import flags, quoted, tidy
from arbtree.data.tables.numbers import NOT_AVAILABLE, SECONDS_A_DAY
from arbtree.errors import UserError

ISO = "iso"
_DAYS = ["%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"]
_DAYS += ["%d.%m.%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y", "%Y.%m.%d", "%d%b%Y"]
_DAYS += ["%Y-%m-%d", "%a, %d %b %Y", "%a, %b %d, %Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_LOGS = ["%a %b %d %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S %z", "%d/%b/%Y:%H:%M:%S %z"]
FORMATS = (ISO, *(day + time for time in _TIMES for day in _DAYS), *_LOGS)

_DATE_LIKE = r"^(?:\w+, )?\w+[-/. ]\w+[-/., ]+\d+|^\d\d?[A-Za-z]{3}\d{4}"  # as all the FORMATS are
_WITH_A_CLOCK = r"^(?:[A-Z][a-z]+,? ){0,2}\d.{3,24}\d\d?:\d\d[\w:.,+\-/ \[\]]{0,32}$"  # in any format
_EXTRAS = r"(:\d\d)(?:[.,]\d+)?(?: ?(?:UTC|GMT|Z))?$"  # that strptime has no code for
_YEAR_1000 = -354_285
CENTURY = 36_524  # days
_FIRST_YEAR = re.compile(r"(?<=%y)\[(\d{4})\]")  # of the hundred that two digits stand for
_DAY_AND_MONTH = re.compile(r"^(%[dm])(.?)(%[dm])")
_YEARS_AHEAD = 10  # that a plan or an expiry date may well lie


def date_texts(cells: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    return tidy(cells, missing + NOT_AVAILABLE)


def days(texts: pa.Array, format: str) -> tuple[np.ndarray, np.ndarray]:
    """[row] days, NaN where there is no date; and the places of the texts that are something else."""
    numbers = _iso_days(texts) if format == ISO else _days(texts, format)
    if len(invalid := _invalid(texts, numbers)) and "%S" in format:
        numbers[invalid] = _days(pc.replace_substring_regex(texts.take(invalid), _EXTRAS, r"\1"), format)
    return numbers, _invalid(texts, numbers)


def _invalid(texts: pa.Array, numbers: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isnan(numbers) & flags(texts.is_valid()))


def readings(texts: pa.Array, formats: Iterable[str]) -> dict[str, np.ndarray]:
    """The days under each format that fits all the texts, of which at least one is not null."""
    first = texts.drop_null()[:1]
    if not re.search(r"\d", first[0].as_py()):
        return {}
    if not re.search(_DATE_LIKE, first[0].as_py()):
        formats = [format for format in formats if format not in FORMATS]
    tried = {format: days(texts, format) for format in formats if not len(days(first, format)[1])}
    return {format: numbers for format, (numbers, invalid) in tried.items() if not len(invalid)}


def likeliest_format(texts: pa.Array, given: str | None) -> str | None:
    """The commonest format of the texts, where they are mostly dates in one format or another.

    A format that was given stands in for one that contradicts it.
    """
    dated = texts.filter(pc.match_substring_regex(texts, _DATE_LIKE))
    if 2 * len(dated) <= len(texts):
        return None
    fits = np.array([~np.isnan(days(texts, format)[0]) for format in FORMATS])
    if 2 * fits.any(axis=0).sum() <= len(texts):
        return None
    commonest = FORMATS[fits.sum(axis=1).argmax()]
    return given if given and not formats_beside(given, [commonest]) else commonest


def has_clocks(texts: pa.Array) -> bool:
    """Whether they are mostly dates with a time of day, though in none of the FORMATS."""
    dated = texts.filter(pc.match_substring_regex(texts, _WITH_A_CLOCK))
    return 2 * pc.match_substring_regex(dated, r"\d{4}|\d[-/.]\d+[-/.]\d").true_count > len(texts)


def formats_beside(known: str | None, formats: Sequence[str] = FORMATS) -> list[str]:
    """The formats that agree with a known one on the order of day and month, each with its century."""
    order, first_year = _DAY_AND_MONTH.match(swapped(known or "")), _FIRST_YEAR.search(known or "")
    opposite = [
        other for other in formats if order and (own := _DAY_AND_MONTH.match(other)) and own[1] == order[1]
    ]
    return [
        other.replace("%y", f"%y{first_year[0] if first_year else ''}")
        for other in formats
        if other not in opposite
    ]


def swapped(format: str) -> str:
    """With the day and the month that it starts with in the other order."""
    return _DAY_AND_MONTH.sub(r"\3\2\1", format)


def stated_format(declared: str | None, given: str | None) -> str | None:
    """What a file declares of a column goes before --date-format, unless that only adds the century."""
    return given if not declared or _FIRST_YEAR.sub("", given or "") == declared else declared


def lacks_century(format: str) -> bool:
    return "%y" in format and not _FIRST_YEAR.search(format)


def is_far_ahead(day: float) -> bool:
    return day > (datetime.now(UTC).year + _YEARS_AHEAD + 1 - 1970) * CENTURY / 100


def century_remedy(format: str) -> str:
    first = datetime.now(UTC).year - 99
    past, usual = (format.replace("%y", f"%y[{year}]") for year in (first, 1969))
    return (
        f"Add --date-format {past!r} if the years run from {first} to {first + 99}, "
        f"or --date-format {usual!r} if from 1969 to 2068."
    )


def as_iso(numbers: np.ndarray) -> pa.Array:
    """The inverse of `days`."""
    stamps = pa.array(np.round(numbers * SECONDS_A_DAY * 1e3), from_pandas=True).cast(pa.int64(), safe=False)
    return stamps.cast(pa.timestamp("ms")).cast(pa.string())


def unclear(source: str, name: str, formats: Iterable[str]) -> UserError:
    options = " or ".join(f"--date-format {format!r}" for format in formats)
    return UserError(f"{source}: the dates in {quoted(name)} can be read in two ways. Add {options}.")


def _days(texts: pa.Array, format: str) -> np.ndarray:
    first_year, format = _FIRST_YEAR.search(format), _FIRST_YEAR.sub("", format)
    stamps = pc.strptime(texts, format, "s", error_is_null=True)
    numbers = stamps.cast(pa.int64()).to_numpy(zero_copy_only=False) / SECONDS_A_DAY
    early = np.flatnonzero(flags(pc.less_equal(pc.day(stamps), 3)))  # Arrow takes 31 February for 3 March
    for row in early[flags(pc.match_substring_regex(texts.take(early), "29|30|31"))]:
        if _is_past_its_month(texts[row].as_py(), format):
            numbers[row] = np.nan
    if first_year:
        years = pc.year(stamps).fill_null(1970).to_numpy()
        meant = int(first_year[1]) + (years - int(first_year[1])) % 100
        months = pc.month(stamps).fill_null(1).to_numpy() - 1
        new, old = (((year - 1970) * 12 + months).astype("M8[M]").astype("M8[D]") for year in (meant, years))
        numbers += (new - old).astype(float)
    return np.where(numbers < _YEAR_1000, np.nan, numbers)  # %Y takes a year of two digits at its word


def _is_past_its_month(text: str, format: str) -> bool:
    try:
        datetime.strptime(text, format)
    except ValueError as error:
        return "range" in str(error)  # else the format has a code that only C knows
    return False


def _iso_days(texts: pa.Array) -> np.ndarray:
    if (numbers := _cast(texts)) is None and pc.match_substring(texts, ":").true_count:
        texts = pc.replace_substring_regex(texts, r"(:\d\d(?:\.\d+)?) ?(?:UTC|GMT)?(?:$|([-+]\d))", r"\1\2")
        numbers = _cast(texts)
    if numbers is not None:
        return numbers
    return np.array([iso_day(text) for text in texts.to_pylist()], float)


def _cast(texts: pa.Array) -> np.ndarray | None:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:8].cast(pa.timestamp("us", zone))
            stamps = texts.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return stamps.to_numpy(zero_copy_only=False) / 1e6 / SECONDS_A_DAY
    return None


def iso_day(text: str | None) -> float:
    """Python's parser takes what Arrow's will not: nanoseconds, and zones on some rows only."""
    try:
        moment = datetime.fromisoformat(text if text and text[4:5] == text[7:8] == "-" else "")
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / SECONDS_A_DAY
