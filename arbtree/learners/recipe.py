"""What the tree knows of a learner: a recipe that fits rows, and the model that comes of it."""

import dataclasses
import enum
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from arbtree.collective import ALONE, Group, on_first_member
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.errors import UserError

T = TypeVar("T")


class Model(ABC):
    """A frozen classifier. It is a stored dataclass, so it can travel between ranks and into files."""

    @abstractmethod
    def probabilities(self, rows: Rows) -> np.ndarray:
        """[row, class], each row summing to 1. A row's answer never depends on the other rows."""

    def classify(self, rows: Rows) -> np.ndarray:
        return self.probabilities(rows).argmax(axis=1)

    @abstractmethod
    def check(self, layout: FeatureLayout) -> None:
        """Raise DamagedError unless every index and shape that a kernel will trust suits `layout`."""

    @abstractmethod
    def cost(self, layout: FeatureLayout) -> float:
        """Rough nanoseconds to score a row, worked out from the model's size and never from a clock."""


@dataclass(frozen=True)
class Parameter:
    """Declared once; the help, the checks and the search all read it."""

    help: str
    kind: type  # int, float or str
    allowed: tuple[Any, ...]  # the lowest and highest number, or all the words; empty for any text
    promising: tuple[Any, ...] = ()  # the same, for the values worth a search; empty where none are

    def check(self, name: str, value: Any) -> None:
        if self.kind is str:
            if not self.allowed and not isinstance(value, str):
                raise UserError(f"{name} must be a text in quotes, not {value!r}.")
            if self.allowed and value not in self.allowed:
                raise UserError(f"{name} must be one of {', '.join(self.allowed)}, not {value!r}.")
            return
        low, high = self.allowed
        if type(value) not in (int, self.kind) or not low <= value <= high:
            noun = "a whole number" if self.kind is int else "a number"
            raise UserError(f"{name} must be {noun} from {low:g} to {high:g}, not {value!r}.")


def parameter(default: Any, *declaration: Any, **named: Any) -> Any:
    """A field of a recipe, with the arguments of its `Parameter`. A default of None means "automatic"."""
    return dataclasses.field(default=default, metadata={"declared": Parameter(*declaration, **named)})


@dataclass(frozen=True)
class Slot:
    """A place in a recipe for another part: a classifier, a transform or a ranking."""

    help: str
    kind: type["Declared"]
    many: bool = False  # it holds a tuple of two or more, which are written first and with no name

    def check(self, name: str, value: Any) -> None:
        if self.many and len(value) < 2:
            raise UserError(f"{name} must be two or more {self.kind.role}s.")
        for part in value if self.many else (value,):
            if not isinstance(part, self.kind):
                raise UserError(f"{name} takes a {self.kind.role}, and {spell(part)} is none.")


def slot(default: Any, help: str, kind: type["Declared"]) -> Any:
    return dataclasses.field(default=default, metadata={"declared": Slot(help, kind)})


def several(help: str, kind: type["Declared"]) -> Any:
    return dataclasses.field(default=(), metadata={"declared": Slot(help, kind, many=True)})


@dataclass(frozen=True)
class Declared:
    """A named value with checked parameters and slots, which prints as it is written."""

    name: ClassVar[str]
    role: ClassVar[str]  # "classifier", "transform" or "ranking"

    def __post_init__(self) -> None:
        for name, declared in self.parameters().items():
            if (value := getattr(self, name)) is not getattr(type(self), name):
                declared.check(f"In {self.name}, {name}", value)
        for name, place in self.slots().items():
            if (value := getattr(self, name)) is not None or getattr(type(self), name) is not None:
                place.check(f"In {self.name}, {name}", value)

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return cls._declarations(Parameter)

    @classmethod
    def slots(cls) -> dict[str, Slot]:
        return cls._declarations(Slot)

    @classmethod
    def _declarations(cls, kind: type) -> dict[str, Any]:
        found = {field.name: field.metadata.get("declared") for field in dataclasses.fields(cls)}
        return {name: declared for name, declared in found.items() if isinstance(declared, kind)}

    @classmethod
    def called_with(cls, *members: Any, **settings: Any) -> "Declared":
        """The value of `name(members, settings)` in a written recipe."""
        unnamed = {name: members for name, place in cls.slots().items() if place.many}
        known = [field.name for field in dataclasses.fields(cls) if field.name not in unnamed]
        if (members and not unnamed) or not settings.keys() <= set(known):
            takes = f"takes only these, by name: {', '.join(known)}" if known else "has no parameters"
            raise UserError(f"{cls.name} {takes}.")
        return cls(**unnamed, **settings)

    def arguments(self) -> list[str]:
        """What stands between the brackets: the members, then the settings that are not the default."""
        written: list[str] = []
        for field in dataclasses.fields(self):
            if isinstance(value := getattr(self, field.name), tuple):
                written[:0] = map(str, value)
            elif value != field.default:
                written.append(f"{field.name}={spell(value)}")
        return written

    def __str__(self) -> str:
        arguments = self.arguments()
        return f"{self.name}({', '.join(arguments)})" if arguments else self.name


def spell(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(spell, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)


class Ability(enum.Flag):
    """What a recipe or a transform can do. A pipeline or a committee can do what all its parts can."""

    IN_PLACE = enum.auto()  # all members of a group share the fit, so no rank need gather the rows first
    OUT_OF_CORE = enum.auto()  # all that grows with the rows may lie in mapped files
    SAMPLES_HARD_ROWS = enum.auto()  # it spends its time on them by itself, and keeps gaining from more
    DIVIDES_ROWS = enum.auto()  # in a shared fit of large data, a member holds only its share of the rows
    ALL = IN_PLACE | OUT_OF_CORE | SAMPLES_HARD_ROWS | DIVIDES_ROWS


Saved = Callable[[], object]  # gives a value for the codec, if it is time to keep one


class Monitor:
    """Follows a fit that goes by rounds. All members make each call. This one does nothing."""

    def restore(self, kind: type[T], check: Callable[[T], None]) -> T | None:
        """The last checkpoint of an earlier run of this fit, unless `check` raises DamagedError."""
        return None

    def restore_own(self, kind: type[T]) -> T | None:
        """The same for the part that the member in this place kept for itself. It may be older."""
        return None

    def after_round(self, rounds: int, loss: float | None, checkpoint: Saved, own: Saved | None) -> None:
        """`loss` is the latest on the validation rows. `checkpoint` is the same on all members."""

    def without_checkpoints(self) -> "Monitor":
        """For a short fit, which only some members may take part in."""
        return SILENT


SILENT = Monitor()
RoundReport = Callable[[int, float | None], None]  # takes the round, and the validation loss if there is one


@dataclass(frozen=True)
class ReportingMonitor(Monitor):
    inner: Monitor
    report: RoundReport

    def restore(self, kind: type[T], check: Callable[[T], None]) -> T | None:
        return self.inner.restore(kind, check)

    def restore_own(self, kind: type[T]) -> T | None:
        return self.inner.restore_own(kind)

    def after_round(self, rounds: int, loss: float | None, checkpoint: Saved, own: Saved | None) -> None:
        self.report(rounds, loss)
        self.inner.after_round(rounds, loss, checkpoint, own)

    def without_checkpoints(self) -> Monitor:
        return ReportingMonitor(SILENT, self.report)


@dataclass(frozen=True)
class Recipe(Declared, ABC):
    role = "classifier"
    abilities: ClassVar[Ability] = Ability(0)
    comfortable_rows: ClassVar[int] = 250_000  # what it fits in a few seconds
    reads_numbers: ClassVar[bool] = True  # the exact ones, beside their bins
    stops_early: ClassVar[bool] = False  # on the validation rows that `fit` is given

    @abstractmethod
    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> Model:
        """Learn from the rows of all of `group`, which has one or more. Each member gives its own.

        All get the same model, on any machine and however the rows are divided. A learner that stops early
        watches the `validation` rows, or else holds some out.
        """

    def for_schema(self, schema: Schema) -> "Recipe":
        """The recipe that is fitted, with any columns that it names looked up."""
        return self

    def when_watched(self) -> "Recipe":
        """A recipe whose `cost` is this one's when `fit` is given validation rows."""
        return self

    def for_turn(self, turn: int) -> "Recipe":
        """The recipe of a tree's node, given how many nodes of its level come before it."""
        return self

    @abstractmethod
    def cost(self, layout: FeatureLayout, rows: int) -> float:
        """Rough seconds to fit so many rows."""


@dataclass(frozen=True)
class LocalRecipe(Recipe):
    """A learner that needs all its rows in one place."""

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> Model:
        return on_first_member(lambda rows: self.fit_alone(rows, seed), rows, group)

    @abstractmethod
    def fit_alone(self, rows: Rows, seed: int) -> Model: ...


@dataclass(frozen=True)
class Corrector(Recipe):
    """A learner that can start from another model's scores."""

    @abstractmethod
    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
        init: Model | None = None,
    ) -> Model:
        """Given `init`, the result is that model with a correction, learned from its errors."""
