"""Exclusive feature bundling (Ke et al., LightGBM): features that share no row can share an attribute."""

import numpy as np

from native_kernels.runtime.jit import inner, kernel


@kernel
def first_fit(
    rows: np.ndarray, starts: np.ndarray, needs: np.ndarray, capacity: np.ndarray, height: int
) -> np.ndarray:
    """[feature] its bundle: the first that has none of its rows, and the capacity for its needs.

    A feature's rows are `rows[starts[feature] : starts[feature + 1]]`, all below `height`. `needs` is
    [feature, 2] codes and values. A feature that needs more than the capacity gets a bundle to itself.
    """
    bundles, holder = np.full(len(needs), -1, np.int32), np.full(height, -1, np.int32)
    bundle = 0
    for first in range(len(needs)):
        if bundles[first] >= 0:
            continue
        codes, values = capacity[0], capacity[1]
        for feature in range(first, len(needs)):
            fits = bundles[feature] < 0 and needs[feature, 0] <= codes and needs[feature, 1] <= values
            if feature == first or (fits and _are_free(holder, rows, starts, feature, bundle)):
                bundles[feature] = bundle
                codes, values = codes - needs[feature, 0], values - needs[feature, 1]
                for entry in range(starts[feature], starts[feature + 1]):
                    holder[rows[entry]] = bundle
                if codes == 0:
                    break
        bundle += 1
    return bundles


@inner
def _are_free(holder: np.ndarray, rows: np.ndarray, starts: np.ndarray, feature: int, bundle: int) -> bool:
    entry = starts[feature]
    while entry < starts[feature + 1] and holder[rows[entry]] != bundle:
        entry += 1
    return entry == starts[feature + 1]
