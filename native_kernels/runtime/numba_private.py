"""All that arbtree takes from Numba's private interfaces. Importing this fails where they have changed.

They let one process compile while the others wait, and load machine code without loading the compiler.
"""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu import CPUTargetOptions
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from native_kernels import loading

NO_REFERENCE_COUNTS = {"_nrt": False}
NO_PYTHON_WRAPPER = {"no_cpython_wrapper": True}
NO_C_WRAPPER = {"no_cfunc_wrapper": True}


def _check_interfaces() -> None:
    """Raises ImportError or AttributeError."""
    for option in NO_REFERENCE_COUNTS | NO_PYTHON_WRAPPER | NO_C_WRAPPER:
        getattr(CPUTargetOptions, option)
    parameters: dict[Callable[..., Any], int] = {
        Dispatcher.compile: 2,
        FunctionCache._load_overload: 3,
        FunctionCache._save_overload: 3,
        IndexDataCacheFile: 3,
        rtsys.initialize: 1,
    }
    are_alike = all(len(inspect.signature(each).parameters) == count for each, count in parameters.items())
    if not are_alike or [*inspect.signature(CompileResult._rebuild).parameters][-1] != "referenced_envs":
        raise ImportError("Numba's private interfaces have changed")


_check_interfaces()


def manage_cache(dispatcher: Any, folder_for: Callable[[Any], AbstractContextManager[Path]]) -> None:
    """Each signature is loaded or compiled within `folder_for(signature)`, and cached in that folder."""
    load_or_compile = dispatcher.compile

    @global_compiler_lock
    @loading()
    def compile_once(signature: Any) -> Any:
        with folder_for(signature) as folder:
            dispatcher._cache = _Cache(dispatcher.py_func, folder)
            return load_or_compile(signature)

    dispatcher.compile = compile_once


class _Entry(CompileResultCacheImpl):
    def __init__(self) -> None:
        """Numba's would look for a folder, and fail where it finds none to write in."""
        self._locator = self

    def ensure_cache_path(self) -> None:
        """`folder_for` has made it."""

    def reduce(self, compiled: Any) -> Any:
        """Without its callees' empty environments, each of which would import a module, SciPy among them."""
        *rest, environments = super().reduce(compiled)
        return *rest, tuple(environment for environment in environments if environment.consts)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        """The folder's name already covers the source, so the index needs no time stamp."""
        self._py_func, self._impl, self._cache_path = function, _Entry(), str(folder)
        self._cache_file = IndexDataCacheFile(str(folder), "kernel", 0)
        self.enable()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first loads its whole compiler and SciPy, where machine code needs only the runtime."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full home costs only time
            self._save_overload(signature, compiled)
