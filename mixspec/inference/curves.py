"""Results of a random regression along its covariate, and summed over a range of it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixspec.errors import InputError
from mixspec.inference.estimates import Estimates
from mixspec.inference.parameters import Row, labelled_table
from mixspec.inference.solutions import breeding_values
from mixspec.inference.variances import (
    Record,
    Sum,
    pairs_within_blocks,
    polynomials,
    ratio,
    residual_blocks,
    role_of,
    total,
    weighted,
)
from mixspec.model.build import Frame
from mixspec.model.effects import Polynomial
from mixspec.model.formula import Variable
from mixspec.naming import option

_POINTS = 7  # unless the user names others
_MOST_POINTS = 1000
_MOST_SUMMED = 10_000
_COLUMNS = ["parameter", "term", "trait", "effect", "class", "estimate", "se"]


@dataclass(frozen=True, eq=False)
class Curve:
    """The covariate of the genetic term's regression or, if that has none, of the first one."""

    covariate: Variable
    points: np.ndarray
    summed: np.ndarray  # whole numbers
    others: dict[Variable, np.ndarray]  # the mean of each other covariate


def plan_curve(frame: Frame, at: Sequence[str] = (), sum_over: Sequence[str] = ()) -> Curve | None:
    """Where to report a random regression. None if the model has none."""
    regressions: list[Polynomial] = []
    for name in sorted(frame.random, key=lambda name: name != frame.genetic):
        regressions += polynomials(frame.random[name])
    if not regressions:
        if at or sum_over:
            raise InputError(
                f"{option('at')} and {option('sum_over')} need a random regression in the model."
            )
        return None

    covariate = regressions[0].covariate
    along = [polynomial for polynomial in regressions if polynomial.covariate == covariate]
    low = max(polynomial.low for polynomial in along)
    high = min(polynomial.high for polynomial in along)
    points = _numbers(at)
    ends = _numbers(sum_over) if sum_over else np.array([low, high], float)
    asked = np.append(points, ends)
    is_range = len(ends) == 2 and ends[0] <= ends[1]
    is_within_limits = ((low <= asked) & (asked <= high)).all()
    if not is_range or not is_within_limits or len(points) > _MOST_POINTS:
        raise InputError(
            f"{option('at')} takes up to {_MOST_POINTS:,} values, and "
            f"{option('sum_over', 'FROM,TO')} two, of {covariate} from {low:g} to {high:g}."
        )
    if not at:
        points = _usual_points(low, high)
    summed = np.empty(0)
    if np.ptp(ends) < _MOST_SUMMED:
        summed = np.arange(np.ceil(ends[0]), np.floor(ends[1]) + 1)
    if sum_over and not len(summed):
        raise InputError(
            f"{option('sum_over')} needs a range with 1 to {_MOST_SUMMED:,} whole numbers."
        )

    means = {}
    for variable in dict.fromkeys(polynomial.covariate for polynomial in regressions):
        values = frame.variables.covariate(variable, frame.rows)
        means[variable] = np.nanmean(values, keepdims=True)
    return Curve(covariate, np.unique(points), summed, means)


def _numbers(texts: Sequence[str]) -> np.ndarray:
    """NaN, which lies within no limits, if any is no number."""
    try:
        return np.array(texts, float)
    except ValueError:
        return np.array([np.nan])


def _usual_points(low: float, high: float) -> np.ndarray:
    """Evenly spaced, and rounded to whole numbers if the range is wide."""
    points = np.linspace(low, high, _POINTS)
    if high - low >= 4 * _POINTS:
        return np.asarray(np.clip(points.round(), low, high))
    return points


class Trajectory:
    """The tables of a fit along a curve."""

    def __init__(self, estimates: Estimates, curve: Curve) -> None:
        self._estimates = estimates
        self._curve = curve
        self._frame = estimates.model.frame
        self._residuals = residual_blocks(estimates)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By file name."""
        points = self._curve.points
        days = self._curve.summed
        tables = {"curve.csv": self.parameters()}
        if not self._frame.genetic:
            return tables
        along = self._ebvs(list(points[:, None]))
        along.insert(3, "at", np.resize(points, len(along)))
        tables["ebv_curve.csv"] = along
        if len(days):
            tables["ebv_sum.csv"] = self._ebvs([days]).assign(first=days[0], last=days[-1])
            tables["heritability_sum.csv"] = self.summed_heritability()
        return tables

    def _record(self, values: np.ndarray, residual: str = "") -> Record:
        covariates = self._curve.others | {self._curve.covariate: values}
        return Record(self._estimates, residual or self._residuals[0], covariates)

    @cached_property
    def _recorded_classes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Values of the covariate with their residual class, if it alone decides the class."""
        frame = self._frame
        covariate = self._curve.covariate
        deciding = [variable.columns() for variable in frame.spec.residual_classes]
        if not frame.classes or any(columns != covariate.columns() for columns in deciding):
            return None
        recorded = frame.variables.covariate(covariate, frame.rows)
        values, first_records = np.unique(recorded, return_index=True)
        return values, frame.classes.codes[first_records]

    def _residuals_at(self, values: np.ndarray) -> list[list[str]]:
        """For each case to report, the residual block of each value.

        If the covariate decides the class, there is one case, and a value has the class of the
        nearest record in its interval. Otherwise each class is a case.
        """
        if self._recorded_classes is None:
            return [[name] * len(values) for name in self._residuals]
        recorded, classes = self._recorded_classes
        variables = self._frame.variables
        limits = variables.in_precision_of(self._curve.covariate, self._class_limits())
        values = variables.in_precision_of(self._curve.covariate, values)
        intervals = np.searchsorted(limits, recorded, "right")
        names = []
        for value in values:
            is_elsewhere = intervals != np.searchsorted(limits, value, "right")
            nearest = np.lexsort([np.abs(recorded - value), is_elsewhere])[0]
            names.append(self._residuals[classes[nearest]])
        return [names]

    def _class_limits(self) -> np.ndarray:
        limits: list[float] = []
        for variable in self._frame.spec.residual_classes:
            if variable.name == "cut" and variable.arguments == (self._curve.covariate,):
                limits += variable.numbers
        return np.unique(limits)

    def parameters(self) -> pd.DataFrame:
        """The ratios and the variances at each point."""
        points = self._curve.points
        tables = []
        for residuals in self._residuals_at(points):
            for point, residual in zip(points, residuals, strict=True):
                record = self._record(np.array([point]), residual)
                table = labelled_table(list(self._rows(record)), _COLUMNS)
                tables.append(table.assign(at=point))
        return pd.concat(tables, ignore_index=True)[["at", *_COLUMNS]]

    def _rows(self, record: Record) -> Iterator[Row]:
        traits = self._estimates.traits
        blocks = self._estimates.blocks
        residual_class = blocks[record.residual].residual_class
        for share in record.ratios():
            labels = share.term, traits[share.trait], share.effect, residual_class
            yield share.parameter, *labels, share.estimate, share.se
        for trait, name in enumerate(traits):
            variances = {
                (blocks[block].term, role or None): record.variance([(block, role)], trait)
                for block, role in record.parts(trait)
            }
            variances["phenotypic", None] = record.phenotypic(trait, trait)
            for (term, effect), variance in variances.items():
                error = np.nan if variance.is_zero else np.linalg.norm(variance.errors)
                yield "variance", term, name, effect, residual_class, variance.value, error

    def _lasts(self, block: str) -> bool:
        """Whether an animal keeps its level, as with its herd but not its test day."""
        random = self._frame.random
        genetic = self._frame.genetic
        if block not in random:  # a residual
            return False
        if random[block].kind != "independent" or genetic is None:
            return True
        of_animals = (term for term in random.values() if term.kind in ("animal", "pe"))
        animals = next(of_animals, random[genetic]).codes[0]
        levels = random[block].codes[0]
        # There are as many pairs as animals if all keep their level, and as records if none does.
        pairs = len(np.unique(np.column_stack([animals, levels]), axis=0))
        return bool(pairs < (len(np.unique(animals)) + len(animals)) / 2)

    def summed_heritability(self) -> pd.DataFrame:
        """Of the sum of a record at each whole value."""
        estimates = self._estimates
        days = self._curve.summed
        record = self._record(days)
        lasting = {block for block in estimates.blocks if self._lasts(block)}
        rows: list[Row] = []
        for residuals in self._residuals_at(days):
            residual_class = None
            if self._recorded_classes is None:
                residual_class = estimates.blocks[residuals[0]].residual_class
            for trait, name in enumerate(estimates.traits):
                genetic, multiple = record.additive(trait)
                if genetic:
                    additive = record.variance(genetic, trait, multiple)
                    phenotypic = _variance_of_sum(record, trait, lasting, residuals)
                    value, error = ratio(additive, phenotypic, rest_is_zero=False)
                    rows.append((name, residual_class, value, error))
        table = labelled_table(rows, ["trait", "class", "estimate", "se"])
        return table.assign(first=days[0], last=days[-1])

    def _ebvs(self, value_sets: list[np.ndarray]) -> pd.DataFrame:
        """For each animal, trait and role, the sum over each set of values."""
        genetic = self._frame.genetic
        assert genetic is not None
        effects = self._estimates.blocks[genetic].effects
        roles = dict.fromkeys((trait, role_of(path)) for trait, path in effects)
        labels = []
        weights = []
        for (trait, role), values in itertools.product(roles, value_sets):
            labels.append((self._estimates.traits[trait], role or None))
            weights.append(self._record(values).loadings(genetic, trait, role).sum(axis=0))
        return breeding_values(self._estimates, labels, np.array(weights))


def _variance_of_sum(record: Record, trait: int, lasting: set[str], residuals: list[str]) -> Sum:
    """The phenotypic variance of the sum of records whose residual blocks are `residuals`.

    With the loadings H, a `lasting` block K gives 1'HKH'1. Any other is new in each record, and
    gives tr(HKH').
    """
    random_parts = record.parts(trait)[:-1]
    kept = [(block, role) for block, role in random_parts if block in lasting]
    sums = [record.covariance(*pair, trait, trait) for pair in pairs_within_blocks(kept, kept)]
    passing = {
        block: record.loadings(block, trait, role)
        for block, role in random_parts
        if block not in lasting
    }
    for block in set(residuals):
        passing[block] = record.loadings(block, trait, "")[np.array(residuals) == block]
    for block, loadings in sorted(passing.items()):
        sums.append(weighted(record.estimates, block, loadings.T @ loadings))
    return total(sums)


def main_loadings(estimates: Estimates, curve: Curve | None) -> np.ndarray:
    """Traits × genetic effects: the direct effect, summed over a curve or else at its mean."""
    genetic = estimates.model.frame.genetic
    assert genetic is not None
    covariates = {}
    if curve:
        covariates.update(curve.others)
        if len(curve.summed):
            covariates[curve.covariate] = curve.summed
    record = Record(estimates, covariates=covariates)
    traits = range(len(estimates.traits))
    return np.array([record.loadings(genetic, trait, "").sum(axis=0) for trait in traits])
