import re

import pytest

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.schema import Schema, SequenceColumn
from arbtree.data.store import Manifest, ShardEntry
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.training.memory import MemoryLimit, MemoryPlan, root_room
from arbtree.tree.settings import TreeSettings
from tests.cluster.faults import TRAIN, trained

ROWS, ALLOWED = 40_000_000, MemoryLimit(2_000_000_000, "--memory")


def plan(columns, shards, **settings):
    layout = FeatureLayout((256,) * columns, (True,) * columns, 2)
    return MemoryPlan(
        layout, TreeSettings(parse_recipe("linear"), **settings), [-(-ROWS // shards)] * shards, 0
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


def boosting(*class_counts, memory=None):
    """The plan for windows of 60 bases in 32 shards, with the defaults."""
    schema, settings = (
        Schema((SequenceColumn("bases", 60),), ("a", "b"), "class"),
        TreeSettings(parse_recipe("boost")),
    )
    room = root_room(Manifest(schema, "random", (ShardEntry(0, 1, 0),), class_counts), settings, memory)
    return MemoryPlan(schema.layout, settings, [sum(class_counts) // 32] * 32, room)


def root_rows(plan):
    return plan.settings.scope(sum(plan.sizes), len(plan.sizes), plan.room).root_cap


def test_the_root_takes_the_rows_that_boost_could_need_as_far_as_they_fit():
    assert root_rows(boosting(640_000, 640_000)) == 1_280_000
    assert root_rows(boosting(6_300_000, 100_000)) == 800_000
    assert root_rows(boosting(6_390_000, 10_000)) == 250_000
    assert 1_500_000 < root_rows(boosting(3_200_000, 3_200_000)) < 2_000_000
    confined = boosting(3_200_000, 3_200_000, memory=500_000_000)
    assert 250_000 < root_rows(confined) < 1_000_000 and confined.fits(MemoryLimit(500_000_000, "--memory"))


def test_the_root_may_use_what_the_other_ranks_of_its_host_leave():
    plan = boosting(3_200_000, 3_200_000)
    assert plan.fits(MemoryLimit(500 << 20, "a share", 8))
    with pytest.raises(UserError, match=r"host, or add --memory 500M\.$"):
        plan.check(MemoryLimit(500 << 20, "the job's memory"))
