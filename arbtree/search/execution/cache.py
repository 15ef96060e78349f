"""Jobs' results on disk, so that a second search of the same rows resumes the first."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from arbtree import codec
from arbtree.errors import UserError
from arbtree.learners.plugin import refuse_planted
from arbtree.search.execution.jobs import Job, JobResult
from arbtree.search.splits import SearchSplits
from arbtree.training.checkpoints import Checkpoints, digest, source_digest

_WORTH_KEEPING = 0.5  # seconds; a quicker model is fitted again if it is needed
_BEST = "best.arb"


@dataclass(frozen=True)
class Cache:
    """By default it keeps nothing. A file that cannot be read or written costs only a fit."""

    saved: Checkpoints = field(default_factory=Checkpoints)

    @classmethod
    def of(cls, parent: Path, splits: SearchSplits) -> "Cache":
        folder = parent / digest(codec.encode((source_digest(), splits)))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # some models hold rows
        return cls(Checkpoints(folder))

    def find(self, job: Job) -> JobResult | None:
        found = self.saved.load(_name(job), JobResult, partial(_check, job))
        return found if found and (found.models or not job.required) else None

    def keep(self, job: Job, result: JobResult) -> None:
        """A trial's models are dropped if they are quick to fit again. Those of the final fits never are."""
        quick = len(result.answers) and (result.seconds or 0) < _WORTH_KEEPING
        self._write(_name(job), replace(result, models=()) if quick else result)

    def best_recipes(self) -> list[str]:
        return [*map(str, self.saved.load(_BEST, tuple) or ())]

    def keep_best(self, recipes: Iterable[str]) -> None:
        self._write(_BEST, tuple(recipes))

    def _write(self, name: str, value: object) -> None:
        with suppress(UserError):
            self.saved.save(name, value)


def _check(job: Job, result: JobResult) -> None:
    for model in result.models:
        refuse_planted(codec.decode(model.tobytes()), job.recipe)


def _name(job: Job) -> str:
    return f"{digest(codec.encode((job.recipe, job.step, job.members)))}.arb"
