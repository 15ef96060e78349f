"""Checks whether a column that was taken for an id predicts the label. If so the user gets a note."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import natural_order, quoted, tidy
from arbtree.data.tables.numbers import parse_numbers
from arbtree.data.tables.table import Chunk

_SAMPLE_ROWS = 8192
_MOST_BINS = 16
_SIGMAS = 3.7  # which chance passes once in ten thousand tests
_LETTERS = 64  # of a text, that are enough to sort it


IdSample = tuple[np.ndarray, tuple[tuple[str, ...], ...]]  # some rows' labels, and each id column's cells


def id_sample(chunk: Chunk, labels: np.ndarray, names: Sequence[str], rows: int) -> IdSample:
    """A chunk's part of a sample of the table's `rows`."""
    chosen = np.flatnonzero((chunk.uniform_hashes < _SAMPLE_ROWS / rows) & (labels >= 0))
    columns = (chunk.cells[name].take(chosen).cast(pa.string()) for name in names)
    texts = (tidy(cells, chunk.table.notation.missing).fill_null("") for cells in columns)
    return labels[chosen], tuple(tuple(each.to_pylist()) for each in texts)


def leak_notes(names: Sequence[str], samples: Sequence[IdSample]) -> Iterator[str]:
    for place, name in enumerate(names):
        texts = pa.array([text for _, columns in samples for text in columns[place]], pa.string())
        labels = np.hstack([labels for labels, _ in samples])
        found = parse_numbers(texts)
        keys = _text_keys(texts) if found.invalid.any() else [found.numbers()]
        if not any(_sigmas(key, labels) > _SIGMAS for key in keys):
            continue
        remedy = f"If it is a measurement, such as a time, add --numeric {quoted(name)}"
        if found.invalid.any():
            remedy = "To learn from it, put what it says in a column of plain numbers or categories"
        yield (
            f"{quoted(name)} is left out as an id, yet the label follows it. {remedy}; "
            f"if it only names the rows, as in a file sorted by class, add --id {quoted(name)}"
        )


def _text_keys(texts: pa.Array) -> Iterator[np.ndarray]:
    """Each text's rank by its numbers, its first letters and its last; its length; and two later numbers.

    In a date, say, the year may come third.
    """
    starts = pc.utf8_slice_codeunits(texts, 0, _LETTERS)
    yield pc.index_in(starts, pa.array(natural_order(starts.to_pylist()), pa.string())).to_numpy()
    for letters in starts, pc.utf8_reverse(texts):
        yield pc.rank(letters, tiebreaker="min").to_numpy()
    yield pc.utf8_length(texts).to_numpy()
    for earlier in 1, 2:
        digits = pc.extract_regex(starts, rf"^\D*(?:\d+\D+){{{earlier}}}(?P<digits>\d+)").flatten()[0]
        yield digits.cast(pa.float64()).fill_null(-1).to_numpy()


def _sigmas(keys: np.ndarray, labels: np.ndarray) -> float:
    """Pearson's chi-squared of the labels against bins of the keys, as a normal score (Wilson-Hilferty)."""
    count = int(np.clip(np.sqrt(len(keys)) / 3, 2, _MOST_BINS))
    ranks = np.searchsorted(np.sort(keys), keys)  # equal keys share a bin, and so do the missing
    bins, classes = (
        np.unique(part, return_inverse=True)[1] for part in (ranks * count // max(len(keys), 1), labels)
    )
    seen = np.zeros((bins.max(initial=0) + 1, classes.max(initial=0) + 1))
    if not (freedom := (seen.shape[0] - 1) * (seen.shape[1] - 1)):
        return 0
    np.add.at(seen, (bins, classes), 1)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(keys)
    variance = 2 / (9 * freedom)
    return float(
        (np.cbrt(((seen - expected) ** 2 / expected).sum() / freedom) - 1 + variance) / variance**0.5
    )
