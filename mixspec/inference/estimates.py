"""A fit's numbers in the user's units, with whole blocks, so that traits can be combined."""

from collections.abc import Iterable, Sequence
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

    def combined(self, name: str, weights: np.ndarray, constant: float) -> Estimates:
        """For the one trait constant + q't of complete traits t: q'Gq, q'â, q'Cq and so on."""

        def mixing(values: np.ndarray) -> np.ndarray:
            """Effects run over paths, and within a path over the traits."""
            return np.kron(np.eye(values.shape[-1] // len(weights)), weights[None])

        def linear(values: np.ndarray) -> np.ndarray:
            return np.asarray(values @ mixing(values).T)

        def quadratic(blocks: np.ndarray) -> np.ndarray:
            return sandwich(mixing(blocks), blocks)

        trait_count = len(weights)
        blocks = {
            term: replace(block, effects=block.effects[::trait_count])
            for term, block in self.blocks.items()
        }
        zeros = {
            term: np.asarray(is_zero.reshape(-1, trait_count).all(axis=1))
            for term, is_zero in self.zeros.items()
        }
        matrices = {term: quadratic(matrix) for term, matrix in self.matrices.items()}
        for matrix in matrices.values():
            np.fill_diagonal(matrix, np.diag(matrix).clip(0))
        nowhere = _masks(matrices, ())
        return replace(
            self,
            traits=(name,),
            blocks=blocks,
            matrices=matrices,
            errors={term: quadratic(errors) for term, errors in self.errors.items()},
            uninformed=nowhere,
            held=nowhere,
            zeros=zeros,
            fixed=linear(self.fixed) + constant * _constant(self.model)[:, :1],
            fixed_covariance=quadratic(self.fixed_covariance),
            effects={term: linear(effects) for term, effects in self.effects.items()},
            pev={term: quadratic(pev) for term, pev in self.pev.items()},
            y=linear(self.y) + constant,
            residuals=linear(self.residuals),
        )


def _constant(model: Model) -> np.ndarray:
    """For each trait, the fixed effects that add 1 to every record."""
    ones = np.ones(len(model.y))
    return np.column_stack([fit.coefficients(ones) for fit in model.design.least_squares]).round(9)


def label_outcome(model: Model, outcome: Outcome) -> Estimates:
    """An engine's arrays, by the names of the model's terms."""
    solution = outcome.solution
    names = list(model.blocks)
    fixed, fixed_covariance = _uncentred_fixed(model, outcome)
    matrices = dict(zip(names, outcome.matrices, strict=True))
    errors = outcome.errors
    if not errors:
        errors = [np.full((1, *matrix.shape), np.nan) for matrix in outcome.matrices]
    zeros = outcome.zeros
    if not zeros:
        zeros = [np.diag(matrix) == 0 for matrix in outcome.matrices]
    effects = _without_stand_ins(model, solution.effects)
    for name, values in effects.items():
        values[:, np.diag(matrices[name]) == 0] = 0
        if (name, 0) in model.frame.groups:
            values += _from_groups(model, name, fixed)
    return Estimates(
        model=model,
        outcome=outcome,
        traits=model.traits,
        blocks=model.blocks,
        matrices=matrices,
        errors=dict(zip(names, errors, strict=True)),
        uninformed=_masks(matrices, outcome.uninformed),
        held=_masks(matrices, outcome.structure.held),
        zeros=dict(zip(names, zeros, strict=True)),
        fixed=fixed,
        fixed_covariance=fixed_covariance,
        effects=effects,
        pev=_without_stand_ins(model, solution.pev),
        y=model.y,
        residuals=solution.residuals,
    )


def _uncentred_fixed(model: Model, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The fixed effects b and their covariances, for the covariates as they were given.

    The centring is undone by b ← b - c·s, with s = Σ centre·slope and Xc = 1.
    """
    solution = outcome.solution
    fixed = model.offset + solution.fixed
    centre = model.frame.fixed.centre
    if not centre.any():
        return fixed, solution.fixed_covariance
    c = _constant(model)
    covariance_with_s = solution.contrast_covariance
    variance_of_s = np.tensordot(centre, covariance_with_s, 1)
    cross = covariance_with_s * c[:, None, :]
    square = c[:, :, None] * c[:, None, :] * variance_of_s
    return fixed - c * (centre @ fixed), solution.fixed_covariance - cross - cross.mT + square


def _masks(
    matrices: dict[str, np.ndarray], elements: Iterable[tuple[int, int, int]]
) -> dict[str, np.ndarray]:
    """Symmetric masks of the elements, each given by its matrix's number, row and column."""
    masks = [np.zeros(matrix.shape, bool) for matrix in matrices.values()]
    for number, row, column in elements:
        masks[number][[row, column], [column, row]] = True
    return dict(zip(matrices, masks, strict=True))


def _without_stand_ins(model: Model, by_term: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """By term, the rows of its own levels. Those for unknown parents come before them."""
    terms = zip(model.frame.random.items(), by_term, strict=False)
    return {name: values[len(effects.stand_ins) :] for (name, effects), values in terms}


def _from_groups(model: Model, term: str, fixed: np.ndarray) -> np.ndarray:
    """Q·ĝ, as animals × effects, for the groups' shares Q and their solutions ĝ."""
    frame = model.frame
    assert frame.pedigree and frame.pedigree.groups
    effects = model.design.terms[list(model.blocks).index(term)].effects
    solutions = []
    for trait, path in effects:
        columns = frame.fixed.columns_of([frame.groups[term, path]])
        solutions.append(fixed[columns, trait])
    return frame.pedigree.groups.times(frame.pedigree.additive, np.column_stack(solutions))
