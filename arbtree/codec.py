"""Values to bytes and back, for messages and files alike. Decoding runs nothing that the bytes name.

The layout: magic, version, length of the JSON, the JSON, the arrays, and a CRC-32 of all before it.
"""

import dataclasses
import functools
import json
import math
import struct
import types
import typing
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np

from arbtree.errors import DamagedError, UserError, require

# A stored field's annotation gives its element type and its number of axes, and decoding enforces both.
Flags = Annotated[np.ndarray, "|b1", 1]
Bytes = Annotated[np.ndarray, "|u1", 1]
Ints = Annotated[np.ndarray, "<i4", 1]
Longs = Annotated[np.ndarray, "<i8", 1]
Floats = Annotated[np.ndarray, "<f4", 1]
Doubles = Annotated[np.ndarray, "<f8", 1]
ByteTable = Annotated[np.ndarray, "|u1", 2]
LongTable = Annotated[np.ndarray, "<i8", 2]
FloatTable = Annotated[np.ndarray, "<f4", 2]
DoubleTable = Annotated[np.ndarray, "<f8", 2]

MAGIC = b"\x89ARB\r\n\x1a\n"
VERSION = 2
_HEAD = struct.Struct("<8sQQ")
_CHECKSUM = struct.Struct("<I")
_ELEMENTS = ("|b1", "|u1", "<i4", "<i8", "<f4", "<f8")
_ALIGNMENT = 8

T = TypeVar("T")
_TYPES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_KEYS: dict[type, dict[str, str]] = {}


def stored(tag: str, **keys: str) -> Callable[[type[T]], type[T]]:
    """Put a dataclass on the closed list of types.

    Its tag and its fields' keys are part of the file format. A field's key is its name, or is in `keys`.
    """

    def register(kind: type[T]) -> type[T]:
        _TYPES[tag], _TAGS[kind], _KEYS[kind] = kind, tag, keys
        return kind

    return register


def tag_of(value: object) -> str:
    return _TAGS[type(value)]


def encode(value: object) -> bytes:
    """Equal values give equal bytes. A value is a scalar, an array, a stored type or a tuple of values."""
    arrays: list[np.ndarray] = []
    text = json.dumps(_flatten(value, arrays), separators=(",", ":")).encode()
    parts: list[Any] = [_HEAD.pack(MAGIC, VERSION, len(text)), text, bytes(-len(text) % _ALIGNMENT)]
    for array in arrays:
        parts += [np.ascontiguousarray(array).reshape(-1).view(np.uint8), bytes(-array.nbytes % _ALIGNMENT)]
    checksum = functools.reduce(lambda so_far, part: zlib.crc32(part, so_far), parts, 0)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def decode(data: bytes | bytearray) -> Any:
    """The value in `data`. Its arrays share the memory of a bytearray."""
    require(data[: len(MAGIC)] == MAGIC, "it does not start as arbtree's files do")
    require(len(data) >= _HEAD.size + _CHECKSUM.size, "it is cut short")
    body = memoryview(data if isinstance(data, bytearray) else bytearray(data))[: -_CHECKSUM.size]
    require(data[len(body) :] == _CHECKSUM.pack(zlib.crc32(body)), "its checksum does not match")
    _, version, length = _HEAD.unpack_from(body)
    if version > VERSION:
        raise UserError(f"it has format version {version}, and this arbtree reads {VERSION}; upgrade arbtree")
    try:
        document = json.loads(bytes(body[_HEAD.size : _HEAD.size + length]))
        return _Reader(body, _HEAD.size + length).build(document)
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise DamagedError(f"its contents are malformed ({error})") from error


def load(path: Path, kind: type[T]) -> T:
    """The value of type `kind` in a file."""
    noun = _TAGS[kind]
    try:
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise UserError(f"it is not an arbtree {noun}. Check its name and the order of the arguments")
            value = decode(MAGIC + file.read())
        if not isinstance(value, kind):
            raise UserError(f"it is not an arbtree {noun}")
    except DamagedError as error:
        raise DamagedError(f"{path} is damaged: {error}. Copy it again, or make it anew.") from error
    except UserError as error:
        raise UserError(f"{path}: {error}.") from error
    return value


def _flatten(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple):
        return [_flatten(item, arrays) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.str in _ELEMENTS:
        arrays.append(value)
        return {"$": "array", "element": value.dtype.str, "shape": value.shape}
    if type(value) not in _TAGS:
        raise TypeError(f"cannot encode {value!r}")
    fields = {
        key: _flatten(getattr(value, name), arrays) for key, (name, _) in _fields(value.__class__).items()
    }
    return {"$": _TAGS[type(value)], **fields}


@dataclasses.dataclass
class _Reader:
    """Builds values from JSON. Arrays follow each other in order of mention, so none can overlap."""

    body: memoryview
    position: int

    def build(self, item: Any) -> Any:
        if isinstance(item, list):
            return tuple(self.build(part) for part in item)
        if not isinstance(item, dict):
            return item
        tag = item.pop("$")
        if tag == "array":
            return self.array(**item)
        require(tag in _TYPES, f"it holds the unknown type {tag!r}")
        fields = {}
        for key, part in item.items():
            name, hint = _fields(_TYPES[tag])[key]
            fields[name] = self.build(part)
            require(_conforms(fields[name], hint), f"the field {key!r} of a {tag} has the wrong type")
        return _TYPES[tag](**fields)

    def array(self, element: str, shape: list[int]) -> np.ndarray:
        require(element in _ELEMENTS and all(size >= 0 for size in shape), "an array is malformed")
        start = self.position + -self.position % _ALIGNMENT
        array = np.frombuffer(self.body, element, math.prod(shape), start).reshape(shape)
        self.position = start + array.nbytes
        return array


@functools.cache
def _fields(kind: Any) -> dict[str, tuple[str, Any]]:
    """Each field's name and type, by its key."""
    hints, names = (
        typing.get_type_hints(kind, include_extras=True),
        [field.name for field in dataclasses.fields(kind)],
    )
    return {_KEYS[kind].get(name, name): (name, hints[name]) for name in names}


def _conforms(value: object, hint: Any) -> bool:
    if isinstance(hint, type):
        return isinstance(value, int | float if hint is float else hint)
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return isinstance(value, np.ndarray) and (value.dtype.str, value.ndim) == parts[1:]
    if origin in (typing.Union, types.UnionType):
        return any(_conforms(value, part) for part in parts)
    return origin is tuple and isinstance(value, tuple) and all(_conforms(item, parts[0]) for item in value)
