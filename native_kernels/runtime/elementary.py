"""exp and log from plain arithmetic: loops over them vectorise, and no system library decides a rounding."""

import numpy as np

from native_kernels.runtime.jit import inner, kernel

_LN2 = 0.6931471805599453
_EXP_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_LOG_SERIES = tuple(2 / odd for odd in (13, 11, 9, 7, 5, 3, 1))
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))


@inner
def exp(x: float) -> float:
    """For float32 x <= 0, to six digits. It levels off at exp(-60), well clear of the slow subnormals."""
    x = x if x > np.float32(-60) else np.float32(-60)
    twos = np.rint(x * np.float32(1 / _LN2))
    x -= twos * np.float32(_LN2)
    a, b, c, d, e, f, g = _EXP_SERIES
    series = (((((a * x + b) * x + c) * x + d) * x + e) * x + f) * x + g
    return series * np.int32((np.int32(twos) + np.int32(127)) << 23).view(np.float32)


@inner
def log(x: float) -> float:
    """For float64 x > 0, to twelve digits."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_HALF) >> 52
    near_one = np.int64(bits - (twos << 52)).view(np.float64)
    z = (near_one - 1) / (near_one + 1)
    s = z * z
    a, b, c, d, e, f, g = _LOG_SERIES
    return twos * _LN2 + z * ((((((a * s + b) * s + c) * s + d) * s + e) * s + f) * s + g)


@kernel
def logs(shares: np.ndarray) -> np.ndarray:
    """The float32 logarithms of a float32 table, none below that of 1e-15."""
    result = np.empty_like(shares)
    source, target = shares.reshape(-1), result.reshape(-1)
    for index in range(len(source)):
        target[index] = log(max(np.float64(source[index]), 1e-15))
    return result


@kernel
def softmax(scores: np.ndarray) -> np.ndarray:
    """Turn float32 [row, class] scores into probabilities, in place."""
    for row in range(len(scores)):
        top = scores[row, 0]
        for column in range(scores.shape[1]):
            top = max(top, scores[row, column])
        for column in range(scores.shape[1]):
            scores[row, column] -= top
    flat = scores.reshape(-1)
    for index in range(len(flat)):
        flat[index] = exp(flat[index])
    for row in range(len(scores)):
        total = np.float32(0)
        for column in range(scores.shape[1]):
            total += scores[row, column]
        for column in range(scores.shape[1]):
            scores[row, column] /= total
    return scores
