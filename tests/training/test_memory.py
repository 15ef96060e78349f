import re
import sys
import tempfile
from pathlib import Path

import pytest

from arbtree.cluster.resources import is_in_memory
from arbtree.data.feature_layout import FeatureLayout
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.training.memory import MemoryLimit, MemoryPlan
from arbtree.tree.settings import TreeSettings
from tests.cluster.faults import TRAIN, trained

ROWS, ALLOWED = 40_000_000, MemoryLimit(2_000_000_000, "--memory")


def plan(columns, shards, **settings):
    layout = FeatureLayout((256,) * columns, (True,) * columns, 2)
    return MemoryPlan(
        layout, TreeSettings(parse_recipe("linear"), **settings), [-(-ROWS // shards)] * shards, shards, 0.5
    )


@pytest.mark.parametrize(("columns", "settings"), [(50, {}), (2000, {"cap": 1.0})])
def test_a_refusal_names_the_fewest_shards_that_fit(columns, settings):
    with pytest.raises(UserError) as refusal:
        plan(columns, 4).check(ALLOWED)
    assert ("--cap 1" in str(refusal.value)) == bool(settings)
    shards = int(re.search(r"--shards (\d+)", str(refusal.value))[1])
    plan(columns, shards, **settings).check(ALLOWED)
    with pytest.raises(UserError):
        plan(columns, shards * 9 // 10, **settings).check(ALLOWED)


def test_train_keeps_to_the_option_and_to_the_jobs_limit(arbtree, monkeypatch):
    trained(arbtree)
    assert arbtree(*TRAIN, "--memory", "1G").output
    assert "may use 52 MB (--memory)" in arbtree(*TRAIN, "--memory", "50M").error
    assert "--memory" in arbtree(*TRAIN, "--memory", "lots").error
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "50")
    assert "may use 52 MB (the job's memory)" in arbtree(*TRAIN).error


def test_boost_is_never_refused_for_its_rows_and_maps_files_only_where_they_do_not_fit():
    layout = FeatureLayout((256,) * 50, (True,) * 50, 2)
    boosting = MemoryPlan(layout, TreeSettings(parse_recipe("boost")), [ROWS // 64] * 64, 64, 0.5)
    boosting.check(ALLOWED)
    assert [boosting.needs_mapped_files(ALLOWED, ranks) for ranks in (1, 64)] == [True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm")
def test_rows_that_do_not_fit_are_refused_where_their_files_would_be_memory_too(monkeypatch):
    layout = FeatureLayout((256,) * 50, (True,) * 50, 2)
    boosting = MemoryPlan(layout, TreeSettings(parse_recipe("boost")), [ROWS // 64] * 64, 64, 0.5)
    monkeypatch.setattr(tempfile, "tempdir", "/dev/shm")
    boosting.check_mapped_files(ALLOWED, 64)
    with pytest.raises(UserError, match="Set TMPDIR"):
        boosting.check_mapped_files(ALLOWED, 1)
    assert not is_in_memory(Path("/proc"))


def test_ranks_that_each_copy_the_roots_rows_cannot_pool_their_memory():
    def fits(learner):
        layout = FeatureLayout((256,) * 500, (True,) * 500, 2)
        growing = MemoryPlan(layout, TreeSettings(parse_recipe(learner)), [8000] * 32, 32, 0.5)
        return growing.fits(MemoryLimit(300_000_000, "the job's memory", sharers=32))

    assert fits("cart") and not fits("forest")
