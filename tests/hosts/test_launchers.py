import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.cluster.faults import TRAIN, write_table
from tests.hosts.launchers import BATCH, LAUNCHERS, MPICH, OPEN_MPI, SRUN

SBATCH = "sbatch --wait --nodes 2 --ntasks 4"
BOOST = "--learner", "boost(rounds=20)", "--cap", 1


@pytest.fixture
def boosted(arbtree):
    """The model of one process, under the default merge."""
    assert arbtree("shard", write_table("table.csv", 6000), "--shards", 7).status == 0
    assert arbtree("train", *BOOST, "-o", "alone.arb").output
    return Path("alone.arb").read_bytes()


@pytest.mark.parametrize("launcher", [*LAUNCHERS.values(), f"salloc -N 2 -n 4 {OPEN_MPI.split()[0]}"])
def test_every_launcher_gives_the_model_of_one_process(shell, boosted, launcher):
    assert shell(launcher, "train", *BOOST, "--json").json["ranks"] == 4
    assert Path("model.arb").read_bytes() == boosted


def test_sbatch_gives_the_model_of_one_process(shell, boosted):
    assert shell(SBATCH, *BOOST, "--json", program=[BATCH / "train.sbatch"]).output
    assert '"ranks": 4' in next(Path().glob("slurm-*.out")).read_text()
    assert Path("model.arb").read_bytes() == boosted


def test_the_pbs_script_runs_on_the_hosts_of_its_node_file(shell, arbtree, model):
    """No PBS runs here: the test sets the variables that it would."""
    Path("nodes").write_text("node1\nnode2\n")
    hydra = "HYDRA_LAUNCHER=ssh HYDRA_LAUNCHER_EXEC=/run/bin/on"
    pbs = f"env PBS_O_WORKDIR=. PBS_NODEFILE=nodes MODEL=pbs.arb {hydra}"
    assert shell(pbs, program=["bash", BATCH / "train.pbs"]).output
    assert arbtree("train").output and Path("pbs.arb").read_bytes() == Path("model.arb").read_bytes()


def test_an_array_scores_each_fold_as_one_process_does(shell, arbtree, model):
    sweep = "--learner", "bayes", "--merge", "different,vote"
    assert shell(
        "env FOLDS=2 sbatch --wait --array 1-2 -n 2", *sweep, program=[BATCH / "sweep.sbatch"]
    ).output
    tables = arbtree("cv", "--combine", "fold-1.tsv", "fold-2.tsv"), arbtree("cv", "--folds", 2, *sweep)
    by_array, alone = ([line.split("\t")[:7] for line in table.output.splitlines()] for table in tables)
    assert by_array == alone and len(alone) == 3


def test_a_launcher_that_cannot_be_mended_is_refused_before_any_output(shell, model):
    in_a_script = "sh", "-c", '"$@" || exit', "sh", sys.executable, "-m", "arbtree"
    wrong_library = "env MPI4PY_LIBMPI=libmpi.so.40 mpirun -n 4"
    for result in (
        shell(SRUN, *TRAIN, "-o", "new", program=in_a_script),
        shell(wrong_library, *TRAIN, "-o", "new"),
    ):
        assert "started 4 ranks" in result.error and not result.stdout and not Path("new").exists()


def test_plain_srun_labels_a_line_once(shell):
    assert shell(f"{SRUN} --label", "--version").output.startswith("0: arbtree")


def test_plain_srun_is_refused_where_it_would_kill_the_restarted_step(shell, tmp_path):
    """The stand-in spares the other tests a reconfigured Slurm."""
    stand_in = tmp_path / "scontrol"
    stand_in.write_text(f'#!/bin/sh\n{shutil.which("scontrol")} "$@" | sed /^WaitTime/s/0/30/\n')
    stand_in.chmod(0o755)
    assert "WaitTime of 30 s" in shell(f"env PATH={tmp_path}:{os.environ['PATH']} {SRUN}", "--version").error


@pytest.mark.parametrize("pmi", ["none", "pmix", "pmi2"])
@pytest.mark.parametrize(
    ("launcher", "ranks"), [("", 1), ("srun --overlap", 2), ("mpirun -launcher fork -n 3", 3)]
)
def test_in_an_interactive_step_a_command_runs_alone_or_as_a_new_job(shell, model, pmi, launcher, ranks):
    train = shlex.join([sys.executable, "-m", "arbtree", *TRAIN, "--json"])
    Path("typed").write_text(f"[ $SLURM_PROCID = 0 ] || exit 0\n{launcher} {train} >facts\nexit\n")
    assert shell("script -qec", program=[f"srun -n 2 --mpi={pmi} --pty sh typed", "/dev/null"]).status == 0
    assert json.loads(Path("facts").read_text())["ranks"] == ranks


@pytest.mark.parametrize(("launcher", "library"), [(OPEN_MPI, "Open MPI"), (SRUN, "MPICH")])
def test_doctor_sees_both_hosts(shell, launcher, library):
    found = {check["check"]: check["found"] for check in shell(launcher, "doctor", "--json").json["checks"]}
    assert (
        library in found["MPI library"] and "hosts: 2" in found["launcher"] and "4 of 4" in found["exchange"]
    )


def test_hosts_hold_only_their_own_shards_and_name_those_that_they_lack(shell, model):
    def on(host, command):
        assert shell(f"on {host}", program=[command]).status == 0

    for host, files in (("node1", "[0-3]"), ("node2", "[4-6]")):
        on(host, f"mkdir /run/local/shards && cp shards/manifest.arb shards/*{files}.h5 /run/local/shards")
    assert "shard-00007.h5 on node2" in shell(SRUN, *TRAIN, "/run/local/shards", "-o", "local.arb").error
    on("node2", "cp shards/*7.h5 /run/local/shards")
    assert shell(SRUN, *TRAIN, "/run/local/shards", "-o", "local.arb").output
    assert Path("local.arb").read_bytes() == model


def test_a_job_that_slurms_memory_cannot_hold_is_refused(shell, model):
    assert (
        "may use 119 MB" in shell("salloc -N 2 --ntasks-per-node 2 --mem 150M srun --mpi=pmi2", *TRAIN).error
    )


def test_eight_ranks_on_a_cold_cache_compile_each_kernel_once(shell, model, tmp_path):
    cold = f"env NUMBA_CACHE_DIR={tmp_path}/cache NUMBA_DEBUG_CACHE=1"
    Path("logged.py").write_text(
        "from numba.core import caching\n"
        "from arbtree.cli.main import main\n"
        "caching.print = lambda line: print(line, file=open('cache.log', 'a'), flush=True)\n"
        "main()\n"
    )
    result = shell(f"{cold} mpirun -n 8", *TRAIN, program=[sys.executable, "logged.py"])
    compiled = Path("cache.log").read_text().count("data saved")
    assert compiled == len(list(tmp_path.glob("cache/**/*.nbc"))) > 0
    assert result.stderr.count("Compiling") == 1 and Path("model.arb").read_bytes() == model


def test_after_doctor_compile_a_first_job_needs_no_further_kernel(shell, arbtree):
    """Loading a kernel from the cache, like compiling it, goes through its dispatcher's `compile`."""
    Path("count.py").write_text(
        "import sys\n"
        "from numba.core.dispatcher import Dispatcher\n"
        "from arbtree.cli.main import run\n"
        "from arbtree.cluster.communicator import Communicator\n"
        "needed, compile = [], Dispatcher.compile\n"
        "Dispatcher.compile = lambda kernel, types: needed.append(kernel) or compile(kernel, types)\n"
        "for command in sys.argv[1:]:\n"
        "    needed.clear()\n"
        "    print(run(command.split(), Communicator()).announce(), bool(needed), file=open('needed', 'a'))\n"
    )
    write_table("table.csv", 120_000)
    commands = "doctor --compile", "train table.csv", "predict model.arb table.csv"
    result = shell("", *commands, program=[sys.executable, "count.py"])
    assert Path("needed").read_text().splitlines() == ["0 True", "0 False", "0 False"], result.stderr


@pytest.mark.parametrize(("cache", "compiles"), [("", False), ("NUMBA_CACHE_DIR=/run/frozen", True)])
def test_a_read_only_install_reads_a_read_only_cache_or_fills_a_temporary_one(
    shell, model, tmp_path, cache, compiles
):
    folders = BATCH.parents[1], Path(sys.prefix), Path.home()
    frozen = "".join(
        f"mount --bind {folder} {folder}; mount -o remount,bind,ro {folder}; " for folder in folders
    )
    (tmp_path / "tmp").mkdir()
    launcher = f"unshare --mount sh -ec '{frozen} {cache} TMPDIR={tmp_path}/tmp \"$@\"' sh mpirun -n 2"
    assert shell(launcher, *TRAIN, "-o", "frozen.arb").output
    assert Path("frozen.arb").read_bytes() == model
    assert any(tmp_path.glob("tmp/**/*.nbc")) == compiles


@pytest.mark.parametrize("launcher", [MPICH, OPEN_MPI])
def test_a_message_over_2_gib_crosses_the_network_whole(shell, launcher):
    ranks = sys.executable, BATCH.parents[1] / "tests/cluster/ranks.py"
    sent, received = shell(launcher, "huge", program=ranks).json["digests"]
    assert sent == received and sent[0] > 2**31
