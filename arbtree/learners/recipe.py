"""What the tree knows of a learner: a recipe that fits rows, and the model that comes of it."""

import dataclasses
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.space import Space
from arbtree.errors import UserError


class Model(ABC):
    """A frozen classifier. It is a stored dataclass, so it can travel between ranks and into files."""

    @abstractmethod
    def probabilities(self, rows: Rows) -> np.ndarray:
        """[row, class], each row summing to 1. A row's answer never depends on the other rows."""

    def classify(self, rows: Rows) -> np.ndarray:
        return self.probabilities(rows).argmax(axis=1)

    @abstractmethod
    def check(self, space: Space) -> None:
        """Raise DamagedError unless every index and shape that a kernel will trust suits `space`."""

    @abstractmethod
    def cost(self, space: Space) -> float:
        """Rough nanoseconds to score a row, worked out from the model's size and never from a clock."""


@dataclass(frozen=True)
class Parameter:
    """Declared once; the help, the checks and the search all read it."""

    help: str
    kind: type  # int, float or str
    allowed: tuple[Any, ...]  # the lowest and highest number, or all the words
    promising: tuple[Any, ...] = ()  # the same, for the values worth a search; empty where none are

    def check(self, name: str, value: Any) -> None:
        if self.kind is str:
            if value not in self.allowed:
                raise UserError(f"{name} must be one of {', '.join(self.allowed)}, not {value!r}.")
            return
        low, high = self.allowed
        if type(value) not in (int, self.kind) or not low <= value <= high:
            noun = "a whole number" if self.kind is int else "a number"
            raise UserError(f"{name} must be {noun} from {low:g} to {high:g}, not {value!r}.")


def parameter(default: Any, *declaration: Any, **named: Any) -> Any:
    """A field of a recipe, with the arguments of its `Parameter`. A default of None means "automatic"."""
    return dataclasses.field(default=default, metadata={"parameter": Parameter(*declaration, **named)})


@dataclass(frozen=True)
class Declared:
    """A named value with checked parameters, which prints as it is written."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        for name, declared in self.parameters().items():
            if (value := getattr(self, name)) is not getattr(type(self), name):
                declared.check(f"In {self.name}, {name}", value)

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return {
            field.name: field.metadata["parameter"] for field in dataclasses.fields(cls) if field.metadata
        }

    @classmethod
    def called_with(cls, *members: Any, **settings: Any) -> "Declared":
        """The value of `name(members, settings)` in a written recipe."""
        known = [field.name for field in dataclasses.fields(cls)]
        if members or not settings.keys() <= set(known):
            takes = f"takes only these, by name: {', '.join(known)}" if known else "has no parameters"
            raise UserError(f"{cls.name} {takes}.")
        return cls(**settings)

    def arguments(self) -> list[str]:
        """What stands between the brackets: the settings that are not the default."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return [f"{field.name}={spell(value)}" for field, value in values if value != field.default]

    def __str__(self) -> str:
        arguments = self.arguments()
        return f"{self.name}({', '.join(arguments)})" if arguments else self.name


def spell(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)


@dataclass(frozen=True)
class Recipe(Declared, ABC):
    comfortable_rows: ClassVar[int] = 250_000  # what it fits in a few seconds

    @abstractmethod
    def fit(self, rows: Rows, seed: int) -> Model:
        """Learn from one or more rows. Equal rows and seed give an equal model on any machine."""

    @abstractmethod
    def cost(self, space: Space, rows: int) -> float:
        """Rough seconds to fit so many rows."""
