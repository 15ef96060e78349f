"""The cores and the memory that this job may use on this host."""

import os
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from arbtree.errors import UserError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Counts of cores, of which the first that is set holds.
_OF_A_PROCESS = ("ARBTREE_CORES", "OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK", "NCPUS")  # the last is PBS's
_OF_ALL_RANKS = ("SLURM_CPUS_ON_NODE", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC")  # Torque, SGE, LSF
_LEAST_ADDRESS_SPACE = 700_000_000  # bytes, with Arrow, MPI and Numba's compiler loaded
_MAPPED_ONLY = 300_000_000  # the part of the libraries that is never read
_STACKS_A_CORE = 32 << 20  # for a thread that reads and one that computes
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8  # from glibc's malloc.h
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MOUNTS = Path("/proc/self/mountinfo")


def allowed_cores() -> list[int]:
    """Those to which the launcher or scheduler has bound this process; macOS binds none."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def core_share(neighbours: int = 1) -> int:
    """The threads that a process may run, if `neighbours` processes are bound to the same cores."""
    share = host_cores() // neighbours
    if limit := address_space_limit():
        share = min(share, limit // (8 * _STACKS_A_CORE))  # an eighth of it for stacks
    return max(1, min(share, _count(*_OF_A_PROCESS) or share))


def host_cores() -> int:
    """What this process and its neighbours may use in all."""
    quotas = [
        *_limits("", "cpu.max"),
        *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    cores = min([len(allowed_cores()), *(quota // period for quota, period in quotas)])
    return max(1, min(cores, _count(*_OF_ALL_RANKS) or cores))


def granted_tasks() -> int:
    """The ranks that Slurm or PBS has allocated, on all hosts. Outside a job there are none."""
    with suppress(KeyError, OSError):  # only the job's first host has the file
        return len(Path(os.environ["PBS_NODEFILE"]).read_text().split())
    return _count("SLURM_NTASKS", "SLURM_JOB_NUM_NODES")


def limit_threads(count: int) -> None:
    """BLAS and OpenMP read these as they load, so call this before importing NumPy."""
    for variable in THREAD_VARIABLES:
        os.environ.setdefault(variable, os.environ.get(THREAD_VARIABLES[0], str(count)))


def host_memory() -> int:
    """Bytes: the least of the machine's memory, the limits of the cgroups, and what Slurm has granted."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    granted = _count("SLURM_MEM_PER_NODE") or _count("SLURM_MEM_PER_CPU") * _count("SLURM_CPUS_ON_NODE")
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(machine, (granted << 20) or machine, *(limit for (limit,) in limits))


def is_in_memory(folder: Path) -> bool:
    """Whether its files count against the host's and the job's memory, as on a node with no disk."""
    device = folder.stat().st_dev
    mount = rf"^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (tmpfs|ramfs) "
    return _MOUNTS.exists() and bool(re.search(mount.encode(), _MOUNTS.read_bytes(), re.MULTILINE))


def address_space_limit() -> int | None:
    """The bytes that this process may map, under `ulimit -v`, Grid Engine's `h_vmem` or PBS's `pvmem`."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if limit == resource.RLIM_INFINITY else limit


def process_memory() -> int:
    """The resident bytes that one process may hold: the host's, or what its address space has left."""
    if not (limit := address_space_limit()):
        return host_memory()
    return min(host_memory(), limit - _MAPPED_ONLY - _STACKS_A_CORE * core_share())


def require_address_space() -> None:
    """Arrow hangs where it cannot start a thread, and other libraries fail to load with misleading errors."""
    if (limit := address_space_limit()) and limit < _LEAST_ADDRESS_SPACE:
        raise UserError(
            f"A process may map only {limit / 1e6:,.0f} MB here, and arbtree needs "
            f"{_LEAST_ADDRESS_SPACE / 1e6:,.0f} MB for its libraries. Raise `ulimit -v`, or the job's "
            "limit on virtual memory, such as h_vmem."
        )


def tune_allocators() -> None:
    """Call it before importing any library.

    Under a limit on address space, it stops them from reserving gigabytes. Otherwise it has glibc keep what a
    round of boosting frees, since faulting that in again took a tenth of the time.
    """
    if sys.platform != "linux":
        return
    import ctypes

    options = {_M_MMAP_THRESHOLD: 32 << 20, _M_TOP_PAD: 64 << 20, _M_TRIM_THRESHOLD: 128 << 20}
    if address_space_limit():
        options = {_M_ARENA_MAX: 1}
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")  # for child processes
    with suppress(AttributeError):  # musl has none of these
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def peak_resident_bytes() -> int:
    """Of this process, with the pages that it shares. On Linux, getrusage would count the parent's peak."""
    with suppress(FileNotFoundError):
        return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) << 10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # macOS, which counts bytes


def _count(*variables: str) -> int:
    """The first count above 0 that one of them holds, else 0."""
    texts = (os.environ.get(variable, "") for variable in variables)
    return next((int(text) for text in texts if text.isdecimal() and int(text)), 0)


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for this process's cgroup and each above it that sets a limit.

    Version 2 has the one controller "". Where there is no limit it writes "max", and version 1 writes -1.
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (_CGROUPS / controller / level for level in (own, *own.parents)):
                with suppress(OSError):
                    words = " ".join((folder / file).read_text() for file in files).split()
                    if all(map(str.isdecimal, words)):
                        yield list(map(int, words))
