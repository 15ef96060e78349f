"""Growing and running trees."""

from native_kernels import lazy_submodules

__getattr__ = lazy_submodules(__name__)
