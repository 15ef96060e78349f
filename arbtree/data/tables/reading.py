"""What the user has said about reading and sharding a table. It imports nothing, for the sake of --help."""

from dataclasses import dataclass
from pathlib import Path

STANDARD_INPUT = Path("-")
PARTITIONS = ("proportional", "random", "contiguous")
QUOTINGS = ("standard", "backslash", "none")
SEPARATORS = {"tab": "\t", ";": ";", ",": ",", "|": "|", "blank": " "}
FILE_ORDER = "row"  # for --time, unless a column has that name
MAX_SHARDS = 65_536


@dataclass(frozen=True)
class Reading:
    """Columns are given by name, or by position from 1."""

    label: str | None = None
    id: tuple[str, ...] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    ignore: tuple[str, ...] = ()
    sequence: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    dense: bool = False  # whether a sparse table's rare features stay columns of numbers
    no_header: bool = False
    skip: int | None = None  # None skips what is plainly a title
    encoding: str = "utf-8-sig"
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None
    quoting: str | None = None  # one of QUOTINGS; None looks out for stray quotation marks
    separator: str | None = None  # a key of SEPARATORS


@dataclass(frozen=True)
class Sharding:
    shards: int | None = None  # None leaves it to partition.default_shards
    partition: str | None = None  # None is proportional
    seed: int = 0
