"""The categories of a column, or the classes, and how a cell finds its place among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.schema import MAX_CATEGORIES
from arbtree.data.tables.cells import TRUTHS, by_normal_form, normal_form, text_hashes
from arbtree.data.tables.numbers import NOT_AVAILABLE

UNKNOWN = -1  # the place of a text that is missing, or not in a vocabulary


@dataclass(frozen=True)
class Vocabulary:
    texts: Sequence[str]

    def places(self, texts: pa.Array) -> np.ndarray:
        """A text that is spelled a little differently still finds its place, if just one fits."""
        places = (
            pc.index_in(texts, self._array).fill_null(UNKNOWN).to_numpy(zero_copy_only=False, writable=True)
        )
        if len(self.texts) != MAX_CATEGORIES:  # a full list has too many absent texts to try each
            lost = np.flatnonzero(places == UNKNOWN)
            for place, text in zip(lost, texts.take(lost).to_pylist() if len(lost) else (), strict=True):
                places[place] = (
                    UNKNOWN if text is None else self._by_normal_form.get(normal_form(text), UNKNOWN)
                )
        return places

    def respelled(self, texts: pa.Array) -> pa.Array:
        """Whole numbers as a vocabulary of such writes them. pandas adds `.0` in a column with gaps."""
        if self._ending is None or not (self._ending or pc.ends_with(texts, ".0").true_count):
            return texts
        return pc.replace_substring_regex(texts, r"^(-?\d+)(?:\.0)?$", rf"\1{self._ending}")

    def hashes(self, texts: pa.Array, places: np.ndarray) -> np.ndarray:
        """Of the vocabulary's own spelling, for a text that has a place in it."""
        return np.where(places == UNKNOWN, text_hashes(texts), self._hashes[places])

    @cached_property
    def _array(self) -> pa.Array:
        return pa.array(self.texts, pa.string())

    @cached_property
    def _hashes(self) -> np.ndarray:
        return text_hashes(self._array)

    @cached_property
    def _ending(self) -> str | None:
        """What follows the digits of every text, where `places` cannot match by normal form."""
        for ending in ("", ".0") if len(self.texts) == MAX_CATEGORIES else ():
            if all(re.fullmatch(rf"-?\d+{re.escape(ending)}", text) for text in self.texts):
                return ending
        return None

    @cached_property
    def _by_normal_form(self) -> dict[str, int]:
        """If the texts are a yes and a no, the other spellings of those are keys too."""
        place_of = {text: place for place, text in enumerate(self.texts)}
        places = {
            key: place_of[group[0]] for key, group in by_normal_form(self.texts).items() if len(group) == 1
        }
        truths = {
            place_of[text]: TRUTHS.get(normal_form(text)) for text in self.texts if text not in NOT_AVAILABLE
        }
        place_of_truth = {truth: place for place, truth in truths.items() if truth is not None}
        if len(place_of_truth) == len(truths):
            return {word: place_of_truth.get(truth, UNKNOWN) for word, truth in TRUTHS.items()} | places
        return places
