import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.cluster.faults import TRAIN, all_have_ended, processes_here, write_table
from tests.hosts.launchers import BATCH

QSUB = "qsub -V -cwd -j y -o job.log"
DIRECTLY = "-b", "y", "-shell", "no", sys.executable, "-m", "arbtree", "search"
SEARCH = "table.csv", "--scheme", "boost", "--budget", "1h", "--cache", "kept"


def start_search(*options):
    """Returns the job's number once a trial has finished."""
    write_table("table.csv", 300)
    job = subprocess.check_output([*QSUB.split(), "-terse", *options, *SEARCH], text=True).strip()
    deadline = time.monotonic() + 120
    while not any(Path().glob("kept/*/*.arb")):
        assert time.monotonic() < deadline, Path("job.log").read_text()
        time.sleep(0.1)
    return job


@pytest.fixture
def leaves_a_model(arbtree):
    return lambda: all_have_ended(40) and arbtree("evaluate", "best.arb", "table.csv").output


def test_a_search_outlives_the_notice_of_a_pause_and_saves_at_the_notice_of_a_kill(leaves_a_model):
    job = start_search("-notify", *DIRECTLY)
    subprocess.run(["qmod", "-sj", job], check=True)
    time.sleep(6)
    subprocess.run(["qmod", "-usj", job], check=True)
    assert processes_here() and not Path("best.arb").exists()
    subprocess.run(["qdel", job], check=True)
    assert leaves_a_model()


def test_a_search_saves_at_its_soft_time_limit(leaves_a_model):
    start_search("-l", "s_rt=15", *DIRECTLY)
    assert leaves_a_model()


def test_the_example_script_passes_the_notice_of_a_kill_to_the_ranks(leaves_a_model):
    job = start_search("-pe", "ranks", "2", "-v", f"PATH={os.environ['PATH']}", BATCH / "search.sge")
    subprocess.run(["qdel", job], check=True)
    assert leaves_a_model()


def test_under_h_vmem_a_job_gives_the_usual_model_or_is_refused(shell, model):
    assert shell(f"{QSUB} -sync y -b y -l h_vmem=400M", *TRAIN, "-o", "new.arb").status
    assert "h_vmem" in Path("job.log").read_text() and not Path("new.arb").exists()
    assert shell(f"{QSUB} -sync y -b y -l h_vmem=800M", *TRAIN, "-o", "new.arb").output
    assert Path("new.arb").read_bytes() == model
    assert shell(f"{QSUB} -sync y -b y -l h_vmem=800M", "predict", "new.arb", "table.csv").output
