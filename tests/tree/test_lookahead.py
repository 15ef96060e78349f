"""Ranks that wait for a node's owner classify for the parent node meanwhile."""

import time
from itertools import dropwhile

import pytest

from arbtree import codec
from arbtree.cluster.threads import in_threads
from arbtree.learners.neighbours.wpebls import Wpebls, WpeblsModel
from tests.samples import dealt, noisy_rows
from tests.tree.test_grow import grown


@pytest.fixture(autouse=True)
def as_if_slow(monkeypatch):
    monkeypatch.setattr("arbtree.tree.answers._SLOW", 0)


@pytest.mark.parametrize("merge", ["auto", "different"])
@pytest.mark.parametrize(("shards", "ranks"), [(8, 8), (8, 5), (7, 6)])
def test_looking_ahead_changes_no_byte_and_repeats_no_work(monkeypatch, merge, shards, ranks):
    def counted(model, rows):
        runs.extend((key, row) for key in [codec.encode(model)] for row in rows.ids.tolist())
        return probabilities(model, rows)

    data, runs, probabilities = dealt(noisy_rows(800), shards), [], WpeblsModel.probabilities
    alone = grown(data, learner=Wpebls(), merge=merge)
    monkeypatch.setattr(WpeblsModel, "probabilities", counted)
    together = in_threads(ranks, lambda comm: grown(data, comm=comm, learner=Wpebls(), merge=merge))
    assert codec.encode(together) == codec.encode(alone)
    assert len(set(runs)) == len(runs) > 800


def test_a_rank_classifies_while_its_nodes_owner_fits(monkeypatch):
    def slowly(recipe, rows, seed):
        time.sleep(0.2)
        return fit_alone(recipe, rows, seed)

    def traced(comm):
        grown(data, comm=comm, learner=Wpebls(), merge="different")
        return comm.gather(tuple(span for span in comm.trace.spans if span.node == "1.0"))

    data, fit_alone = dealt(noisy_rows(800), 4), Wpebls.fit_alone
    monkeypatch.setattr(Wpebls, "fit_alone", slowly)
    owners, others, *_ = in_threads(4, traced)
    (fit,) = (span for span in owners if span.activity == "fit" and span.seconds >= 0.2)
    since_sending_rows = dropwhile(lambda span: span.activity != "fit", others)
    (ahead,) = (span for span in since_sending_rows if span.activity == "classify")
    assert ahead.start + ahead.seconds < fit.start + fit.seconds
