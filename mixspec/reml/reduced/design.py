"""The structure of the reduced equations, which no covariance matrix changes."""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.pattern import starts
from mixspec.model.design import Design, Term
from mixspec.reml.reduced.passes import Layout, Path, reach
from mixspec.reml.reduced.units import DividedTerm, divide, record_units
from mixspec.runtime.threads import in_parallel

Pair = tuple[int, int]  # the number of a covariate, and a trait


class ReducedDesign:
    """Its equations are the shared levels of each term in turn, and then the fixed columns.

    Arrays on the records are *sorted*: in the order of the units, and scaled by √weight, so that
    each residual matrix is that of its block.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        unit = record_units(design)
        self.order = np.argsort(unit, kind="stable")
        self.units = int(unit.max()) + 1
        self.most_records = int(np.bincount(unit).max())  # of a unit
        self._root_weight = np.sqrt(design.weight[self.order])
        self.terms = in_parallel(lambda term: divide(term, unit), design.terms)
        self._shapes = [(term.levels, term.effects) for term in self.terms] + [design.kept.shape]
        first = starts(np.array([levels * width for levels, width in self._shapes])).tolist()
        # The equations of each group: the terms, and then the fixed columns
        self.rows = [slice(*pair) for pair in itertools.pairwise(first)]
        self.size: int = first[-1]

        covariates, pairs = _covariates_and_traits(design)
        self.covariates = self.sorted(covariates)
        # The distinct pairs of a covariate and a trait, by which any effect reaches the records
        self.trends = sorted({(0, trait) for trait in range(design.traits)}.union(*pairs))
        unit_effects, self.embeddings = _unit_effects(self.terms, pairs)
        self.layout = Layout(
            unit_start=starts(np.bincount(unit)).astype(np.int64),
            block=design.patterns[0][self.order].astype(np.int32),
            to_records=reach(len(unit), list(self._paths_to_records()), design.traits),
            to_units=reach(self.units, list(self._paths_to_units()), design.traits),
            covariates=self.covariates.take([covariate for covariate, _ in unit_effects], axis=1),
            trait_of=np.array([trait for _, trait in unit_effects], np.int32),
        )
        self._layouts = {np.dtype(float): self.layout}

    @property
    def unit_effects(self) -> int:
        return len(self.layout.trait_of)

    def layout_in(self, dtype: np.dtype) -> Layout:
        if dtype not in self._layouts:
            self._layouts[dtype] = self.layout.in_precision(dtype)
        return self._layouts[dtype]

    @cached_property
    def residual_class(self) -> np.ndarray:
        return self.design.residual_class[self.order].astype(int)

    def split(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of levels × effects × columns for each term, and then for the fixed columns."""
        pieces = zip(self.rows, self._shapes, strict=True)
        return [vector[rows].reshape(*shape, vector.shape[1]) for rows, shape in pieces]

    def sorted(self, values: np.ndarray) -> np.ndarray:
        """From values in the design's order and units, such as y."""
        return np.ascontiguousarray((values[self.order].T * self._root_weight).T)

    def unsorted(self, weighed: np.ndarray) -> np.ndarray:
        """Back to the design's order and units, for values times a precision, such as Py."""
        values = np.empty(weighed.shape, weighed.dtype)
        values[self.order] = (weighed.T * self._root_weight.astype(weighed.dtype)).T
        return values

    def _sorted_rows(self, matrix: sp.csr_array) -> sp.csr_array:
        rows = matrix[self.order]
        rows.data = rows.data * np.repeat(self._root_weight, np.diff(rows.indptr))
        return rows

    def _level_equations(self, group: int) -> np.ndarray:
        levels, width = self._shapes[group]
        return np.asarray(self.rows[group].start + width * np.arange(levels))

    def _paths_to_records(self) -> Iterator[Path]:
        for k, divided in enumerate(self.terms):
            for run in divided.term.operator.runs:
                if not divided.is_own[run.incidence]:
                    matrix = self._sorted_rows(divided.on_shared(run.incidence))
                    equations = self._level_equations(k) + run.first_effect
                    yield Path(matrix, equations, run.first_trait, run.length)
        fixed = self._sorted_rows(self.design.x)
        yield Path(fixed, self._level_equations(len(self.terms)), 0, self.design.traits)

    def _paths_to_units(self) -> Iterator[Path]:
        for k, divided in enumerate(self.terms):
            for run in divided.term.operator.runs:
                if divided.is_own[run.incidence]:
                    equations = self._level_equations(k) + run.first_effect
                    target = int(self.embeddings[k][:, run.first_effect].argmax())
                    yield Path(divided.folding.member_parents, equations, target, run.length)


def _covariates_and_traits(design: Design) -> tuple[np.ndarray, list[list[Pair]]]:
    """The distinct covariates as columns, of which the first is 1, and each term's effects."""
    distinct = [np.ones(len(design.y))]
    pairs = []
    for term in design.terms:
        numbers = [
            _number_among(distinct, _covariate(term, k)) for k in range(len(term.incidences))
        ]
        pairs.append([(numbers[effect.incidence], effect.trait) for effect in term.effects])
    return np.column_stack(distinct), pairs


def _unit_effects(
    terms: list[DividedTerm], pairs: list[list[Pair]]
) -> tuple[list[Pair], list[np.ndarray]]:
    """A unit has one effect for each pair that its own levels have, in whichever terms.

    Also returns, for each term, a matrix of those effects × the term's.
    """
    own_pairs = [
        {k: of_term[k] for k in np.flatnonzero(divided.effect_is_own)}
        for divided, of_term in zip(terms, pairs, strict=True)
    ]
    effects = sorted({pair for own in own_pairs for pair in own.values()})
    embeddings = [np.zeros((len(effects), divided.effects)) for divided in terms]
    for embedding, own in zip(embeddings, own_pairs, strict=True):
        for k, pair in own.items():
            embedding[effects.index(pair), k] = 1
    return effects, embeddings


def _covariate(term: Term, incidence: int) -> np.ndarray:
    codes, covariates = term.by_record(incidence)
    return np.ones(len(codes)) if covariates is None else covariates


def _number_among(distinct: list[np.ndarray], values: np.ndarray) -> int:
    """They join the list if they are new."""
    for number, earlier in enumerate(distinct):
        if np.array_equal(earlier, values):
            return number
    distinct.append(values)
    return len(distinct) - 1
