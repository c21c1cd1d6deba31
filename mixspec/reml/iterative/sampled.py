"""PEV blocks for any design, from simulated data sets (García-Cortés et al. 1995).

Both var(u - û) and var(u) - var(û) estimate the PEV. The first is the steadier where reliability is
high, and the second where it is low.
"""

import numpy as np

from mixspec.linalg.stacks import add_outer_products
from mixspec.linalg.threads import in_parallel
from mixspec.reml.iterative.equations import AbsorbedEquations
from mixspec.reml.iterative.reliability import approximate_pev

_TOLERANCE = 2e-3
_SAMPLED_EQUATIONS, _FEWEST_PROBES, _MOST_PROBES = 1e8, 8, 1024
_BATCH = 4


def sampled_pev(
    equations: AbsorbedEquations, roots: list[np.ndarray], genetic: int, seed: int
) -> np.ndarray:
    """The pedigree approximation, moved towards the sampled blocks as far as their noise allows."""
    design, matrices = equations.design, [root @ root.T for root in roots]
    pev = approximate_pev(design, matrices)
    probes = (
        int(np.clip(_SAMPLED_EQUATIONS / equations.zeros().size, _FEWEST_PROBES, _MOST_PROBES))
        // _BATCH
        * _BATCH
    )

    def draw(probe: int) -> list[np.ndarray]:
        parts = equations.simulate(np.random.default_rng([seed, probe]), _TOLERANCE)[:2]
        return [
            (equations.split(v)[genetic] @ equations.roots[genetic].T).astype(np.float32)
            for v in parts
        ]

    missed, explained = np.zeros((2, *pev.shape), np.float32)
    for first in range(0, probes, _BATCH):
        for errors, predicted in in_parallel(draw, range(first, first + _BATCH)):
            add_outer_products(errors, 1 / probes, missed)
            add_outer_products(predicted, 1 / probes, explained)
    prior = design.terms[genetic].relationship.diagonal[:, None, None].astype(
        np.float32
    ) * matrices[genetic].astype(np.float32)
    variances = np.maximum(prior.diagonal(0, 1, 2), np.finfo(np.float32).tiny ** 0.5)
    unknown, known = missed.diagonal(0, 1, 2) / variances, explained.diagonal(0, 1, 2) / variances
    weight = (known**2).sum(axis=1) / np.maximum((known**2 + unknown**2).sum(axis=1), 1e-30)
    noise = 2 / probes * np.mean(weight**2 * unknown.T**2 + (1 - weight) ** 2 * known.T**2)
    change = prior - explained - pev + weight[:, None, None] * (missed + explained - prior)
    spread = np.mean((change.diagonal(0, 1, 2) / variances) ** 2)
    return np.asarray(pev + change * np.float32(1 - noise / spread if spread > noise else 0))
