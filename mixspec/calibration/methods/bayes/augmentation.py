"""The observations that Bayes A and B add, so that the weak part G of X'X becomes cI.

They enter the model of `lowrank` only through h ~ N(g - Gβ + cβ, σ²(cI - G)), whose mean comes from
`residuals`. Its noise does not depend on the chain's state, so it is drawn for many iterations at
once, at the speed of a matrix product.
"""

from typing import NamedTuple

import numpy as np

from mixspec.calibration.methods.bayes.lowrank import Augmented
from mixspec.calibration.methods.bayes.problem import Rotated
from mixspec.calibration.methods.bayes.residuals import Residuals
from mixspec.linalg.blas import PLAIN, dtrsm
from mixspec.runtime.jit import helper
from mixspec.runtime.wide import blas_for, cross_products

_BATCH = 128  # iterations whose noise is drawn together
_MARGIN = 1.001  # of c over the largest eigenvalue of G, so that cI - G has an inverse
_LEFT = ord("L")
_UPPER = ord("U")


class Noise(NamedTuple):
    factor: np.ndarray  # L, lower triangular, with LL' = (I - G/c)⁻¹
    draws: np.ndarray  # from N(0, I - G/c), a row for each iteration of a batch


def level_and_factor(data: Rotated, rank: int) -> tuple[float, np.ndarray]:
    """c, and the `factor` of the noise."""
    weak_values = data.roots**2
    weak_values[:rank] = 0
    level = _MARGIN * float(weak_values.max())
    added_shares = 1 - weak_values / (level or 1)
    precision = cross_products(data.vectors / np.sqrt(added_shares)[:, None])
    with blas_for(len(precision)):
        return level, np.linalg.cholesky(precision)


def empty_noise(factor: np.ndarray) -> Noise:
    return Noise(factor, draws=np.zeros((_BATCH, len(factor))))


@helper
def _refill(rng: np.random.Generator, noise: Noise) -> None:
    """Each row solves L'x = ε. BLAS reads by columns, and so sees L' and a column for each draw."""
    factor, draws = noise
    batch, order = draws.shape
    for row in range(batch):
        for j in range(order):
            draws[row, j] = rng.standard_normal()
    dtrsm((_LEFT, _UPPER, PLAIN, PLAIN, order, batch, 1.0, factor, order, draws, order))


@helper
def draw_pull(
    rng: np.random.Generator,
    model: Augmented,
    effects: np.ndarray,
    residuals: Residuals,
    variance: float,
    noise: Noise,
    earlier_draws: int,
) -> None:
    """Draw h, given the effects and σ²."""
    row = earlier_draws % _BATCH
    if row == 0:
        _refill(rng, noise)
    spread = np.sqrt(variance * model.level)
    for j in range(len(effects)):
        mean = residuals.weak[j] + model.level * effects[j]
        model.pull[j] = mean + spread * noise.draws[row, j]
