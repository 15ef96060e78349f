import gc
import hashlib
import os
import subprocess
import sys

from arbtree import codec
from arbtree.data.seeds import uniform_hashes
from arbtree.learners.notation import parse_recipe
from tests.samples import noisy_rows


def fingerprint(recipes):
    rows, digest = noisy_rows(6001), hashlib.sha256()
    for recipe in recipes:
        model = parse_recipe(recipe).fit(rows, 0)
        digest.update(codec.encode((model, model.probabilities(rows))))
    return digest.hexdigest()


def test_a_numba_whose_private_interfaces_have_changed_runs_and_caches_kernels(tmp_path):
    script = (
        "import numba.core.caching as caching; del caching.CompileResultCacheImpl\n"
        "from arbtree.data.seeds import uniform_hashes; print(uniform_hashes(1, [5])[0])"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert run.stdout.strip() == str(uniform_hashes(1, [5])[0]), run.stderr
    assert list(tmp_path.rglob("hashing.*.nbc"))


def test_where_numba_turns_avx_off_the_byte_shuffle_takes_the_portable_path():
    script = """
import numba, numpy as np
from native_kernels.runtime.simd import LANES, route

values, leaves = np.arange(0, 4 * LANES, 4, np.uint8), np.zeros(LANES, np.uint8)
below_128 = np.repeat(np.uint8([255, 0]), 16)
numba.njit(lambda *arrays: route(*arrays, 0, 0, 1))(values, below_128, leaves)
assert (leaves == (values < 128)).all()
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_ENABLE_AVX": "0"}, check=True)


def test_a_cpu_without_vector_extensions_gives_the_same_bytes_and_stays_in_bounds(tmp_path):
    recipes = ["boost(rounds=5)", "cart(folds=2)", "id3", "bayes", "wpebls"]
    recipes += ["forest(trees=2, cuts=random)", "linear(steps=5)", "fsm(rounds=1)", "knn(k=3)"]
    recipes += ["mlp(epochs=1, units=64)"]
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": "1"}
    plain["TMPDIR"] = str(tmp_path)  # with locks of its own, so that it holds up no other test's compiling
    script = f"import gc; gc.set_threshold{gc.get_threshold()}\n"
    script += f"from tests.native_kernels.test_portability import fingerprint; print(fingerprint({recipes}))"
    run = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | plain, capture_output=True, text=True
    )
    assert run.stdout.strip() == fingerprint(recipes), run.stderr
