"""Denominator degrees of freedom, by Satterthwaite's method as Fai and Cornelius extended it.

An estimated contrast is a weighted sum w'y of the records. Its variance v = w'Vw changes with the
components by w'(∂V)w, and their sampling errors then give it 2v² / var(v̂) degrees of freedom.
"""

import functools
from dataclasses import replace

import numpy as np

from mixspec.model.build import Model
from mixspec.model.design import Design, Term
from mixspec.reml.engines.protocol import Outcome
from mixspec.runtime.threads import in_parallel

_CHEAP = 2_000_000  # numbers in the solutions for one term's contrasts
_FEWEST_CONTRASTS = 4


def most_contrasts(design: Design) -> int:
    """Each costs a solve, so on large data a few stand for all of a term's contrasts."""
    effects = sum(term.relationship.size * len(term.effects) for term in design.terms)
    return max(_FEWEST_CONTRASTS, _CHEAP // ((design.y.size + effects) * design.traits))


def with_probed_columns(model: Model) -> Model:
    """Ask the exact engine for the weights of the tested columns, or of a few in each term."""
    design = model.design
    fixed = model.frame.fixed
    most = most_contrasts(design)
    names = {name for terms in fixed.terms for name, variables in terms.items() if variables}
    probed = np.zeros(design.x.shape[1], bool)
    for name in names:
        columns = np.intersect1d(fixed.columns_of([name]), design.tested)
        for kept in design.kept.T:
            candidates = columns[kept[columns]]
            count = min(most, len(candidates))
            if probed[candidates].sum() < count:
                places = np.linspace(0, len(candidates) - 1, count).round().astype(int)
                probed[candidates[places]] = True
    return replace(model, design=replace(design, probed=np.flatnonzero(probed)))


def denominator_df(design: Design, outcome: Outcome, weights: np.ndarray) -> float:
    """For uncorrelated contrasts, whose weights are records × traits × contrasts."""
    assert outcome.errors is not None
    contrasts = np.ascontiguousarray(np.moveaxis(weights, 2, 0), float)
    count = len(contrasts)
    variances = np.zeros(count)
    errors = np.zeros((len(outcome.errors[0]), count))
    for term, root, changes in zip(design.components, outcome.roots, outcome.errors, strict=True):
        slopes = np.array(in_parallel(functools.partial(_slope, term), contrasts))
        variances += np.tensordot(slopes, root @ root.T)
        errors += np.tensordot(changes, slopes, ((1, 2), (1, 2)))
    relative_variances = ((errors / variances) ** 2).sum(axis=0)  # var(v̂) / v²
    return _pooled(relative_variances / 2)


def _slope(term: Term, weights: np.ndarray) -> np.ndarray:
    """∂v/∂G = (Z'w)'K(Z'w), for one contrast."""
    on_levels = term.operator.on_levels(weights)
    if term.relationship.is_independent:
        return np.asarray(on_levels.T @ on_levels)
    related = on_levels.copy()
    term.relationship.multiply(related)
    return np.asarray(on_levels.T @ related)


def _pooled(reciprocals: np.ndarray) -> float:
    """From each contrast's 1/ν: the ν of the F whose mean, ν / (ν - 2), is that of their t²."""
    if np.isnan(reciprocals).any():
        return np.nan
    if not reciprocals.any():
        return np.inf
    if reciprocals.max() >= 0.5:  # then that mean is infinite
        return min(2.0, float(1 / reciprocals.mean()))
    means = 1 / (1 - 2 * reciprocals)
    return float(means.sum() / (reciprocals @ means))
