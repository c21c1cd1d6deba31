"""Everything that decides a calibration, checked before any data are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from mixspec.calibration.methods.factor_count import PCR_LIMIT, USUAL_LIMIT
from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.options import calibrations as declared
from mixspec.options.running import Seed
from mixspec.options.values import check_value
from mixspec.spectra.axis import Axis, stretches
from mixspec.spectra.filters import GapDerivative, SavitzkyGolay, Wavelet
from mixspec.spectra.preprocessing import Preprocessing
from mixspec.spectra.regions import default_region, region_mask
from mixspec.vocabulary import (
    BAYESIAN,
    CLASSIFIERS,
    DEFAULT_FACTOR_RULE,
    FACTOR_METHODS,
    LOCAL,
    METHODS,
    REGRESSIONS,
    listed,
)

_WAVELET_DEFAULTS = ("4", "1")  # levels, and how many of them are dropped
_WITH_FACTORS = (*FACTOR_METHODS, *LOCAL, "pls-da")


def _field(default: Any, declaration: Any, methods: Sequence[str] = METHODS) -> Any:
    """A field that is checked against an option's declaration, and that only `methods` take."""
    return field(default=default, metadata={"declaration": declaration, "methods": methods})


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """It checks its own values, as the estimators and the methods of `compare` build it too."""

    method: str = _field("pls", declared.Method)
    seed: int = _field(1, Seed)
    # Preprocessing
    region: str | None = None
    grid: str | Sequence[float] | None = None
    savgol: str | Sequence[int] | None = None
    gap: str | Sequence[int] | None = None
    snv: bool = _field(False, declared.Snv)
    msc: bool = _field(False, declared.Msc)
    emsc: int | None = _field(None, declared.Emsc)
    wavelet: str | Sequence[str | int] | None = None
    scale: bool = _field(False, declared.Scale)
    covariates: str | Sequence[str] | None = None
    log: bool = _field(False, declared.Log, REGRESSIONS)
    # Edits of the training samples
    max_h: float | None = _field(None, declared.MaxH)
    mahalanobis: float | None = _field(None, declared.Mahalanobis)
    trait_sd: float | None = _field(None, declared.TraitSd, REGRESSIONS)
    residual_sd: float | None = _field(None, declared.ResidualSd, REGRESSIONS)
    residual_passes: int = _field(2, declared.ResidualPasses, REGRESSIONS)
    extremes: float | None = _field(None, declared.Extremes, REGRESSIONS)
    # Selection of points
    select: str | None = _field(None, declared.Select)
    select_count: int | None = _field(None, declared.SelectCount)
    # Factors
    factors: int | None = _field(None, declared.Factors, (*_WITH_FACTORS, *CLASSIFIERS))
    max_factors: int | None = _field(None, declared.MaxFactors, _WITH_FACTORS)
    factor_rule: str = _field(DEFAULT_FACTOR_RULE, declared.FactorRule, FACTOR_METHODS)
    pc_scores: int | None = _field(None, declared.PcScores, REGRESSIONS)
    # Samplers
    iterations: int = _field(2500, declared.Iterations, BAYESIAN)
    burn_in: int | None = _field(None, declared.BurnIn, BAYESIAN)
    chains: int = _field(4, declared.Chains, BAYESIAN)
    # Local methods
    neighbours: int = _field(100, declared.Neighbours, ["local"])
    min_factors: int = _field(3, declared.MinFactors, ["local"])
    modified: bool = _field(False, declared.Modified, ["local"])
    penalty: str = _field("mbic", declared.Penalty, ["local-changepoint"])
    raw_distances: bool = _field(False, declared.RawDistances, ["local-changepoint"])
    # Classifiers
    two_step: str | None = field(default=None, metadata={"methods": CLASSIFIERS})
    augment: int = _field(0, declared.Augment, CLASSIFIERS)
    polynomials: int = _field(17_000, declared.Polynomials, ["polynomial-lda"])
    best_features: int = _field(7_000, declared.BestFeatures, ["polynomial-lda"])

    def __post_init__(self) -> None:
        self._check_each_field()
        self._check_preprocessing()
        self._check_method_settings()

    def _check_each_field(self) -> None:
        for recipe_field in fields(self):
            name = recipe_field.name
            value = getattr(self, name)
            if value is recipe_field.default:
                continue
            if "declaration" in recipe_field.metadata:
                check_value(name, value, recipe_field.metadata["declaration"])
            if not self.takes(self.method, name) and value != recipe_field.default:
                methods = ", ".join(recipe_field.metadata["methods"])
                raise InputError(
                    f"{option(name)} is for {methods}; not {self.method}. Leave it out."
                )

    def _check_preprocessing(self) -> None:
        if self.savgol and self.gap:
            raise InputError(f"Give {option('savgol')} or {option('gap')}, not both.")
        scatter_corrections = [self.snv, self.msc, self.emsc is not None]
        if sum(scatter_corrections) > 1:
            raise InputError(f"Give one of {option('snv')}, {option('msc')} and {option('emsc')}.")

    def _check_method_settings(self) -> None:
        if self.select_count and self.select != "fisher":
            raise InputError(f"{option('select_count')} needs {option('select', 'fisher')}.")
        if self.iterations - self.dropped_draws < 10:
            raise InputError(f"{option('iterations')} must exceed {option('burn_in')} by 10.")
        if self.method != "local":
            return
        if not self.factors and self.min_factors > self.most_factors:
            raise InputError(
                f"{option('min_factors')} (default 3) must not exceed {option('max_factors')}."
            )
        if self.most_factors >= self.neighbours:
            raise InputError(
                f"{option('neighbours')} must exceed {option('factors')}, or "
                f"{option('max_factors')} (default 20)."
            )

    @classmethod
    def takes(cls, method: str, name: str) -> bool:
        return method in cls.__dataclass_fields__[name].metadata.get("methods", METHODS)

    @property
    def factor_limit(self) -> int | None:
        """Of the search for a count; None where the errors decide how far it goes."""
        if self.max_factors:
            return self.max_factors
        return PCR_LIMIT if self.method == "pcr" else None

    @property
    def most_factors(self) -> int:
        """For the local methods, which do not widen their search."""
        return self.factors or self.max_factors or USUAL_LIMIT

    @property
    def dropped_draws(self) -> int:
        return self.iterations // 5 if self.burn_in is None else self.burn_in

    @property
    def edits_samples(self) -> bool:
        return any((self.max_h, self.mahalanobis, self.trait_sd, self.residual_sd, self.extremes))

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults, as JSON values."""
        changed = {}
        for recipe_field in fields(self):
            value = getattr(self, recipe_field.name)
            if value == recipe_field.default:
                continue
            if isinstance(value, list | tuple):
                changed[recipe_field.name] = ",".join(listed(value))
            else:
                changed[recipe_field.name] = np.array(value).item()
        return changed

    def preprocessing(self, axis: Axis) -> Preprocessing:
        points = axis.points if self.grid is None else _grid(self.grid)
        kept = region_mask(self.region or default_region(axis), points)
        degree = 0 if self.msc else self.emsc
        if degree is not None and degree > kept.sum() - 3:
            raise InputError(
                f"{option('emsc')} and {option('msc')} need 3 more points than their degree."
            )
        return Preprocessing(
            points[kept],
            stretches(points, kept),
            self._filter(),
            snv=bool(self.snv),
            emsc_degree=degree,
            wavelet=self._wavelet(),
        )

    def _filter(self) -> SavitzkyGolay | GapDerivative | None:
        if self.savgol:
            form = "WINDOW,DEGREE,DERIVATIVE, as in 9,2,1"
            return SavitzkyGolay(*_whole_numbers(self.savgol, 3, "savgol", form))
        if self.gap:
            form = "GAP,SEGMENT,DERIVATIVE, as in 5,1,1"
            return GapDerivative(*_whole_numbers(self.gap, 3, "gap", form))
        return None

    def _wavelet(self) -> Wavelet | None:
        if not self.wavelet:
            return None
        name, *sizes = listed(self.wavelet, split=True)
        sizes += _WAVELET_DEFAULTS[len(sizes) :]
        levels, dropped = _whole_numbers(sizes, 2, "wavelet", "NAME,LEVELS,DROPPED")
        return Wavelet(name.lower(), levels, dropped)


def _whole_numbers(value: object, count: int, name: str, form: str) -> list[int]:
    texts = listed(value, split=True)
    if len(texts) != count or not all(map(str.isdecimal, texts)):
        raise InputError(f"{option(name)} takes whole numbers: {form}.")
    return [int(text) for text in texts]


def _grid(value: object) -> np.ndarray:
    try:
        start, stop, step = map(float, listed(value, split=True))
        count = int((stop - start) / step + 1e-9) + 1
    except ValueError, ZeroDivisionError, OverflowError:
        count = 0
    if not 3 <= count <= 20_000 or step < 0:
        raise InputError(
            f"{option('grid')} takes START,STOP,STEP for 3 to 20,000 points, as in 950,3000,4."
        )
    return start + step * np.arange(count)
