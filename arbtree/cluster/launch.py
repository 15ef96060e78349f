"""Start-up: run a job in this process alone, or as one of the ranks that a launcher started.

Nothing here imports NumPy before the rank's share of cores is known.
"""

import gc
import hashlib
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from arbtree.cluster.launchers import (
    Launcher,
    choose_library,
    find_launcher,
    is_bare_slurm_task,
    restart_with_pmi,
    slurm_wait_seconds,
)
from arbtree.cluster.liveness import LivenessWatch
from arbtree.cluster.resources import (
    allowed_cores,
    core_share,
    limit_threads,
    tune_allocators,
)
from arbtree.cluster.shutdown import Outcome, on_stop_signal, supervise

if TYPE_CHECKING:
    from arbtree.cluster.communicator import Communicator
    from arbtree.cluster.mpi import MpiTransport

Job = Callable[["Communicator"], Outcome]

_DIGEST = 8  # bytes
_YOUNG_OBJECTS = 100_000  # between collections; the usual 700 slows imports


def launch(job: Job) -> NoReturn:
    """Run `job` on every rank, print the first failure, and exit with its status."""
    gc.set_threshold(_YOUNG_OBJECTS)
    tune_allocators()
    launcher = find_launcher()
    status = _run_as_rank(job, launcher) if launcher and launcher.size != 1 else _run_alone(job)
    gc.freeze()  # which spares the exit a last collection
    sys.exit(status)


def _run_alone(job: Job) -> int:
    from arbtree.cluster.communicator import Communicator

    on_stop_signal(Outcome.exit_now, urgent=[signal.SIGINT])  # no launcher copies a Ctrl-C
    if (outcome := job(Communicator())).status:
        outcome.exit_now()  # other threads may still be inside a kernel
    return 0


def _run_as_rank(job: Job, launcher: Launcher) -> int:
    from arbtree.cluster.mpi import MpiTransport

    choose_library(launcher)
    try:
        transport = MpiTransport()
    except (ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[-1]
        return _restart_or_refuse(
            launcher, f"MPI cannot be loaded ({reason}). Name its library in MPI4PY_LIBMPI."
        )
    if not launcher.agrees_with(transport.size):
        transport.close()
        return _restart_or_refuse(
            launcher,
            f"the launcher started {launcher.fewest_ranks} ranks ({launcher.variable}), but MPI sees "
            f"{transport.size}: they belong to different MPIs. Use the mpirun that is installed beside "
            "arbtree, or `srun --mpi=pmi2`, or name the launcher's own library in MPI4PY_LIBMPI.",
        )
    comm, watch = _join(transport), LivenessWatch()
    watch.connect(transport.rank, transport.exchange(watch.address))
    return supervise(transport, watch, lambda: job(comm))


def _restart_or_refuse(launcher: Launcher, reason: str) -> int:
    """For ranks that cannot reach each other."""
    if is_bare_slurm_task(launcher):
        if launcher.rank or not (seconds := slurm_wait_seconds()):
            restart_with_pmi(launcher)
        reason = (
            f"this site's srun starts no MPI by default, and has a WaitTime of {seconds} s. Add --mpi=pmi2."
        )
    if launcher.rank:
        time.sleep(2)  # a launcher may kill rank 0 at the first exit, before it has spoken
        return 1
    return Outcome.error(reason).announce()


def _join(transport: "MpiTransport") -> "Communicator":
    host = _digest(socket.gethostname())
    placements = transport.exchange(host + _digest(str(allowed_cores())))
    share = core_share(placements.count(placements[transport.rank]))
    limit_threads(share)

    from arbtree.cluster.communicator import Communicator
    from arbtree.cluster.trace import Trace

    on_host = frozenset(rank for rank, placement in enumerate(placements) if placement.startswith(host))
    return Communicator(
        transport.rank, range(transport.size), transport, Trace(transport.rank), on_host, share
    )


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=_DIGEST).digest()
