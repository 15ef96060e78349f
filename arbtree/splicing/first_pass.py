"""What is learned from windows alone: logistic regression on their words, and a model of coding sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import ByteTable, Flags, Ints, Longs, stored
from arbtree.data.seeds import uniform_hashes
from arbtree.learners.numerics.scores import logs
from arbtree.splicing.windows import DONOR, bases_before

if TYPE_CHECKING:
    from native_kernels.hexamers import Bands

WIDTH = 200
HEXAMERS = 4**6  # and one more code for those with an unknown base

# The first and last start of a word, counted from the dinucleotide's first base; the word's length;
# whether each place has weights of its own; and the learning rate. These are part of the model format.
_BANDS = (
    (-99, -57, 5, False, 0.003),
    (-56, -28, 5, False, 0.003),
    (-27, -6, 5, False, 0.003),
    (-30, 24, 2, True, 0.005),
    (-6, 5, 3, True, 0.015),
    (-4, 3, 5, True, 0.015),
    (3, 24, 5, False, 0.003),
    (25, 53, 5, False, 0.003),
    (54, 95, 5, False, 0.003),
)
MIRRORED_BANDS = [8, 7, 6, 3, 4, 5, 2, 1, 0]  # an acceptor's that lie in exon and intron as a donor's do
BAND_COUNT = len(_BANDS)
_TABLE_SIZES = [(4**k + 1) * (last - first + 1 if own else 1) for first, last, k, own, _ in _BANDS]
WEIGHT_COUNT = 1 + sum(_TABLE_SIZES)
_EPOCHS, _LEAST_STEPS = 3, 20_000
_EXON_BASES = 90  # next to a site, from which reading frames are learned
_FRAME_ROUNDS = 3
_PSEUDOCOUNT = 40  # for the bases that follow five others, shared out as in the background


@cache
def bands() -> "Bands":
    first, last, k, own, rate = map(np.array, zip(*_BANDS, strict=True))
    unsigned = np.array([12 - 2 * k, np.cumsum([1, *_TABLE_SIZES[:-1]]), own * (4**k + 1)], np.uint64)
    shift, table, stride = unsigned
    return kernels.hexamers.Bands(first, last - first + 1, shift, table, stride, rate.astype(np.float32))


def middles(windows: int) -> np.ndarray:
    """Where the dinucleotides start, in windows that lie end to end."""
    return WIDTH * np.arange(windows) + bases_before(WIDTH)


@stored("window sample")
@dataclass(frozen=True, eq=False)
class WindowSample:
    codes: ByteTable  # [window, base]
    classes: Ints  # that each could have
    true: Flags
    ids: Longs
    barred: Longs  # a bit for each fold whose model must not learn from it

    @classmethod
    def joined(cls, parts: Sequence["WindowSample"]) -> "WindowSample":
        """In the order of their ids."""
        ordered = sorted(parts, key=lambda part: part.ids[:1].tolist())
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in ordered), strict=True)))

    def __getitem__(self, which: np.ndarray) -> "WindowSample":
        return WindowSample(*(column[which] for column in vars(self).values()))

    def words(self) -> np.ndarray:
        """[window, place] hexamers."""
        return kernels.hexamers.hexamers(self.codes.ravel()).reshape(self.codes.shape)


def fit_words(sample: WindowSample, seed: int) -> np.ndarray:
    """The weights for one class of site."""
    true, count = sample.true, max(len(sample.true), 1)
    weights = np.zeros(WEIGHT_COUNT, np.float32)
    weights[0] = logs((true.sum() + 1) / (np.sum(~true) + 1))[0, 0]
    steps = np.arange(max(_EPOCHS, _LEAST_STEPS // count) * len(true))
    order = np.argsort(steps // count + uniform_hashes(seed, steps), kind="stable") % count
    kernels.hexamers.descend(bands(), weights, sample.words().ravel(), middles(count)[order], true[order])
    for start, size, (_, _, k, _, _) in zip(bands().table.tolist(), _TABLE_SIZES, _BANDS, strict=True):
        tables = weights[start : start + size].reshape(-1, 4**k + 1)
        tables[:, -1] = tables[:, :-1].mean(axis=1)  # an unknown word counts as an average one
    return weights


def fit_coding(sample: WindowSample, allowed: np.ndarray) -> np.ndarray:
    """[position in the codon, hexamer] log-odds of a three-periodic Markov chain of order five.

    No CDS is needed. The frames of the exons beside true sites are found by Viterbi training, which
    starts from those that have only one open frame.
    """
    before, sites = bases_before(WIDTH), sample[allowed & sample.true]
    others = sample[np.flatnonzero(allowed & ~sample.true)[::8]]
    background = _next_base(np.bincount(others.words().ravel(), minlength=HEXAMERS + 1), 0.25)
    upstream, downstream = (
        sites.words()[:, first:][:, :_EXON_BASES] for first in (before - _EXON_BASES - 5, before + 2)
    )
    exons = np.where((sites.classes == DONOR)[:, None], upstream, downstream)
    codons = exons.reshape(len(exons), _EXON_BASES // 3, 3)
    is_open = ~np.isin(codons >> 6, kernels.exons.STOP_CODONS).any(axis=1)  # [exon, frame]
    frames, used = is_open.argmax(axis=1), is_open.sum(axis=1) == 1
    table = np.zeros((3, HEXAMERS + 1), np.float32)
    for _ in range(_FRAME_ROUNDS):
        for position in range(3):
            own = codons[used, :, (frames[used] + position) % 3]
            shares = _next_base(np.bincount(own.ravel(), minlength=HEXAMERS + 1), background)
            table[position, :-1] = logs(shares / background).ravel()
        fits = np.array([table[(np.arange(3) - frame) % 3, codons].sum(axis=(1, 2)) for frame in range(3)]).T
        fits[~is_open] = -np.inf
        frames, used = fits.argmax(axis=1), fits.max(axis=1, initial=-np.inf) > 0
    return table


def _next_base(hexamer_counts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """[five bases, the next] probabilities."""
    counts = hexamer_counts[:HEXAMERS].reshape(-1, 4) + _PSEUDOCOUNT * prior
    return counts / counts.sum(axis=1, keepdims=True)
