"""The sampling errors of a validation, under the model and on the actual records and pedigree.

The revision d of the EBVs by the later records is independent of the earlier EBVs, and has the
covariance PEV(earlier) - PEV(whole) (Legarra and Reverter 2018). Given the earlier EBVs, the bias
and the dispersion are linear in d, so each one's variance takes two solves. Correlations are not
linear. Their errors come from data sets that are drawn from the model and solved in the same way.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from mixspec.inference.curves import main_loadings, plan_curve
from mixspec.inference.estimates import Estimates
from mixspec.linalg.backends import Backend
from mixspec.model.build import Model
from mixspec.model.design import Design
from mixspec.model.fixed import incidence
from mixspec.reml.reduced.quantities import Quantity
from mixspec.reml.reduced.solutions import Effects
from mixspec.reml.repeated import FactorPredictor, IterativePredictor, Predictor, draw_records
from mixspec.runtime.progress import tracked

_AT_ONCE = 4_000_000  # numbers in the data sets that are solved together
# The most numbers in all data sets, and the most data sets.
_AFFORDABLE_WITH_FACTOR = (4_000_000, 200)
_AFFORDABLE_BY_ITERATION = (1_000_000, 40)
_FEWEST_DATA_SETS = 12
_TERM = "animal"


@dataclass(frozen=True, eq=False)
class Split:
    base: np.ndarray  # the animals with earlier records
    focal: np.ndarray  # those with later records alone

    def on_base(self, ebvs: np.ndarray) -> np.ndarray:
        """The focal animals' rows, less the mean of the base."""
        return np.asarray(ebvs[self.focal] - ebvs[self.base].mean(axis=0))

    def spread(self, contrasts: np.ndarray, animals: int) -> np.ndarray:
        """The transpose of `on_base`: contrasts of its rows, as coefficients on all animals."""
        coefficients = np.zeros((animals, contrasts.shape[1]))
        coefficients[self.focal] = contrasts
        coefficients[self.base] -= contrasts.sum(axis=0) / len(self.base)
        return coefficients


@dataclass(frozen=True, eq=False)
class Sampling:
    errors: np.ndarray  # traits × contrasts: the standard deviation of each contrast of d
    earlier: np.ndarray  # simulated EBVs, as focal animals × traits × data sets
    whole: np.ndarray
    adjusted: np.ndarray  # simulated adjusted records, as focal animals × data sets


class Revision:
    """BLUP without the later records, and with all. Arrays of EBVs have the focal animals as rows.

    `combination`, of validated traits × fitted traits, makes the former from the latter.
    """

    def __init__(
        self,
        earlier: Estimates,
        whole: Estimates,
        combination: np.ndarray,
        split: Split,
        backend: Backend,
    ) -> None:
        self.earlier = earlier
        self.whole = whole
        self.combination = combination
        self._split = split
        self._backend = backend
        self._term = list(whole.model.blocks).index(_TERM)
        self._loadings = combination @ main_loadings(whole, plan_curve(whole.model.frame))

    def ebvs(self, fit: Estimates) -> np.ndarray:
        """Animals × validated traits."""
        return self._split.on_base(fit.effects[_TERM] @ self._loadings.T)

    def sample(
        self, contrasts: list[np.ndarray], data_sets: Callable[[], Iterable[np.ndarray]]
    ) -> Sampling:
        """For each trait's contrasts of focal animals × columns, and for batches of data sets."""
        earlier_variances, earlier, _ = self._sample(self.earlier, contrasts, data_sets())
        whole_variances, whole, adjusted = self._sample(self.whole, contrasts, data_sets())
        change = earlier_variances - whole_variances
        errors = np.sqrt(np.where(change > 0, change, np.nan))
        return Sampling(errors, earlier, whole, np.hstack(adjusted))

    def _sample(
        self, fit: Estimates, contrasts: list[np.ndarray], data_sets: Iterable[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """All that needs one fit's equations, so that only one factor is in memory at a time."""
        design = fit.model.design
        predictor: Predictor
        if fit.outcome.details["engine"] == "exact":
            predictor = FactorPredictor(design, fit.outcome.roots, self._backend)
        else:
            predictor = IterativePredictor(design, fit.outcome.roots)
        variances = []
        for loadings, columns in zip(self._loadings, contrasts, strict=True):
            by_animal = self._split.spread(columns, len(fit.effects[_TERM]))
            random = by_animal[:, None, :] * loadings[:, None]
            fixed = self._on_groups(fit.model, random)
            on_levels = fit.model.frame.random[_TERM].stand_ins.padded(by_animal)
            quantities = [
                Quantity(slice(None), weights, loadings, fixed[..., k])
                for k, weights in enumerate(on_levels.T)
            ]
            variances.append(predictor.error_variances(self._term, quantities))
        rows = np.searchsorted(self.whole.model.frame.rows, fit.model.frame.rows)
        ebvs = []
        adjusted = []
        for y in data_sets:
            effects = predictor.predict(y[rows])
            with_groups = self._with_groups(fit.model, effects)
            ebvs.append(self._split.on_base(self._loadings @ with_groups[self._term]))
            if fit is self.whole:
                adjusted.append(self._adjusted(y - _fitted(design, effects), with_groups))
        return np.array(variances), np.concatenate(ebvs, axis=2), adjusted

    def _group_columns(self, model: Model) -> Iterator[tuple[int, np.ndarray, int]]:
        """Each genetic effect, with the fixed columns and the trait of its parent groups."""
        frame = model.frame
        for k, (trait, path) in enumerate(model.design.terms[self._term].effects):
            if (_TERM, path) in frame.groups:
                yield k, frame.fixed.columns_of([frame.groups[_TERM, path]]), trait

    def _on_groups(self, model: Model, random: np.ndarray) -> np.ndarray:
        """An EBV is Qĝ + â, so coefficients m on the animals put Q'm on the fixed effects."""
        pedigree = model.frame.pedigree
        fixed = np.zeros((*model.design.kept.shape, random.shape[2]))
        for effect, columns, trait in self._group_columns(model):
            assert pedigree and pedigree.groups
            shares = pedigree.groups.shares(pedigree.additive, sp.csr_array(random[:, effect].T))
            fixed[columns, trait] = shares.toarray().T
        return fixed

    def data_sets(self, seed: int) -> Iterator[np.ndarray]:
        """Batches of records × fitted traits × data sets. There are fewer of larger ones.

        The true values of parent groups are their estimates from all records.
        """
        whole = self.whole
        design = whole.model.design
        groups = np.zeros(whole.fixed.shape)
        for _, columns, trait in self._group_columns(whole.model):
            groups[columns, trait] = whole.fixed[columns, trait]
        means = (design.x @ groups)[:, :, None]
        size = design.y.size + sum(effects.size for effects in whole.effects.values())
        has_factor = whole.outcome.details["engine"] == "exact"
        numbers, most = _AFFORDABLE_WITH_FACTOR if has_factor else _AFFORDABLE_BY_ITERATION
        count = int(np.clip(numbers // size, _FEWEST_DATA_SETS, most))
        batch = max(2, _AT_ONCE // size)
        rng = np.random.default_rng(seed)
        starts = range(0, count, batch)
        for first in tracked(starts, "Simulated data sets", len(starts)):
            yield means + draw_records(design, whole.outcome.roots, min(batch, count - first), rng)

    def _with_groups(self, model: Model, effects: Effects) -> list[np.ndarray]:
        pedigree = model.frame.pedigree
        terms = zip(model.frame.random.values(), effects.random, strict=True)
        random = [values[len(term.stand_ins) :] for term, values in terms]
        genetic = random[self._term].copy()
        random[self._term] = genetic
        for effect, columns, trait in self._group_columns(model):
            assert pedigree and pedigree.groups
            groups = effects.fixed[columns, trait]
            genetic[:, effect] += pedigree.groups.times(pedigree.additive, groups)
        return random

    def adjusted_records(self) -> np.ndarray:
        """Each animal's mean record of the first trait, less the fixed and shared effects."""
        random = [effects[:, :, None] for effects in self.whole.effects.values()]
        return self._adjusted(self.whole.residuals[:, :, None], random)[:, 0]

    def _adjusted(self, residuals: np.ndarray, random: list[np.ndarray]) -> np.ndarray:
        model = self.whole.model
        animals = model.frame.random[_TERM]
        ids = animals.paths[0].term.variables
        records = residuals.copy()
        terms = zip(model.frame.random.values(), model.design.terms, random, strict=True)
        for labels, term, values in terms:
            of_animal = [labels.paths[e.incidence].term.variables == ids for e in term.effects]
            animal_effects = values * np.array(of_animal)[:, None]
            term.operator.add_to_records(labels.stand_ins.padded(animal_effects), records)
        members = incidence(animals.codes[0], len(animals.levels)).T.tocsr()[self._split.focal]
        return np.asarray(members @ records[:, 0] / members.sum(axis=1)[:, None])


def _fitted(design: Design, effects: Effects) -> np.ndarray:
    flat = effects.fixed.reshape(len(effects.fixed), int(np.prod(effects.fixed.shape[1:])))
    fitted = (design.x @ flat).reshape(*design.y.shape, -1)
    for term, values in zip(design.terms, effects.random, strict=True):
        term.operator.add_to_records(values, fitted)
    return np.asarray(fitted)
