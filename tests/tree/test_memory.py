import re

import pytest

from arbtree.data.space import Space
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.tree.memory import MemoryPlan
from arbtree.tree.settings import Settings
from tests.cluster.faults import TRAIN, trained

ROWS, ALLOWED = 40_000_000, 2_000_000_000


def plan(columns, shards, **settings):
    space = Space((256,) * columns, (True,) * columns, 2)
    return MemoryPlan(space, Settings(parse_recipe("boost"), **settings), [-(-ROWS // shards)] * shards)


@pytest.mark.parametrize(("columns", "settings"), [(50, {}), (2000, {"cap": 1.0})])
def test_a_refusal_names_the_fewest_shards_that_fit(columns, settings):
    with pytest.raises(UserError) as refusal:
        plan(columns, 4).check(ALLOWED, "--memory")
    assert ("--cap 1" in str(refusal.value)) == bool(settings)
    shards = int(re.search(r"--shards (\d+)", str(refusal.value))[1])
    plan(columns, shards, **settings).check(ALLOWED, "--memory")
    with pytest.raises(UserError):
        plan(columns, shards * 9 // 10, **settings).check(ALLOWED, "--memory")


def test_train_keeps_to_the_option_and_to_the_jobs_limit(arbtree, monkeypatch):
    trained(arbtree)
    assert arbtree(*TRAIN, "--memory", "1G").output
    assert "may use 52 MB (--memory)" in arbtree(*TRAIN, "--memory", "50M").error
    assert "--memory" in arbtree(*TRAIN, "--memory", "lots").error
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "50")
    assert "may use 52 MB (the job's memory)" in arbtree(*TRAIN).error
