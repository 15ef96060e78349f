"""What all the cells of one column have shown, in bounded memory.

Each `add` returns the cells in the form that is quickest to encode, or None if they are of another kind.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables import dates
from arbtree.data.tables.cells import bytes_of, text_hashes, tidy
from arbtree.data.tables.table import Chunk

NUCLEOTIDES = b"ACGTUNacgtun"
AMBIGUOUS_BASES = b"RYSWKMBDHVXryswkmbdhvx-."
SEQUENCE_PATTERN = f"^[{NUCLEOTIDES.decode()}]{{12,}}$"  # too long to be a word
MAX_DISTINCT = 2**18  # texts that are counted in one column
NEARLY_ALL = 0.95
FEW_VALUES = 20  # so few prove nothing, whatever they look like
_SKETCH_SIZE = 2**16  # which counts distinct texts with a standard error of 0.4%
_SHORTEST_SEQUENCE = 6  # on average; CAT and TAG are more often words


class Reservoir:
    """A bottom-k sample: the rows with the lowest hashes, however the rows were cut into chunks."""

    def __init__(self, size: int) -> None:
        self._size, self._share, self._held = size, 1.0, 0
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []  # hashes and numbers
        self.low = self.high = np.nan
        self.filled = 0

    def add(self, numbers: np.ndarray, keys: np.ndarray) -> None:
        self.filled += len(numbers) - int(np.count_nonzero(np.isnan(numbers)))
        self.low = np.fmin.reduce(numbers, initial=self.low)
        self.high = np.fmax.reduce(numbers, initial=self.high)
        self._keep(keys, numbers)
        while self._held > self._size:
            parts, self._parts, self._held, self._share = self._parts, [], 0, self._share / 2
            self._keep(*map(np.concatenate, zip(*parts, strict=True)))

    def numbers(self) -> np.ndarray:
        """With the two extremes, so that a column which is rarely anything but 0 still gets an edge."""
        numbers = np.hstack([[self.low, self.high], *(numbers for _, numbers in self._parts)])
        return numbers[~np.isnan(numbers)]

    def _keep(self, keys: np.ndarray, numbers: np.ndarray) -> None:
        chosen = np.flatnonzero(keys < self._share)
        chosen = chosen[~np.isnan(numbers[chosen])]
        self._parts.append((keys[chosen], numbers[chosen]))
        self._held += len(chosen)


class DateStatistics:
    def __init__(self, size: int, formats: Sequence[str]) -> None:
        self._size, self._formats = size, formats
        self.samples: dict[str, Reservoir] = {}  # under each format that has fitted so far

    @property
    def filled(self) -> int:
        return max((sample.filled for sample in self.samples.values()), default=0)

    def add(self, chunk: Chunk, name: str) -> pa.Array | None:
        texts = dates.date_texts(chunk.cells[name], chunk.table.notation.missing)
        if texts.null_count == len(texts):
            return texts
        readings = dates.readings(texts, self.samples or self._formats)
        self.samples = {format: self.samples.get(format) or Reservoir(self._size) for format in readings}
        for format, days in readings.items():
            self.samples[format].add(days, chunk.uniform_hashes)
        return texts if readings else None


class LetterStatistics:
    """Of a column that the user has called a sequence."""

    def __init__(self) -> None:
        self.filled = 0
        self.length = 0  # the commonest in the first chunk
        self.letters: set[int] = set()
        self._total = self._unusual = 0  # letters, and those of them that are no plain nucleotides

    @property
    def is_nucleotides(self) -> bool:
        return self.letters <= set(NUCLEOTIDES + AMBIGUOUS_BASES) and self._unusual * 10 <= self._total

    def add(self, chunk: Chunk, name: str) -> pa.Array | None:
        texts = tidy(chunk.cells[name], chunk.table.notation.missing)
        letters, offsets = bytes_of(filled := texts.drop_null())
        joined = letters.tobytes()
        unusual = joined.translate(None, NUCLEOTIDES)
        self.letters.update(np.flatnonzero(np.bincount(np.frombuffer(unusual, np.uint8))).tolist())
        self.letters.update(letter for letter in NUCLEOTIDES if letter in joined)
        self._total, self._unusual = self._total + len(joined), self._unusual + len(unusual)
        self.filled += len(filled)
        if len(filled) and not self.length:
            self.length = int(np.bincount(np.diff(offsets)).argmax())
        return texts


class NucleotideStatistics(LetterStatistics):
    def add(self, chunk: Chunk, name: str) -> pa.Array | None:
        first, _ = bytes_of(tidy(chunk.cells[name][:8], chunk.table.notation.missing).drop_null())
        if first.tobytes().translate(None, NUCLEOTIDES + AMBIGUOUS_BASES):  # words show at once
            return None
        texts = super().add(chunk, name)
        return texts if self.is_nucleotides and self._total >= _SHORTEST_SEQUENCE * self.filled else None


class DistinctCount:
    """Estimates how many of over _SKETCH_SIZE texts differ, from their lowest hashes (k minimum values)."""

    def __init__(self, texts: pa.Array) -> None:
        self._lowest = np.array([2**64 - 1], np.uint64)
        self.add(texts)

    def add(self, texts: pa.Array) -> None:
        hashes = text_hashes(texts).view(np.uint64)
        merged = np.sort(np.hstack([self._lowest, hashes[hashes < self._lowest[-1]]]))
        self._lowest = merged[np.r_[True, merged[1:] != merged[:-1]]][:_SKETCH_SIZE]

    @property
    def estimate(self) -> float:
        return (len(self._lowest) - 1) * 2.0**64 / float(self._lowest[-1])


class TextStatistics:
    """Counts are exact up to MAX_DISTINCT texts. Beyond that, the rarest are forgotten as they come."""

    def __init__(self) -> None:
        self.filled = 0
        self._parts = [(pa.array([], pa.string()), np.empty(0, np.int64))]  # texts and their counts
        self._held = 0
        self._distinct: DistinctCount | None = None  # once some are forgotten

    def add(self, chunk: Chunk, name: str) -> pa.Array:
        if self._distinct and self.nearly_all_differ:  # while that lasts, counting each would only cost time
            texts = tidy(chunk.cells[name], chunk.table.notation.missing).drop_null()
            self._distinct.add(texts)
            self.filled += len(texts)
            return chunk.cells[name]
        distinct = chunk.factorised(name)
        counts = distinct.counts()[distinct.texts.is_valid().to_numpy(zero_copy_only=False)]
        self.filled += int(counts.sum())
        self._parts.append((distinct.texts.drop_null(), counts))
        if self._distinct:
            self._distinct.add(self._parts[-1][0])
        self._held += len(counts) + 64  # a part costs memory of its own
        if self._held > max(4096, 2 * len(self._parts[0][1])):
            self._merge()
        return chunk.cells[name] if len(counts) >= NEARLY_ALL * len(chunk) else distinct.as_array()

    def counted(self) -> tuple[pa.Array, np.ndarray]:
        """The distinct texts, and how often each came."""
        if len(self._parts) > 1:
            self._merge()
        return self._parts[0]

    @property
    def nearly_all_differ(self) -> bool:
        if not self._distinct:
            self.counted()
        distinct = self._distinct.estimate if self._distinct else len(self._parts[0][1])
        return distinct >= NEARLY_ALL * self.filled

    @property
    def is_id(self) -> bool:
        return self.filled >= FEW_VALUES and self.nearly_all_differ

    def _merge(self) -> None:
        parts, part_counts = zip(*self._parts, strict=True)
        encoded = pc.dictionary_encode(pa.concat_arrays(parts))
        texts = encoded.dictionary
        counts = np.bincount(encoded.indices.to_numpy(), np.hstack(part_counts)).astype(np.int64)
        if len(texts) > MAX_DISTINCT:
            self._distinct = self._distinct or DistinctCount(texts)
            frequent = np.argsort(-counts, kind="stable")[: MAX_DISTINCT // 2]
            texts, counts = texts.take(frequent), counts[frequent]
        self._parts, self._held = [(texts, counts)], 0
