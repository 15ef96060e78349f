"""The program that started this process, and how to reach the other ranks that it started."""

import os
import shutil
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
_OPEN_MPI = "libmpi.40.dylib" if sys.platform == "darwin" else "libmpi.so.40"  # versions 3 to 5


@dataclass(frozen=True)
class Launcher:
    variable: str  # which gave the size
    size: int
    rank: int


def find_launcher() -> Launcher | None:
    for size, rank in _VARIABLES.items():
        if os.environ.get(size, "").isdecimal():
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
    with suppress(OSError):
        parent = Path(f"/proc/{os.getppid()}/comm").read_text().strip()
        return parent == "slurmstepd" and "PMI_SIZE" not in os.environ and bool(shutil.which("srun"))
    return False


def restart_with_pmi(launcher: Launcher) -> NoReturn:
    """The first task starts the same step again, with the PMI that every Slurm has. The others make room."""
    if launcher.rank:
        sys.exit(0)
    options = [f"{option}={os.environ[name]}" for option, name in _STEP.items() if name in os.environ]
    inherited = ("SLURM_CPU_BIND", "PMIX_", "MPI4PY_LIBMPI")  # they describe this task, not the new ones
    environment = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    command = ["srun", "--overlap", "--mpi=pmi2", *options, sys.executable]
    os.execvpe("srun", [*command, *sys.orig_argv[1:]], environment)
