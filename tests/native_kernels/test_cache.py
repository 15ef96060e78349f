import errno
import fcntl
import os
import tempfile
import threading
import time

import numba
import numpy as np
import pytest

import native_kernels.runtime.cache as cache
import native_kernels.runtime.jit as jit


def successor(number):
    return number + 1


@pytest.fixture(autouse=True)
def own_folders(monkeypatch, tmp_path):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.fixture
def lock_file(tmp_path):
    return tmp_path / "tmp" / f"arbtree-{os.getuid()}-successor.lock"


def compiles():
    """Whether the kernel had to be compiled, as it would in a new process."""
    kernel = jit.kernel(successor)
    assert kernel(1) == 2
    return bool(kernel.stats.cache_misses)


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "spoil", [lambda old: old[: len(old) // 2], lambda old: old[:-300].ljust(len(old), b"\0")]
)
def test_a_damaged_entry_is_compiled_again_once(tmp_path, ending, spoil):
    assert compiles()
    (path,) = tmp_path.glob(f"cache/**/*.{ending}")
    path.write_bytes(spoil(path.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_compiles_at_once_past_another_hosts_file(monkeypatch, lock_file, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    lock_file.write_text("4242\nanother-host\n")
    start = time.monotonic()
    assert [compiles(), compiles()] == [True, False] and time.monotonic() - start < cache._LOCK_SECONDS


def test_a_lock_that_is_never_released_is_waited_for_only_so_long(monkeypatch, lock_file):
    monkeypatch.setattr(cache, "_LOCK_SECONDS", 0.2)
    with lock_file.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert compiles()


def test_a_process_waits_for_the_one_that_compiles_and_takes_its_entry(tmp_path):
    found = []

    def wait():
        with cache.entry(str(tmp_path), "key", "kernel") as folder:
            found.extend(folder.glob("*.nbc"))

    with cache.entry(str(tmp_path), "key", "kernel") as folder:
        (waiter := threading.Thread(target=wait)).start()
        waiter.join(0.2)
        (folder / "kernel.nbc").write_bytes(b"code")
    waiter.join()
    assert found == [folder / "kernel.nbc"]


def test_a_cache_that_has_become_read_only_is_still_read(monkeypatch, tmp_path):
    assert compiles()
    monkeypatch.setattr(cache, "writable_folder", lambda _: tmp_path / "tmp")
    assert not compiles()


def test_a_kernel_can_call_one_that_came_from_the_cache():
    assert compiles()
    cached = jit.kernel(successor)
    assert jit.kernel(lambda number: 2 * cached(number))(3) == 8 and cached.stats.cache_hits


def test_a_plug_ins_own_numba_code_can_share_the_parts_that_a_kernel_has_compiled():
    part = jit.allocating(lambda count: np.full(count, 7, np.int16))
    assert jit.kernel(lambda count: part(count))(2).tolist() == [7, 7]
    assert numba.njit(lambda count: part(count) + np.full(count, 1, np.int16))(2).tolist() == [8, 8]
