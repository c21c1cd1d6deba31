"""Restrictions on the covariance matrices, and where their estimation starts."""

import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixspec.errors import InputError, examples
from mixspec.model.build import Model
from mixspec.model.moments import Element
from mixspec.model.specification import RESIDUAL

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
    loose: Sequence[
        Element
    ] = ()  # known only in a sum with another, so moved only as far as needed

    def zero_rows(self, k: int) -> list[int]:
        return [i for (m, i, j), value in self.held.items() if (m, i, value) == (k, j, 0)]

    def holds_all(self, k: int, size: int) -> bool:
        return sum(element[0] == k for element in self.held) == size * (size + 1) // 2

    def most_rank(self, k: int, size: int) -> int:
        """Below this, an estimate lies on the boundary."""
        return 0 if self.holds_all(k, size) else self.ranks.get(k, size - len(self.zero_rows(k)))


def make_structure(
    model: Model, rules: Sequence[str], held: Sequence[np.ndarray], start: Sequence[np.ndarray]
) -> Structure:
    """`rules` are TERM=diagonal or TERM=rank N. The `held` matrices are NaN where free."""
    blocks = list(model.blocks.values())
    values = [m.copy() for m in held] or [np.full((len(b.effects),) * 2, np.nan) for b in blocks]
    ranks = {}
    for rule in rules:
        if not (found := _RULE.fullmatch(rule)):
            raise InputError(f"--structure takes TERM=diagonal or TERM=rank2, not {rule!r}.")
        chosen = [
            k for k, block in enumerate(blocks) if block.term.casefold() == found[1].casefold()
        ]
        if not chosen:
            raise InputError(
                f"--structure names {found[1]!r}, but the terms are "
                f"{examples(dict.fromkeys(b.term for b in blocks), 10)}."
            )
        for k in chosen:
            if found[2]:
                _hold_at_zero(values[k], ~np.eye(len(values[k]), dtype=bool), blocks[k].term)
            elif int(found[3]) < len(values[k]):
                ranks[k] = int(found[3])
    for k, (block, matrix) in enumerate(zip(blocks, values, strict=True)):
        zero = np.diag(matrix) == 0
        _hold_at_zero(matrix, zero[:, None] | zero, block.term)
        if block.term == RESIDUAL and (zero.any() or k in ranks):
            raise InputError("The residual matrix needs full rank. Restrict another term.")
        if (np.diag(matrix) < 0).any() or not np.isnan(matrix).any():
            check_semidefinite(np.nan_to_num(matrix), f"The held {block.term} matrix")
        if k in ranks and not np.isnan(matrix).all():
            raise InputError(
                f"{block.term} cannot have both a reduced rank and held elements. Choose one."
            )
    elements = {
        (k, i, j): float(matrix[i, j])
        for k, matrix in enumerate(values)
        for j, i in itertools.combinations_with_replacement(range(len(matrix)), 2)
        if not np.isnan(matrix[i, j])
    }
    return Structure(elements, ranks, start)


def _hold_at_zero(matrix: np.ndarray, places: np.ndarray, term: str) -> None:
    if np.nan_to_num(matrix[places]).any():
        raise InputError(
            f"--hold gives {term} a covariance that its diagonal structure or a zero variance "
            "rules out."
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
