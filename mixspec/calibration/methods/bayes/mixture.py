"""Bayes A and Bayes B: β_j ~ N(0, v_j) with v_j ~ S / χ², and in B zero with probability 1 - π.

Beside the usual Gibbs steps, S, π and the choice of effects move with β integrated out (see
`lowrank`), and β is drawn as one block.
"""

import numpy as np

from mixspec.calibration.methods.bayes import augmentation, lowrank
from mixspec.calibration.methods.bayes.augmentation import Noise
from mixspec.calibration.methods.bayes.lowrank import Augmented, Factored, dot, log_likelihood
from mixspec.calibration.methods.bayes.pairs import chi_square, draw_prior, sweep_pairs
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
    Sampler,
    prior_scales,
    rotate,
)
from mixspec.calibration.methods.bayes.residuals import (
    Residuals,
    Split,
    recompute,
    split,
    sum_of_squares,
)
from mixspec.calibration.methods.bayes.ridge import likeliest_ratio
from mixspec.runtime.jit import helper, kernel

_VISITED = 4  # one in this many effects is offered a new prior variance in each iteration
_NOISE_COMPONENTS = 20
_SPARSE = 0.1  # share of the effects under which sweeps over the pairs are cheap
_SPARSE_SWEEPS = 6


@helper
def _propose(
    rng: np.random.Generator,
    current: Factored,
    proposed: Factored,
    scale: float,
    growth: float,
    share: float,
    new_share: float,
) -> None:
    """All v_j grow with S. Effects enter or leave as if each had a uniform number under π."""
    for j in range(len(current.prior)):
        proposed.prior[j] = current.prior[j] * growth
        if new_share < share and rng.random() * share > new_share:
            proposed.prior[j] = 0.0
        elif current.prior[j] == 0 and rng.random() * (1 - share) < new_share - share:
            proposed.prior[j] = scale * growth / chi_square(rng, DF)


@helper
def _record_effects(
    row: np.ndarray,
    totals: np.ndarray,
    watched: np.ndarray,
    effects: np.ndarray,
    priors: np.ndarray,
    kept: int,
) -> None:
    """Trace the watched predictions, and add to the means of the effects and their inclusion."""
    for k in range(len(watched)):
        row[WATCHED + k] = dot(watched[k], effects)
    for j in range(len(effects)):
        totals[0, j] += effects[j] / kept
        totals[1, j] += (priors[j] > 0) / kept


@helper
def _draw_variances(
    rng: np.random.Generator,
    priors: np.ndarray,
    effects: np.ndarray,
    units: np.ndarray,
    scale: float,
    rate: float,
) -> tuple[float, int]:
    """Gibbs steps for each v_j and then for S. It returns S and the count of effects in use."""
    count = 0
    precision = 0.0
    for j in range(len(effects)):
        if priors[j] > 0:
            priors[j] = (scale + effects[j] ** 2 / units[j]) / chi_square(rng, DF + 1)
            count += 1
            precision += 1 / priors[j]
    return rng.standard_gamma(count * DF / 2 + SCALE_SHAPE) / (precision / 2 + rate), count


@kernel
def _run(
    rng: np.random.Generator,
    model: Augmented,
    current: Factored,
    proposed: Factored,
    data: Split,
    samples: float,
    s_e: float,
    rate: float,
    scale: float,
    selects: bool,
    watched: np.ndarray,
    burn_in: int,
    trace: np.ndarray,
    totals: np.ndarray,
    effects: np.ndarray,
    noise: Noise,
    steps: np.ndarray,
    residuals: Residuals,
) -> None:
    """One chain, which fills `trace` and `totals`. `scale` is S and `share` is π.

    `rate` is that of the gamma prior of S, and `steps` holds the sizes of the two Metropolis moves.
    """
    columns = len(effects)
    share = PRIOR_INCLUSION if selects else 1.0
    for j in range(columns):
        current.prior[j] = draw_prior(rng, scale, share)
    recompute(data, effects, residuals)
    for iteration in range(-burn_in - 1, len(trace) + 1):
        # Draw σ² and the added observations, given the effects.
        squares = sum_of_squares(data, effects, residuals)
        variance = (squares + s_e) / chi_square(rng, samples - 1 + DF)
        if iteration > 0:
            row = trace[iteration - 1]
            row[RESIDUAL] = variance
            row[SCALE] = scale
            row[INCLUSION] = share
            row[DEVIANCE] = samples * np.log(2 * np.pi * variance) + squares / variance
            row[DEVIANCE] += rng.standard_normal() ** 2  # the intercept's part
            _record_effects(row, totals, watched, effects, current.prior, len(trace))
        earlier_draws = iteration + burn_in + 1
        augmentation.draw_pull(rng, model, effects, residuals, variance, noise, earlier_draws)

        # With the effects integrated out, offer some of them a new prior variance.
        likelihood = log_likelihood(model, current, variance)
        if selects:
            lowrank.invert(current)
            for j in range(iteration % _VISITED, columns, _VISITED):
                prior = draw_prior(rng, scale, share)
                if prior != current.prior[j]:
                    threshold = -rng.standard_exponential()
                    lowrank.try_prior(model, current, variance, j, prior, threshold)
            likelihood = log_likelihood(model, current, variance)

        # Both moves change log S. In Bayes B the second changes logit π, and keeps Sπ as it is.
        for move in range(2):
            moves_share = selects and move == 1
            jump = np.exp(steps[move] * rng.standard_normal())
            new_share = share * jump / (1 - share + share * jump) if moves_share else share
            growth = share / new_share if moves_share else jump
            _propose(rng, current, proposed, scale, growth, share, new_share)
            trial = log_likelihood(model, proposed, variance)
            gain = trial - likelihood + SCALE_SHAPE * np.log(growth) - rate * scale * (growth - 1)
            if moves_share:
                gain += INCLUSION_COUNTS * np.log(new_share * (1 - new_share) / share / (1 - share))
            accepted = gain > -rng.standard_exponential()
            if accepted:
                current, proposed = proposed, current
                likelihood = trial
                scale *= growth
                share = new_share
            if iteration < 0:  # The burn-in tunes each move to be accepted 40% of the time.
                steps[move] *= np.exp((accepted - 0.4) / np.sqrt(iteration + burn_in + 9))

        # Draw the effects as one block and then in pairs; last come the v_j, S and π.
        lowrank.draw_effects(rng, model, current, variance, effects)
        recompute(data, effects, residuals)
        priors = current.prior
        sweeps = _SPARSE_SWEEPS if share < _SPARSE else 1
        for _ in range(sweeps):
            sweep_pairs(rng, data, model.units, priors, variance, scale, share, effects, residuals)
        scale, count = _draw_variances(rng, priors, effects, model.units, scale, rate)
        if selects:
            inside = rng.standard_gamma(count + INCLUSION_COUNTS)
            outside = rng.standard_gamma(columns - count + INCLUSION_COUNTS)
            share = inside / (inside + outside)


def _noise_levels(plain: Rotated) -> np.ndarray:
    """Each column's size beyond the strong directions. Dividing by it evens out the weak ones."""
    strong = min(_NOISE_COMPONENTS, plain.samples // 4, len(plain.roots) // 4)
    levels = np.linalg.norm(plain.vectors[strong:].T * plain.roots[strong:], axis=1)
    return np.asarray(np.maximum(levels / (levels.max() or 1), 1e-3))


def _cheapest_rank(plain: Rotated, roots: np.ndarray, levels: np.ndarray, ratio: float) -> int:
    """The r with the least work for an independent draw.

    Added observations slow the chain by the information that they hold on the prior variance,
    beside that in the data.
    """

    def information(values: np.ndarray) -> np.ndarray:
        return np.asarray(((ratio * values / (1 + ratio * values)) ** 2).sum(axis=-1))

    columns = len(roots)
    ranks = np.arange(1, columns + 1)
    added = information(np.outer(np.append(roots[1:], 0), levels) ** 2) * (1 - ranks / columns)
    slowing = np.maximum((1 + ranks + added) / (1 + information(plain.roots**2)), 1)
    work = columns * (2 * columns + 1000) + 1.5 * columns * ranks**2 + ranks**3
    return int(ranks[(work * slowing**2).argmin()])


def _ridge_fit(plain: Rotated, ratio: float, s_e: float) -> tuple[np.ndarray, float]:
    """The effects and σ² of a ridge regression with λ = `ratio`, from which the chains start."""
    effects = (plain.roots * plain.z / (plain.roots**2 + 1 / ratio)) @ plain.vectors
    squares = plain.rest + s_e + (plain.z**2 / (1 + ratio * plain.roots**2)).sum()
    return effects, squares / plain.samples


def mixture_sampler(
    x: np.ndarray, y: np.ndarray, watched: np.ndarray, selects: bool, rank: int | None = None
) -> Sampler:
    """For centred data: Bayes B if it `selects`, and otherwise Bayes A.

    The `rank` r changes how fast the chain mixes, but not the posterior.
    """
    plain = rotate(x, y)
    s_e, s0 = prior_scales(x, y)
    ratio = likeliest_ratio(plain, s_e, s0)
    ridge_effects, variance = _ridge_fit(plain, ratio, s_e)
    if selects:
        s0 /= PRIOR_INCLUSION

    columns = x.shape[1]
    levels = _noise_levels(plain)
    rotated = rotate(x / levels, y)
    if rank is None:
        rank = _cheapest_rank(plain, rotated.roots, levels, ratio)
    data = split(rotated, rank)
    level, noise_factor = augmentation.level_and_factor(rotated, rank)

    def chain(rng: np.random.Generator, burn_in: int, kept: int) -> Chain:
        model = Augmented(
            loadings=data.loadings,
            observed=data.observed,
            level=level,
            pull=np.zeros(columns),
            units=levels**2,
            rows=np.empty_like(data.loadings),
        )
        trace = np.zeros((kept, WATCHED + len(watched)))
        totals = np.zeros((2, columns))
        first_scale = DF * ratio * variance * np.exp(rng.normal())  # Chains start far apart.
        _run(
            rng,
            model,
            current=lowrank.empty_factored(columns, rank),
            proposed=lowrank.empty_factored(columns, rank),
            data=data,
            samples=float(len(y)),
            s_e=s_e,
            rate=(SCALE_SHAPE - 1) / s0,
            scale=float(first_scale),
            selects=selects,
            watched=np.ascontiguousarray(watched / levels),
            burn_in=burn_in,
            trace=trace,
            totals=totals,
            effects=levels * ridge_effects,
            noise=augmentation.empty_noise(noise_factor),
            steps=np.full(2, 0.5),
            residuals=Residuals(strong=np.zeros(rank), weak=np.zeros(columns)),
        )
        return Chain(trace, effects=totals[0] / levels, inclusion=totals[1].clip(0, 1))

    return chain
