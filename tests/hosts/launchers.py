"""The example scripts, and ways to start four ranks on the two hosts."""

from pathlib import Path

BATCH = Path(__file__).parents[2] / "experiments/batch"
MPICH = "mpirun -launcher ssh -launcher-exec /run/bin/on -hosts node1:2,node2:2 -n 4"
OPEN_MPI = "mpirun.openmpi --mca plm_rsh_agent on --host node1:2,node2:2 --bind-to none -n 4"
SRUN = "srun --nodes 2 --ntasks 4 --ntasks-per-node 2"
LAUNCHERS = {
    "MPICH": MPICH,
    "MPICH with a PMI port": f"mpirun -pmi-port {MPICH.removeprefix('mpirun ')}",
    "Open MPI": OPEN_MPI,
    "srun with PMI-2": f"{SRUN} --mpi=pmi2",
    "srun with PMIx": f"{SRUN} --mpi=pmix",
    "plain srun": SRUN,
}
