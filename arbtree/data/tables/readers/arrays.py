"""Data whose columns have no names: arrays, sparse matrices and lists of lists."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from arbtree.errors import UserError


def is_array(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not (data and isinstance(data[0], Mapping))
    is_frame = hasattr(data, "items") or hasattr(data, "__arrow_c_stream__")
    return is_sparse(data) or (hasattr(data, "__array__") and not is_frame)


def as_array(data: Any) -> Any:
    """A two-dimensional array, or a sparse matrix in CSR form. The errors use scikit-learn's words."""
    if is_sparse(data):
        array = data.tocsr()
    else:
        array = np.asarray(data, object if isinstance(data, list | tuple) else None)
    if array.ndim != 2:
        raise UserError(
            f"X has the shape {array.shape}. Reshape your data to (rows, columns), or pass one row as a dict."
        )
    if array.dtype.kind == "c":
        raise UserError("Complex data not supported. Give the real and imaginary parts a column each.")
    return array


def dense(array: Any) -> np.ndarray:
    """What a sparse matrix leaves out is 0, and not missing."""
    return array.toarray("F") if is_sparse(array) else array


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")
