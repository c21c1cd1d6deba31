"""From the solution of the reduced equations to the effects of all levels."""

from typing import NamedTuple

import numpy as np

from mixspec.reml.reduced.equations import ReducedEquations


class Effects(NamedTuple):
    """Solutions, or the coefficients of linear functions of them."""

    fixed: np.ndarray  # fixed columns × traits
    random: list[np.ndarray]  # by term: levels × effects


def all_effects(equations: ReducedEquations, u: np.ndarray, on_units: np.ndarray) -> Effects:
    """For one column: the shared effects u, and Z'Py as units × their effects."""
    *shared, fixed = (part[..., 0] for part in equations.reduced.split(u[:, None]))
    random = []
    for k, divided in enumerate(equations.reduced.terms):
        random.append(divided.folding.unfolded(deviations(equations, k, shared[k], on_units)))
    return Effects(fixed.astype(float), random)


def deviations(
    equations: ReducedEquations, term: int, shared: np.ndarray, on_units: np.ndarray
) -> np.ndarray:
    """Of a term's levels from their parents, and then of the units, as owners × effects."""
    divided = equations.reduced.terms[term]
    of_levels = divided.folding.lineage.deviations @ shared
    if not divided.has_private:
        return np.asarray(of_levels)
    root = equations.roots[term]
    of_units = on_units @ (equations.reduced.embeddings[term] @ root @ root.T)
    of_units *= divided.folding.member_variance[:, None]
    return np.vstack([of_levels, of_units])
