"""Compiling and caching kernels, and the arithmetic that they all build on."""

from native_kernels import lazy_submodules

__getattr__ = lazy_submodules(__name__)
