"""The model of `train-sites`: a first pass over windows, then passes over the likely sites' context.

Each later pass sees the scores that the one before gave to a site's neighbours (stacked sequential learning).
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import Floats, FloatTable, stored
from arbtree.data.feature_layout import BYTE_VALUES, FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import bounded
from arbtree.learners.numerics.scores import logs, softmax
from arbtree.learners.recipe import Model
from arbtree.splicing import first_pass
from arbtree.splicing.stretches import Candidates, spread
from arbtree.splicing.windows import ACCEPTOR, CODES, DONOR, GC_TOO, NEITHER, possible_classes, site_schema

if TYPE_CHECKING:
    from native_kernels.exons import SiteArrays

PASSES = 2  # after the first
KINDS = ACCEPTOR, DONOR
GAP = 300  # bases on each side of a site that its window and reading frames may cover
_LEVELS = 8  # of a feature's codes to a unit


def flank() -> int:
    """The farthest that a base can lie from a site and still change its score."""
    return PASSES * kernels.exons.NEIGHBOUR_REACH + GAP


@cache
def context_layout() -> FeatureLayout:
    features = 3 + first_pass.BAND_COUNT + kernels.exons.FRAME_FEATURES + kernels.exons.NEIGHBOUR_FEATURES
    return FeatureLayout((BYTE_VALUES,) * features, (True,) * features, 2)


def probabilities_of(scores: np.ndarray) -> np.ndarray:
    """Of float32 log-odds."""
    return softmax(np.stack([np.zeros_like(scores), scores], axis=1))[:, 1]


@dataclass(frozen=True, eq=False)
class LikelySites:
    """The candidates that get past the first pass. See the kernels' `SiteArrays` for the fields."""

    stretch: np.ndarray
    places: np.ndarray
    donor: np.ndarray
    reverse: np.ndarray
    coding: np.ndarray
    open_bases: np.ndarray
    scores: np.ndarray  # [site, pass]
    phases: np.ndarray  # [site, pass, phase]
    features: np.ndarray  # [site, feature] codes, of what no neighbour changes

    def __getitem__(self, which: np.ndarray) -> "LikelySites":
        return LikelySites(*(getattr(self, field.name).take(which, axis=0) for field in fields(self)))

    def __add__(self, other: "LikelySites") -> "LikelySites":
        names = [field.name for field in fields(self)]
        return LikelySites(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))

    @property
    def spread_places(self) -> np.ndarray:
        return spread(self.stretch, self.places)

    def arrays(self, number: int) -> "SiteArrays":
        """As that pass left them. The first is 0."""
        scores, phases = self.scores[:, number].copy(), self.phases[:, number].copy()
        own = self.donor, self.reverse, self.coding, self.open_bases
        return kernels.exons.SiteArrays(self.spread_places, *own, scores, phases)

    def context(self, number: int, targets: np.ndarray) -> Rows:
        """The rows that the pass after `number` sees. It also sets the targets' phases for that pass."""
        features = np.empty((len(targets), kernels.exons.NEIGHBOUR_FEATURES), np.float32)
        phases = np.empty((len(targets), 3), np.float32)
        kernels.exons.read_neighbours(self.arrays(number), targets, features, phases)
        self.phases[targets, number + 1] = phases
        return Rows.unlabelled(
            context_layout(), np.hstack([self.features[targets], _codes(features)]), targets
        )


@stored("site model")
@dataclass(frozen=True, eq=False)
class SiteModel(Model):
    weights: FloatTable  # [class, weight] of the first pass
    coding: FloatTable  # see `fit_coding`
    floors: Floats  # [class] the log-odds from which a candidate is likely
    passes: tuple[tuple[Model, ...], ...] = ()  # each averages the log-odds of its members

    @classmethod
    def mean(cls, folds: Sequence["SiteModel"]) -> "SiteModel":
        passes = tuple(sum(members, ()) for members in zip(*(fold.passes for fold in folds), strict=True))
        weights, coding = (
            np.mean([getattr(fold, name) for fold in folds], axis=0) for name in ("weights", "coding")
        )
        return cls(weights, coding, folds[0].floors, passes)

    def probabilities(self, rows: Rows) -> np.ndarray:
        """A window has no context, so only the first pass answers."""
        words = kernels.hexamers.hexamers(rows.layout.unpack(rows.packed).T.ravel())
        classes = possible_classes(rows, GC_TOO)
        own = probabilities_of(self._first_pass(words, first_pass.middles(len(rows)), classes)[0])
        shares = np.zeros((len(rows), 3), np.float32)
        shares[np.arange(len(rows)), classes] = own
        shares[:, NEITHER] = 1 - own * (classes != NEITHER)
        return shares

    def check(self, layout: FeatureLayout) -> None:
        shapes = self.weights.shape, self.coding.shape, self.floors.shape
        fits = shapes == ((2, first_pass.WEIGHT_COUNT), (3, first_pass.HEXAMERS + 1), (2,))
        fits &= layout == site_schema(first_pass.WIDTH).layout and bounded(
            self.weights, self.coding, self.floors
        )
        require(fits and len(self.passes) <= PASSES and all(self.passes), "the model of sites is malformed")
        for member in sum(self.passes, ()):
            member.check(context_layout())

    def cost(self, layout: FeatureLayout) -> float:
        return 4.0 * first_pass.WIDTH

    def score(
        self, found: Candidates, wanted: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, LikelySites]:
        """Each candidate's log-odds, which are the likely ones, and those as `LikelySites`.

        A site in a flank gets only the passes that the sites and junctions of its stretch depend on.
        Where some are flagged as `wanted`, only those get the last pass.
        """
        scores, likely, sites = self.screen(found)
        near, reach = found[likely], kernels.exons.NEIGHBOUR_REACH
        for number in range(len(self.passes)):
            due = near.within((PASSES - 1 - number) * reach + 2)
            if number == PASSES - 1 and wanted is not None:
                due = wanted[likely]
            self.rescore(sites, number, np.flatnonzero(due))
        scores[likely] = sites.scores[:, len(self.passes)]
        return scores, likely, sites

    def screen(self, found: Candidates) -> tuple[np.ndarray, np.ndarray, LikelySites]:
        """As `score`, with the first pass alone."""
        words = kernels.hexamers.hexamers(found.batch.strands)
        scores, sums = self._first_pass(words, found.along, found.classes)
        likely = np.flatnonzero(scores >= self.floors.take(found.classes))
        likely = likely[found[likely].intron_is_known()]
        return scores, likely, self._described(found[likely], words, scores[likely], sums[:, likely])

    def rescore(self, sites: LikelySites, number: int, targets: np.ndarray) -> None:
        """Give the targets their scores of the pass after `number`."""
        for by_pass in sites.scores, sites.phases:
            by_pass[targets, number + 1] = by_pass[targets, number]
        if not len(targets := self.still_likely(sites, number, targets)):
            return
        rows, members = sites.context(number, targets), self.passes[number]
        shares = sum(logs(member.probabilities(rows)) for member in members) / np.float32(len(members))
        sites.scores[targets, number + 1] = np.diff(shares)[:, 0]

    def still_likely(self, sites: LikelySites, number: int, targets: np.ndarray) -> np.ndarray:
        """Those that pass `number` left above the floor. The others keep the score that they have."""
        return targets[sites.scores[targets, number] >= self.floors.take(sites.donor[targets])]

    def _first_pass(
        self, words: np.ndarray, along: np.ndarray, classes: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """[site] log-odds, and [band, site] their parts."""
        scores = np.zeros(len(along), np.float32)
        sums = np.zeros((first_pass.BAND_COUNT, len(along)), np.float32)
        for kind, weights in zip(KINDS, self.weights, strict=True):
            own = np.flatnonzero(classes == kind)
            sums[:, own] = parts = kernels.hexamers.band_sums(first_pass.bands(), weights, words, along[own])
            scores[own] = sum(parts, weights[0])
        return scores, sums

    def _described(
        self, found: Candidates, words: np.ndarray, scores: np.ndarray, sums: np.ndarray
    ) -> LikelySites:
        count, donor, along = len(found), found.classes == DONOR, found.along
        coding = np.empty((count, 3, kernels.exons.FRAME_SUMS), np.float32)
        open_bases, phases = np.empty((count, 3), np.int32), np.empty((count, 3), np.float32)
        frames = np.empty((count, kernels.exons.FRAME_FEATURES), np.float32)
        arrays = kernels.exons.SiteArrays(
            found.places, donor, found.reverse, coding, open_bases, scores, phases
        )
        kernels.exons.read_frames(words, self.coding, along + 2 * ~donor, arrays, frames)
        is_gc = found.batch.strands[along + 1] == CODES[ord("C")]
        exon_first = np.where(donor, sums, sums[first_pass.MIRRORED_BANDS])
        features = _codes(
            np.column_stack([donor, is_gc, scores, 2 * exon_first.T, frames]).astype(np.float32)
        )
        scores, phases = (np.repeat(each[:, None], PASSES + 1, axis=1) for each in (scores, phases))
        return LikelySites(
            found.stretch, found.places, donor, found.reverse, coding, open_bases, scores, phases, features
        )


def _codes(features: np.ndarray) -> np.ndarray:
    """Every feature has the same fixed bins, so rows need no pass to find their edges."""
    return (features * _LEVELS + BYTE_VALUES // 2).clip(1, BYTE_VALUES - 1).astype(np.uint8)
