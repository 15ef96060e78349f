"""The hexamers of a sequence, and logistic regression on the words around a place."""

from typing import NamedTuple

import numpy as np

from native_kernels.runtime.elementary import exp
from native_kernels.runtime.jit import inner, kernel

UNKNOWN = 4**6  # a hexamer with an ambiguous base


class Bands(NamedTuple):
    """Runs of places around a site. Each looks its words up in tables of weights."""

    first: np.ndarray  # [band] int64, from the site
    count: np.ndarray  # [band] int64, of places
    shift: np.ndarray  # [band] uint64, the bits that cut a hexamer down to the band's word
    table: np.ndarray  # [band] uint64, where its weights start; the weight at 0 is the intercept
    stride: np.ndarray  # [band] uint64, from one place's table to the next; 0 where all share one
    rate: np.ndarray  # [band] float32, its learning rate


@kernel
def hexamers(codes: np.ndarray) -> np.ndarray:
    """The hexamer that starts at each base, numbered in alphabetical order."""
    words = np.empty(len(codes), np.uint16)
    word, known = 0, 0
    for place in range(len(codes) - 1, -1, -1):
        word = word >> 2 | ((codes[place] - 1) & 3) << 10
        known = known + 1 if codes[place] else 0
        words[place] = word if known >= 6 else UNKNOWN
    return words


@inner
def _band_sum(bands: Bands, band: int, weights: np.ndarray, words: np.ndarray, site: int) -> float:
    total, table, start = np.float32(0), bands.table[band], site + bands.first[band]
    shift, stride = bands.shift[band], bands.stride[band]
    for place in range(start, start + bands.count[band]):
        total += weights[table + (np.uint64(words[np.uint64(place)]) >> shift)]
        table += stride
    return total


@inner
def _band_sums(
    bands: Bands, band: int, weights: np.ndarray, words: np.ndarray, sites: np.ndarray, sums: np.ndarray
) -> None:
    """`_band_sum` for four sites at a time, since each addition must wait for the last of its own sum."""
    shift, stride, last = bands.shift[band], bands.stride[band], len(sites) - 1
    for a in range(0, len(sites), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        at_a, at_b = np.uint64(sites[a] + bands.first[band]), np.uint64(sites[b] + bands.first[band])
        at_c, at_d = np.uint64(sites[c] + bands.first[band]), np.uint64(sites[d] + bands.first[band])
        of_a = of_b = of_c = of_d = np.float32(0)
        table = bands.table[band]
        for place in range(np.uint64(bands.count[band])):
            of_a += weights[table + (np.uint64(words[at_a + place]) >> shift)]
            of_b += weights[table + (np.uint64(words[at_b + place]) >> shift)]
            of_c += weights[table + (np.uint64(words[at_c + place]) >> shift)]
            of_d += weights[table + (np.uint64(words[at_d + place]) >> shift)]
            table += stride
        sums[a], sums[b], sums[c], sums[d] = of_a, of_b, of_c, of_d


@kernel
def band_sums(bands: Bands, weights: np.ndarray, words: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """[band, site] what each band adds to the log-odds."""
    sums = np.empty((len(bands.first), len(sites)), np.float32)
    for band in range(len(sums)):
        _band_sums(bands, band, weights, words, sites, sums[band])
    return sums


@kernel
def descend(
    bands: Bands, weights: np.ndarray, words: np.ndarray, sites: np.ndarray, true: np.ndarray
) -> None:
    """Stochastic gradient descent on log loss, through `sites` in order. The rates fall linearly to 0."""
    for index in range(len(sites)):
        score = weights[0]
        for band in range(len(bands.first)):
            score += _band_sum(bands, band, weights, words, sites[index])
        odds = exp(-abs(score))
        error = true[index] - (1 if score > 0 else odds) / (1 + odds)
        for band in range(len(bands.first)):
            step = np.float32(error * bands.rate[band] * (1 - index / len(sites)))
            table, start = bands.table[band], sites[index] + bands.first[band]
            shift, stride = bands.shift[band], bands.stride[band]
            for place in range(start, start + bands.count[band]):
                weights[table + (np.uint64(words[np.uint64(place)]) >> shift)] += step
                table += stride
