"""A fit's numbers in the user's units, with whole blocks, so that traits can be combined."""

from dataclasses import dataclass, replace

import numpy as np

from mixspec.model.build import Model
from mixspec.reml.solve import Outcome


@dataclass(frozen=True, eq=False)
class Estimates:
    model: Model
    outcome: Outcome  # of the traits as they were fitted
    traits: tuple[str, ...]
    matrices: dict[str, np.ndarray]  # by term, the residual last
    errors: dict[str, np.ndarray]  # see sampling_errors; NaN for given components
    uninformed: set[tuple[str, int, int]]
    fixed: np.ndarray  # columns × traits
    fixed_covariance: np.ndarray
    effects: dict[str, np.ndarray]
    pev: dict[str, np.ndarray]
    y: np.ndarray
    residuals: np.ndarray

    def combined(self, name: str, weights: np.ndarray, constant: float) -> "Estimates":
        """For the one trait constant + q't of complete traits t: q'Gq, q'â, q'Cq and so on."""

        def linear(values: np.ndarray) -> np.ndarray:
            return np.asarray(values @ weights[:, None])

        def quadratic(blocks: np.ndarray) -> np.ndarray:
            flat = blocks.reshape(*blocks.shape[:-2], len(weights) ** 2)
            return np.asarray(flat @ np.outer(weights, weights).ravel())[..., None, None]

        return replace(
            self,
            traits=(name,),
            matrices={term: np.maximum(quadratic(m), 0) for term, m in self.matrices.items()},
            errors={term: quadratic(e) for term, e in self.errors.items()},
            uninformed=set(),
            fixed=linear(self.fixed) + constant * _constant(self.model)[:, :1],
            fixed_covariance=quadratic(self.fixed_covariance),
            effects={term: linear(u) for term, u in self.effects.items()},
            pev={term: quadratic(c) for term, c in self.pev.items()},
            y=linear(self.y) + constant,
            residuals=linear(self.residuals),
        )


def _constant(model: Model) -> np.ndarray:
    """For each trait, the fixed effects that add 1 to every record."""
    ones = np.ones(len(model.y))
    return np.column_stack([fit.coefficients(ones) for fit in model.design.least_squares]).round(9)


def label_outcome(model: Model, outcome: Outcome) -> Estimates:
    solution, names = outcome.solution, model.term_names
    fixed, covariance = model.offset + solution.fixed, solution.fixed_covariance
    centre = model.frame.fixed.centre
    if centre.any():
        # Undo the centring of covariates: b ← b - c·s, with s = Σ centre·slope and Xc = 1.
        c, with_s = _constant(model), solution.contrast_covariance
        fixed = fixed - c * (centre @ fixed)
        cross = with_s * c[:, None, :]
        of_s = np.tensordot(centre, with_s, 1)
        covariance = covariance - cross - cross.mT + c[:, :, None] * c[:, None, :] * of_s
    errors = outcome.errors or [np.full((1, *matrix.shape), np.nan) for matrix in outcome.matrices]
    return Estimates(
        model,
        outcome,
        model.traits,
        dict(zip(names, outcome.matrices, strict=True)),
        dict(zip(names, errors, strict=True)),
        {(names[k], min(i, j), max(i, j)) for k, i, j in outcome.uninformed},
        fixed,
        covariance,
        dict(zip(names, solution.effects, strict=False)),
        dict(zip(names, solution.pev, strict=False)),
        model.y,
        solution.residuals,
    )
