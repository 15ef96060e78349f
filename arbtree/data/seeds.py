"""Seeds and uniform hashes. They depend on a row's id, and never on where or when the row is read."""

import hashlib

import numpy as np

import native_kernels as kernels


def derive_seed(*parts: int | str) -> int:
    """A seed of its own for one purpose, such as `derive_seed(seed, "fold", repeat)`."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def uniform_hashes(seed: int, ids: np.ndarray) -> np.ndarray:
    """A uniform number in [0, 1) for each id."""
    return kernels.runtime.hashing.uniform_hashes(seed, np.require(ids, np.int64, ["C", "W"]))
