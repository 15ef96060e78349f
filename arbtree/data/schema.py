"""What the columns of a table mean. One schema, fixed when sharding, serves all shards and their model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import native_kernels as kernels
from arbtree.codec import Doubles, DoubleTable, Ints, stored
from arbtree.data.feature_layout import BYTE_VALUES, MISSING, FeatureLayout, bin_numbers
from arbtree.errors import UserError, abridged, require

BASES = "ACGT"
PAGE = BYTE_VALUES - 2  # categories in one attribute, beside "missing" and "on another page"
MAX_CATEGORIES = 16 * PAGE  # that a column lists
MAX_ATTRIBUTES = 1_000_000
BUNDLED = "rare features"  # the name of a BundledColumn
BUNDLE_DENSITY = 1 / 32  # the most of the rows that have a value in any one bundle
ROW_WEIGHT = "row_weight"  # a column of this name holds weights, with no need for an option


@stored("number column")
@dataclass(frozen=True, eq=False)
class NumberColumn:
    name: str
    edges: Doubles  # see bin_edges
    decimal: str | None = field(default=None, kw_only=True)  # the mark, where the training data had one
    unit: str = field(default="", kw_only=True)  # that its cells were written with, such as "kg"

    def __post_init__(self) -> None:
        require(len(self.edges) <= BYTE_VALUES - 2, "a column has too many bins")
        require((self.edges[:-1] < self.edges[1:]).all(), "bin edges are out of order")

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.edges) + 2,)

    def codes(self, numbers: np.ndarray) -> np.ndarray:
        """[row] numbers, NaN where missing, to [attribute, row] codes."""
        return bin_numbers(self.edges, numbers)[None]


@stored("date column")
@dataclass(frozen=True, eq=False)
class DateColumn(NumberColumn):
    """Its numbers are days since the start of 1970."""

    format: str  # how the training data wrote them: as for --date-format, or "iso"


@stored("category column")
@dataclass(frozen=True)
class CategoryColumn:
    """A column with more categories than a byte holds becomes several attributes, a page of them each."""

    name: str
    categories: tuple[str, ...]

    @property
    def is_complete(self) -> bool:
        """Whether it lists every value of the training data."""
        return len(self.categories) < MAX_CATEGORIES

    @property
    def sizes(self) -> tuple[int, ...]:
        count = len(self.categories)
        return (count + 1,) if count <= PAGE else _page_sizes(count)

    def codes(self, places: np.ndarray) -> np.ndarray:
        """[row] places in `categories`, -1 where missing or unknown, to [attribute, row] codes."""
        if len(self.categories) <= PAGE:
            return places.astype(np.uint8)[None] + np.uint8(1)  # -1 wraps round to 0
        return _page_codes(self.sizes, places)

    def places(self, codes: np.ndarray) -> np.ndarray:
        """The inverse of `codes`, but not for a many-valued column, whose hashes tell its values."""
        places = np.full(codes.shape[1], -1)
        for first, page in zip(range(0, len(self.categories), PAGE), codes, strict=False):
            on_page = (page > 0) & (page <= min(PAGE, len(self.categories) - first))
            places[on_page] = page[on_page] + np.int64(first - 1)
        return places


@stored("many-valued column")
@dataclass(frozen=True)
class ManyValuedColumn(CategoryColumn):
    """Each cell is carried as a hash of its text, so that learners can use any value's own statistics.

    `categories` lists up to MAX_CATEGORIES values, the most frequent first. Only the first `coded` are
    frequent enough to have codes of their own. All others share one, which any later place stands for.
    """

    coded: int

    def __post_init__(self) -> None:
        require(0 <= self.coded <= len(self.categories), "a column's categories are miscounted")

    @property
    def sizes(self) -> tuple[int, ...]:
        return _page_sizes(self.coded) or (2,)

    def codes(self, places: np.ndarray) -> np.ndarray:
        return _page_codes(self.sizes, places)


def _page_sizes(categories: int) -> tuple[int, ...]:
    return tuple(min(PAGE, categories - first) + 2 for first in range(0, categories, PAGE))


def _page_codes(sizes: Sequence[int], places: np.ndarray) -> np.ndarray:
    """A page's last code stands for every place that is not on it."""
    codes = np.empty((len(sizes), len(places)), np.uint8)
    for page, size in enumerate(sizes):
        table = np.full(PAGE * len(sizes) + 2, size - 1, np.uint8)
        table[0], table[page * PAGE + 1 :][: size - 2] = MISSING, np.arange(1, size - 1)
        codes[page] = table.take(places + 1, mode="clip")
    return codes


@stored("sequence column")
@dataclass(frozen=True)
class SequenceColumn:
    """One attribute a letter. A letter outside the alphabet, such as an ambiguous base, is missing."""

    name: str
    length: int
    alphabet: str = BASES

    def __post_init__(self) -> None:
        require(1 <= self.length <= MAX_ATTRIBUTES and self.alphabet.isascii(), "a sequence is malformed")

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.alphabet) + 1,) * self.length

    @cached_property
    def letter_codes(self) -> np.ndarray:
        """The code of each ASCII value. Bases match in either case, and U reads as T."""
        table = np.zeros(BYTE_VALUES, np.uint8)
        for spelling in (BASES, "acgt", "ACGU", "acgu") if self.alphabet == BASES else (self.alphabet,):
            table[list(spelling.encode())] = np.arange(1, len(spelling) + 1)
        return table

    def codes(self, letters: np.ndarray) -> np.ndarray:
        """[row, position] ASCII values, 0 where missing, to [attribute, row] codes."""
        return kernels.letters.code_letters(self.letter_codes, np.require(letters, np.uint8, ["C", "W"]))


@stored("bundled column")
@dataclass(frozen=True, eq=False)
class BundledColumn:
    """The rare features of a sparse table, by exclusive feature bundling. Each bundle is an attribute.

    Its categories are "all 0", and then the bins of each feature in turn, the rarest last. A row that has
    values in two features of a bundle keeps the later.
    """

    name: str
    features: tuple[str, ...]
    bundles: Ints  # [feature] rising from 0
    edges: DoubleTable  # [feature, edge] between its values other than 0, padded with infinity

    def __post_init__(self) -> None:
        require(len(self.features) == len(self.bundles) == len(self.edges) > 0, "its bundles are miscounted")
        is_rising = self.bundles[0] == 0 and np.isin(np.diff(self.bundles), (0, 1)).all()
        require(is_rising and (self.edges > -np.inf).all(), "its bundles are malformed")

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple((2 + np.bincount(self.bundles, self._bins)).astype(int).tolist())

    def codes(self, codes: np.ndarray) -> np.ndarray:
        """They come from `bundle`, which needs more than one array."""
        return codes

    def bundle(self, rows: np.ndarray, features: np.ndarray, values: np.ndarray, height: int) -> np.ndarray:
        """[entry] rows, places in `features` and values other than 0, to [attribute, row] codes."""
        before = self._bins.cumsum() - self._bins
        firsts = 2 + before - before[self.bundles.searchsorted(self.bundles)]
        own = firsts[features] + (self.edges[features] < values[:, None]).sum(axis=1)
        codes = np.ones((len(self.sizes), height), np.uint8)
        np.maximum.at(codes.ravel(), self.bundles[features] * np.int64(height) + rows, own.astype(np.uint8))
        return codes

    @cached_property
    def _bins(self) -> np.ndarray:
        return 1 + np.isfinite(self.edges).sum(axis=1)


Column = NumberColumn | CategoryColumn | SequenceColumn | BundledColumn


@stored("schema", column_order="layout")
@dataclass(frozen=True, eq=False)
class Schema:
    columns: tuple[Column, ...]
    classes: tuple[str, ...]
    label: str  # this and the rest name columns of the source that are no attributes
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    column_order: tuple[str, ...] = ()  # all the source's columns, for reading files with no header
    header: bool = True  # whether the source named its columns
    missing: tuple[str, ...] = ()  # the texts given as --missing
    label_type: str | None = None  # "boolean", "integer", "float" or "text", where the source declared one
    time: str | None = None  # the column that orders the rows in time, or reading.FILE_ORDER

    def __post_init__(self) -> None:
        require(self.layout.classes == len(set(self.classes)), "it has a class twice")

    @cached_property
    def layout(self) -> FeatureLayout:
        sizes: list[int] = []
        ordered: list[bool] = []
        for column in self.columns:
            sizes += column.sizes
            ordered += [isinstance(column, NumberColumn)] * len(column.sizes)
            require(len(sizes) <= MAX_ATTRIBUTES, "it has too many attributes")
        many_valued = sum(isinstance(column, ManyValuedColumn) for column in self.columns)
        return FeatureLayout(tuple(sizes), tuple(ordered), len(self.classes), many_valued)

    @cached_property
    def bundled(self) -> tuple[str, ...]:
        """The source's columns that are in bundles."""
        return tuple(
            name for each in self.columns if isinstance(each, BundledColumn) for name in each.features
        )

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The source's columns that the attributes are made from."""
        return *(each.name for each in self.columns if not isinstance(each, BundledColumn)), *self.bundled

    def class_named(self, label: str) -> int:
        if label not in self.classes:
            raise UserError(f"There is no class {label!r}. The classes are {abridged(self.classes, 12)}.")
        return self.classes.index(label)

    def encode(self, values: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """`Rows.packed` and `Rows.numbers`, from an array for each column as its `codes` takes it."""
        pairs = list(zip(self.columns, values, strict=True))
        packed = self.layout.pack(np.concatenate([column.codes(cells) for column, cells in pairs]))
        numbers = [cells for column, cells in pairs if isinstance(column, NumberColumn)]
        return packed, np.stack(numbers, axis=1, dtype=float) if numbers else np.empty((len(packed), 0))
