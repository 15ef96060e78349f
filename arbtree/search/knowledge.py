"""Meta-knowledge, as JSON: what earlier searches found and what experts state, each under a condition.

A repository is a folder with a file for each data set. The file for the data at hand outweighs all the
others, which together are the general knowledge. Merging two sets of knowledge adds them up.
"""

import json
import math
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from arbtree import codec
from arbtree.data.outputs.atomic import Kind, head, new_file
from arbtree.data.rows import Rows
from arbtree.errors import UserError
from arbtree.training.checkpoints import digest

VERSION = 2
SHIPPED = Path(__file__).with_name("general.json")
TABLES = (
    "rules",  # by part: bits of regret
    "together",  # by "part classifier": how often adding the part helped
    "portfolio",  # by recipe: what it added to the winning blend, from 0 to 1
    "schemes",  # the same, by the scheme abstracted from it
)
ALWAYS = "always"
Traits = Mapping[str, float]
Key = tuple[str, str, str]  # table, condition and item

_VERSION_KEY = "arbtree knowledge"
_FILE = Kind("meta-knowledge", lambda path: _VERSION_KEY.encode() in head(path))
_LIKENESS = 3  # what each clause that fails divides a statistic's weight by
_OWN_WEIGHT = 100
_MOST_STATED = 100
_SIGNS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}
_TERM, _SIGN = r"\s*(?:rows|columns|classes|numbers|\d+(?:\.\d+)?)\s*", "([<>]=?|=)"
_PROFILE = {  # the clauses under which lessons are filed, by their names in version 1
    "under 1000 rows": "rows <= 1000",
    "1000 to 8000 rows": "1000 < rows <= 8000",
    "over 8000 rows": "rows > 8000",
    "numbers": "numbers > 0.5",
    "categories": "numbers <= 0.5",
    "wide": "columns > 40",
    "narrow": "columns <= 40",
    "many classes": "classes > 2",
    "two classes": "classes <= 2",
}


def traits_of(rows: Rows) -> Traits:
    """What conditions speak of. `numbers` is their share of the columns."""
    layout = rows.layout
    numbers = sum(layout.ordered) / len(layout.sizes)
    return {"rows": len(rows), "columns": len(layout.sizes), "classes": layout.classes, "numbers": numbers}


def profile_of(traits: Traits) -> str:
    """The condition under which a search of such data files its lessons."""
    return ", ".join(clause for clause in _PROFILE.values() if _holds(clause, traits))


def _clauses(condition: str) -> list[str]:
    clauses = [] if condition == ALWAYS else condition.split(",")
    if not all(re.fullmatch(f"{_TERM}({_SIGN}{_TERM})+", clause) for clause in clauses):
        raise ValueError(f"{condition!r} is no condition like 'rows > 5000, classes = 2'")
    return clauses


def _holds(clause: str, traits: Traits) -> bool:
    words = [word.strip() for word in re.split(_SIGN, clause)]
    terms = [float(traits.get(word, word)) for word in words[::2]]
    return all(_SIGNS[sign](*terms[at : at + 2]) for at, sign in enumerate(words[1::2]))


def _failing(condition: str, traits: Traits) -> int:
    return sum(not _holds(clause, traits) for clause in _clauses(condition))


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
    statistics: dict[Key, RunningMean] = field(default_factory=lambda: defaultdict(RunningMean))
    statements: dict[Key, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, table: str, condition: str, item: str, statistic: RunningMean) -> None:
        self.statistics[table, condition, item] = self.statistics[table, condition, item].plus(statistic)

    def merge(self, other: "Knowledge", weight: float = 1) -> None:
        for key, statistic in other.statistics.items():
            self.add(*key, RunningMean().plus(statistic, weight))
        for key, value in other.statements.items():
            self.statements[key] += value

    def measured(self, table: str, traits: Traits) -> dict[str, RunningMean]:
        """A table's statistics by item. Those from unlike data count for less."""
        found = defaultdict[str, RunningMean](RunningMean)
        for (its_table, condition, item), statistic in sorted(self.statistics.items()):
            if its_table == table:
                found[item] = found[item].plus(statistic, _LIKENESS ** -_failing(condition, traits))
        return found

    def stated(self, table: str, traits: Traits) -> dict[str, float]:
        """By item, the sum of a table's statements whose condition holds."""
        found = defaultdict[str, float](float)
        for (its_table, condition, item), value in sorted(self.statements.items()):
            if its_table == table and not _failing(condition, traits):
                found[item] += value
        return found

    def combined(self, table: str, traits: Traits) -> dict[str, RunningMean]:
        """Both, with a statement counted as one search."""
        found = self.measured(table, traits)
        for item, value in self.stated(table, traits).items():
            found[item] = found[item].plus(RunningMean(max(value, 0), 1))
        return found

    @classmethod
    def read(cls, path: Path) -> "Knowledge":
        knowledge = cls()
        try:
            document = json.loads(path.read_text(encoding="utf-8-sig"))
            if (version := document.pop(_VERSION_KEY)) > VERSION:
                raise UserError(f"{path} has version {version}, and this arbtree reads {VERSION}. Upgrade.")
            for table, conditions in (_migrated(document) if version < VERSION else document).items():
                for condition, items in conditions.items():
                    for item, value in items.items():
                        knowledge._take((table, condition, item), value)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
            raise UserError(f"{path} is no meta-knowledge ({error!r}). Mend it, or move it away.") from error
        return knowledge

    def _take(self, key: Key, value: Any) -> None:
        table, condition, item = key
        _clauses(condition)
        if table not in TABLES:
            raise ValueError(f"{table!r} is none of the tables {', '.join(TABLES)}")
        if not isinstance(value, str) and abs(value) <= _MOST_STATED:
            self.statements[key] += value
            return
        total, count = map(float, value.split("/")) if isinstance(value, str) else (math.nan, math.nan)
        if not (0 <= total < math.inf and 0 < count < math.inf):
            raise ValueError(f"the value of {item} is out of range")
        self.add(*key, RunningMean(total, count))

    def write(self, path: Path) -> None:
        """Where a key has both a statistic and a statement, the statement stands."""
        tables: dict[str, dict[str, dict[str, Any]]] = {table: {} for table in TABLES}
        texts = {key: f"{its.total:.4g} / {its.count:.6g}" for key, its in sorted(self.statistics.items())}
        for (table, condition, item), value in {**texts, **self.statements}.items():
            tables[table].setdefault(condition, {})[item] = value
        with new_file(path, _FILE) as temporary:
            temporary.write_text(json.dumps({_VERSION_KEY: VERSION, **tables}, indent=1) + "\n")


def _migrated(document: dict) -> dict:
    """Version 1 had names for its clauses, and called the portfolio `recipes`. An unknown name never held."""

    def condition(profile: str) -> str:
        return ", ".join(_PROFILE.get(name, "rows < 0") for name in profile.split(", "))

    tables = {table: document.get("recipes" if table == "portfolio" else table, {}) for table in TABLES}
    return {table: {condition(key): items for key, items in own.items()} for table, own in tables.items()}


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
    knowledge = Knowledge()
    for folder in repositories:
        for path in sorted(folder.glob("[!.]*.json")):
            knowledge.merge(Knowledge.read(path), _OWN_WEIGHT if path.name == own_name else 1)
    return knowledge


def add_to_file(lessons: Knowledge, path: Path) -> None:
    knowledge = Knowledge.read(path) if path.exists() else Knowledge()
    knowledge.merge(lessons)
    knowledge.write(path)
