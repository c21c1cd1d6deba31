"""The sampling errors of a validation, under the model and on the actual records and pedigree.

The revision d of the EBVs by the later records is independent of the earlier EBVs, and has the
covariance PEV(earlier) - PEV(whole) (Legarra and Reverter 2018). Given the earlier EBVs, the bias
and the dispersion are linear in d, so each one's variance takes two solves. Correlations are not
linear. Their errors come from data sets that are drawn from the model and solved in the same way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from mixspec.evaluation.curves import main_loadings, plan_curve
from mixspec.evaluation.estimates import Estimates
from mixspec.linalg.backends import Backend
from mixspec.model.build import Model
from mixspec.model.fixed import incidence
from mixspec.reml.columns import add_term
from mixspec.reml.repeated import (
    Effects,
    FactorPredictor,
    IterativePredictor,
    Predictor,
    draw_records,
)

_AT_ONCE = 4_000_000  # numbers in the data sets that are solved together
# By whether there is a factor: the numbers in all data sets, and the most of those.
_AFFORDABLE = {True: (20_000_000, 200), False: (1_000_000, 40)}
_FEWEST_DATA_SETS = 12
_TERM = "animal"


@dataclass(frozen=True, eq=False)
class Split:
    base: np.ndarray  # the animals with earlier records
    focal: np.ndarray  # those with later records alone

    def on_base(self, ebvs: np.ndarray) -> np.ndarray:
        """The focal animals' rows, less the mean of the base."""
        return np.asarray(ebvs[self.focal] - ebvs[self.base].mean(axis=0))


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
        self._earlier_rows = np.searchsorted(whole.model.frame.rows, earlier.model.frame.rows)

    def ebvs(self, fit: Estimates) -> np.ndarray:
        """Animals × validated traits."""
        return self._split.on_base(fit.effects[_TERM] @ self._loadings.T)

    @cached_property
    def _predictors(self) -> dict[Estimates, Predictor]:
        predictors: dict[Estimates, Predictor] = {}
        for fit in self.earlier, self.whole:
            if fit.outcome.details["engine"] == "exact":
                predictors[fit] = FactorPredictor(
                    fit.model.design, fit.outcome.roots, self._backend
                )
            else:
                predictors[fit] = IterativePredictor(fit.model.design, fit.outcome.roots)
        return predictors

    def revision_errors(self, trait: int, contrasts: np.ndarray) -> np.ndarray:
        """The standard deviations of contrasts'·d, for contrasts of focal animals × columns."""
        by_animal = np.zeros((len(self.whole.effects[_TERM]), contrasts.shape[1]))
        by_animal[self._split.focal] = contrasts
        by_animal[self._split.base] -= contrasts.sum(axis=0) / len(self._split.base)
        random = by_animal[:, None, :] * self._loadings[trait][:, None]
        variances = {}
        for fit, predictor in self._predictors.items():
            fixed = self._on_groups(fit.model, random)
            variances[fit] = predictor.error_variances(fixed, self._term, random)
        change = variances[self.earlier] - variances[self.whole]
        return np.sqrt(np.where(change > 0, change, np.nan))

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
        numbers, most = _AFFORDABLE[whole.outcome.details["engine"] == "exact"]
        count = int(np.clip(numbers // size, _FEWEST_DATA_SETS, most))
        batch = max(2, _AT_ONCE // size)
        rng = np.random.default_rng(seed)
        for first in range(0, count, batch):
            yield means + draw_records(design, whole.outcome.roots, min(batch, count - first), rng)

    def predict(self, fit: Estimates, y: np.ndarray) -> Effects:
        """From those rows of the data sets that this fit has."""
        return self._predictors[fit].predict(y if fit is self.whole else y[self._earlier_rows])

    def _with_groups(self, model: Model, effects: Effects) -> list[np.ndarray]:
        pedigree = model.frame.pedigree
        random = list(effects.random)
        genetic = random[self._term] = random[self._term].copy()
        for effect, columns, trait in self._group_columns(model):
            assert pedigree and pedigree.groups
            groups = effects.fixed[columns, trait]
            genetic[:, effect] += pedigree.groups.times(pedigree.additive, groups)
        return random

    def simulated_ebvs(self, fit: Estimates, effects: Effects) -> np.ndarray:
        """Animals × validated traits × data sets."""
        genetic = self._with_groups(fit.model, effects)[self._term]
        return self._split.on_base(self._loadings @ genetic)

    def adjusted_records(self) -> np.ndarray:
        """Each animal's mean record of the first trait, less the fixed and shared effects."""
        random = [effects[:, :, None] for effects in self.whole.effects.values()]
        return self._adjusted(self.whole.residuals[:, :, None], random)[:, 0]

    def simulated_adjusted_records(self, y: np.ndarray, effects: Effects) -> np.ndarray:
        """Likewise as animals × data sets, from the whole fit's solutions for these."""
        model = self.whole.model
        fitted = (model.design.x @ effects.fixed.reshape(-1, y[0].size)).reshape(y.shape)
        for term, values in zip(model.design.terms, effects.random, strict=True):
            add_term(term, values, fitted)
        return self._adjusted(y - fitted, self._with_groups(model, effects))

    def _adjusted(self, residuals: np.ndarray, random: list[np.ndarray]) -> np.ndarray:
        model = self.whole.model
        animals = model.frame.random[_TERM]
        ids = animals.paths[0].term.variables
        records = residuals.copy()
        terms = zip(model.frame.random.values(), model.design.terms, random, strict=True)
        for labels, term, values in terms:
            of_animal = [labels.paths[e.incidence].term.variables == ids for e in term.effects]
            add_term(term, values * np.array(of_animal)[:, None], records)
        members = incidence(animals.codes[0], len(animals.levels)).T.tocsr()[self._split.focal]
        return np.asarray(members @ records[:, 0] / members.sum(axis=1)[:, None])
