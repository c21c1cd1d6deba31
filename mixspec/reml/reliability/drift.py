"""The part of each PEV that comes from not knowing the population's genetic level.

With m the mean breeding value of the recorded animals, PEV = var(u | m) + cov(u, m) var(m)⁻¹
cov(m, u), all given the records. Regions take each other's errors as independent, so that these
average out in m: they find the first part. The second matters where few bulls or founders have
made the population. Where its level has drifted, m holds the means of several periods.
"""

import numpy as np

from mixspec.covariances.additive import Additive
from mixspec.covariances.generations import generations
from mixspec.linalg.stacks import add_outer_products
from mixspec.model.design import Term
from mixspec.reml.engines.iterative.equations import AbsorbedEquations
from mixspec.runtime.threads import in_parallel

_TOLERANCE = 1e-2  # relative residual


def add_drift(equations: AbsorbedEquations, weights: np.ndarray, pev: np.ndarray) -> None:
    """To animals × effects × effects. It takes a solve for each effect and row of `weights`."""
    genetic = equations.design.genetic_term
    assert genetic is not None
    root = equations.roots[genetic].astype(np.float32)

    def covariances(mean: int) -> np.ndarray:
        """Of every animal's v with one period's mean of one effect of v."""
        period, effect = divmod(mean, len(root))
        right = equations.zeros()
        equations.split(right)[genetic][:, effect] = weights[period]
        solution, _ = equations.solve(right, _TOLERANCE)
        return equations.split(solution)[genetic].astype(np.float32)

    with_means = np.array(in_parallel(covariances, range(len(weights) * len(root))))
    of_means = np.array([(weights @ column).ravel() for column in with_means])
    variances, directions = np.linalg.eigh((of_means + of_means.T) / 2)
    for variance, direction in zip(variances, directions.T.astype(np.float32), strict=True):
        if variance > _TOLERANCE**2 * variances[-1]:
            add_outer_products(np.tensordot(direction, with_means, 1) @ root.T, 1 / variance, pev)


def prior_drift(pedigree: Additive, weights: np.ndarray) -> np.ndarray:
    """What `add_drift` would add with no records, by animal and in units of G."""
    with_means = weights.T.copy()
    pedigree.multiply(with_means)
    regressions = with_means @ np.linalg.pinv(weights @ with_means)
    return np.asarray((regressions * with_means).sum(axis=1))


def period_weights(term: Term, periods: int) -> np.ndarray:
    """Periods × animals. The periods follow the generations, and have equally many records."""
    shares = term.records_by_level / term.records_by_level.sum()
    if periods == 1:
        return shares[None]
    assert isinstance(term.relationship, Additive)
    generation = generations(term.relationship.parents)
    assert generation is not None  # the pedigree has no loop
    oldest_first = np.argsort(generation, kind="stable")
    period = np.empty(len(shares), int)
    period[oldest_first] = np.minimum(periods * np.cumsum(shares[oldest_first]), periods - 1)
    return np.array([shares * (period == k) for k in np.unique(period)])
