"""The program that started this process, and how to reach the other ranks that it started."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

# The variables for a launcher's size and rank. Slurm's come last, since an mpirun inside an allocation
# starts its daemons with srun, and its ranks inherit that step's count.
_VARIABLES = {
    "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_RANK",
    "PMI_SIZE": "PMI_RANK",
    "SLURM_STEP_NUM_TASKS": "SLURM_PROCID",
}
_STEP = {
    "--nodelist": "SLURM_STEP_NODELIST",
    "--nodes": "SLURM_STEP_NUM_NODES",
    "--ntasks": "SLURM_STEP_NUM_TASKS",
    "--cpus-per-task": "SLURM_CPUS_PER_TASK",
}
_OF_THIS_TASK = ("SLURM_CPU_BIND", "SLURM_LABELIO", "PMIX_", "MPI4PY_LIBMPI")  # a new step must not inherit
_OPEN_MPI = "libmpi.40.dylib" if sys.platform == "darwin" else "libmpi.so.40"  # versions 3 to 5


@dataclass(frozen=True)
class Launcher:
    variable: str  # which gave the size
    size: int
    rank: int


def find_launcher() -> Launcher | None:
    for size, rank in _VARIABLES.items():
        if os.environ.get(size, "").isdecimal() and not (size.startswith("SLURM") and _typed_in_a_step()):
            return Launcher(size, int(os.environ[size]), int(os.environ.get(rank, 0)))
    return None


def own_mpirun() -> str | None:
    """The launcher that was installed with arbtree."""
    return shutil.which("mpirun", path=sysconfig.get_path("scripts"))


def choose_library() -> None:
    """Open MPI's launcher and Slurm's PMIx plug-in speak a protocol that the bundled MPICH does not."""
    if "PMI_SIZE" not in os.environ and {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK"} & os.environ.keys():
        program = shutil.which("ompi_info")
        folders = [Path(program).resolve().parents[1] / name for name in ("lib", "lib64")] if program else []
        libraries = [*(str(folder / _OPEN_MPI) for folder in folders), _OPEN_MPI]
        os.environ.setdefault("MPI4PY_LIBMPI", os.pathsep.join(libraries))


def is_bare_slurm_task() -> bool:
    """Whether srun started this very program with no PMI. A script's tasks might each run another one."""
    return _is_slurm_task() and "PMI_SIZE" not in os.environ and bool(shutil.which("srun"))


def slurm_wait_seconds() -> int:
    """The site's WaitTime: so long after a task has ended, srun kills the rest. With 0 it never does."""
    settings = subprocess.getoutput("scontrol show config")
    return int(match[1]) if (match := re.search(r"^WaitTime *= (\d+)", settings, re.MULTILINE)) else 0


def restart_with_pmi(launcher: Launcher) -> NoReturn:
    """The first task starts the same step again, with the PMI that every Slurm has. The others exit."""
    if launcher.rank:
        sys.exit(0)
    options = [f"{option}={os.environ[name]}" for option, name in _STEP.items() if name in os.environ]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THIS_TASK)}
    command = ["srun", "--overlap", "--mpi=pmi2", *options, sys.executable]
    os.execvpe("srun", [*command, *sys.orig_argv[1:]], environment)


def _is_slurm_task() -> bool:
    with suppress(OSError):
        return Path(f"/proc/{os.getppid()}/comm").read_text().strip() == "slurmstepd"
    return False


def _typed_in_a_step() -> bool:
    """Whether the shell of `srun --pty` started this process. That step's other tasks are no ranks.

    A step that is started from the shell inherits the variable, but not the terminal.
    """
    with suppress(OSError), Path("/dev/tty").open("rb"):
        return "SLURM_PTY_PORT" in os.environ and not _is_slurm_task()
    return False
