"""Whether neighbouring rows share their labels. Random folds then flatter a model of later rows."""

import math
from dataclasses import replace

import numpy as np

from arbtree.data.parts import Parts
from arbtree.data.rows import Rows, by_id, concatenate
from arbtree.data.schema import DateColumn, NumberColumn, Schema
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.tables.reading import FILE_ORDER

_SAMPLE_ROWS, _RUN = 50_000, 32  # the sample is drawn in runs of consecutive rows
_LEAST_KAPPA = 0.05
_CLEARLY = 4  # standard errors


def autocorrelated_order(data: Parts, schema: Schema) -> str | None:
    """The value for --time: a date column, or FILE_ORDER, along which labels are alike. All ranks call it."""
    numbers = [column for column in schema.columns if isinstance(column, NumberColumn)]
    dates = [place for place, column in enumerate(numbers) if isinstance(column, DateColumn)]
    share = _SAMPLE_ROWS / data.reduce(len)

    def sample_by(run: int) -> Rows:
        def drawn(rows: Rows) -> Rows:
            narrow = replace(rows, packed=rows.packed[:, :0], numbers=rows.numbers[:, dates], hashes=None)
            return narrow[uniform_hashes(derive_seed("autocorrelation"), rows.ids // run) < share]

        return by_id(concatenate(data.gather(drawn)))

    if dates:
        rows = sample_by(1)
        rows = rows[np.argsort(uniform_hashes(derive_seed("ties"), rows.ids))]
        for place, days in zip(dates, rows.numbers.T, strict=True):
            if _are_neighbours_alike(rows[np.argsort(days, kind="stable")[: np.isfinite(days).sum()]]):
                return numbers[place].name
    return FILE_ORDER if _are_neighbours_alike(sample_by(_RUN)) else None


def _are_neighbours_alike(rows: Rows) -> bool:
    """By Cohen's kappa between each row's label and the next one's.

    Pairs that always share a fold do not count, and neither does a table that is sorted by its label.
    """
    apart = rows.units[:-1] != rows.units[1:]
    agree = (rows.labels[:-1] == rows.labels[1:])[apart]
    shares = np.bincount(rows.labels) / max(len(rows), 1)
    if np.count_nonzero(np.diff(rows.labels)) < 2 * np.count_nonzero(shares):
        return False
    chance = (shares**2).sum()
    excess = agree.sum() - chance * len(agree)
    variance = len(agree) * (chance + chance**2 - 2 * (shares**3).sum())  # of the excess, in a random order
    noise = _CLEARLY * math.sqrt(variance + 4)  # two rare rows side by side add 2
    return bool(excess > max(_LEAST_KAPPA * (1 - chance) * len(agree), noise))
