"""L-BFGS (Nocedal). SciPy's goes through a BLAS, which would let the machine decide the last bits."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

_MEMORY = 8  # steps that shape the next
_SUFFICIENT = 1e-4  # of the fall that the slope promises (Armijo)
_LENGTHS = 0.25 ** np.arange(10)
_Step = tuple[np.ndarray, np.ndarray, float]  # the move, the change of gradient, and their inner product


def minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    curvature: np.ndarray,
    steps: int,
    tolerance: float,
) -> np.ndarray:
    """The lowest point of a convex function that gives its value and gradient, starting from zeros.

    `curvature` guesses the diagonal of the Hessian. It stops when less than `tolerance` of the value is
    expected from the next step.
    """
    point, history = np.zeros(curvature.shape), deque[_Step](maxlen=_MEMORY)
    value, gradient = objective(point)
    for _ in range(steps):
        direction = _direction(gradient, history, curvature)
        if (slope := _dot(direction, gradient)) > -tolerance * value:
            break
        for length in _LENGTHS:
            new_value, new_gradient = objective(point + length * direction)
            if new_value <= value + _SUFFICIENT * length * slope:
                break
        else:
            break
        move, change = length * direction, new_gradient - gradient
        if (agreement := _dot(move, change)) > 0:
            history.append((move, change, agreement))
        point, value, gradient = point + move, new_value, new_gradient
    return point


def _direction(gradient: np.ndarray, history: Sequence[_Step], curvature: np.ndarray) -> np.ndarray:
    direction, shares = -gradient, []
    for move, change, agreement in reversed(history):
        shares.append(_dot(move, direction) / agreement)
        direction -= shares[-1] * change
    direction /= curvature
    if history:
        _, change, agreement = history[-1]
        direction *= agreement / _dot(change, change / curvature)
    for move, change, agreement in history:
        direction += (shares.pop() - _dot(change, direction) / agreement) * move
    return direction


def _dot(one: np.ndarray, other: np.ndarray) -> float:
    return np.add.reduce(one * other, axis=None)
