import os
import subprocess
import sys

import pytest

from arbtree.cluster import resources
from arbtree.cluster.communicator import Communicator
from arbtree.training.memory import MemoryLimit

VERSION_1 = {
    "membership": "4:memory:/job/step\n1:cpu,cpuacct:/job/step\n0::/\n",
    "memory/job/memory.limit_in_bytes": "300000000\n",
    "memory/job/step/memory.limit_in_bytes": "9223372036854771712\n",
    "cpu/job/cpu.cfs_quota_us": "350000\n",
    "cpu/job/cpu.cfs_period_us": "100000\n",
    "cpu/job/step/cpu.cfs_quota_us": "-1\n",
    "cpu/job/step/cpu.cfs_period_us": "100000\n",
}
VERSION_2 = {
    "membership": "0::/job/step\n",
    "job/memory.max": "300000000\n",
    "job/step/memory.max": "max\n",
    "job/cpu.max": "350000 100000\n",
    "job/step/cpu.max": "max 100000\n",
}


@pytest.fixture(autouse=True)
def large_host(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(resources, "allowed_cores", lambda: list(range(64)))
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_limits_of_a_cgroup_above_this_one_hold(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (resources.core_share(), resources.host_memory()) == (3, 300_000_000)


def test_what_slurm_grants_holds_where_nothing_enforces_it():
    os.environ.update(SLURM_CPUS_ON_NODE="4", SLURM_MEM_PER_CPU="100")
    assert (resources.core_share(), resources.host_memory()) == (4, 400 << 20)


def test_the_peak_of_memory_leaves_out_the_parents():
    child = "from arbtree.cluster.resources import peak_resident_bytes as peak; print(peak())"
    parent = "import os, sys; held = b'x' * 200_000_000; os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", parent, sys.executable, "-c", child]
    assert 1e6 < int(subprocess.check_output(command)) < 100e6


def test_ranks_divide_the_cores_of_a_host_but_not_those_of_a_task():
    os.environ["SLURM_CPUS_ON_NODE"] = "8"
    assert resources.core_share(4) == 2
    os.environ["SLURM_CPUS_PER_TASK"] = "3"
    assert resources.core_share(2) == 3


def test_a_job_has_a_task_a_node_unless_slurm_or_pbs_says_more(tmp_path):
    (tmp_path / "nodes").write_text("a\na\nb\n")
    counts = [resources.granted_tasks()]
    for name, value in ("SLURM_JOB_NUM_NODES", 2), ("SLURM_NTASKS", 8), ("PBS_NODEFILE", tmp_path / "nodes"):
        os.environ[name] = str(value)
        counts.append(resources.granted_tasks())
    assert counts == [0, 2, 8, 3]


def test_a_limit_on_address_space_bounds_the_threads_and_the_memory_of_each_process(monkeypatch):
    monkeypatch.setattr(resources, "address_space_limit", lambda: 1 << 30)
    assert 1 < resources.core_share() < 8 and 400e6 < resources.process_memory() < 800e6
    assert MemoryLimit.of(Communicator(), None, 4).bytes == resources.process_memory()
