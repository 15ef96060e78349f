"""Meta-knowledge: running means of what earlier searches found, as JSON. Merging two sets of it adds them up.

A repository is a folder with a file for each data set. The file for the data at hand outweighs all the
others, which together are the general knowledge.
"""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from arbtree import codec
from arbtree.data.outputs.atomic import Kind, head, new_file
from arbtree.data.rows import Rows
from arbtree.errors import UserError
from arbtree.training.checkpoints import digest

VERSION = 1
SHIPPED = Path(__file__).with_name("general.json")
TABLES = (
    "rules",  # by classifier: its regret, in bits
    "together",  # by "part classifier": how often adding the part helped
    "recipes",  # by recipe: how near it came to winning, from 0 to 1
    "schemes",  # the same, by the scheme abstracted from it
)
_VERSION_KEY = "arbtree knowledge"
_FILE = Kind("meta-knowledge", lambda path: _VERSION_KEY.encode() in head(path))
_LIKENESS = 3  # what each trait in common multiplies a statistic's weight by
_OWN_WEIGHT = 100


@dataclass(frozen=True)
class RunningMean:
    total: float = 0
    count: float = 0

    def plus(self, other: "RunningMean", weight: float = 1) -> "RunningMean":
        return RunningMean(self.total + weight * other.total, self.count + weight * other.count)

    def mean(self, prior: float, strength: float) -> float:
        """Smoothed, as if `prior` had been seen `strength` times."""
        return (self.total + prior * strength) / (self.count + strength)


@dataclass
class Knowledge:
    """Statistics by table, by the profile of the data on which they were made, and by item."""

    statistics: dict[tuple[str, str, str], RunningMean] = field(
        default_factory=lambda: defaultdict(RunningMean)
    )

    def add(self, table: str, profile: str, item: str, statistic: RunningMean) -> None:
        self.statistics[table, profile, item] = self.statistics[table, profile, item].plus(statistic)

    def merge(self, other: "Knowledge", weight: float = 1) -> None:
        for key, statistic in other.statistics.items():
            self.add(*key, RunningMean().plus(statistic, weight))

    def weighted_for(self, table: str, profile: str) -> dict[str, RunningMean]:
        """A table's statistics by item. Those from data of another profile count for less."""
        traits, found = set(profile.split(", ")), defaultdict[str, RunningMean](RunningMean)
        for (its_table, its_profile, item), statistic in sorted(self.statistics.items()):
            if its_table == table:
                unlike = len(traits - set(its_profile.split(", ")))
                found[item] = found[item].plus(statistic, _LIKENESS**-unlike)
        return found

    @classmethod
    def read(cls, path: Path) -> "Knowledge":
        knowledge = cls()
        try:
            document = json.loads(path.read_text(encoding="utf-8-sig"))
            if (version := document[_VERSION_KEY]) > VERSION:
                raise UserError(f"{path} has version {version}, and this arbtree reads {VERSION}. Upgrade.")
            for key, statistic in _entries(document):
                knowledge.add(*key, statistic)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
            raise UserError(f"{path} is no meta-knowledge ({error!r}). Mend it, or move it away.") from error
        return knowledge

    def write(self, path: Path) -> None:
        tables: dict[str, dict[str, dict[str, str]]] = {table: {} for table in TABLES}
        for (table, profile, item), statistic in sorted(self.statistics.items()):
            tables[table].setdefault(profile, {})[item] = f"{statistic.total:.4g} / {statistic.count:.6g}"
        with new_file(path, _FILE) as temporary:
            temporary.write_text(json.dumps({_VERSION_KEY: VERSION, **tables}, indent=1) + "\n")


def _entries(document: dict) -> Iterator[tuple[tuple[str, str, str], RunningMean]]:
    for table in TABLES:
        for profile, items in document.get(table, {}).items():
            for item, text in items.items():
                total, count = map(float, text.split("/"))
                if not (0 <= total < math.inf and 0 < count < math.inf):
                    raise ValueError(f"the value of {item} is out of range")
                yield (table, profile, item), RunningMean(total, count)


def profile_of(rows: Rows) -> str:
    """The traits by which knowledge carries over from one data set to another."""
    layout, size = rows.layout, int(np.searchsorted([1000, 8000], len(rows)))
    return ", ".join(
        [
            ("under 1000 rows", "1000 to 8000 rows", "over 8000 rows")[size],
            "numbers" if np.mean(layout.ordered) > 0.5 else "categories",
            "wide" if len(layout.sizes) > 40 else "narrow",
            "many classes" if layout.classes > 2 else "two classes",
        ]
    )


def file_name(rows: Rows) -> str:
    """The same for any order of the rows."""
    order = np.argsort(rows.ids)
    return f"data-{digest(codec.encode((rows.packed[order], rows.labels[order])))}.json"


def prepare(repositories: Sequence[Path]) -> None:
    """Check before the search that all repositories exist, and that the first is writable."""
    for folder in repositories[:1]:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise UserError(f"Cannot add to {folder}. Name a folder of your own first, with --knowledge.")
    for folder in repositories:
        if not folder.is_dir():
            raise UserError(f"{folder} does not exist. Check its name.")


def load(repositories: Iterable[Path], own_name: str) -> Knowledge:
    """What ships with arbtree, and all that the repositories hold."""
    knowledge = Knowledge.read(SHIPPED)
    for folder in repositories:
        for path in sorted(folder.glob("[!.]*.json")):
            knowledge.merge(Knowledge.read(path), _OWN_WEIGHT if path.name == own_name else 1)
    return knowledge


def add_to_file(lessons: Knowledge, path: Path) -> None:
    knowledge = Knowledge.read(path) if path.exists() else Knowledge()
    knowledge.merge(lessons)
    knowledge.write(path)
