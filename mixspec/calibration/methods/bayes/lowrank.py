"""The effects of Bayes A and B integrated out, in a model whose X'X is diagonal plus low rank.

Spectra have a few strong directions, which stall one-at-a-time Gibbs sampling. Those r are kept
as observations t = B'β + e. The weak rest of X'X is made up to cI by drawing further observations
(orthogonal data augmentation, Ghosh and Clyde 2011), which leaves the posterior exact. Given
these, and prior variances d, β_j ~ N(w_j h_j, σ² w_j) with w_j = d_j / (c d_j + σ²), and so
t ~ N(B'Wh, σ² M) with M = I + B'WB, of order r.
"""

from typing import NamedTuple

import numpy as np

from mixspec.linalg.blas import LOWER, PLAIN, TRANSPOSED, dpotrf, dpotri, dsyrk, dtrsv
from mixspec.runtime.jit import helper

_SMALLEST_PRODUCT = 1e-100  # far enough from underflow to take one more factor


class Augmented(NamedTuple):
    loadings: np.ndarray  # B, columns × r
    observed: np.ndarray  # t
    level: float  # c
    pull: np.ndarray  # h
    units: np.ndarray  # of each column's prior variance
    rows: np.ndarray  # room for W^½ B


class Factored(NamedTuple):
    prior: np.ndarray  # d, 0 for an effect that is left out
    weights: np.ndarray  # w
    root: np.ndarray  # Cholesky factor of M
    gap: np.ndarray  # t - B'Wh
    work: np.ndarray


def empty_factored(columns: int, rank: int) -> Factored:
    return Factored(
        prior=np.zeros(columns),
        weights=np.zeros(columns),
        root=np.zeros((rank, rank)),
        gap=np.zeros(rank),
        work=np.zeros(rank),
    )


@helper
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def add(scale: float, source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] += scale * source[i]


@helper
def log_likelihood(model: Augmented, state: Factored, variance: float) -> float:
    """Of the prior variances, up to a constant. It fills in the rest of `state`."""
    rank = len(model.observed)
    used = 0
    total = 0.0
    shrinkage = 1.0  # a running product of σ² / (c d_j + σ²), which saves most logarithms
    for i in range(rank):
        state.gap[i] = model.observed[i]
        for k in range(rank):
            state.root[i, k] = i == k
    for j in range(len(state.prior)):
        prior = state.prior[j] * model.units[j]
        weight = prior / (model.level * prior + variance)
        state.weights[j] = weight
        if prior > 0:
            total += weight * model.pull[j] ** 2 / variance
            shrinkage *= variance / (model.level * prior + variance)
            if shrinkage < _SMALLEST_PRODUCT:
                total += np.log(shrinkage)
                shrinkage = 1.0
            root = np.sqrt(weight)
            shift = weight * model.pull[j]
            source = model.loadings[j]
            target = model.rows[used]
            for i in range(rank):
                target[i] = root * source[i]
                state.gap[i] -= shift * source[i]
            used += 1
    total += np.log(shrinkage)
    dsyrk((LOWER, PLAIN, rank, used, 1.0, model.rows, rank, 1.0, state.root, rank))
    dpotrf((LOWER, rank, state.root, rank, 0))
    for i in range(rank):
        state.work[i] = state.gap[i]
        total -= 2 * np.log(state.root[i, i])
    dtrsv((LOWER, PLAIN, PLAIN, rank, state.root, rank, state.work, 1))
    return 0.5 * (total - dot(state.work, state.work) / variance)


@helper
def draw_effects(
    rng: np.random.Generator,
    model: Augmented,
    state: Factored,
    variance: float,
    effects: np.ndarray,
) -> None:
    """All at once: a draw without t, corrected by its surprise at t (Matheron's rule)."""
    rank = len(model.observed)
    for i in range(rank):
        state.work[i] = model.observed[i] + np.sqrt(variance) * rng.standard_normal()
    for j in range(len(effects)):
        weight = state.weights[j]
        effects[j] = 0.0
        if weight > 0:
            effects[j] = weight * model.pull[j] + np.sqrt(variance * weight) * rng.standard_normal()
            add(-effects[j], model.loadings[j], state.work)
    dtrsv((LOWER, PLAIN, PLAIN, rank, state.root, rank, state.work, 1))
    dtrsv((LOWER, TRANSPOSED, PLAIN, rank, state.root, rank, state.work, 1))
    for j in range(len(effects)):
        if state.weights[j] > 0:
            effects[j] += state.weights[j] * dot(model.loadings[j], state.work)


@helper
def invert(state: Factored) -> None:
    """Put the whole of M⁻¹ in place of the factor."""
    rank = len(state.gap)
    dpotri((LOWER, rank, state.root, rank, 0))
    for i in range(rank):
        for k in range(i):
            state.root[i, k] = state.root[k, i]


@helper
def try_prior(
    model: Augmented, state: Factored, variance: float, j: int, prior: float, threshold: float
) -> bool:
    """Give effect j this prior variance, if the log-likelihood gains more than the threshold.

    It needs M⁻¹ from `invert`, which changes by rank one.
    """
    column = model.loadings[j]
    inverse = state.root
    solved = state.work
    for i in range(len(column)):
        solved[i] = dot(inverse[i], column)
    leverage = dot(solved, column)
    surprise = dot(solved, state.gap)
    pull = model.pull[j]
    old = state.prior[j] * model.units[j]
    new = prior * model.units[j]
    change = new / (model.level * new + variance) - state.weights[j]
    growth = 1 + change * leverage
    if growth < 1e-12:
        return False
    shrinkage = (model.level * new + variance) / (model.level * old + variance)
    gain = change * (pull + surprise) ** 2 / growth / variance - np.log(growth * shrinkage)
    if gain / 2 <= threshold:
        return False
    for i in range(len(column)):
        add(-change / growth * solved[i], solved, inverse[i])
    add(-change * pull, column, state.gap)
    state.prior[j] = prior
    state.weights[j] += change
    return True
