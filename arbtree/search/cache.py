"""Answers on disk, so that a second search of the same rows goes on from the first."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from arbtree import codec
from arbtree.errors import UserError
from arbtree.learners.plugin import refuse_planted
from arbtree.search.exam import Exam
from arbtree.search.jobs import Answer, Job
from arbtree.training.checkpoints import Checkpoints, digest, source_digest

_WORTH_KEEPING = 0.5  # seconds; a quicker model is fitted again if it is needed
_BEST = "best.arb"


@dataclass(frozen=True)
class Cache:
    """By default it keeps nothing. A file that cannot be read or written costs only a fit."""

    saved: Checkpoints = field(default_factory=Checkpoints)

    @classmethod
    def of(cls, parent: Path, exam: Exam) -> "Cache":
        folder = parent / digest(codec.encode((source_digest(), exam)))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # some models hold rows
        return cls(Checkpoints(folder))

    def find(self, job: Job) -> Answer | None:
        found = self.saved.load(_name(job), Answer, partial(_check, job))
        return found if found and (len(found.model) or not job.vital) else None

    def keep(self, job: Job, answer: Answer) -> None:
        """The final fit is wanted for its model alone."""
        quick = job.step.fold is not None and (answer.seconds or 0) < _WORTH_KEEPING
        self._write(_name(job), replace(answer, model=answer.model[:0]) if quick else answer)

    def best_recipes(self) -> list[str]:
        return [*map(str, self.saved.load(_BEST, tuple) or ())]

    def keep_best(self, recipes: Iterable[str]) -> None:
        self._write(_BEST, tuple(recipes))

    def _write(self, name: str, value: object) -> None:
        with suppress(UserError):
            self.saved.save(name, value)


def _check(job: Job, answer: Answer) -> None:
    if len(answer.model):
        refuse_planted(codec.decode(answer.model.tobytes()), job.recipe)


def _name(job: Job) -> str:
    return f"{digest(codec.encode((job.recipe, job.step)))}.arb"
