"""What speaks for an exon beside a splice site: its reading frames, and the sites around it.

A phase counts the bases of a codon that lie before a junction. Every feature is scaled to lie
between about -16 and 16, as log-odds do.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.hexamers import UNKNOWN
from native_kernels.runtime.elementary import exp, log
from native_kernels.runtime.jit import inner, kernel

FRAME_REACH = 288  # bases that are read on each side of a junction
NEIGHBOUR_REACH = 5000
FRAME_FEATURES, NEIGHBOUR_FEATURES = 24, 48
_STEP = 6  # bases between the stored sums of a frame
_STEPS = FRAME_REACH // _STEP
FRAME_SUMS = _STEPS + 1
_NEAR = 96 // _STEP
STOP_CODONS = 48, 50, 56  # TAA, TAG and TGA
_ATG, _CG = 14, 6
_SIGNALS = sum(1 << codon for codon in (*STOP_CODONS, _ATG))
_NONE = -16.0
_EXON_BANDS = (50, 90, 150, 250, 500, 1200)  # the longest of each
_INTRON_BANDS = (70, 130, 400, 1500, NEIGHBOUR_REACH + 2)
_RIVAL_BANDS = (12, 50, 150, 500)
_FAR, _STRONG = 500, 0.02  # beyond so many bases, only sites with such a chance are looked at
_SHORTEST_EXON, _SHORTEST_INTRON, _USUAL_EXON = 15, 30, 130


class SiteArrays(NamedTuple):
    """Likely sites of both strands, in the order of their places."""

    places: np.ndarray  # [site] int64
    donor: np.ndarray  # [site] bool
    reverse: np.ndarray  # [site] bool
    coding: np.ndarray  # [site, phase, step] float32, the log-odds that so much of its exon is coding
    open_bases: np.ndarray  # [site, phase] int32, before a stop codon
    scores: np.ndarray  # [site] float32 log-odds
    phases: np.ndarray  # [site, phase] float32 probabilities


@inner
def _length(bases: float) -> float:
    return 3 * log(bases + 1.0) - 12


@inner
def _log_share(share: float) -> float:
    return 3 * log(share + 1e-4) + 12


@inner
def _walk(
    words: np.ndarray, table: np.ndarray, junction: int, way: int, sums: np.ndarray, ends: np.ndarray
) -> None:
    """Sum the coding log-odds away from a junction, into [phase, step].

    `ends` gets [0, phase] the bases to the first stop codon, and [1, phase] those to the last ATG before it.
    """
    bases = _STEP * (sums.shape[1] - 1)
    place, lag = (junction, 0) if way > 0 else (junction - 3, 3)
    for phase in range(3):
        sums[phase, 0], ends[0, phase], ends[1, phase] = 0, bases, 0
    first = second = third = np.float32(0)  # the sums of the phases that are now at each position of a codon
    for step in range(1, sums.shape[1]):
        for base in range(_STEP * (step - 1), _STEP * step):
            word, codon = words[np.uint64(place - lag)], np.int64(words[np.uint64(place)] >> 6)
            first, second, third = first + table[0, word], second + table[1, word], third + table[2, word]
            first, second, third = (third, first, second) if way > 0 else (second, third, first)
            if codon < 64 and _SIGNALS >> codon & 1:
                in_frame = -way * base % 3
                if ends[0, in_frame] == bases:
                    ends[1 if codon == _ATG else 0, in_frame] = base
            place += way
        sums[0, step], sums[1, step], sums[2, step] = first, second, third


@inner
def _to_probabilities(scores: np.ndarray) -> None:
    top = max(scores[0], scores[1], scores[2])
    for phase in range(3):
        scores[phase] = exp(scores[phase] - top)
    total = scores[0] + scores[1] + scores[2]
    for phase in range(3):
        scores[phase] /= total


@inner
def _composition(words: np.ndarray, start: int, bases: int) -> tuple[float, float]:
    """How rich in G and C, and in CpG, the known bases are."""
    known, strong, cpg = 0, 0, 0
    for place in range(start, start + bases):
        pair = words[np.uint64(place)] >> 8
        known += pair != UNKNOWN >> 8
        strong += (pair >= 4) & (pair < 12)
        cpg += pair == _CG
    return 32 * (strong + 1) / (known + 2) - 16, 160 * cpg / (known + 2) - 15


@kernel
def read_frames(
    words: np.ndarray, table: np.ndarray, junctions: np.ndarray, sites: SiteArrays, features: np.ndarray
) -> None:
    """Fill in the sites' `coding`, `open_bases` and `phases`, and [site, FRAME_FEATURES].

    `words` holds one strand and then the other. `table` is [position in the codon, hexamer] log-odds.
    """
    sums, ends = np.empty((3, _NEAR + 1), np.float32), np.empty((2, 3), np.int64)
    for site in range(len(junctions)):
        junction, way, own = junctions[site], -1 if sites.donor[site] else 1, features[site]
        best, peak, second, peak_step, terminal, terminal_bases, longest = 0, -1.0, -1.0, 0, _NONE, 0, 0
        _walk(words, table, junction, way, sites.coding[site], ends)
        for phase in range(3):
            coding, to_stop, to_start = sites.coding[site, phase], ends[0, phase], ends[1, phase]
            sites.open_bases[site, phase], longest, top = to_stop, max(longest, to_stop), 0
            for step in range(to_stop // _STEP + 1):
                top = step if coding[step] > coding[top] else top
            second = max(second, min(peak, coding[top]))
            if coding[top] > peak:
                best, peak, peak_step = phase, coding[top], top
            end = to_start if way < 0 else to_stop  # of a first or a last coding exon
            if end and coding[end // _STEP] > terminal:
                terminal, terminal_bases = coding[end // _STEP], end
            sites.phases[site, phase] = 0.7 * coding[min(top, _NEAR)] + min(to_stop, 72) / 24
        _to_probabilities(sites.phases[site])
        coding = sites.coding[site, best]
        own[0], own[1], own[2], own[3] = best, peak / 2 - 15, second / 2 - 15, _length(_STEP * peak_step)
        own[4], own[5] = _length(sites.open_bases[site, best]), _length(longest)
        own[6], own[7] = terminal / 2, _length(terminal_bases)
        own[8], own[9], own[10], own[11] = coding[4], coding[8], coding[_NEAR] / 2, coding[_STEPS] / 4
        _walk(words, table, junction, -way, sums, ends)  # into the intron
        own[12], own[13], own[14] = sums[best, 6], sums[best, _NEAR] / 2, _length(ends[0, best])
        own[15] = max(2 * _NONE, sums[0, _NEAR], sums[1, _NEAR], sums[2, _NEAR]) / 2
        _walk(words, table, len(words) - junction, -way, sums, ends)  # the exon's other strand
        own[16] = max(2 * _NONE, sums[0, _NEAR], sums[1, _NEAR], sums[2, _NEAR]) / 2
        near = _STEP * _NEAR
        exon_gc, exon_cpg = _composition(words, junction - near * (way < 0), near)
        intron_gc, intron_cpg = _composition(words, junction - near * (way > 0), near)
        own[17], own[18], own[19], own[20] = exon_gc, exon_gc - intron_gc, exon_cpg, intron_cpg
        own[21], own[22] = _composition(words, junction - FRAME_REACH, 2 * FRAME_REACH)
        own[23] = (own[10] - own[15]) / 2


@inner
def _keep_best(features: np.ndarray, bands: tuple[int, ...], distance: int, score: float) -> None:
    for band in range(len(bands)):
        if distance <= bands[band]:
            features[band] = max(features[band], score)
            return


@inner
def _exon_coding(sites: SiteArrays, site: int, partner: int, bases: int, phase: int) -> float:
    """The log-odds that the exon between two sites is coding, each answering for its half; or far below."""
    other = (phase + (2 * bases if sites.donor[site] else bases)) % 3
    if min(sites.open_bases[site, phase], sites.open_bases[partner, other]) < min(bases - 2, FRAME_REACH):
        return -np.inf
    steps = min(max(bases - 3, 0) // _STEP, 2 * _STEPS)
    return sites.coding[site, phase, steps // 2] + sites.coding[partner, other, steps - steps // 2]


@inner
def _best_exon(sites: SiteArrays, links: np.ndarray, site: int, own: np.ndarray, phases: np.ndarray) -> None:
    """Nine features of the exons that a site could end, and its phases in their light."""
    for phase in range(3):
        phases[phase] = log(sites.phases[site, phase] + 1e-6) - 6  # as a gene's first or last exon
    best, plain, unspoilt, partner = 2 * _NONE, _NONE, 0.0, links[site, 0]
    while partner >= 0:
        bases, score = abs(sites.places[partner] - sites.places[site]) - 2, sites.scores[partner]
        if bases > 2 * FRAME_REACH:
            break
        if bases >= _SHORTEST_EXON and sites.donor[partner] == sites.donor[site]:
            unspoilt = min(unspoilt, -score - 3)  # a rival within the exon speaks against it
        elif bases >= _SHORTEST_EXON:
            prior = score - log(bases / _USUAL_EXON) ** 2
            plain = max(plain, prior + unspoilt)
            for phase in range(3):
                coding = _exon_coding(sites, site, partner, bases, phase)
                exon = prior + min(coding, 6 + coding / 4) / 2
                phases[phase] = max(phases[phase], exon + coding / 4)
                if exon > best:
                    best, own[1], own[2], own[3], own[4] = exon, score, coding / 3, _length(bases), phase
                    own[5], own[6] = 60 * coding / (bases + 20), unspoilt
        partner = links[partner, 0]
    own[0], own[7], own[8] = best, plain, (best + sites.scores[site]) / 1.5
    _to_probabilities(phases)


@inner
def _one_side(
    sites: SiteArrays,
    chances: np.ndarray,
    links: np.ndarray,
    site: int,
    into_exon: bool,
    phases: np.ndarray,
    own: np.ndarray,
) -> None:
    """Eighteen features of one side: the best partners and rivals by distance, and what comes next."""
    clear = 1.0  # the chance that no true site has been passed
    partners = rivals = in_phase = best = distance = near = middle = whole = 0.0
    other = links[site, 0]
    while other >= 0:
        gap, chance = abs(sites.places[other] - sites.places[site]), chances[other]
        if gap > NEIGHBOUR_REACH:
            break
        square, bases = chance * chance, gap - 2 if into_exon else gap + 2
        near, middle, whole = near + square * (gap <= 300), middle + square * (gap <= 1500), whole + square
        if sites.donor[other] == sites.donor[site]:
            _keep_best(own[6:], _RIVAL_BANDS, gap, sites.scores[other])
            rivals, clear = rivals + clear * chance, clear * (1 - chance)
        elif bases >= (_SHORTEST_EXON if into_exon else _SHORTEST_INTRON):
            if into_exon:
                _keep_best(own, _EXON_BANDS, bases, sites.scores[other])
            else:
                _keep_best(own, _INTRON_BANDS, bases, sites.scores[other])
            match, turn = 0.0, into_exon * bases * (2 if sites.donor[site] else 1)
            for phase in range(3):
                match += phases[phase] * sites.phases[other, (phase + turn) % 3]
            if clear * chance > best:
                best, distance = clear * chance, gap
            partners, in_phase = partners + clear * chance, in_phase + clear * chance * match
            clear *= 1 - chance
        other = links[other, int(gap > _FAR)]
    own[10], own[11], own[12] = _log_share(partners), _log_share(rivals), _log_share(in_phase)
    own[13], own[14] = 30 * (in_phase + 0.01) / (partners + 0.03) - 15, _length(distance)
    own[15], own[16], own[17] = _log_share(near / 4), _log_share(middle / 4), _log_share(whole / 4)


@inner
def _link(sites: SiteArrays, chances: np.ndarray, way: int, links: np.ndarray) -> None:
    """Fill in [site, 2]: the next site of its strand that way, and the next strong one; -1 for none."""
    forward, reverse = (-1, -1), (-1, -1)
    for step in range(len(chances)):
        site = step if way < 0 else len(chances) - 1 - step
        links[site, 0], links[site, 1] = reverse if sites.reverse[site] else forward
        last = site, site if chances[site] >= _STRONG else links[site, 1]
        forward, reverse = (forward, last) if sites.reverse[site] else (last, reverse)


@inner
def _sites_before(places: np.ndarray, place: int) -> int:
    low, high = 0, len(places)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if places[middle] < place else (low, middle)
    return low


@kernel
def read_neighbours(sites: SiteArrays, targets: np.ndarray, features: np.ndarray, phases: np.ndarray) -> None:
    """Fill in [target, NEIGHBOUR_FEATURES], and the targets' new [target, phase] probabilities."""
    count = len(sites.scores)
    chances, totals = np.empty(count), np.zeros((count + 1, 2))  # of the chances so far, on each strand
    for site in range(count):
        odds = exp(-abs(sites.scores[site]))
        chance = (1 if sites.scores[site] > 0 else odds) / (1 + odds)
        chances[site] = np.rint(chance * 2**20) / 2**20  # so sums are exact, wherever they start
        for strand in range(2):
            totals[site + 1, strand] = totals[site, strand] + chances[site] * (sites.reverse[site] == strand)
    links = np.empty((2, count, 2), np.int64)  # to the left, and to the right
    for side in range(2):
        _link(sites, chances, 2 * side - 1, links[side])
    for index in range(len(targets)):
        site, own = targets[index], features[index]
        for column in range(len(own)):
            own[column] = _NONE
        exon_side = int(sites.donor[site] == sites.reverse[site])
        _best_exon(sites, links[exon_side], site, own, phases[index])
        for side in range(2):
            into_exon = side == exon_side
            _one_side(
                sites, chances, links[side], site, into_exon, phases[index], own[9 if into_exon else 27 :]
            )
        place, other = sites.places[site], 1 - sites.reverse[site]
        for column, reach, scale in ((45, 300, 4), (46, NEIGHBOUR_REACH, 16)):
            first, end = (
                _sites_before(sites.places, place - reach),
                _sites_before(sites.places, place + reach + 1),
            )
            own[column] = _log_share((totals[end, other] - totals[first, other]) / scale)
        own[47] = sites.scores[site]
