"""Restrictions on the covariance matrices, and where their estimation starts."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixspec.errors import InputError, examples
from mixspec.model.build import Block, Model
from mixspec.model.elements import to_elements
from mixspec.model.moments import Element
from mixspec.model.specification import RESIDUAL
from mixspec.naming import option

log = logging.getLogger(__name__)

_ROUNDING = 1e-4  # how negative an eigenvalue of a correlation matrix may be from printed digits
_RULE = re.compile(
    r"\s*(.+?)\s*=\s*(?:(diag(?:onal)?)|rank[\s:(]*([1-9]\d{0,3})\)?)\s*", re.IGNORECASE
)


@dataclass(frozen=True, eq=False)
class Structure:
    held: Mapping[Element, float] = field(default_factory=dict)
    ranks: Mapping[int, int] = field(default_factory=dict)  # by matrix, where it is reduced
    start: Sequence[np.ndarray] = ()  # NaN where automatic
    # These are known only in a sum with another element, and so are moved only as far as needed.
    loose: Sequence[Element] = ()

    def zero_rows(self, k: int) -> list[int]:
        """The rows of matrix k whose variance is held at zero."""
        return [
            row
            for (matrix, row, column), value in self.held.items()
            if matrix == k and row == column and value == 0
        ]

    def holds_all(self, k: int, size: int) -> bool:
        return sum(element[0] == k for element in self.held) == size * (size + 1) // 2

    def most_rank(self, k: int, size: int) -> int:
        """Below this, an estimate lies on the boundary."""
        if self.holds_all(k, size):
            return 0
        return self.ranks.get(k, size - len(self.zero_rows(k)))


def make_structure(
    model: Model, rules: Sequence[str], held: Sequence[np.ndarray], start: Sequence[np.ndarray]
) -> Structure:
    """`rules` are TERM=diagonal or TERM=rank N. The `held` matrices are NaN where free."""
    blocks = list(model.blocks.values())
    if held:
        matrices = [matrix.copy() for matrix in held]
    else:
        matrices = [np.full((len(block.effects), len(block.effects)), np.nan) for block in blocks]
    ranks = {}
    for rule in rules:
        chosen, rank = _parse_rule(rule, blocks)
        for k in chosen:
            size = len(matrices[k])
            if rank is None:
                _hold_at_zero(matrices[k], ~np.eye(size, dtype=bool), blocks[k].term)
            elif rank < size:
                ranks[k] = rank
    elements = {}
    for k, (block, matrix) in enumerate(zip(blocks, matrices, strict=True)):
        has_no_variance = np.diag(matrix) == 0
        _hold_at_zero(matrix, has_no_variance[:, None] | has_no_variance, block.term)
        _check_held(matrix, block.term, has_reduced_rank=k in ranks)
        for column, row, value in to_elements(range(len(matrix)), matrix):
            elements[k, row, column] = value  # in the lower triangle
    return Structure(elements, ranks, start)


def _parse_rule(rule: str, blocks: list[Block]) -> tuple[list[int], int | None]:
    """The blocks that it names, and its rank. A rule without a rank makes them diagonal."""
    match = _RULE.fullmatch(rule)
    if not match:
        raise InputError(f"{option('structure')} takes TERM=diagonal or TERM=rank2, not {rule!r}.")
    term, diagonal, rank = match.groups()
    chosen = [k for k, block in enumerate(blocks) if block.term.casefold() == term.casefold()]
    if not chosen:
        terms = dict.fromkeys(block.term for block in blocks)
        raise InputError(
            f"{option('structure')} names {term!r}, but the terms are {examples(terms, 10)}."
        )
    return chosen, None if diagonal else int(rank)


def _check_held(matrix: np.ndarray, term: str, has_reduced_rank: bool) -> None:
    variances = np.diag(matrix)
    if term == RESIDUAL and ((variances == 0).any() or has_reduced_rank):
        raise InputError("The residual matrix needs full rank. Restrict another term.")
    if (variances < 0).any() or not np.isnan(matrix).any():
        check_semidefinite(np.nan_to_num(matrix), f"The held {term} matrix")
    if has_reduced_rank and not np.isnan(matrix).all():
        raise InputError(f"{term} cannot have both a reduced rank and held elements. Choose one.")


def _hold_at_zero(matrix: np.ndarray, places: np.ndarray, term: str) -> None:
    if np.nan_to_num(matrix[places]).any():
        raise InputError(
            f"{option('hold')} gives {term} a covariance that its diagonal structure or a zero "
            "variance rules out."
        )
    matrix[places] = 0


def check_semidefinite(matrix: np.ndarray, name: str) -> None:
    scale = np.sqrt(np.abs(np.diag(matrix)))
    no_variance = scale == 0
    scale[no_variance] = 1
    least = np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0]
    if least < -_ROUNDING or matrix[no_variance].any():
        raise InputError(
            f"{name} has a negative variance or impossible correlations (an eigenvalue of "
            f"{least:.3g} as a correlation matrix). Correct it, or give it with more digits."
        )
    if least < -1e-10:
        log.warning("%s has an eigenvalue of %.1g, which is taken as a rounded zero.", name, least)
