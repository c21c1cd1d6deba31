"""The working variables F = (∂V/∂θ)·Py, of which the average information is ½ F'PF.

For a direction D of one matrix, F = Z·(H D) with H = K Z'Py. So all of F comes from a few
factors on the records: the columns of each H, through each incidence.
"""

import numpy as np

from mixspec.model.design import Design


def working_factors(design: Design, h: list[np.ndarray]) -> np.ndarray:
    """Records × factors, from each component's H."""
    pairs = zip(design.components, h, strict=True)
    return np.hstack([z.on_records(h_k) for term, h_k in pairs for z in term.operator.incidences])


def working_weights(design: Design, directions: list[np.ndarray]) -> np.ndarray:
    """Factors × traits × parameters: F = factors · weights."""
    parameters = sum(len(along) for along in directions)
    by_incidence = []
    done = 0
    for term, along in zip(design.components, directions, strict=True):
        for loading in term.loadings(design.traits):
            weights = np.zeros((len(term.effects), design.traits, parameters))
            weights[:, :, done : done + len(along)] = (loading @ along).transpose(2, 1, 0)
            by_incidence.append(weights)
        done += len(along)
    return np.concatenate(by_incidence)
