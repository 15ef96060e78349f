"""Distances and dense linear algebra."""

from native_kernels import lazy_submodules

__getattr__ = lazy_submodules(__name__)
