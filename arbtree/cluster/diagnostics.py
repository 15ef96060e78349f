"""What `doctor` looks at. Each check says what it found, and how to mend any fault."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.launchers import find_launcher, own_mpirun
from arbtree.cluster.network import Network
from arbtree.cluster.resources import host_memory, process_memory
from arbtree.codec import stored

_MESSAGE = 1 << 20  # bytes; past the size that MPI sends without a handshake
_SHARED_MEMORY = Path("/dev/shm")
_SHARED_BYTES_A_RANK = 8 << 20
_USUAL_RANKS = 32
_LEAST_FREE = 100_000_000  # bytes
_START_SECONDS = 60


@stored("diagnosis")
@dataclass(frozen=True)
class Diagnosis:
    check: str
    found: str
    remedy: str = ""  # empty where all is well


def check_ranks(comm: Communicator) -> list[Diagnosis]:
    """Called by all ranks. A process alone starts two ranks, and reports what they find."""
    return list(_exchange(comm)) if comm.size > 1 else _start_two_ranks()


def check_host(comm: Communicator) -> list[Diagnosis]:
    ranks = comm.on_this_host().size
    memory = min(host_memory() / ranks, process_memory())
    share = f"cores: {comm.cores}, memory: {memory / 1e9:.1f} GB, for each rank"
    return [Diagnosis("resources", share), _cache(), _folder(), *_shared_memory(max(ranks, _USUAL_RANKS))]


def _exchange(comm: Communicator) -> Iterator[Diagnosis]:
    from mpi4py import MPI

    message = np.random.default_rng(0).integers(0, 256, _MESSAGE, np.uint8)
    start = time.monotonic()
    whole = comm.allreduce(int(np.array_equal(comm.broadcast(message if comm.is_leader else None), message)))
    seconds = time.monotonic() - start
    hosts, launcher = set(comm.gather(socket.gethostname())), find_launcher()
    yield Diagnosis("MPI library", " ".join(MPI.Get_library_version().splitlines()[0].split(",")[0].split()))
    yield Diagnosis(
        "launcher", f"{comm.size} ranks, as told by {launcher and launcher.variable}; hosts: {len(hosts)}"
    )
    remedy = "" if whole == comm.size else "Try another network, as with UCX_TLS=tcp, or another MPI."
    yield Diagnosis("exchange", f"1 MiB reached {whole} of {comm.size} ranks in {seconds:.2f} s", remedy)
    network = Network.measured(comm)
    yield Diagnosis(
        "network", f"--latency {network.latency * 1e6:.1f} --bandwidth {network.bandwidth / 1e9:.2f}"
    )


def _start_two_ranks() -> list[Diagnosis]:
    install = (
        "Run `pip install mpich`, or load your site's MPI; with uv, add `--with-executables-from mpich`."
    )
    if not (mpirun := shutil.which("mpirun") or own_mpirun()):
        return [Diagnosis("mpirun", "none found", install)]
    off_path = "" if shutil.which("mpirun") else f"Add {Path(mpirun).parent} to PATH."
    command = [mpirun, "-n", "2", sys.executable, "-m", "arbtree", "doctor", "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as ranks:  # type: ignore[call-overload]
        try:
            output, errors = ranks.communicate(timeout=_START_SECONDS)
            diagnoses = [
                Diagnosis(**diagnosis) for diagnosis in json.loads(output.partition("\n")[0])["checks"][:4]
            ]
        except subprocess.TimeoutExpired:
            ranks.terminate()  # unlike a kill, this lets mpirun end its ranks
            diagnoses = [
                Diagnosis("exchange", "no answer", "See that this host's name resolves to its address.")
            ]
        except ValueError:
            said = next((line for line in (errors + output).splitlines() if line.strip("-= ")), "nothing")
            remedy = f"Run `{mpirun} -n 2 arbtree doctor` for the whole message."
            diagnoses = [Diagnosis("exchange", f"two ranks did not start: {said}", remedy)]
    return [Diagnosis("mpirun", mpirun, off_path), *diagnoses]


def _cache() -> Diagnosis:
    from native_kernels.runtime.jit import cache_folder

    return _writable(
        "kernel cache", cache_folder(), "Name a writable folder with free space in NUMBA_CACHE_DIR."
    )


def _folder() -> Diagnosis:
    return _writable(
        "this folder", Path.cwd(), "Work in a writable folder with free space, or name one with -o."
    )


def _writable(check: str, folder: Path, remedy: str) -> Diagnosis:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Diagnosis(check, f"{folder}: {error.strerror}", remedy)
    free = shutil.disk_usage(folder).free
    return Diagnosis(check, f"{folder}, {free / 1e9:.1f} GB free", remedy if free < _LEAST_FREE else "")


def _shared_memory(ranks: int) -> Iterator[Diagnosis]:
    if _SHARED_MEMORY.is_dir():
        free, wanted = shutil.disk_usage(_SHARED_MEMORY).free, ranks * _SHARED_BYTES_A_RANK
        remedy = f"{ranks} ranks may crash. Enlarge it, as with `docker run --shm-size={wanted >> 19}m`."
        yield Diagnosis(str(_SHARED_MEMORY), f"{free / 1e6:,.0f} MB free", remedy if free < wanted else "")
