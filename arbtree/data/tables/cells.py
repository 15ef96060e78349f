"""A column's cells as text. They come as an Arrow array: of strings from a text file, else of any type."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import native_kernels as kernels
from arbtree.errors import abridged

NO_TEXT = pa.scalar(None, pa.string())
BLANKS = ("", "?")  # missing in every column
TRUTHS = dict.fromkeys(("false", "f", "no", "n", "0"), 0) | dict.fromkeys(("true", "t", "yes", "y", "1"), 1)


@dataclass(frozen=True)
class Factorised:
    """Dictionary-encoded cells, so that each distinct text is worked on once."""

    texts: pa.Array  # tidied, which can make two of them equal; null where missing
    places: np.ndarray  # [row] in `texts`

    def counts(self) -> np.ndarray:
        return np.bincount(self.places, minlength=len(self.texts))

    def as_array(self) -> pa.DictionaryArray:
        places = self.places.astype(np.min_scalar_type(len(self.texts)))
        return pa.DictionaryArray.from_arrays(places, self.texts, safe=False)


def factorise(cells: pa.Array, missing: Sequence[str]) -> Factorised:
    if isinstance(cells, pa.DictionaryArray):  # from Factorised.as_array
        return Factorised(cells.dictionary, cells.indices.to_numpy())
    encoded = pc.dictionary_encode(as_text(cells), null_encoding="encode")
    return Factorised(tidy(encoded.dictionary, missing), encoded.indices.to_numpy())


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), pa.scalar(None, cells.type), cells)
        numbers = cells.to_numpy(zero_copy_only=False).astype(float)
        if (
            are_long := (np.abs(numbers) >= 1e10) & (np.abs(numbers) < 2**63) & (np.floor(numbers) == numbers)
        ).any():
            whole = pa.array(np.where(are_long, numbers, 0).astype(np.int64))  # Arrow would write 1e+10
            return pc.if_else(are_long, whole.cast(pa.string()), cells.cast(pa.string()))
    return cells if cells.type == pa.string() else cells.cast(pa.string())


def declared_kind(declared: pa.DataType | None) -> str | None:
    """One of the kinds of `Schema.label_type`, or None."""
    if declared is None or pa.types.is_dictionary(declared):
        return declared and declared_kind(declared.value_type)
    if declared in (pa.string(), pa.large_string(), pa.string_view()):
        return "text"
    kinds = {"boolean": pa.types.is_boolean, "integer": pa.types.is_integer, "float": pa.types.is_floating}
    return next((kind for kind, fits in kinds.items() if fits(declared)), None)


def normalized(texts: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """In a composed form of Unicode. Up to version 25, Arrow's `utf8_normalize` only decomposes."""
    foreign = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    if not foreign.true_count:
        return texts
    coded = texts.filter(foreign).dictionary_encode()
    composed = [unicodedata.normalize(form, text) for text in coded.dictionary.to_pylist()]
    return pc.replace_with_mask(texts, foreign, pa.array(composed, texts.type).take(coded.indices))


def tidy(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Texts without padding and with one form of each accent. Blanks, `?` and `missing` become null."""
    texts = as_text(cells)
    letters, _ = bytes_of(texts)
    if letters.max(initial=0) > 127:
        texts = normalized(pc.utf8_trim_whitespace(texts), "NFC")
    if letters.min(initial=255) <= ord('"'):
        texts = pc.ascii_trim(texts, " \t\r\n\0")
        if pc.any(pc.starts_with(texts, '"')).as_py():  # after `, ` the parser takes quotes for text
            texts = pc.replace_substring_regex(texts, r'^"\s*([^"]*?)\s*"$', r"\1")
    marks = [*BLANKS, *missing]
    if (pc.min(pc.binary_length(texts)).as_py() or 0) > max(len(mark.encode()) for mark in marks):
        return texts
    return pc.if_else(pc.is_in(texts, pa.array(marks)), NO_TEXT, texts)


def bytes_of(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The texts' UTF-8 end to end, and its [row + 1] offsets."""
    _, offset_buffer, letters = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset :][: len(texts) + 1]
    return np.frombuffer(letters or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def text_hashes(texts: pa.Array) -> np.ndarray:
    """A 64-bit hash of each text, as in `Rows.hashes`. Only a null gets 0."""
    letters, offsets = bytes_of(texts)
    hashes = kernels.texts.hashes(np.require(letters, requirements="W"), offsets)
    return hashes * flags(texts.is_valid()) if texts.null_count else hashes


def flags(booleans: pa.Array) -> np.ndarray:
    """Null is false."""
    return booleans.fill_null(False).to_numpy(zero_copy_only=False)


def normal_form(text: str) -> str:
    """A key for comparing names. It ignores case, spacing and a final stop, and takes +1.0 for 1."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())
    return re.sub(r"^\+(?=\d)|(?<=\d)(\.0+|,00?)$|(?<=\w)\.$", "", folded)


def by_normal_form(texts: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(normal_form(text), []).append(text)
    return groups


def natural_order(texts: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value, then texts with `a2` before `a10`."""

    def key(text: str) -> tuple[object, ...]:
        if re.fullmatch(r"[-+]?\d*\.?\d+", text):
            return 0, float(text), text
        return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold()), text

    return tuple(sorted(texts, key=key))


def quoted(text: object) -> str:
    """For a message."""
    return repr(text if len(text := str(text)) <= 40 else f"{text[:37]}...")


def listed(texts: Sequence[str], most: int = 6) -> str:
    """For a message."""
    return abridged([*map(quoted, texts)], most)
