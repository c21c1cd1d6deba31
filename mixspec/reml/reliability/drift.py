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
from mixspec.reml.reliability.partition import pedigree_of
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import in_parallel

# Relative residuals. Contrasts between fixed effects need more digits than the means alone.
_FOR_MEANS, _WITH_FIXED = 1e-2, 1e-4
_NEGLIGIBLE = 1e-3  # eigenvalue of the quantities' correlation matrix, over that residual


def add_drift(
    equations: AbsorbedEquations, weights: np.ndarray, known_columns: np.ndarray, pev: np.ndarray
) -> None:
    """To animals × effects × effects. The fixed effects that regions took as known join m.

    It takes a solve for each effect and row of `weights`, and for each of those fixed effects.
    """
    design = equations.design
    genetic = design.genetic_term
    assert genetic is not None
    root = equations.roots[genetic].astype(np.float32)
    means = len(weights) * len(root)
    places, traits = np.nonzero(design.kept[known_columns])
    columns = known_columns[places]
    tolerance = _WITH_FIXED if len(columns) else _FOR_MEANS
    require_memory(
        8.0 * (means + len(columns)) * len(pev) * len(root),
        f"Allowing for {len(columns):,} fixed effects in the reliabilities",
        "Use fewer parent groups.",
    )

    def covariances(quantity: int) -> tuple[np.ndarray, np.ndarray]:
        """Of one quantity's error with those of every animal's v, and of all the quantities."""
        right = equations.zeros()
        absorbed = np.zeros(design.kept.shape)
        if quantity < means:
            period, effect = divmod(quantity, len(root))
            equations.split(right)[genetic][:, effect] = weights[period]
        else:
            absorbed[columns[quantity - means], traits[quantity - means]] = 1
            absorbed = equations.fixed.solve(absorbed)
            equations.on_levels(-equations.fixed.noise.solve(design.x @ absorbed), right)
        solution, _ = equations.solve(right, tolerance)
        with_animals = equations.split(solution)[genetic]
        with_fixed = absorbed - equations.fixed.coefficients(equations.on_records(solution))
        with_quantities = np.append(weights @ with_animals, with_fixed[columns, traits])
        return with_animals.astype(np.float32), with_quantities

    solved = in_parallel(covariances, range(means + len(columns)))
    with_animals = np.array([animals for animals, _ in solved])
    among_quantities = np.array([quantities for _, quantities in solved])
    for combination in _whitening(among_quantities, _NEGLIGIBLE * tolerance):
        loadings = np.tensordot(combination.astype(np.float32), with_animals, 1) @ root.T
        add_outer_products(loadings, 1.0, pev)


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
