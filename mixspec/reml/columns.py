"""Products with a term's incidences, for several columns at once."""

import numpy as np

from mixspec.model.design import Term


def term_sums(term: Term, values: np.ndarray) -> np.ndarray:
    """Z'·values, from records × traits × columns to levels × effects × columns."""
    sums = np.empty((term.relationship.size, len(term.effects), values.shape[2]))
    for k, effect in enumerate(term.effects):
        sums[:, k] = term.incidences[effect.incidence].T @ values[:, effect.trait]
    return sums


def add_term(term: Term, effects: np.ndarray, values: np.ndarray) -> None:
    """values += Z·effects, from levels × effects × columns to records × traits × columns."""
    for k, effect in enumerate(term.effects):
        values[:, effect.trait] += term.incidences[effect.incidence] @ effects[:, k]
