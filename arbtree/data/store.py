"""The shard folder: an HDF5 file a shard, and a manifest with the schema and each file's checksum."""

import mmap
import weakref
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from arbtree import codec
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.errors import DamagedError, UserError, require

if TYPE_CHECKING:
    import pyarrow as pa

MANIFEST = "manifest.arb"
VERSION = 2
_MOST_MAPS = 128  # each holds its file open, and a process may be allowed as few as 256

_Place = tuple[np.dtype, tuple[int, ...], int]  # a data set's element type, shape and offset in its file
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


@codec.stored("shard entry")
@dataclass(frozen=True)
class ShardEntry:
    rows: int
    size: int  # bytes
    checksum: int  # CRC-32 of the whole file

    def __post_init__(self) -> None:
        require(0 <= self.rows < self.size, "a shard has more rows than bytes")


@codec.stored("shard manifest")
@dataclass(frozen=True, eq=False)
class Manifest:
    schema: Schema
    partition: str
    entries: tuple[ShardEntry, ...]
    class_counts: tuple[int, ...]  # rows, in all shards
    few_groups: bool = False  # whether the rows have groups, and under MANY_GROUPS of them
    empty: tuple[str, ...] = ()  # the columns that were left out for having no value
    id_type: str | None = None  # Arrow's name for it, where the source declared one

    def __post_init__(self) -> None:
        require(self.entries, "it lists no shards")
        require(len(self.class_counts) == len(self.schema.classes), "its classes are miscounted")

    @property
    def minority(self) -> float:
        """The share of the rows that lie outside the largest class."""
        return 1 - max(self.class_counts) / max(sum(self.class_counts), 1)

    def write(self, folder: Path) -> None:
        (folder / MANIFEST).write_bytes(codec.encode(self))


@dataclass(frozen=True)
class Names:
    """The cells of an id column, laid out as Arrow lays out strings."""

    text: np.ndarray  # UTF-8, end to end
    offsets: np.ndarray  # [row + 1] int64

    def to_arrow(self) -> "pa.Array":
        import pyarrow as pa

        buffers = pa.py_buffer(self.offsets), pa.py_buffer(self.text)
        return pa.LargeStringArray.from_buffers(len(self.offsets) - 1, *buffers)


def is_shard_folder(path: Path) -> bool:
    """Any other folder holds the parts of a table."""
    return (path / MANIFEST).is_file() or shard_path(path, 0).is_file()


def shard_path(folder: Path, shard: int) -> Path:
    return folder / f"shard-{shard:05d}.h5"


def write_shard(folder: Path, shard: int, rows: Rows, names: Names | None = None) -> ShardEntry:
    """Data sets are contiguous, aligned and uncompressed, so that readers can map them into memory."""
    import h5py

    arrays = {
        "packed": rows.packed,
        "numbers": rows.numbers,
        "labels": _narrowed(rows.labels),
        "ids": _narrowed(rows.ids),
        "weights": None if (rows.weights == 1).all() else rows.weights,
        "groups": rows.groups,
        "hashes": rows.hashes,
        "times": rows.times,
        "name_text": names and names.text,
        "name_offsets": names and names.offsets,
    }
    path = shard_path(folder, shard)
    # Through Python's file, a full disk is an OSError. HDF5's own driver hides it in a RuntimeError.
    with path.open("w+b") as stream, h5py.File(stream, "w", alignment_interval=64) as file:
        file.attrs["arbtree_shard_version"] = VERSION
        for name, array in arrays.items():
            if array is not None:
                file[name] = array
    image = _image(path)
    return ShardEntry(len(rows), len(image), zlib.crc32(image))


class ShardFolder:
    """Opens a shard only when it is read, and keeps none in memory."""

    def __init__(self, path: Path) -> None:
        if not (path / MANIFEST).is_file():
            raise UserError(f"{path} is no shard folder: it has no {MANIFEST}. `arbtree shard` makes one.")
        self.path = path
        self.manifest = codec.load(path / MANIFEST, Manifest)
        self.schema = self.manifest.schema
        self.sizes: Sequence[int] = [entry.rows for entry in self.manifest.entries]
        self._checked: dict[tuple[int, ...], Mapping[str, _Place]] = {}

    def has(self, shard: int) -> bool:
        """Whether the shard's file is on this host."""
        return shard_path(self.path, shard).is_file()

    def read(self, shard: int) -> Rows:
        arrays = self._arrays(shard)
        return Rows(
            self.schema.layout,
            arrays["packed"],
            arrays["numbers"],
            arrays["labels"].astype(np.int32),
            arrays["weights"] if "weights" in arrays else np.ones(self.sizes[shard]),
            arrays["ids"].astype(np.int64),
            arrays.get("groups"),
            arrays.get("hashes"),
            times=arrays.get("times"),
        )

    def names(self, shard: int) -> Names | None:
        arrays = self._arrays(shard)
        return Names(arrays["name_text"], arrays["name_offsets"]) if "name_text" in arrays else None

    def _arrays(self, shard: int) -> dict[str, np.ndarray]:
        path, entry = shard_path(self.path, shard), self.manifest.entries[shard]
        if not path.is_file():
            raise UserError(f"{path} is missing. Copy it to this node, or shard the data again.")
        try:
            status = path.stat()
            require(status.st_size == entry.size, f"it has {status.st_size:,} bytes, not {entry.size:,}")
            image = _image(path)
            identity = (shard, status.st_ino, status.st_mtime_ns)
            if identity not in self._checked:
                require(zlib.crc32(image) == entry.checksum, "its checksum is not the manifest's")
                places = _places(path)
                _check(_view(image, places), self.schema, entry.rows)
                self._checked[identity] = places
            return _view(image, self._checked[identity])
        except (DamagedError, LookupError, ValueError, TypeError, OSError, RuntimeError) as error:
            remedy = "Copy it again, or shard the data again."
            raise DamagedError(f"{path} is damaged or from another folder: {error}. {remedy}") from error


def _narrowed(integers: np.ndarray) -> np.ndarray:
    return integers.astype(np.min_scalar_type(integers.max(initial=0)))


def _image(path: Path) -> mmap.mmap | bytearray:
    """A file's bytes. They are writable, since Numba would compile each kernel again for read-only arrays."""
    with path.open("rb") as file:
        if len(_maps) >= _MOST_MAPS:
            return bytearray(file.read())
        _maps.add(image := mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return image


def _places(path: Path) -> dict[str, _Place]:
    import h5py

    places = {}
    with h5py.File(path, "r", locking=False) as file:
        if (version := int(file.attrs["arbtree_shard_version"])) > VERSION:
            raise UserError(
                f"{path} has version {version}, and this arbtree reads {VERSION}; upgrade arbtree."
            )
        for name in file:
            require(isinstance(file.get(name, getlink=True), h5py.HardLink), f"{name} is a link")
            data = file[name]
            require(isinstance(data, h5py.Dataset) and data.dtype.kind in "uif", f"{name} is no array")
            offset = data.id.get_offset()  # None where the data is chunked, virtual or in another file
            require(offset is not None or data.size == 0, f"{name} is not stored in one piece")
            places[name] = (data.dtype, data.shape, offset or 0)
    return places


def _view(image: mmap.mmap | bytearray, places: Mapping[str, _Place]) -> dict[str, np.ndarray]:
    views = {name: np.ndarray(shape, kind, image, offset) for name, (kind, shape, offset) in places.items()}
    return {name: np.require(view, requirements="A") for name, view in views.items()}


def _check(arrays: Mapping[str, np.ndarray], schema: Schema, rows: int) -> None:
    layout = schema.layout
    expected = {
        "packed": (np.uint8, (rows, layout.width)),
        "numbers": (np.float64, (rows, sum(layout.ordered))),
        "labels": (np.unsignedinteger, (rows,)),
        "ids": (np.unsignedinteger, (rows,)),
        "weights": (np.float64, (rows,)),
        "groups": (np.int64, (rows,)),
        "hashes": (np.int64, (rows, layout.many_valued)),
        "times": (np.float64, (rows,)),
        "name_text": (np.uint8, (arrays.get("name_text", np.empty(0)).size,)),
        "name_offsets": (np.int64, (rows + 1,)),
    }
    needed = {"packed", "numbers", "labels", "ids", *["hashes"] * bool(layout.many_valued)}
    needed |= {"times"} if schema.time else set()
    require(needed <= arrays.keys() <= expected.keys(), "it lacks a part")
    for name, array in arrays.items():
        kind, shape = expected[name]
        fits = np.issubdtype(array.dtype, kind) and array.dtype.isnative and array.shape == shape
        require(fits, f"{name} has the wrong type or shape")
    layout.check(arrays["packed"])
    require(arrays["labels"].max(initial=0) < layout.classes, "a label is out of range")
    weights = arrays.get("weights", np.ones(1))
    require((np.isfinite(weights) & (weights > 0)).all(), "a weight is not positive")
    if "name_text" in arrays:
        bounds = np.r_[0, arrays["name_offsets"], len(arrays["name_text"])]
        require((np.diff(bounds) >= 0).all(), "its ids are malformed")
