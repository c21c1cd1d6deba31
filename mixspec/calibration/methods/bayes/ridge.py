"""Bayes RR: one variance for all effects.

In the eigenbasis z_i ~ N(0, σ²(1 + λ d_i)), with λ = σ²β / σ² and d the eigenvalues. The effects
and σ² integrate out, so each iteration draws λ by slice sampling, then σ² given λ, then the
effects given both. Successive draws are all but independent.
"""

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
    Sampler,
    prior_scales,
    rotate,
)
from mixspec.runtime.jit import helper, kernel

_SLICE_WIDTH = 2.0


@helper
def _squares(ratio: float, roots: np.ndarray, z: np.ndarray, fixed: float, s0: float) -> float:
    """The sum of squares that scales the posterior of σ², given λ."""
    total = fixed + s0 / ratio
    for i in range(len(z)):
        total += z[i] * z[i] / (1 + ratio * roots[i] * roots[i])
    return total


@helper
def _density(
    log_ratio: float, roots: np.ndarray, z: np.ndarray, fixed: float, s0: float, freedom: float
) -> float:
    """log p(log λ | y), up to a constant."""
    ratio = np.exp(log_ratio)
    logdet = 0.0
    for start in range(0, len(z), 8):  # One logarithm serves eight terms.
        product = 1.0
        for i in range(start, min(start + 8, len(z))):
            product *= 1 + ratio * roots[i] * roots[i]
        logdet += np.log(product)
    squares = _squares(ratio, roots, z, fixed, s0)
    return float(-0.5 * (logdet + DF * log_ratio + freedom * np.log(squares)))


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
    """One chain, which fills `trace` and the effects' `means`. `draw` is room for the effects."""
    fixed = rest + s_e
    freedom = samples - 1 + 2 * DF
    log_ratio = np.log(s0 / s_e) + 2 * rng.standard_normal()
    height = _density(log_ratio, roots, z, fixed, s0, freedom)
    for iteration in range(-burn_in, len(trace)):
        # Slice sampling of log λ: step out to the ends of the slice, then shrink towards a draw.
        level = height - rng.standard_exponential()
        low = log_ratio - _SLICE_WIDTH * rng.random()
        high = low + _SLICE_WIDTH
        while _density(low, roots, z, fixed, s0, freedom) > level:
            low -= _SLICE_WIDTH
        while _density(high, roots, z, fixed, s0, freedom) > level:
            high += _SLICE_WIDTH
        while high - low > 1e-12:
            trial = low + (high - low) * rng.random()
            height = _density(trial, roots, z, fixed, s0, freedom)
            if height > level:
                log_ratio = trial
                break
            if trial < log_ratio:
                low = trial
            else:
                high = trial
        if iteration < 0:
            continue

        # Then come σ² given λ, and the effects given both.
        ratio = np.exp(log_ratio)
        variance = _squares(ratio, roots, z, fixed, s0) / (2 * rng.standard_gamma(freedom / 2))
        squares = rest + variance * rng.standard_normal() ** 2  # with the intercept's part
        for i in range(len(z)):
            spread = ratio / (1 + ratio * roots[i] * roots[i])
            means[i] += spread * roots[i] * z[i] / len(trace)
            draw[i] = spread * roots[i] * z[i] + np.sqrt(spread * variance) * rng.standard_normal()
            squares += (z[i] - roots[i] * draw[i]) ** 2

        row = trace[iteration]
        row[RESIDUAL] = variance
        row[SCALE] = ratio * variance
        row[INCLUSION] = 1.0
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


def ridge_sampler(x: np.ndarray, y: np.ndarray, watched: np.ndarray) -> Sampler:
    """For centred data."""
    data = rotate(x, y)
    s_e, s0 = prior_scales(x, y)
    rotated_watched = np.ascontiguousarray(watched @ data.vectors.T)

    def chain(rng: np.random.Generator, burn_in: int, kept: int) -> Chain:
        trace = np.zeros((kept, WATCHED + len(watched)))
        means, draw = np.zeros((2, x.shape[1]))
        _run(
            rng,
            roots=data.roots,
            z=data.z,
            rest=data.rest,
            samples=data.samples,
            s_e=s_e,
            s0=s0,
            watched=rotated_watched,
            burn_in=burn_in,
            trace=trace,
            means=means,
            draw=draw,
        )
        return Chain(trace, effects=means @ data.vectors, inclusion=np.ones(len(means)))

    return chain
