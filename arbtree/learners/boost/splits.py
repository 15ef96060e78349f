"""The rows that boosting learns from, and those that it stops on."""

import math
from functools import partial

import numpy as np

from arbtree.collective import ALONE, Group, in_blocks
from arbtree.data.mapped import collected
from arbtree.data.parts import Parts
from arbtree.data.rows import Rows, blocks
from arbtree.data.splits.folds import fold_of_each
from arbtree.data.splits.holdout import HoldOut, units_to_spare, validation_share
from arbtree.learners.boost.fitting import Split
from arbtree.learners.boost.weighting import thinning_of
from arbtree.learners.numerics.weights import ClassWeights

FOLDS = 8  # into which the rows are cut, unless more are asked for
_AMPLY_WATCHED = 2000  # rows


def held_out(rows: Rows, seed: int, group: Group) -> tuple[Rows, Rows]:
    """This member's rows to learn from, and those to stop on."""
    holdout = HoldOut.of(in_blocks(rows, group), seed, validation_share(group.allreduce(len(rows))))
    masks = [holdout.holds(block) for block in blocks(rows)]

    def side(is_held: bool) -> Rows:
        parts = (block[mask == is_held] for block, mask in zip(blocks(rows), masks, strict=True))
        return collected(parts, sum(int(np.count_nonzero(mask == is_held)) for mask in masks))

    return side(False), side(True)


def folds_of(rows: Rows, seed: int, count: int) -> list[Split]:
    folds = fold_of_each(rows, max(count, FOLDS), seed)

    def split(fold: int) -> tuple[Rows, Rows]:
        is_drawn = folds == fold
        is_held = is_drawn & ~np.isin(rows.units, units_to_spare(Parts.of(rows), lambda _: is_drawn))
        return rows[~is_held], rows[is_held]

    return [partial(split, fold) for fold in range(count)]


def ample_folds(rows: Rows, classes: ClassWeights) -> int:
    """Two or more, that hold enough rows. Skewed weights make rows worth fewer (Kish's effective size)."""
    weights = rows.weights / thinning_of(rows, classes, ALONE)[rows.labels]
    weights /= weights.max()
    effective = math.fsum(weights) ** 2 / math.fsum(weights**2)
    return int(np.clip(FOLDS * _AMPLY_WATCHED / effective, 2, FOLDS))
