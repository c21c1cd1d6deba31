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
    """The course of a solve. Arrays are iterations × columns."""

    energies: np.ndarray  # r'M⁻¹r, from the start
    steps: np.ndarray  # α
    converged: bool

    def quadratic_forms(self) -> np.ndarray:
        """b'A⁻¹b for each column b, from a zero start."""
        steps = self.steps.reshape(-1, self.energies.shape[1])
        return np.asarray((steps * self.energies[:-1]).sum(axis=0))

    def log_quadrature(self) -> np.ndarray:
        """For each column b, from a zero start: w'B⁻¹log(B)w, with B = M^-½ A M^-½ and w = M^-½ b.

        If b has the covariance A, its mean is log|B|. CG's coefficients give the Lanczos matrix,
        and that a Gauss rule.
        """
        logs = np.zeros(self.energies.shape[1])
        for column, steps in enumerate(self.steps.reshape(-1, len(logs)).T):
            alpha = steps[np.logical_and.accumulate(steps > 0)]
            if not len(alpha):
                continue
            energy = self.energies[: len(alpha), column]
            beta = energy[1:] / energy[:-1]
            diagonal = 1 / alpha + np.append(0, beta / alpha[:-1])
            nodes, vectors = scipy.linalg.eigh_tridiagonal(diagonal, np.sqrt(beta) / alpha[:-1])
            logs[column] = energy[0] * vectors[0] ** 2 @ (np.log(nodes) / nodes)
        return logs


def conjugate_gradients(
    multiply: Operator,
    precondition: Operator,
    x: np.ndarray,
    residual: np.ndarray,
    tolerance: float,
    most: int,
    sizes: np.ndarray | None = None,
    allocate: Callable[[], np.ndarray] | None = None,
    largest_size: float = np.inf,
) -> Progress:
    """Improve x in place, given its residual, until r'M⁻¹r ≤ tolerance² · size in each column.

    The sizes default to the first r'M⁻¹r, and count up to `largest_size`. The preconditioner may
    change the residual by what it maps to zero. At `most` iterations the solve ends unconverged.
    `allocate` makes an array like x.
    """
    direction = allocate() if allocate else np.empty_like(x)
    work = allocate() if allocate else np.empty_like(x)
    precondition(residual, direction)
    energies = [column_dots(residual, direction)]
    steps: list[np.ndarray] = []
    if sizes is None:
        sizes = energies[0]
    goal = tolerance**2 * np.minimum(sizes, largest_size)
    while (energies[-1] > goal).any() and len(steps) < most:
        multiply(direction, work)
        alpha = _ratio(energies[-1], column_dots(direction, work))
        steps.append(alpha)
        _advance(
            _tiled(alpha, x),
            direction.reshape(-1),
            work.reshape(-1),
            x.reshape(-1),
            residual.reshape(-1),
        )
        precondition(residual, work)
        energies.append(column_dots(residual, work))
        beta = _ratio(energies[-1], energies[-2])
        _turn(_tiled(beta, x), work.reshape(-1), direction.reshape(-1))
    converged = bool((energies[-1] <= goal).all())
    return Progress(np.array(energies), np.array(steps), converged)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Zero for a column that is empty or has reached roundoff."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=(top > 0) & (bottom > 0))


def _tiled(by_column: np.ndarray, like: np.ndarray) -> np.ndarray:
    """A number for each column, repeated to the length that a kernel takes at once."""
    return np.tile(by_column, _STRIDE // len(by_column)).astype(like.dtype)


def column_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The dot product of each column of `a` with that of `b`, summed in float64."""
    sums = np.zeros(_STRIDE)
    _add_products(a.reshape(-1), b.reshape(-1), sums)
    return np.asarray(sums.reshape(-1, a.shape[-1]).sum(axis=0))


@kernel
def _add_products(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> None:
    for start in range(0, len(a), _STRIDE):
        left = a[start : start + _STRIDE]
        right = b[start:]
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
    """x += α · direction, and residual -= α · product."""
    for start in range(0, len(x), _STRIDE):
        direction_run = direction[start : start + _STRIDE]
        product_run = product[start:]
        x_run = x[start:]
        residual_run = residual[start:]
        for i in range(len(direction_run)):
            x_run[i] += alpha[i] * direction_run[i]
            residual_run[i] -= alpha[i] * product_run[i]


@kernel
def _turn(beta: np.ndarray, preconditioned: np.ndarray, direction: np.ndarray) -> None:
    """direction = preconditioned + β · direction."""
    for start in range(0, len(direction), _STRIDE):
        preconditioned_run = preconditioned[start : start + _STRIDE]
        direction_run = direction[start:]
        for i in range(len(preconditioned_run)):
            direction_run[i] = preconditioned_run[i] + beta[i] * direction_run[i]
