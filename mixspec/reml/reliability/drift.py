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
from mixspec.reml.reduced.quantities import Quantity, SolvedQuantities, solve_quantities
from mixspec.reml.reduced.solver import Solver
from mixspec.reml.reliability.partition import pedigree_of
from mixspec.runtime.memory import require_memory

# Relative residuals. Contrasts between fixed effects need more digits than the means alone.
_FOR_MEANS, _WITH_FIXED = 1e-2, 1e-4
_AT_ONCE = 4096  # animals, whose blocks then stay in the cache
_LEAST_SPREAD = 1e-4  # of a direction of G, beside the largest
_NEGLIGIBLE = 1e-3  # eigenvalue of the quantities' correlation matrix, over that residual


def add_drift(
    solver: Solver, weights: np.ndarray, known_columns: np.ndarray, pev: np.ndarray
) -> None:
    """To animals × effects × effects. The fixed effects that regions took as known join m.

    It takes a solve for each effect and row of `weights`, and for each of those fixed effects.
    """
    design = solver.design
    genetic = design.genetic_term
    assert genetic is not None
    loadings = _independent_loadings(solver.roots[genetic])
    quantities = [Quantity(slice(None), row, loading) for row in weights for loading in loadings]
    places, traits = np.nonzero(design.kept[known_columns])
    columns = known_columns[places]
    require_memory(
        4.0 * (len(quantities) + len(columns)) * pev[:, 0].size
        + 16.0 * len(columns) * design.kept.size,
        f"Allowing for {len(columns):,} fixed effects in the reliabilities",
        "Use fewer parent groups.",
    )
    for column, trait in zip(columns, traits, strict=True):
        fixed = np.zeros(design.kept.shape)
        fixed[column, trait] = 1
        quantities.append(Quantity(slice(0), np.empty(0), np.zeros(pev.shape[1]), fixed))
    if not quantities:
        return

    precise = len(columns) > 0
    tolerance = _WITH_FIXED if precise else _FOR_MEANS
    covariances = SolvedQuantities.covariances
    solved = solve_quantities(solver, genetic, quantities, tolerance, covariances, precise)
    among_quantities = [
        np.append(weights @ with_animals @ loadings.T, with_fixed[columns, traits])
        for with_animals, with_fixed in solved
    ]
    combinations = _whitening(np.array(among_quantities), _NEGLIGIBLE * tolerance)
    for first in range(0, len(pev), _AT_ONCE):
        animals = slice(first, first + _AT_ONCE)
        with_quantities = np.array([with_animals[animals] for with_animals, _ in solved])
        for independent in np.tensordot(combinations.astype(np.float32), with_quantities, 1):
            add_outer_products(independent, 1.0, pev[animals])


def _independent_loadings(root: np.ndarray) -> np.ndarray:
    """Rows that combine the effects into independent ones of unit variance."""
    spread = np.linalg.norm(root, axis=1)
    spread[spread == 0] = 1
    directions, lengths, _ = np.linalg.svd(root / spread[:, None])
    varies = lengths > _LEAST_SPREAD * lengths[0]
    return np.asarray(directions.T[varies] / lengths[varies, None] / spread)


def _whitening(covariance: np.ndarray, least: float) -> np.ndarray:
    """Rows that combine the quantities into independent ones of unit variance."""
    spread = np.sqrt(covariance.diagonal())
    correlation = (covariance + covariance.T) / 2 / np.outer(spread, spread)
    variances, directions = np.linalg.eigh(correlation)
    counts = variances > least
    return np.asarray(directions.T[counts] / np.sqrt(variances[counts, None]) / spread)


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
    generation = generations(pedigree_of(term).parents)
    assert generation is not None  # the pedigree has no loop
    oldest_first = np.argsort(generation, kind="stable")
    period = np.empty(len(shares), int)
    period[oldest_first] = np.minimum(periods * np.cumsum(shares[oldest_first]), periods - 1)
    return np.array([shares * (period == k) for k in np.unique(period)])
