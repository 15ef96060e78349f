"""Answers on disk, so that a second search of the same rows goes on from the first."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from arbtree import codec
from arbtree.data.drafts import draft_beside
from arbtree.errors import UserError
from arbtree.search.exam import Exam
from arbtree.search.jobs import Answer, Job

_WORTH_KEEPING = 0.5  # seconds; a quicker model is fitted again if it is needed
_BEST = "best.arb"


@dataclass(frozen=True)
class Cache:
    """With no folder it keeps nothing. A file that cannot be read or written costs only a fit."""

    folder: Path | None = None

    @classmethod
    def of(cls, parent: Path, exam: Exam) -> "Cache":
        folder = parent / digest(codec.encode((version("arbtree"), exam)))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # some models hold rows
        return cls(folder)

    def find(self, job: Job) -> Answer | None:
        found = self._read(_name(job))
        return found if isinstance(found, Answer) and (len(found.model) or not job.vital) else None

    def keep(self, job: Job, answer: Answer) -> None:
        """The final fit is wanted for its model alone."""
        quick = job.step.fold is not None and (answer.seconds or 0) < _WORTH_KEEPING
        self._write(_name(job), replace(answer, model=answer.model[:0]) if quick else answer)

    def best_recipes(self) -> list[str]:
        found = self._read(_BEST)
        return [*map(str, found)] if isinstance(found, tuple) else []

    def keep_best(self, recipes: Iterable[str]) -> None:
        self._write(_BEST, tuple(recipes))

    def _read(self, name: str) -> object:
        with suppress(OSError, UserError):
            return self.folder and codec.decode((self.folder / name).read_bytes())
        return None

    def _write(self, name: str, value: object) -> None:
        if self.folder:
            with suppress(OSError), draft_beside(self.folder / name) as draft:
                draft.write_bytes(codec.encode(value))
                draft.replace(self.folder / name)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _name(job: Job) -> str:
    return f"{digest(codec.encode((job.recipe, job.step)))}.arb"
