from dataclasses import dataclass

import numpy as np
import pytest

from arbtree.data.schema import CategoryColumn, Schema, SequenceColumn
from arbtree.splicing.motifs import motifs
from arbtree.splicing.windows import site_schema

SHARES = np.random.default_rng(0).dirichlet([1] * 4, 6)


@dataclass
class WeightMatrix:
    """Every class has a probability in proportion to the sequence's chance under SHARES."""

    def probabilities(self, rows):
        chances = SHARES[np.arange(6)[:, None], rows.layout.unpack(rows.packed) - 1].prod(axis=0)
        return np.tile(chances[:, None], rows.layout.classes)

    def cost(self, layout):
        return 1


def test_the_motif_of_a_weight_matrix_is_that_matrix():
    first, _ = motifs(WeightMatrix(), Schema((SequenceColumn("s", 6),), ("a", "b"), "y"))
    assert first.shares == pytest.approx(SHARES)
    assert first.bits == pytest.approx(2 + (SHARES * np.log2(SHARES)).sum(axis=1))


def test_a_site_keeps_its_dinucleotide():
    middles = {motif.label: motif.shares[2:4].tolist() for motif in motifs(WeightMatrix(), site_schema(6))}
    assert middles == {"donor": [[0, 0, 1, 0], [0, 0, 0, 1]], "acceptor": [[1, 0, 0, 0], [0, 0, 1, 0]]}


def test_a_table_has_no_motif():
    assert motifs(WeightMatrix(), Schema((CategoryColumn("c", ("x",)),), ("a", "b"), "y")) == []
