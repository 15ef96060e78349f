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

# The variable that shows each launcher, and the one with its rank. Slurm's come after mpirun's, since
# an mpirun inside an allocation starts its daemons with srun, and its ranks inherit that step's count.
_VARIABLES = {
    "OMPI_COMM_WORLD_SIZE": "OMPI_COMM_WORLD_RANK",
    "PMI_SIZE": "PMI_RANK",
    "PMI_PORT": "PMI_ID",  # `mpiexec -pmi-port`, which gives no size
    "SLURM_STEP_NUM_TASKS": "SLURM_PROCID",
    "PMIX_RANK": "PMIX_RANK",  # nor does PMIx
}
_SIZELESS = ("PMI_PORT", "PMIX_RANK")
_MPIRUN_MARKS = {"OMPI_COMM_WORLD_SIZE", "MPI_LOCALRANKID"}  # set by Open MPI's and MPICH's, never by srun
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
    variable: str  # which shows it
    size: int | None  # None where only MPI can tell
    rank: int

    @property
    def speaks_pmi(self) -> bool:
        return self.variable.startswith("PMI_")

    @property
    def fewest_ranks(self) -> int:
        return self.size or max(self.rank + 1, int(os.environ.get("MPI_LOCALNRANKS", 0)))

    def agrees_with(self, size: int) -> bool:
        """Whether MPI, which counts `size` ranks, can have joined all that this launcher started."""
        return size == self.size if self.size else size >= self.fewest_ranks


def find_launcher() -> Launcher | None:
    """A command typed in an interactive step has none, though it inherits the variables of srun's PMI."""
    if not _MPIRUN_MARKS & os.environ.keys() and _typed_in_a_step():
        return None
    for variable, rank in _VARIABLES.items():
        value = os.environ.get(variable, "")
        if value and (variable in _SIZELESS or value.isdecimal()):
            size = None if variable in _SIZELESS else int(value)
            return Launcher(variable, size, int(os.environ.get(rank, 0)))
    return None


def own_mpirun() -> str | None:
    """The launcher that was installed with arbtree."""
    return shutil.which("mpirun", path=sysconfig.get_path("scripts"))


def choose_library(launcher: Launcher) -> None:
    """Open MPI's launcher and Slurm's PMIx plug-in speak a protocol that the bundled MPICH does not."""
    if launcher.speaks_pmi:  # MPICH would prefer the PMIx of an interactive step around its mpirun
        for name in [name for name in os.environ if name.startswith("PMIX_")]:
            del os.environ[name]
    elif {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK"} & os.environ.keys():
        program = shutil.which("ompi_info")
        folders = [Path(program).resolve().parents[1] / name for name in ("lib", "lib64")] if program else []
        libraries = [*(str(folder / _OPEN_MPI) for folder in folders), _OPEN_MPI]
        os.environ.setdefault("MPI4PY_LIBMPI", os.pathsep.join(libraries))


def is_bare_slurm_task(launcher: Launcher) -> bool:
    """Whether srun started this very program with no PMI. A script's tasks might each run another one."""
    return _is_slurm_task() and not launcher.speaks_pmi and bool(shutil.which("srun"))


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
