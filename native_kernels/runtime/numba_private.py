"""All that arbtree takes from Numba's private interfaces. Importing this fails where they have changed.

They let one process compile while the others wait, optimise each kernel once and not part by part, and
load machine code without loading the compiler.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu import CPUTargetOptions
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from native_kernels import loading

NO_REFERENCE_COUNTS = {"_nrt": False}
NO_PYTHON_WRAPPER = {"no_cpython_wrapper": True}
NO_C_WRAPPER = {"no_cfunc_wrapper": True}
_COMPILED, _ENVIRONMENT = "_ZN", "_ZN08NumbaEnv"  # how the names of functions and their environments begin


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
        JITCodeLibrary._optimize_functions: 2,
        JITCodeLibrary._finalize_final_module: 1,
        JITCodeLibrary._get_module_for_linking: 1,
        JITCPUCodegen._add_module: 2,
        JITCPUCodegen._check_llvm_bugs: 1,
        JITCPUCodegen._pass_builder: 2,
        JITCPUCodegen._module_pass_manager: 2,
    }
    are_alike = all(len(inspect.signature(each).parameters) == count for each, count in parameters.items())
    are_alike &= {"_final_module", "_linking_libraries"} <= {*JITCodeLibrary.finalize.__code__.co_names}
    are_alike &= JITCPUCodegen._library_class is JITCodeLibrary
    are_alike &= hasattr(llvm.ModulePassManager, "add_sroa_pass")
    if not are_alike or [*inspect.signature(CompileResult._rebuild).parameters][-1] != "referenced_envs":
        raise ImportError("Numba's private interfaces have changed")


_check_interfaces()


def manage_cache(dispatcher: Any, folder_for: Callable[[Any], AbstractContextManager[Path]]) -> None:
    """Each signature is loaded or compiled within `folder_for(signature)`, and cached in that folder."""
    load_or_compile = dispatcher.compile

    @global_compiler_lock
    @loading()
    def compile_once(signature: Any) -> Any:
        with folder_for(signature) as folder, _whole_kernels(dispatcher.targetctx):
            dispatcher._cache = _Cache(dispatcher.py_func, folder)
            return load_or_compile(signature)

    dispatcher.compile = compile_once


@contextmanager
def _whole_kernels(context: Any) -> Iterator[None]:
    """Under the compiler's lock, so that a plug-in's own use of Numba is left as it is."""
    rtsys.initialize(context)  # which is all that cached machine code needs, and is an ordinary library
    codegen = context.codegen()
    usual, codegen._library_class = codegen._library_class, _LazyLibrary
    try:
        yield
    finally:
        codegen._library_class = usual


class _LazyLibrary(JITCodeLibrary):
    """A function and its callees, which become machine code only if their address is asked for.

    Numba's own optimises and assembles each function, and then again within every caller up to the kernel.
    """

    _is_pending = False  # linked, and not yet machine code

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        """Only enough to make it small, and to cancel the reference counts that would hinder vectorising."""
        module.data_layout = str(self.codegen.target_data)
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_refprune_pass()
        passes.run(module, self.codegen._pass_builder())

    def finalize(self) -> None:
        """Numba is about to store the address of the function's environment, which needs a place."""
        names = [each.name for each in self._final_module.global_variables]
        places = [f'@"{name}" = common global ptr null' for name in names if name.startswith(_ENVIRONMENT)]
        self.codegen._add_module(llvm.parse_assembly("\n".join(places)))
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalized = self._is_pending = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if self._is_pending and any(each.name == name for each in self.get_defined_functions()):
            self._assemble()
        return super().get_pointer_to_function(name)

    def _assemble(self) -> None:
        """Callees are made private, so that LLVM drops the fields of a tuple that they do not read."""
        self.codegen._check_llvm_bugs()
        for function in self.get_defined_functions():
            if function.linkage == llvm.Linkage.linkonce_odr and function.name.startswith(_COMPILED):
                function.linkage = llvm.Linkage.internal
        passes, builder = self.codegen._module_pass_manager()
        passes.run(self._final_module, builder)
        self._finalize_final_module()
        self._is_pending = False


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
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full home costs only time
            self._save_overload(signature, compiled)
