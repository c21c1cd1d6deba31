"""Results of a random regression along its covariate, and summed over a range of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixspec.errors import InputError
from mixspec.inference.estimates import Estimates
from mixspec.inference.parameters import labelled_table
from mixspec.inference.solutions import breeding_values
from mixspec.inference.variances import Record, ratio, residual_blocks, role_of, total, weighted
from mixspec.model.build import Frame
from mixspec.model.effects import Polynomial
from mixspec.model.formula import Variable

_POINTS, _MOST_POINTS, _MOST_SUMMED = 7, 1000, 10_000
_COLUMNS = ["parameter", "term", "trait", "effect", "class", "estimate", "se"]


@dataclass(frozen=True, eq=False)
class Curve:
    """The covariate of the genetic term's regression or, if that has none, of the first one."""

    covariate: Variable
    points: np.ndarray
    summed: np.ndarray  # whole numbers
    others: dict[Variable, np.ndarray]  # the mean of each other covariate


def plan_curve(frame: Frame, at: Sequence[str] = (), sum_over: Sequence[str] = ()) -> Curve | None:
    names = sorted(frame.random, key=lambda name: name != frame.genetic)
    found: list[Polynomial] = [
        p.polynomial for n in names for p in frame.random[n].paths if p.polynomial
    ]
    if not found:
        if at or sum_over:
            raise InputError("--at and --sum-over need a random regression in the model.")
        return None
    covariate = found[0].covariate
    low, high = (
        pick(getattr(p, end) for p in found if p.covariate == covariate)
        for pick, end in ((max, "low"), (min, "high"))
    )
    try:
        points, ends = np.array(at, float), np.array(sum_over or (low, high), float)
    except ValueError:
        points = ends = np.array([np.nan])
    given = np.append(points, ends)
    if (
        len(ends) != 2
        or ends[0] > ends[1]
        or len(points) > _MOST_POINTS
        or not ((low <= given) & (given <= high)).all()
    ):
        raise InputError(
            f"--at takes up to {_MOST_POINTS:,} values, and --sum-over FROM,TO two, of {covariate} "
            f"from {low:g} to {high:g}."
        )
    if not at:
        points = np.linspace(low, high, _POINTS)
        points = np.clip(points.round(), low, high) if high - low >= 4 * _POINTS else points
    summed = (
        np.arange(np.ceil(ends[0]), np.floor(ends[1]) + 1)
        if np.ptp(ends) < _MOST_SUMMED
        else np.empty(0)
    )
    if sum_over and not len(summed):
        raise InputError(f"--sum-over needs a range with 1 to {_MOST_SUMMED:,} whole numbers.")
    means = {
        p.covariate: np.nanmean(frame.variables.covariate(p.covariate, frame.rows), keepdims=True)
        for p in found
    }
    return Curve(covariate, np.unique(points), summed, means)


class Trajectory:
    def __init__(self, estimates: Estimates, curve: Curve) -> None:
        self._estimates, self._curve, self._frame = estimates, curve, estimates.model.frame
        self._residuals = residual_blocks(estimates)

    def _record(self, values: np.ndarray, residual: str = "") -> Record:
        covariates = self._curve.others | {self._curve.covariate: values}
        return Record(self._estimates, residual or self._residuals[0], covariates)

    @cached_property
    def _recorded(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Values of the covariate with their residual class, if it alone decides the class."""
        frame, covariate = self._frame, self._curve.covariate
        if not frame.classes or any(
            v.columns() != covariate.columns() for v in frame.spec.residual_classes
        ):
            return None
        values, first = np.unique(
            frame.variables.covariate(covariate, frame.rows), return_index=True
        )
        return values, frame.classes.codes[first]

    def _classes(self, values: np.ndarray) -> list[list[str]]:
        """For each case, each value's residual block: that of its interval's nearest record."""
        if self._recorded is None:
            return [[name] * len(values) for name in self._residuals]
        known, codes = self._recorded
        cuts = [
            v.numbers
            for v in self._frame.spec.residual_classes
            if v.name == "cut" and v.arguments == (self._curve.covariate,)
        ]
        limits = np.unique([limit for numbers in cuts for limit in numbers])
        interval, names = np.searchsorted(limits, known, "right"), []
        for value in values:
            elsewhere = interval != np.searchsorted(limits, value, "right")
            names.append(self._residuals[codes[np.lexsort([np.abs(known - value), elsewhere])[0]]])
        return [names]

    def _rows(self, record: Record) -> list[tuple[object, ...]]:
        traits, kind = (
            self._estimates.traits,
            self._estimates.blocks[record.residual].residual_class,
        )
        rows: list[tuple[object, ...]] = [
            (name, term, traits[k], effect, kind, *values)
            for name, term, k, effect, *values in record.ratios()
        ]
        for k, trait in enumerate(traits):
            sums = {
                (self._estimates.blocks[b].term, role or None): record.variance([(b, role)], k)
                for b, role in record.parts(k)
            }
            for (term, effect), found in (
                sums | {("phenotypic", None): record.phenotypic(k, k)}
            ).items():
                error = np.nan if found.is_zero else np.linalg.norm(found.errors)
                rows.append(("variance", term, trait, effect, kind, found.value, error))
        return rows

    def parameters(self) -> pd.DataFrame:
        tables = [
            labelled_table(self._rows(self._record(np.array([point]), name)), _COLUMNS).assign(
                at=point
            )
            for names in self._classes(self._curve.points)
            for point, name in zip(self._curve.points, names, strict=True)
        ]
        return pd.concat(tables, ignore_index=True)[["at", *_COLUMNS]]

    def _lasts(self, block: str) -> bool:
        """Whether an animal keeps its level, as with its herd but not its test day."""
        random, genetic = self._frame.random, self._frame.genetic
        if block not in random or random[block].kind != "independent" or genetic is None:
            return block in random
        lasting = [own for own in random.values() if own.kind in ("animal", "pe")]
        animal, level = (lasting or [random[genetic]])[0].codes[0], random[block].codes[0]
        pairs = len(np.unique(np.column_stack([animal, level]), axis=0))
        return bool(pairs < (len(np.unique(animal)) + len(animal)) / 2)

    def summed_heritability(self) -> pd.DataFrame:
        """Of the sum of a record at each whole value. What does not last is new in each."""
        estimates, days, rows = self._estimates, self._curve.summed, []
        record = self._record(days)
        lasts = {block: self._lasts(block) for block in estimates.blocks}
        for names in self._classes(days):
            kind = None if self._recorded else estimates.blocks[names[0]].residual_class
            for k, trait in enumerate(estimates.traits):
                parts, (genetic, multiple) = record.parts(k)[:-1], record.additive(k)
                sums = [
                    record.covariance(p, q, k, k)
                    for p in parts
                    for q in parts
                    if p[0] == q[0] and lasts[p[0]]
                ]
                passing = {
                    block: record.loadings(block, k, role)
                    for block, role in parts
                    if not lasts[block]
                }
                passing |= {
                    name: record.loadings(name, k, "")[np.array(names) == name]
                    for name in set(names)
                }
                sums += [
                    weighted(estimates, block, h.T @ h) for block, h in sorted(passing.items())
                ]
                if genetic:
                    rows.append(
                        (
                            trait,
                            kind,
                            *ratio(record.variance(genetic, k, multiple), total(sums), False),
                        )
                    )
        table = labelled_table(list(rows), ["trait", "class", "estimate", "se"])
        return table.assign(first=days[0], last=days[-1])

    def _ebvs(self, sets: list[np.ndarray]) -> pd.DataFrame:
        """For each animal, trait and role, the sum over each set of values."""
        genetic = self._frame.genetic
        assert genetic is not None
        wanted = dict.fromkeys(
            (k, role_of(path)) for k, path in self._estimates.blocks[genetic].effects
        )
        cases = [(k, role, values) for k, role in wanted for values in sets]
        weights = np.array(
            [
                self._record(values).loadings(genetic, k, role).sum(axis=0)
                for k, role, values in cases
            ]
        )
        labels = [(self._estimates.traits[k], role or None) for k, role, _ in cases]
        return breeding_values(self._estimates, labels, weights)

    def tables(self) -> dict[str, pd.DataFrame]:
        points, days = self._curve.points, self._curve.summed
        tables = {"curve.csv": self.parameters()}
        if self._frame.genetic:
            tables["ebv_curve.csv"] = along = self._ebvs(list(points[:, None]))
            along.insert(3, "at", np.resize(points, len(along)))
            if len(days):
                tables["ebv_sum.csv"] = self._ebvs([days]).assign(first=days[0], last=days[-1])
                tables["heritability_sum.csv"] = self.summed_heritability()
        return tables


def main_loadings(estimates: Estimates, curve: Curve | None) -> np.ndarray:
    """Traits × genetic effects: the direct effect, summed over a curve or else at its mean."""
    genetic = estimates.model.frame.genetic
    assert genetic is not None
    covariates = (
        curve.others | ({curve.covariate: curve.summed} if len(curve.summed) else {})
        if curve
        else {}
    )
    record = Record(estimates, covariates=covariates)
    return np.array(
        [record.loadings(genetic, k, "").sum(axis=0) for k in range(len(estimates.traits))]
    )
