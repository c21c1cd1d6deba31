"""Preconditioned conjugate gradients on a block of columns, and Lanczos quadrature from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from mixspec.runtime.jit import kernel

# Writes its result for the first array into the second. Arrays end in an axis of 1 or 16 columns.
Operator = Callable[[np.ndarray, np.ndarray], None]

_STRIDE = 256  # elements a kernel takes at once: a multiple of any count of columns


@dataclass(frozen=True, eq=False)
class Progress:
    """Iterations × columns."""

    energies: np.ndarray  # r'M⁻¹r, from the start
    steps: np.ndarray  # α
    converged: bool

    def quadratic_forms(self) -> np.ndarray:
        """b'A⁻¹b for each column b, from a zero start."""
        steps = self.steps.reshape(-1, self.energies.shape[1])
        return np.asarray((steps * self.energies[:-1]).sum(axis=0))

    def log_quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column b, from a zero start: w'log(B)w and w'(B - I)w, with B = M^-½ A M^-½ and
        w = M^-½ b. CG's coefficients give the Lanczos matrix, and that a Gauss rule."""
        logs = []
        for energy, alpha in zip(self.energies.T, self.steps.T, strict=True):
            beta = (energy[1:] / energy[:-1])[:-1]
            diagonal = 1 / alpha + np.append(0, beta / alpha[:-1])
            nodes, vectors = scipy.linalg.eigh_tridiagonal(diagonal, np.sqrt(beta) / alpha[:-1])
            logs.append(energy[0] * vectors[0] ** 2 @ np.log(nodes))
        return np.array(logs), self.energies[0] * (1 / self.steps[0] - 1)


def conjugate_gradients(
    multiply: Operator,
    precondition: Operator,
    x: np.ndarray,
    residual: np.ndarray,
    tolerance: float,
    most: int,
    sizes: np.ndarray | None = None,
    allocate: Callable[[], np.ndarray] | None = None,
) -> Progress:
    """Improve x in place, given its residual, until r'M⁻¹r ≤ tolerance² · size in each column.

    The sizes default to the first r'M⁻¹r. The preconditioner may change the residual by what it
    maps to zero.
    """
    direction, work = (allocate() if allocate else np.empty_like(x) for _ in range(2))
    precondition(residual, direction)
    energies = [column_dots(residual, direction)]
    steps: list[np.ndarray] = []
    goal = tolerance**2 * (energies[0] if sizes is None else sizes)
    while (energies[-1] > goal).any() and len(steps) < most:
        multiply(direction, work)
        steps.append(_ratio(energies[-1], column_dots(direction, work)))
        _advance(
            _tiled(steps[-1], x),
            direction.reshape(-1),
            work.reshape(-1),
            x.reshape(-1),
            residual.reshape(-1),
        )
        precondition(residual, work)
        energies.append(column_dots(residual, work))
        _turn(
            _tiled(_ratio(energies[-1], energies[-2]), x), work.reshape(-1), direction.reshape(-1)
        )
    return Progress(np.array(energies), np.array(steps), bool((energies[-1] <= goal).all()))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero for a column that is empty or has reached roundoff."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=(top > 0) & (bottom > 0))


def _tiled(by_column: np.ndarray, like: np.ndarray) -> np.ndarray:
    return np.tile(by_column, _STRIDE // len(by_column)).astype(like.dtype)


def column_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Summed in float64."""
    sums = np.zeros(_STRIDE)
    _add_products(a.reshape(-1), b.reshape(-1), sums)
    return np.asarray(sums.reshape(-1, a.shape[-1]).sum(axis=0))


@kernel
def _add_products(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> None:
    for start in range(0, len(a), _STRIDE):
        left, right = a[start : start + _STRIDE], b[start:]
        for i in range(len(left)):
            sums[i] += left[i] * right[i]


@kernel
def _advance(
    alpha: np.ndarray,
    direction: np.ndarray,
    product: np.ndarray,
    x: np.ndarray,
    residual: np.ndarray,
) -> None:
    for start in range(0, len(x), _STRIDE):
        along, image, point, left = (
            direction[start : start + _STRIDE],
            product[start:],
            x[start:],
            residual[start:],
        )
        for i in range(len(along)):
            point[i] += alpha[i] * along[i]
            left[i] -= alpha[i] * image[i]


@kernel
def _turn(beta: np.ndarray, preconditioned: np.ndarray, direction: np.ndarray) -> None:
    for start in range(0, len(direction), _STRIDE):
        new, along = preconditioned[start : start + _STRIDE], direction[start:]
        for i in range(len(new)):
            along[i] = new[i] + beta[i] * along[i]
