"""Only a window with GT in its middle can be a donor, and only one with AG an acceptor."""

import csv
import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from arbtree import load
from tests.genomes import Genome

MIDDLES = [*map("".join, product("ACGTN", repeat=2)), "gt", "GU"]
DONORS = ("GT", "gt", "GU")


def write(name, windows, labels):
    Path(name).write_text("sequence,class\n" + "".join(map("{},{}\n".format, windows, labels)))


@pytest.mark.parametrize(
    "command",
    [
        ("train", "--learner", "boost(rounds=10)"),
        ("train", "--learner", "bayes", "--merge", "soft-vote"),
        ("search", "--trials", 1, "--scheme", "bayes"),
    ],
)
@pytest.mark.parametrize("width", [20, 21])
def test_a_site_whose_dinucleotide_is_changed_is_no_site(arbtree, command, width):
    assert arbtree("sites", *Genome.made_up(genes_each=40).write(), "--width", width).status == 0
    assert arbtree(*command, "-o", "model.arb").status == 0
    flanks = [("ACCATCCAC", "AAGTCACCAC"), ("CCATTTTTC", "CATCCACCAC")]
    windows = [(left + middle + right)[:width] for left, right in flanks for middle in MIDDLES]
    write("changed.csv", windows, ["neither"] * len(windows))

    model = load("model.arb")
    shares = model.predict_proba({"sequence": windows})
    printed = list(csv.DictReader(arbtree("predict", "model.arb", "changed.csv").output.splitlines()))
    for kind, middles in ("donor", DONORS), ("acceptor", ["AG"]):
        own = shares[:, model.classes.index(kind)]
        assert own.astype(bool).tolist() == [middle in middles for middle in MIDDLES] * 2
        assert [float(row[f"p_{kind}"]) for row in printed] == pytest.approx(own, abs=1e-4)
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)

    others = [window for window in windows if window[9:11] not in (*DONORS, "AG")]
    write("others.csv", others, ["neither"] * len(others))
    assert arbtree("evaluate", "model.arb", "others.csv", "--json").json["log_loss"] < 1e-6


def test_a_model_of_other_windows_with_the_same_classes_is_not_confined(arbtree):
    rng, starts = random.Random(0), {"donor": "AAAA", "acceptor": "CCCC", "neither": "TTTT"}
    labels = list(starts) * 100
    windows = [starts[label] + "".join(rng.choices("ACGT", k=16)) for label in labels]
    write("other.csv", windows, labels)
    assert arbtree("train", "other.csv", "--learner", "bayes").status == 0
    assert load("model.arb").predict({"sequence": windows}).tolist() == labels
