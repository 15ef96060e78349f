"""A sequence's annotated introns, with the bases that it has at their ends."""

from dataclasses import dataclass

import numpy as np

from arbtree.data.genome.junctions import EITHER
from arbtree.splicing.stretches import site_keys
from arbtree.splicing.windows import CODES, COMPLEMENT, pair, pairs

_GT, _GC, _AG = pair(b"GT"), pair(b"GC"), pair(b"AG")
_SPLICEABLE = [(_GT, _AG), (_GC, _AG), (pair(b"AT"), pair(b"AC"))]


@dataclass(frozen=True, eq=False)
class Introns:
    donors: np.ndarray  # [intron] places
    acceptors: np.ndarray
    reverse: np.ndarray
    first: np.ndarray  # the pair of bases at the donor, along its strand
    last: np.ndarray  # and at the acceptor
    length: int  # of the sequence

    @classmethod
    def read(cls, letters: bytes, annotated: np.ndarray) -> "Introns":
        """`annotated` is what `Annotation.on` gives. An intron with no strand gets the one that fits."""
        if (unstranded := annotated[:, 2] == EITHER).any():
            start, stop, strand = annotated.T
            fits_reverse = cls.read(letters, np.c_[start, stop, np.ones_like(strand)])._is_spliceable
            annotated = np.unique(np.c_[start, stop, np.where(unstranded, fits_reverse, strand)], axis=0)
        start, stop, reverse = annotated.T
        donors, acceptors = np.where(reverse, [stop - 2, start], [start, stop - 2])
        first, last = (_pairs_at(letters, end, reverse) for end in (donors, acceptors))
        return cls(donors, acceptors, reverse, first, last, len(letters))

    def touching(self, spans: list[range]) -> "Introns":
        """Those with an end in these spans."""
        kept = self._ends_in(spans).any(axis=0)
        columns = self.donors, self.acceptors, self.reverse, self.first, self.last
        donors, acceptors, reverse, first, last = (column[kept] for column in columns)
        return Introns(donors, acceptors, reverse, first, last, self.length)

    def __len__(self) -> int:
        return len(self.donors)

    @property
    def spliceable(self) -> int:
        """How many read GT-AG, GC-AG or AT-AC."""
        return int(self._is_spliceable.sum())

    @property
    def _is_spliceable(self) -> np.ndarray:
        return np.any([(self.first == first) & (self.last == last) for first, last in _SPLICEABLE], axis=0)

    @property
    def sites(self) -> np.ndarray:
        """The keys of the donors that read GT or GC and of the acceptors that read AG, in order."""
        donors, acceptors = self._keys
        return np.union1d(donors[np.isin(self.first, [_GT, _GC])], acceptors[self.last == _AG])

    @property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        return site_keys(self.donors, self.reverse), site_keys(self.acceptors, self.reverse)

    def counts(self, spans: list[range]) -> dict[str, int]:
        """Of the distinct introns and sites that lie in these spans."""
        donor_in, acceptor_in = self._ends_in(spans)
        donors, acceptors = self._keys
        gt, ag = donor_in & (self.first == _GT), acceptor_in & (self.last == _AG)
        return {
            "introns": int(np.sum(donor_in & acceptor_in)),
            "cut_introns": int(np.sum(donor_in ^ acceptor_in)),
            "gt_ag_introns": int(np.sum(gt & ag)),
            "donors": len(np.unique(donors[donor_in])),
            "gt_donors": len(np.unique(donors[gt])),
            "acceptors": len(np.unique(acceptors[acceptor_in])),
            "ag_acceptors": len(np.unique(acceptors[ag])),
        }

    def _ends_in(self, spans: list[range]) -> np.ndarray:
        """[donor or acceptor, intron]. An end beyond the sequence counts as its last base."""
        bounds = [bound for span in spans for bound in (span.start, span.stop)]
        ends = np.minimum([self.donors, self.acceptors], self.length - 1)
        return np.searchsorted(bounds, ends, "right") % 2 == 1


def _pairs_at(letters: bytes, places: np.ndarray, reverse: np.ndarray) -> np.ndarray:
    """Beyond the sequence's end they are NN."""
    inside = places + 2 <= len(letters)
    codes = np.zeros((2, len(places)), np.uint8)
    codes[:, inside] = CODES[np.frombuffer(letters, np.uint8)[places[inside] + [[0], [1]]]]
    return pairs(*np.where(reverse, COMPLEMENT[codes[::-1]], codes))
