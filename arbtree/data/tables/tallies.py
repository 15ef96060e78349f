"""What all the cells of one column have shown, in bounded memory. A tally of a kind refuses any other."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables import dates
from arbtree.data.tables.cells import bytes_of, tidy
from arbtree.data.tables.table import Chunk

NUCLEOTIDES = b"ACGTUNacgtun"
AMBIGUOUS_BASES = b"RYSWKMBDHVXryswkmbdhvx-."
MAX_DISTINCT = 2**18  # texts that are counted in one column
NEARLY_ALL = 0.95
_SHORTEST_SEQUENCE = 6  # on average; CAT and TAG are more often words


class Sample:
    """Numbers from the rows whose draws are lowest, whichever way the rows were cut into chunks."""

    def __init__(self, size: int) -> None:
        self._size, self._share, self._held = size, 1.0, 0
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []  # draws and numbers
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


class NumberTally:
    def __init__(self, size: int) -> None:
        self.sample = Sample(size)
        self._offset: float | None = None  # of a running number from the row's place; NaN if there is none

    @property
    def filled(self) -> int:
        return self.sample.filled

    @property
    def is_running(self) -> bool:
        return self._offset is not None and self._offset.is_integer()

    def add(self, chunk: Chunk, name: str) -> bool:
        numbers, strays = chunk.table.notation.numbers(chunk.cells[name])
        if len(strays):
            return False
        self.sample.add(numbers, chunk.draws)
        if self._offset is None:
            self._offset = float(numbers[0] - chunk.ids[0])
        if self.is_running and not (numbers - chunk.ids == self._offset).all():
            self._offset = np.nan
        return True


class DateTally:
    def __init__(self, size: int, formats: Sequence[str]) -> None:
        self.samples = {format: Sample(size) for format in formats}  # of the formats that have fitted so far

    @property
    def filled(self) -> int:
        return next(iter(self.samples.values())).filled

    def add(self, chunk: Chunk, name: str) -> bool:
        texts = dates.date_texts(chunk.cells[name], chunk.table.notation.missing)
        readings = dates.readings(texts, self.samples)
        self.samples = {format: self.samples[format] for format in readings}
        for format, days in readings.items():
            self.samples[format].add(days, chunk.draws)
        return bool(readings)


class SequenceTally:
    """Of nucleotides, or of any letters where the user has called the column a sequence."""

    def __init__(self) -> None:
        self.filled = 0
        self.length = 0  # the commonest in the first chunk
        self.letters: set[int] = set()
        self._total = self._unusual = 0  # letters, and those of them that are no plain nucleotides

    @property
    def is_nucleotides(self) -> bool:
        return self.letters <= set(NUCLEOTIDES + AMBIGUOUS_BASES) and self._unusual * 10 <= self._total

    def add(self, chunk: Chunk, name: str) -> bool:
        texts = tidy(chunk.cells[name], chunk.table.notation.missing).drop_null()
        letters, offsets = bytes_of(texts)
        joined = letters.tobytes()
        unusual = joined.translate(None, NUCLEOTIDES)
        self.letters.update(np.flatnonzero(np.bincount(np.frombuffer(unusual, np.uint8))).tolist())
        self.letters.update(letter for letter in NUCLEOTIDES if letter in joined)
        self._total, self._unusual = self._total + len(joined), self._unusual + len(unusual)
        self.filled += len(texts)
        if len(texts) and not self.length:
            self.length = int(np.bincount(np.diff(offsets)).argmax())
        return self.is_nucleotides and self._total >= _SHORTEST_SEQUENCE * self.filled


class TextTally:
    """Counts are exact up to MAX_DISTINCT texts. Beyond that, the rarest are forgotten as they come."""

    def __init__(self) -> None:
        self.filled = 0
        self._parts = [(pa.array([], pa.string()), np.empty(0, np.int64))]  # texts and their counts
        self._held = 0
        self._all_differ = False  # once that is plain, counting on would only cost time

    def add(self, chunk: Chunk, name: str) -> bool:
        if self._all_differ:
            self.filled += len(chunk) - chunk.cells[name].null_count
            return True
        words = chunk.words(name)
        counts = words.counts()[words.texts.is_valid().to_numpy(zero_copy_only=False)]
        self.filled += int(counts.sum())
        self._parts.append((words.texts.drop_null(), counts))
        self._held += len(counts) + 64  # a part costs memory of its own
        if self._held > max(4096, 2 * len(self._parts[0][1])):
            self._merge()
        return True

    def counted(self) -> tuple[pa.Array, np.ndarray]:
        """The distinct texts, and how often each came."""
        if len(self._parts) > 1:
            self._merge()
        return self._parts[0]

    @property
    def nearly_all_differ(self) -> bool:
        return len(self.counted()[1]) >= NEARLY_ALL * self.filled or self._all_differ

    def _merge(self) -> None:
        parts, part_counts = zip(*self._parts, strict=True)
        encoded = pc.dictionary_encode(pa.concat_arrays(parts))
        texts = encoded.dictionary
        counts = np.bincount(encoded.indices.to_numpy(), np.hstack(part_counts)).astype(np.int64)
        if len(texts) > MAX_DISTINCT:
            self._all_differ = len(texts) >= NEARLY_ALL * self.filled
            frequent = np.argsort(-counts, kind="stable")[: MAX_DISTINCT // 2]
            texts, counts = texts.take(frequent), counts[frequent]
        self._parts, self._held = [(texts, counts)], 0


Tally = NumberTally | DateTally | SequenceTally | TextTally
