"""Start-up: run a job in this process alone, or as one of the ranks that a launcher started.

Nothing here imports NumPy before the rank's share of cores is known.
"""

import hashlib
import os
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from arbtree.cluster.cores import allowed_cores, limit_threads
from arbtree.cluster.ending import Outcome, on_stop_signal, supervise

if TYPE_CHECKING:
    from arbtree.cluster.mpi import MpiLink
    from arbtree.cluster.team import Team

Job = Callable[["Team"], Outcome]

# The variables for a launcher's size and rank. Slurm's come last, since an mpirun inside an allocation
# starts its daemons with srun, and its ranks inherit that step's count.
_LAUNCHERS = {
    "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_RANK",
    "PMI_SIZE": "PMI_RANK",
    "SLURM_STEP_NUM_TASKS": "SLURM_PROCID",
}
_DIGEST = 8  # bytes


@dataclass(frozen=True)
class Launcher:
    """What the environment says of the program that started this process."""

    variable: str
    size: int
    rank: int


def find_launcher() -> Launcher | None:
    for size, rank in _LAUNCHERS.items():
        if os.environ.get(size, "").isdecimal():
            return Launcher(size, int(os.environ[size]), int(os.environ.get(rank, 0)))
    return None


def launch(job: Job) -> NoReturn:
    """Run `job` on every rank, print the first failure, and exit with its status."""
    launcher = find_launcher()
    several = launcher.size > 1 if launcher else "PMIX_RANK" in os.environ  # PMIx names no size
    sys.exit(_run_as_rank(job, launcher) if several else _run_alone(job))


def _run_alone(job: Job) -> int:
    from arbtree.cluster.team import Team

    on_stop_signal(Outcome.exit_now)
    return job(Team()).announce()


def _run_as_rank(job: Job, launcher: Launcher | None) -> int:
    from arbtree.cluster.mpi import MpiLink

    try:
        link = MpiLink()
    except (ImportError, RuntimeError) as error:
        return _refuse(launcher, f"MPI cannot be loaded ({error}). Name its library in MPI4PY_LIBMPI.")
    if launcher and launcher.size != link.size:
        link.close()
        return _refuse(
            launcher,
            f"the launcher started {launcher.size} ranks ({launcher.variable}), but MPI sees {link.size}: "
            "they belong to different MPIs. Use the mpirun that is installed beside arbtree, or "
            "`srun --mpi=pmi2`, or name the launcher's own library in MPI4PY_LIBMPI.",
        )
    team = _join(link)
    return supervise(link, lambda: job(team))


def _refuse(launcher: Launcher | None, reason: str) -> int:
    """End ranks that cannot reach each other."""
    if launcher and launcher.rank:
        time.sleep(2)  # a launcher may kill rank 0 at the first exit, before it has spoken
        return 1
    return Outcome.error(reason).announce()


def _join(link: "MpiLink") -> "Team":
    cores = allowed_cores()
    host = _digest(socket.gethostname())
    seats = link.exchange(host + _digest(str(cores)))
    share = max(1, len(cores) // seats.count(seats[link.rank]))
    limit_threads(share)

    from arbtree.cluster.team import Team
    from arbtree.cluster.trace import Trace

    on_host = frozenset(rank for rank, seat in enumerate(seats) if seat.startswith(host))
    return Team(link.rank, range(link.size), link, Trace(link.rank), on_host, share)


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=_DIGEST).digest()
