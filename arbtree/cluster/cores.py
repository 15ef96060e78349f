"""The cores that this process may use."""

import os

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def allowed_cores() -> list[int]:
    """Those to which the launcher or scheduler has bound it; macOS binds none."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def limit_threads(count: int) -> None:
    """BLAS and OpenMP read these as they load, so call this before importing NumPy."""
    for variable in THREAD_VARIABLES:
        os.environ.setdefault(variable, os.environ.get(THREAD_VARIABLES[0], str(count)))
