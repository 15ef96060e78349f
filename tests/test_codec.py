import json
import struct
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from arbtree import codec
from arbtree.errors import DamagedError, UserError


@codec.stored("test parcel")
@dataclass(frozen=True)
class Parcel:
    name: str
    counts: codec.Ints
    inside: "tuple[Parcel, ...] | None" = None


PARCEL = Parcel("outer", np.arange(5, dtype=np.int32), (Parcel("inner", np.zeros(0, np.int32)),))

some_arrays = arrays(st.sampled_from(["?", "u1", "i4", "i8", "f4", "f8"]), array_shapes(min_side=0))
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
values = st.recursive(scalars | some_arrays, lambda parts: st.lists(parts).map(tuple), max_leaves=8)
documents = st.recursive(
    scalars | st.sampled_from(["array", "test parcel", "<i4"]),
    lambda parts: (
        st.lists(parts) | st.dictionaries(st.sampled_from(["$", "name", "counts", "element", "shape"]), parts)
    ),
    max_leaves=8,
)


def sealed(document, version=codec.VERSION):
    text = json.dumps(document).encode()
    body = struct.pack("<8sQQ", codec.MAGIC, version, len(text)) + text + bytes(64)
    return body + struct.pack("<I", zlib.crc32(body))


@given(values)
def test_a_value_comes_back_as_it_went(value):
    decoded = codec.decode(codec.encode(value))
    np.testing.assert_equal(decoded, value)
    assert codec.encode(decoded) == codec.encode(value)


def test_stored_types_nest():
    decoded = codec.decode(codec.encode(PARCEL))
    assert (decoded.name, decoded.counts.tolist(), decoded.inside[0].name) == ("outer", [*range(5)], "inner")


def test_every_flipped_bit_and_every_cut_is_refused():
    data = codec.encode(PARCEL)
    for bit in range(8 * len(data)):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(DamagedError):
            codec.decode(damaged)
    for length in range(len(data)):
        with pytest.raises(DamagedError):
            codec.decode(data[:length])


@pytest.mark.parametrize(
    "document",
    [
        {"$": "os.system"},
        {"$": "array", "element": "|O", "shape": [1]},
        {"$": "array", "element": "<i4", "shape": [10**12]},
        {"$": "array", "element": "<i4", "shape": [-1]},
        {"$": "test parcel", "name": "no counts"},
        {"$": "test parcel", "name": "x", "counts": {"$": "array", "element": "<f4", "shape": [1]}},
        {"$": "test parcel", "name": "x", "counts": {"$": "array", "element": "<i4", "shape": [1, 1]}},
    ],
)
def test_made_up_contents_are_refused_despite_a_right_checksum(document):
    with pytest.raises(DamagedError):
        codec.decode(sealed(document))


@given(documents)
def test_any_document_is_refused_or_survives_a_round_trip(document):
    try:
        value = codec.decode(sealed(document))
    except DamagedError:
        return
    assert codec.encode(codec.decode(codec.encode(value))) == codec.encode(value)


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(UserError, match="upgrade arbtree"):
        codec.decode(sealed(None, version=codec.VERSION + 1))


def test_an_unlisted_type_is_not_encoded():
    with pytest.raises(TypeError):
        codec.encode({1, 2})
