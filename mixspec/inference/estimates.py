"""A fit's numbers in the user's units, with whole blocks, so that traits can be combined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mixspec.linalg.stacks import sandwich
from mixspec.model.build import Block, Model
from mixspec.reml.solve import Outcome


@dataclass(frozen=True, eq=False)
class Estimates:
    """The dictionaries are keyed as the model's blocks."""

    model: Model
    outcome: Outcome  # of the traits as they were fitted
    traits: tuple[str, ...]
    blocks: dict[str, Block]
    matrices: dict[str, np.ndarray]
    errors: dict[str, np.ndarray]  # see sampling_errors; NaN for given components
    uninformed: dict[str, np.ndarray]  # masks of elements
    held: dict[str, np.ndarray]  # likewise: those that the user set
    zeros: dict[str, np.ndarray]  # the rows whose variance is held at zero for standard errors
    fixed: np.ndarray  # columns × traits
    fixed_covariance: np.ndarray
    effects: dict[str, np.ndarray]  # with the parent groups' part
    pev: dict[str, np.ndarray]  # without it
    y: np.ndarray
    residuals: np.ndarray

    def combined(self, name: str, weights: np.ndarray, constant: float) -> "Estimates":
        """For the one trait constant + q't of complete traits t: q'Gq, q'â, q'Cq and so on."""

        def mixing(values: np.ndarray) -> np.ndarray:
            """Effects run over paths, and within a path over the traits."""
            return np.kron(np.eye(values.shape[-1] // len(weights)), weights[None])

        def linear(values: np.ndarray) -> np.ndarray:
            return np.asarray(values @ mixing(values).T)

        def quadratic(blocks: np.ndarray) -> np.ndarray:
            return sandwich(mixing(blocks), blocks)

        matrices = {term: quadratic(m) for term, m in self.matrices.items()}
        for matrix in matrices.values():
            np.fill_diagonal(matrix, np.diag(matrix).clip(0))
        nowhere = {term: np.zeros(matrix.shape, bool) for term, matrix in matrices.items()}
        return replace(
            self,
            traits=(name,),
            blocks={
                term: replace(b, effects=b.effects[:: len(weights)])
                for term, b in self.blocks.items()
            },
            matrices=matrices,
            errors={term: quadratic(e) for term, e in self.errors.items()},
            uninformed=nowhere,
            held=nowhere,
            zeros={
                term: (~zero).reshape(-1, len(weights)).sum(axis=1) == 0
                for term, zero in self.zeros.items()
            },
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
    solution, names = outcome.solution, list(model.blocks)
    fixed, covariance = model.offset + solution.fixed, solution.fixed_covariance
    centre = model.frame.fixed.centre
    if centre.any():
        # Undo the centring of covariates: b ← b - c·s, with s = Σ centre·slope and Xc = 1.
        c, with_s = _constant(model), solution.contrast_covariance
        fixed = fixed - c * (centre @ fixed)
        cross = with_s * c[:, None, :]
        of_s = np.tensordot(centre, with_s, 1)
        covariance = covariance - cross - cross.mT + c[:, :, None] * c[:, None, :] * of_s
    matrices = dict(zip(names, outcome.matrices, strict=True))
    errors = outcome.errors or [np.full((1, *matrix.shape), np.nan) for matrix in outcome.matrices]
    zeros = outcome.zeros or [np.diag(matrix) == 0 for matrix in outcome.matrices]
    uninformed, held = (
        {name: np.zeros(m.shape, bool) for name, m in matrices.items()} for _ in range(2)
    )
    for masks, elements in (uninformed, outcome.uninformed), (held, outcome.structure.held):
        for k, i, j in elements:
            masks[names[k]][[i, j], [j, i]] = True
    effects = _without_stand_ins(model, solution.effects)
    for name, values in effects.items():
        values[:, np.diag(matrices[name]) == 0] = 0
        if (name, 0) in model.frame.groups:
            values += _from_groups(model, name, fixed)
    return Estimates(
        model,
        outcome,
        model.traits,
        model.blocks,
        matrices,
        dict(zip(names, errors, strict=True)),
        uninformed,
        held,
        dict(zip(names, zeros, strict=True)),
        fixed,
        covariance,
        effects,
        _without_stand_ins(model, solution.pev),
        model.y,
        solution.residuals,
    )


def _without_stand_ins(model: Model, by_term: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """By term, the rows of its own levels. Those for unknown parents come before them."""
    terms = zip(model.frame.random.items(), by_term, strict=False)
    return {name: values[len(effects.stand_ins) :] for (name, effects), values in terms}


def _from_groups(model: Model, term: str, fixed: np.ndarray) -> np.ndarray:
    """Q·ĝ, as animals × effects."""
    frame = model.frame
    assert frame.pedigree and frame.pedigree.groups
    effects = model.design.terms[list(model.blocks).index(term)].effects
    solutions = [
        fixed[frame.fixed.columns_of([frame.groups[term, path]]), trait] for trait, path in effects
    ]
    return frame.pedigree.groups.times(frame.pedigree.additive, np.column_stack(solutions))
