"""The sequences that a model takes for each class. It asks only for probabilities, so any model will do.

Gibbs sampling draws each sequence with a chance in proportion to its probability of the class. By Bayes'
rule that gives the class's own sequences as the model sees them, where all letters are equally common.
"""

from dataclasses import dataclass

import numpy as np

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema, SequenceColumn
from arbtree.learners.recipe import Model
from arbtree.splicing.windows import bases_before, is_site_schema

_DINUCLEOTIDES = {"donor": "GT", "acceptor": "AG"}  # a model of sites has seen no window without one
_MOST_CLASSES = 6
_MOST_POSITIONS = 200  # in the middle; the rest stay random
_SWEEPS = 4
_NANOSECONDS = 2e9  # for one class, as far as the fewest chains allow
_FEWEST_CHAINS, _MOST_CHAINS = 16, 400


@dataclass(frozen=True, eq=False)
class Motif:
    label: str
    alphabet: str
    first: int  # the position, from 0, of the first row of `shares`
    shares: np.ndarray  # [position, letter]

    @property
    def bits(self) -> np.ndarray:
        """[position] 0 where the model is indifferent to the letter."""
        return (self.shares * np.log2(np.maximum(self.shares * len(self.alphabet), 1e-12))).sum(axis=1)


def motifs(model: Model, schema: Schema) -> list[Motif]:
    """None unless the model reads one sequence and nothing else."""
    match schema.columns:
        case (SequenceColumn() as column,) if column.alphabet:
            given = (
                _DINUCLEOTIDES
                if is_site_schema(schema)
                else dict.fromkeys(schema.classes[:_MOST_CLASSES], "")
            )
            return [_motif(model, schema, column, label, middle) for label, middle in given.items()]
    return []


def _motif(model: Model, schema: Schema, column: SequenceColumn, label: str, middle: str) -> Motif:
    letters, layout, rng = len(column.alphabet), schema.layout, np.random.default_rng(0)
    shown = range(column.length)[max(column.length - _MOST_POSITIONS, 0) // 2 :][:_MOST_POSITIONS]
    affordable = _NANOSECONDS / (_SWEEPS * len(shown) * letters * (model.cost(layout) + 3 * column.length))
    chains = int(np.clip(affordable, _FEWEST_CHAINS, _MOST_CHAINS))
    codes = rng.integers(1, letters + 1, (column.length, chains), np.uint8)
    shares = np.zeros((column.length, letters))
    fixed = dict(enumerate(map(column.alphabet.index, middle), bases_before(column.length)))
    for position, letter in fixed.items():
        codes[position], shares[position, letter] = letter + 1, 1
    for position in [position for position in shown if position not in fixed] * _SWEEPS:
        chances = _chances(model, layout, codes, position, schema.classes.index(label))
        codes[position] = 1 + (rng.random(chains) > chances.cumsum(axis=0)[:-1]).sum(axis=0)
        shares[position] = chances.mean(axis=1)  # the last sweep's stays
    return Motif(label, column.alphabet, shown.start, shares[shown])


def _chances(model: Model, layout: FeatureLayout, codes: np.ndarray, position: int, label: int) -> np.ndarray:
    """[letter, chain] of each letter at this position, given the chain's others."""
    letters, chains = layout.sizes[position] - 1, codes.shape[1]
    variants = np.tile(codes, letters)
    variants[position] = np.arange(1, letters + 1).repeat(chains)
    rows = Rows.unlabelled(layout, layout.pack(variants), np.arange(letters * chains))
    weights = model.probabilities(rows)[:, label].reshape(letters, chains).astype(float) + 1e-300
    return weights / weights.sum(axis=0)
