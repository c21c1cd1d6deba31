"""The variances of one record, as sums of estimated elements, with their sampling errors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mixspec.covariances.given import Given
from mixspec.inference.estimates import Estimates
from mixspec.inference.repeatability import Source, lasting_effects, surrounding_effects
from mixspec.model.effects import Path, RandomEffects
from mixspec.model.formula import Variable
from mixspec.model.specification import RESIDUAL

_AT_LIMIT = 1e-5  # a correlation this near ±1, on a boundary, has no standard error
_USUAL_DIAGONAL = 0.8, 2.05  # the mean 1 + F, from a genomic matrix to inbred lines
Part = tuple[str, str]  # a block, and the role of some of its effects


class Sum(NamedTuple):
    value: float
    errors: np.ndarray
    is_zero: bool  # on the boundary, where no standard error applies
    uninformed: bool = False


def total(sums: Iterable[Sum], scale: float = 1.0) -> Sum:
    values, errors, zeros, uninformed = zip(*sums, strict=True)
    return Sum(scale * sum(values), scale * np.sum(errors, axis=0), all(zeros), any(uninformed))


def _standard_error(errors: np.ndarray, held: bool) -> float:
    """There is none either for a value made wholly of elements that the user holds."""
    return np.nan if held or not errors.any() else float(np.linalg.norm(errors))


def ratio(top: Sum, bottom: Sum, rest_is_zero: bool) -> tuple[float, float]:
    """By the delta method. A share over 1, which a sire model can give, is 1."""
    if bottom.value <= 0 or top.uninformed:
        return np.nan, np.nan
    share = top.value / bottom.value
    held = top.is_zero or rest_is_zero or share > 1
    return min(max(share, 0), 1), _standard_error(
        (top.errors - share * bottom.errors) / bottom.value, held
    )


def correlation(one: Sum, other: Sum, shared: Sum, on_boundary: bool) -> tuple[float, float]:
    a, b = one.value, other.value
    if (
        a * b <= 0
        or one.is_zero
        or other.is_zero
        or any(s.uninformed for s in (one, other, shared))
    ):
        return np.nan, np.nan
    value = float(np.clip(shared.value / np.sqrt(a) / np.sqrt(b), -1, 1))
    errors = shared.errors / np.sqrt(a) / np.sqrt(b) - value / 2 * (
        one.errors / a + other.errors / b
    )
    return value, _standard_error(errors, on_boundary and 1 - abs(value) < _AT_LIMIT)


def weighted(estimates: Estimates, block: str, weights: np.ndarray) -> Sum:
    """Σ weights · matrix."""
    used = weights != 0
    return Sum(
        float(np.vdot(weights, estimates.matrices[block])),
        estimates.errors[block][:, used] @ weights[used],
        bool(estimates.zeros[block][used.any(axis=1)].all()),
        bool(estimates.uninformed[block][used].any()),
    )


def matrix_scale(term: RandomEffects) -> float:
    """What a record gets of the term's variance. It is 1, unless a given matrix is on another scale
    than relationships, as kinships and raw products of genotypes are. It is then the mean diagonal.
    """
    if not isinstance(term.relationship, Given):
        return 1.0
    mean = float(term.relationship.diagonal[term.recorded].mean())
    return 1.0 if _USUAL_DIAGONAL[0] <= mean <= _USUAL_DIAGONAL[1] else mean


def scale_notes(estimates: Estimates) -> list[str]:
    scales = {name: matrix_scale(term) for name, term in estimates.model.frame.random.items()}
    return [
        f"The given matrix of {name} has a mean diagonal of {scale:.4g}, so ratios count its "
        "variance that many times."
        for name, scale in scales.items()
        if scale != 1
    ]


def repeatability_notes(estimates: Estimates) -> list[str]:
    """What is in the numerator, where a term outside it also makes an animal's records alike."""
    record = Record(estimates)
    notes = []
    for trait in range(len(estimates.traits)):
        lasting = record.lasting(trait)
        if outside := surrounding_effects(record.sources(trait), lasting):
            notes.append(
                f"Repeatability counts {_terms(lasting)}. It leaves out {_terms(outside)}, though "
                "no animal changes level there. For the correlation between an animal's records, "
                "add the ratio of each term left out."
            )
    return list(dict.fromkeys(notes))


def _terms(parts: list[Part]) -> str:
    return "+".join(dict.fromkeys(name for name, _ in parts))


def role_of(path: Path | None) -> str:
    return path.role if path else ""


@dataclass(frozen=True, eq=False)
class Record:
    """A record of weight 1 in one residual class or, with several values of a covariate, the sum
    of one such record for each."""

    estimates: Estimates
    residual: str = RESIDUAL
    covariates: Mapping[Variable, np.ndarray] = field(default_factory=dict)

    def loadings(self, block: str, trait: int, role: str) -> np.ndarray:
        """Values × effects: how each effect in this role enters a record of the trait."""
        effects = self.estimates.blocks[block].effects
        loadings = np.zeros((max(map(len, self.covariates.values()), default=1), len(effects)))
        for k, (own, path) in enumerate(effects):
            if (own, role_of(path)) == (trait, role):
                curve = path and path.polynomial
                loadings[:, k] = curve.at(self.covariates[curve.covariate]) if curve else 1
        return loadings

    def parts(self, trait: int) -> list[Part]:
        blocks = self.estimates.blocks
        names = [*(name for name, block in blocks.items() if block.term != RESIDUAL), self.residual]
        return list(
            dict.fromkeys(
                (n, role_of(path)) for n in names for own, path in blocks[n].effects if own == trait
            )
        )

    def covariance(self, one: Part, other: Part, a: int, b: int) -> Sum:
        """A calf's and its dam's genes are related by a half (Willham 1972)."""
        left, right = (
            self.loadings(one[0], a, one[1]).sum(axis=0),
            self.loadings(other[0], b, other[1]).sum(axis=0),
        )
        relationship = 1.0 if one == other else 0.5
        if term := self.estimates.model.frame.random.get(one[0]):
            relationship *= matrix_scale(term)
        return weighted(self.estimates, one[0], np.outer(left, right) * relationship)

    def phenotypic(self, a: int, b: int, without: str = "") -> Sum:
        pairs = ((p, q) for p in self.parts(a) for q in self.parts(b) if p[0] == q[0] != without)
        found = total(self.covariance(p, q, a, b) for p, q in pairs)
        return found._replace(uninformed=found.uninformed and a != b)  # a variance's sum is known

    def additive(self, trait: int) -> tuple[list[Part], float]:
        """The parts that hold the additive variance, and its multiple of theirs."""
        random = self.estimates.model.frame.random
        for name, multiple in ("animal", 1.0), ("sire", 4.0):
            if (name, "") in self.parts(trait) and random[name].kind == name:
                return [(name, "")], multiple
        return [], 1.0

    def variance(self, parts: list[Part], trait: int, multiple: float = 1.0) -> Sum:
        """Of the sum of these parts."""
        pairs = ((p, q) for p in parts for q in parts if p[0] == q[0])
        return total((self.covariance(p, q, trait, trait) for p, q in pairs), multiple)

    def sources(self, trait: int) -> dict[Part, Source]:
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
        rest = [part for part in self.parts(trait) if part not in parts and part[0] != without]
        rest_is_zero = not rest or self.variance(rest, trait).is_zero
        return ratio(
            self.variance(parts, trait, multiple),
            self.phenotypic(trait, trait, without),
            rest_is_zero,
        )

    def ratios(self) -> list[tuple[str, str, int, str | None, float, float]]:
        """Parameter, term, trait, effect, estimate and standard error."""
        traits = range(len(self.estimates.traits))
        rows: list[tuple[str, str, int, str | None, float, float]] = []
        for trait in traits:
            parts, multiple = self.additive(trait)
            rows += [
                ("heritability", name, trait, None, *self.share(parts, trait, multiple))
                for name, _ in parts
            ]
        for trait in traits:
            if lasting := self.lasting(trait):
                terms = _terms(lasting)
                rows.append(("repeatability", terms, trait, None, *self.share(lasting, trait)))
        for part in dict.fromkeys(part for trait in traits for part in self.parts(trait)):
            term = self.estimates.blocks[part[0]].term
            rows += [
                ("ratio", term, t, part[1] or None, *self.share([part], t))
                for t in traits
                if part in self.parts(t)
            ]
        return rows


def residual_blocks(estimates: Estimates) -> list[str]:
    return [name for name, block in estimates.blocks.items() if block.term == RESIDUAL]


def has_curves(estimates: Estimates) -> bool:
    return any(
        path.polynomial for own in estimates.model.frame.random.values() for path in own.paths
    )
