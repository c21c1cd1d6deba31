"""The variances of one record, as sums of estimated elements, with their sampling errors."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mixspec.covariances.given import Given
from mixspec.inference.estimates import Estimates
from mixspec.inference.repeatability import Source, lasting_effects
from mixspec.model.effects import Path, Polynomial, RandomEffects
from mixspec.model.formula import Variable
from mixspec.model.specification import RESIDUAL

_AT_LIMIT = 1e-5  # a correlation this near ±1, on a boundary, has no standard error
_USUAL_DIAGONAL = 0.8, 2.05  # the mean 1 + F, from a genomic matrix to inbred lines
Part = tuple[str, str]  # a block, and the role of some of its effects


class Sum(NamedTuple):
    """A linear function of the estimated elements. The norm of `errors` is its standard error."""

    value: float
    errors: np.ndarray
    is_zero: bool  # on the boundary, where no standard error applies
    uninformed: bool = False  # whether the records say nothing of one of its elements


class Ratio(NamedTuple):
    """A share of the phenotypic variance."""

    parameter: str  # heritability, repeatability or ratio
    term: str
    trait: int
    effect: str | None
    estimate: float
    se: float


def total(sums: Iterable[Sum], scale: float = 1.0) -> Sum:
    values, errors, zeros, uninformed = zip(*sums, strict=True)
    return Sum(scale * sum(values), scale * np.sum(errors, axis=0), all(zeros), any(uninformed))


def _standard_error(errors: np.ndarray, held: bool) -> float:
    """There is none either for a value made wholly of elements that the user holds."""
    return np.nan if held or not errors.any() else float(np.linalg.norm(errors))


def ratio(top: Sum, bottom: Sum, rest_is_zero: bool) -> tuple[float, float]:
    """With its standard error, by the delta method. A share over 1, as of a sire model, is 1."""
    if bottom.value <= 0 or top.uninformed:
        return np.nan, np.nan
    share = top.value / bottom.value
    errors = (top.errors - share * bottom.errors) / bottom.value
    held = top.is_zero or rest_is_zero or share > 1
    return min(max(share, 0), 1), _standard_error(errors, held)


def correlation(first: Sum, second: Sum, covariance: Sum, on_boundary: bool) -> tuple[float, float]:
    """r = c / √(ab) for the variances a and b, with its standard error by the delta method."""
    a = first.value
    b = second.value
    is_uninformed = first.uninformed or second.uninformed or covariance.uninformed
    if a * b <= 0 or first.is_zero or second.is_zero or is_uninformed:
        return np.nan, np.nan
    r = float(np.clip(covariance.value / np.sqrt(a) / np.sqrt(b), -1, 1))
    through_covariance = covariance.errors / np.sqrt(a) / np.sqrt(b)
    through_variances = r / 2 * (first.errors / a + second.errors / b)
    held = on_boundary and 1 - abs(r) < _AT_LIMIT
    return r, _standard_error(through_covariance - through_variances, held)


def weighted(estimates: Estimates, block: str, weights: np.ndarray) -> Sum:
    """Σ weights · matrix."""
    used = weights != 0
    return Sum(
        value=float(np.vdot(weights, estimates.matrices[block])),
        errors=estimates.errors[block][:, used] @ weights[used],
        is_zero=bool(estimates.zeros[block][used.any(axis=1)].all()),
        uninformed=bool(estimates.uninformed[block][used].any()),
    )


def matrix_scale(term: RandomEffects) -> float:
    """What a record gets of the term's variance.

    It is 1, unless a given matrix is on another scale than relationships, as kinships and raw
    products of genotypes are. It is then the mean diagonal.
    """
    if not isinstance(term.relationship, Given):
        return 1.0
    mean = float(term.relationship.diagonal[term.recorded].mean())
    return 1.0 if _USUAL_DIAGONAL[0] <= mean <= _USUAL_DIAGONAL[1] else mean


def joined_terms(parts: list[Part]) -> str:
    """As in animal+pe."""
    return "+".join(dict.fromkeys(name for name, _ in parts))


def pairs_within_blocks(left: list[Part], right: list[Part]) -> list[tuple[Part, Part]]:
    """The pairs that can covary, since effects of different blocks are independent."""
    pairs = itertools.product(left, right)
    return [(first, second) for first, second in pairs if first[0] == second[0]]


def role_of(path: Path | None) -> str:
    return path.role if path else ""


@dataclass(frozen=True, eq=False)
class Record:
    """A record of weight 1 in one residual class.

    With several values of a covariate, it is the sum of one such record for each. Traits are given
    by their numbers.
    """

    estimates: Estimates
    residual: str = RESIDUAL
    covariates: Mapping[Variable, np.ndarray] = field(default_factory=dict)

    def loadings(self, block: str, trait: int, role: str) -> np.ndarray:
        """Values × effects: how each effect in this role enters a record of the trait."""
        effects = self.estimates.blocks[block].effects
        value_count = max(map(len, self.covariates.values()), default=1)
        loadings = np.zeros((value_count, len(effects)))
        for column, (effect_trait, path) in enumerate(effects):
            if effect_trait != trait or role_of(path) != role:
                continue
            if path and path.polynomial:
                values = self.covariates[path.polynomial.covariate]
                loadings[:, column] = path.polynomial.at(values)
            else:
                loadings[:, column] = 1
        return loadings

    def parts(self, trait: int) -> list[Part]:
        """All that make up a record of the trait, with the residual last."""
        blocks = self.estimates.blocks
        random = [name for name, block in blocks.items() if block.term != RESIDUAL]
        parts = []
        for name in *random, self.residual:
            for effect_trait, path in blocks[name].effects:
                if effect_trait == trait:
                    parts.append((name, role_of(path)))
        return list(dict.fromkeys(parts))

    def covariance(self, first: Part, second: Part, first_trait: int, second_trait: int) -> Sum:
        """Of two parts of one block.

        A calf's and its dam's genes are related by a half (Willham 1972).
        """
        block, first_role = first
        _, second_role = second
        left = self.loadings(block, first_trait, first_role).sum(axis=0)
        right = self.loadings(block, second_trait, second_role).sum(axis=0)
        relationship = 1.0 if first == second else 0.5
        if term := self.estimates.model.frame.random.get(block):
            relationship *= matrix_scale(term)
        return weighted(self.estimates, block, np.outer(left, right) * relationship)

    def phenotypic(self, first_trait: int, second_trait: int, without: str = "") -> Sum:
        """The phenotypic covariance of two traits, perhaps `without` one block."""
        left = [part for part in self.parts(first_trait) if part[0] != without]
        pairs = pairs_within_blocks(left, self.parts(second_trait))
        covariance = total(self.covariance(*pair, first_trait, second_trait) for pair in pairs)
        if first_trait == second_trait:  # the records tell a variance's sum, if not its parts
            return covariance._replace(uninformed=False)
        return covariance

    def additive(self, trait: int) -> tuple[list[Part], float]:
        """The parts that hold the additive variance, and its multiple of theirs."""
        random = self.estimates.model.frame.random
        for name, multiple in ("animal", 1.0), ("sire", 4.0):
            if (name, "") in self.parts(trait) and random[name].kind == name:
                return [(name, "")], multiple
        return [], 1.0

    def variance(self, parts: list[Part], trait: int, multiple: float = 1.0) -> Sum:
        """Of the sum of these parts."""
        pairs = pairs_within_blocks(parts, parts)
        return total((self.covariance(*pair, trait, trait) for pair in pairs), multiple)

    def sources(self, trait: int) -> dict[Part, Source]:
        """The trait's random effects, with each record's level."""
        sources = {}
        for name, term in self.estimates.model.frame.random.items():
            for effect_trait, path in self.estimates.blocks[name].effects:
                if path and effect_trait == trait:
                    sources[name, path.role] = Source(path.term, term.codes[term.paths.index(path)])
        return sources

    def lasting(self, trait: int) -> list[Part]:
        """The parts that make up the repeatability, the genetic ones first."""
        sources = self.sources(trait)
        return sorted(lasting_effects(sources), key=lambda part: not sources[part].term.is_genetic)

    def share(
        self, parts: list[Part], trait: int, multiple: float = 1.0, without: str = ""
    ) -> tuple[float, float]:
        """Of these parts in the phenotypic variance, with its standard error."""
        rest = [part for part in self.parts(trait) if part not in parts and part[0] != without]
        rest_is_zero = not rest or self.variance(rest, trait).is_zero
        top = self.variance(parts, trait, multiple)
        return ratio(top, self.phenotypic(trait, trait, without), rest_is_zero)

    def ratios(self) -> list[Ratio]:
        """The heritabilities, then the repeatabilities, and then the share of each part."""
        return [*self._heritabilities(), *self._repeatabilities(), *self._shares()]

    def _heritabilities(self) -> Iterator[Ratio]:
        for trait in range(len(self.estimates.traits)):
            parts, multiple = self.additive(trait)
            for term, _ in parts:
                yield Ratio("heritability", term, trait, None, *self.share(parts, trait, multiple))

    def _repeatabilities(self) -> Iterator[Ratio]:
        for trait in range(len(self.estimates.traits)):
            if lasting := self.lasting(trait):
                terms = joined_terms(lasting)
                yield Ratio("repeatability", terms, trait, None, *self.share(lasting, trait))

    def _shares(self) -> Iterator[Ratio]:
        traits_of: dict[Part, list[int]] = {}
        for trait in range(len(self.estimates.traits)):
            for part in self.parts(trait):
                traits_of.setdefault(part, []).append(trait)
        for part, traits in traits_of.items():
            block, role = part
            term = self.estimates.blocks[block].term
            for trait in traits:
                yield Ratio("ratio", term, trait, role or None, *self.share([part], trait))


def residual_blocks(estimates: Estimates) -> list[str]:
    return [name for name, block in estimates.blocks.items() if block.term == RESIDUAL]


def polynomials(term: RandomEffects) -> list[Polynomial]:
    return [path.polynomial for path in term.paths if path.polynomial]


def has_curves(estimates: Estimates) -> bool:
    return any(polynomials(term) for term in estimates.model.frame.random.values())
