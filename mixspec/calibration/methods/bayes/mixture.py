"""Bayes A and Bayes B: β_j ~ N(0, v_j) with v_j ~ S / χ², and in B zero with probability 1 - π.

Beside the usual Gibbs steps, S, π and the choice of effects move with β integrated out (see
`lowrank`), and β is drawn as one block.
"""

from collections.abc import Callable

import numpy as np

from mixspec.calibration.methods.bayes import lowrank
from mixspec.calibration.methods.bayes.lowrank import Augmented, Factored, dot, log_likelihood
from mixspec.calibration.methods.bayes.pairs import SPARSE, chi_square, draw_prior, sweep_pairs
from mixspec.calibration.methods.bayes.problem import (
    DEVIANCE,
    DF,
    INCLUSION,
    INCLUSION_COUNTS,
    PRIOR_INCLUSION,
    RESIDUAL,
    SCALE,
    SCALE_SHAPE,
    WATCHED,
    Chain,
    Rotated,
    prior_scales,
    rotate,
)
from mixspec.calibration.methods.bayes.ridge import likeliest_ratio
from mixspec.runtime.jit import helper, kernel
from mixspec.runtime.wide import cross_products

_VISITED = 4  # one in this many effects is offered a new prior variance in each iteration
_NOISE_COMPONENTS = 20
_SPARSE_SWEEPS = 6  # which are then cheap


@helper
def _augment(
    rng: np.random.Generator,
    model: Augmented,
    vectors: np.ndarray,
    roots: np.ndarray,
    z: np.ndarray,
    effects: np.ndarray,
    noise: np.ndarray,
) -> float:
    """In one pass over V: |z - diag(roots) Vβ|², and the mean and the unit noise of h."""
    squares = 0.0
    for j in range(len(effects)):
        model.pull[j] = noise[j] = 0.0
    for i in range(len(z)):
        vector = vectors[i]
        along = dot(vector, effects)
        squares += (z[i] - roots[i] * along) ** 2
        root = roots[i] if i >= len(model.observed) else 0.0
        added = max(0.0, model.level - root * root)
        mean, spread = root * z[i] + added * along, np.sqrt(added) * rng.standard_normal()
        for j in range(len(effects)):
            model.pull[j] += mean * vector[j]
            noise[j] += spread * vector[j]
    return squares


@helper
def _propose(
    rng: np.random.Generator,
    now: Factored,
    then: Factored,
    scale: float,
    growth: float,
    share: float,
    new_share: float,
) -> None:
    """All v_j grow with S. Effects enter or leave as if each had a uniform number under π."""
    for j in range(len(now.prior)):
        then.prior[j] = now.prior[j] * growth
        if new_share < share and rng.random() * share > new_share:
            then.prior[j] = 0.0
        elif now.prior[j] == 0 and rng.random() * (1 - share) < new_share - share:
            then.prior[j] = scale * growth / chi_square(rng, DF)


@kernel
def _run(
    rng: np.random.Generator,
    model: Augmented,
    now: Factored,
    then: Factored,
    vectors: np.ndarray,
    roots: np.ndarray,
    z: np.ndarray,
    gram: np.ndarray,
    cross: np.ndarray,
    constants: tuple[float, float, float, float, float],
    selects: bool,
    watched: np.ndarray,
    burn_in: int,
    trace: np.ndarray,
    totals: np.ndarray,
    effects: np.ndarray,
    noise: np.ndarray,
    steps: np.ndarray,
    listed: np.ndarray,
) -> None:
    rest, samples, s_e, rate, scale = constants
    columns, share = len(effects), PRIOR_INCLUSION if selects else 1.0
    for j in range(columns):
        now.prior[j] = draw_prior(rng, scale, share)
    for iteration in range(-burn_in - 1, len(trace) + 1):
        squares = rest + _augment(rng, model, vectors, roots, z, effects, noise)
        variance = (squares + s_e) / chi_square(rng, samples - 1 + DF)
        if iteration > 0:
            row = trace[iteration - 1]
            row[RESIDUAL], row[SCALE], row[INCLUSION] = variance, scale, share
            row[DEVIANCE] = samples * np.log(2 * np.pi * variance) + squares / variance
            row[DEVIANCE] += rng.standard_normal() ** 2  # the intercept's part
            for k in range(len(watched)):
                row[WATCHED + k] = dot(watched[k], effects)
            for j in range(columns):
                totals[0, j] += effects[j] / len(trace)
                totals[1, j] += (now.prior[j] > 0) / len(trace)
        lowrank.add(np.sqrt(variance), noise, model.pull)

        likelihood = log_likelihood(model, now, variance)
        if selects:
            lowrank.invert(now)
            for j in range(iteration % _VISITED, columns, _VISITED):
                prior = draw_prior(rng, scale, share)
                if prior != now.prior[j]:
                    lowrank.try_prior(model, now, variance, j, prior, -rng.standard_exponential())
            likelihood = log_likelihood(model, now, variance)
        for move in range(1 + selects):
            # Move 0 changes log S. Move 1 changes logit π, and keeps Sπ as it is.
            jump = np.exp(steps[move] * rng.standard_normal())
            new_share = share * jump / (1 - share + share * jump) if move else share
            growth = share / new_share if move else jump
            _propose(rng, now, then, scale, growth, share, new_share)
            trial = log_likelihood(model, then, variance)
            gain = trial - likelihood + SCALE_SHAPE * np.log(growth) - rate * scale * (growth - 1)
            if move:
                gain += INCLUSION_COUNTS * np.log(new_share * (1 - new_share) / share / (1 - share))
            accepted = gain > -rng.standard_exponential()
            if accepted:
                now, then, likelihood, scale, share = then, now, trial, scale * growth, new_share
            if iteration < 0:
                steps[move] *= np.exp((accepted - 0.4) / np.sqrt(iteration + burn_in + 9))
        lowrank.draw_effects(rng, model, now, variance, effects)
        for _ in range(_SPARSE_SWEEPS if share < SPARSE else 1):
            sweep_pairs(
                rng, gram, cross, model.units, now.prior, variance, scale, share, effects, listed
            )

        count, precision = 0, 0.0
        for j in range(columns):
            if now.prior[j] > 0:
                now.prior[j] = (scale + effects[j] ** 2 / model.units[j]) / chi_square(rng, DF + 1)
                count, precision = count + 1, precision + 1 / now.prior[j]
        scale = rng.standard_gamma(count * DF / 2 + SCALE_SHAPE) / (precision / 2 + rate)
        if selects:
            inside = rng.standard_gamma(count + INCLUSION_COUNTS)
            share = inside / (inside + rng.standard_gamma(columns - count + INCLUSION_COUNTS))


def _noise_levels(plain: Rotated) -> np.ndarray:
    """Each column's size beyond the strong directions. Dividing by it evens out the weak ones."""
    strong = min(_NOISE_COMPONENTS, plain.samples // 4, len(plain.roots) // 4)
    levels = np.linalg.norm(plain.vectors[strong:].T * plain.roots[strong:], axis=1)
    return np.asarray(np.maximum(levels / (levels.max() or 1), 1e-3))


def _rank(plain: Rotated, roots: np.ndarray, levels: np.ndarray, ratio: float) -> int:
    """The r with the least work for an independent draw. Added observations slow the chain by
    the information that they hold on the prior variance, beside that in the data."""

    def information(values: np.ndarray) -> np.ndarray:
        return np.asarray(((ratio * values / (1 + ratio * values)) ** 2).sum(axis=-1))

    columns, ranks = len(roots), np.arange(1, len(roots) + 1)
    added = information(np.outer(np.append(roots[1:], 0), levels) ** 2) * (1 - ranks / columns)
    slowing = np.maximum((1 + ranks + added) / (1 + information(plain.roots**2)), 1)
    work = columns * (2 * columns + 1000) + 1.5 * columns * ranks**2 + ranks**3
    return int(ranks[(work * slowing**2).argmin()])


def mixture_sampler(
    x: np.ndarray, y: np.ndarray, watched: np.ndarray, selects: bool
) -> Callable[[np.random.Generator, int, int], Chain]:
    """For centred data; Bayes B if it `selects`. The result runs one chain."""
    plain, (s_e, s0), columns = rotate(x, y), prior_scales(x, y), x.shape[1]
    ratio, levels = likeliest_ratio(plain, s_e, s0), _noise_levels(plain)
    ridge = levels * ((plain.roots * plain.z / (plain.roots**2 + 1 / ratio)) @ plain.vectors)
    variance = (plain.rest + s_e + (plain.z**2 / (1 + ratio * plain.roots**2)).sum()) / len(y)
    x = x / levels
    data = rotate(x, y)
    gram = cross_products(x)
    rank = _rank(plain, data.roots, levels, ratio)
    loadings = np.ascontiguousarray(data.vectors[:rank].T * data.roots[:rank])
    level = float(data.roots[rank] ** 2) if rank < columns else 0.0
    s0 /= PRIOR_INCLUSION if selects else 1

    def chain(rng: np.random.Generator, burn_in: int, kept: int) -> Chain:
        pull, noise = np.zeros((2, columns))
        model = Augmented(loadings, data.z[:rank], level, pull, levels**2, np.empty_like(loadings))
        now, then = (lowrank.empty_factored(columns, rank) for _ in range(2))
        trace, totals = np.zeros((kept, WATCHED + len(watched))), np.zeros((2, columns))
        start = DF * ratio * variance * np.exp(rng.normal())  # chains start far apart
        constants = data.rest, float(len(y)), s_e, (SCALE_SHAPE - 1) / s0, float(start)
        basis = data.vectors, data.roots, data.z, gram, y @ x
        outputs = trace, totals, ridge.copy(), noise, np.full(2, 0.5), np.zeros(columns, np.int64)
        seen = np.ascontiguousarray(watched / levels)
        _run(rng, model, now, then, *basis, constants, selects, seen, burn_in, *outputs)
        return Chain(trace, totals[0] / levels, totals[1].clip(0, 1))

    return chain
