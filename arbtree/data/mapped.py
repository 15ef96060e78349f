"""Arrays that grow with the rows. Where they would not fit in memory, they are mapped temporary files."""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from arbtree.data.rows import Rows
from arbtree.data.temporary import writing_temporary_files

_PIECE = 1 << 20  # bytes
_is_mapping = ContextVar("is_mapping", default=False)


@contextmanager
def in_mapped_files() -> Iterator[None]:
    """Within the block, this thread's `zeros` lie in TMPDIR."""
    token = _is_mapping.set(True)
    try:
        yield
    finally:
        _is_mapping.reset(token)


def is_mapping() -> bool:
    return _is_mapping.get()


def zeros(shape: tuple[int, ...], kind: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(kind).itemsize
    if not (size and is_mapping()):
        return np.zeros(shape, kind)
    with writing_temporary_files(None), tempfile.TemporaryFile() as file:
        # In a sparse file, a full disk would later end the process with SIGBUS.
        file.writelines(bytes(min(_PIECE, size - start)) for start in range(0, size, _PIECE))
        file.flush()
        return np.frombuffer(mmap.mmap(file.fileno(), size), kind).reshape(shape)


def collected(parts: Iterable[Rows], count: int) -> Rows:
    """One or more parts end to end, with only one of them in memory at a time. They have `count` rows."""
    columns: dict[str, np.ndarray] = {}
    start = 0
    for part in parts:
        for name, column in part.columns().items():
            if name not in columns:
                columns[name] = zeros((count, *column.shape[1:]), column.dtype)
            columns[name][start : start + len(part)] = column
        start += len(part)
    return Rows(part.layout, **columns)
