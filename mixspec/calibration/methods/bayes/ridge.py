"""Bayes RR: one variance for all effects.

In the eigenbasis z_i ~ N(0, σ²(1 + λ d_i)), with λ = σ²β / σ² and d the eigenvalues. The effects
and σ² integrate out, so each iteration draws λ by slice sampling, then σ² given λ, then the
effects given both. Successive draws are all but independent.
"""

from collections.abc import Callable

import numpy as np

from mixspec.calibration.methods.bayes.problem import (
    DEVIANCE,
    DF,
    INCLUSION,
    RESIDUAL,
    SCALE,
    WATCHED,
    Chain,
    Rotated,
    prior_scales,
    rotate,
)
from mixspec.runtime.jit import helper, kernel

_SLICE_WIDTH = 2.0


@helper
def _squares(ratio: float, roots: np.ndarray, z: np.ndarray, fixed: float, s0: float) -> float:
    total = fixed + s0 / ratio
    for i in range(len(z)):
        total += z[i] * z[i] / (1 + ratio * roots[i] * roots[i])
    return total


@helper
def _density(
    at: float, roots: np.ndarray, z: np.ndarray, fixed: float, s0: float, freedom: float
) -> float:
    """log p(log λ | y)"""
    ratio, logdet = np.exp(at), 0.0
    for start in range(0, len(z), 8):  # one logarithm for eight terms
        product = 1.0
        for i in range(start, min(start + 8, len(z))):
            product *= 1 + ratio * roots[i] * roots[i]
        logdet += np.log(product)
    return float(-0.5 * (logdet + DF * at + freedom * np.log(_squares(ratio, roots, z, fixed, s0))))


@kernel
def _run(
    rng: np.random.Generator,
    roots: np.ndarray,
    z: np.ndarray,
    rest: float,
    samples: int,
    s_e: float,
    s0: float,
    watched: np.ndarray,
    burn_in: int,
    trace: np.ndarray,
    means: np.ndarray,
    draw: np.ndarray,
) -> None:
    fixed, freedom = rest + s_e, samples - 1 + 2 * DF
    at = np.log(s0 / s_e) + 2 * rng.standard_normal()
    height = _density(at, roots, z, fixed, s0, freedom)
    for iteration in range(-burn_in, len(trace)):
        level = height - rng.standard_exponential()
        low = at - _SLICE_WIDTH * rng.random()
        high = low + _SLICE_WIDTH
        while _density(low, roots, z, fixed, s0, freedom) > level:
            low -= _SLICE_WIDTH
        while _density(high, roots, z, fixed, s0, freedom) > level:
            high += _SLICE_WIDTH
        while high - low > 1e-12:
            trial = low + (high - low) * rng.random()
            height = _density(trial, roots, z, fixed, s0, freedom)
            if height > level:
                at = trial
                break
            low, high = (trial, high) if trial < at else (low, trial)
        if iteration < 0:
            continue
        ratio = np.exp(at)
        variance = _squares(ratio, roots, z, fixed, s0) / (2 * rng.standard_gamma(freedom / 2))
        squares = rest + variance * rng.standard_normal() ** 2  # the intercept's part
        for i in range(len(z)):
            spread = ratio / (1 + ratio * roots[i] * roots[i])
            means[i] += spread * roots[i] * z[i] / len(trace)
            draw[i] = spread * roots[i] * z[i] + np.sqrt(spread * variance) * rng.standard_normal()
            squares += (z[i] - roots[i] * draw[i]) ** 2
        row = trace[iteration]
        row[RESIDUAL], row[SCALE], row[INCLUSION] = variance, ratio * variance, 1.0
        row[DEVIANCE] = samples * np.log(2 * np.pi * variance) + squares / variance
        for k in range(len(watched)):
            total = 0.0
            for i in range(len(z)):
                total += watched[k, i] * draw[i]
            row[WATCHED + k] = total


def likeliest_ratio(data: Rotated, s_e: float, s0: float) -> float:
    """The posterior mode of λ, roughly."""
    ratios = s0 / s_e * np.logspace(-3, 8, 56)
    grown = 1 + np.outer(ratios, data.roots**2)
    squares = data.rest + s_e + s0 / ratios + (data.z**2 / grown).sum(axis=1)
    freedom = data.samples - 1 + 2 * DF
    cost = np.log(grown).sum(axis=1) + DF * np.log(ratios) + freedom * np.log(squares)
    return float(ratios[cost.argmin()])


def ridge_sampler(
    x: np.ndarray, y: np.ndarray, watched: np.ndarray
) -> Callable[[np.random.Generator, int, int], Chain]:
    """For centred data. The result runs one chain, given its counts of dropped and kept draws."""
    data, (s_e, s0) = rotate(x, y), prior_scales(x, y)
    rotated = np.ascontiguousarray(watched @ data.vectors.T)

    def chain(rng: np.random.Generator, burn_in: int, kept: int) -> Chain:
        trace, (means, draw) = np.zeros((kept, WATCHED + len(watched))), np.zeros((2, x.shape[1]))
        arguments = data.roots, data.z, data.rest, data.samples, s_e, s0
        _run(rng, *arguments, rotated, burn_in, trace, means, draw)
        return Chain(trace, means @ data.vectors, np.ones(len(means)))

    return chain
