"""Arbiter trees: train a classifier on many shards at once, over MPI.

`Classifier` is a scikit-learn estimator, and `load` opens a model file as one. All modules are internal.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from arbtree.api import Classifier, UserError, load

__all__ = ["Classifier", "UserError", "load"]


def __dir__() -> list[str]:
    """For a notebook's completion."""
    return __all__


def __getattr__(name: str) -> Any:
    """Late, so that the command line does not pay for importing them."""
    if name not in __all__:
        raise AttributeError(f"module 'arbtree' has no attribute {name!r}")
    import arbtree.api

    return getattr(arbtree.api, name)
