"""Everything that decides a calibration, checked before any data are read."""

import numbers
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

import numpy as np

from mixspec.calibration.methods.factor_count import PCR_LIMIT, USUAL_LIMIT
from mixspec.errors import InputError
from mixspec.spectra.axis import Axis, stretches
from mixspec.spectra.filters import GapDerivative, SavitzkyGolay, Wavelet
from mixspec.spectra.preprocessing import Preprocessing
from mixspec.spectra.regions import default_region, region_mask
from mixspec.vocabulary import (
    BAYESIAN,
    CLASSIFIERS,
    DEFAULT_FACTOR_RULE,
    FACTOR_METHODS,
    FACTOR_RULES,
    LOCAL,
    METHODS,
    REGRESSIONS,
    SELECTIONS,
    listed,
)

_HIGHEST_EMSC_DEGREE = 6
_WITH_FACTORS = (*FACTOR_METHODS, *LOCAL, "pls-da")


def _option(default: Any, allowed: Any, methods: Sequence[str] = METHODS) -> Any:
    """`allowed` is a type, a tuple of words, or (type, lowest, highest)."""
    return field(default=default, metadata={"allowed": allowed, "methods": methods})


def check_option(name: str, value: Any, allowed: Any) -> None:
    flag = "--" + name.replace("_", "-")
    if allowed is bool:
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{flag} is true or false, not {value!r}.")
    elif isinstance(allowed[0], str):
        if value not in allowed:
            raise InputError(f"{flag} takes one of {', '.join(allowed)}; not {value!r}.")
    else:
        kind, low, high = allowed
        right_kind = isinstance(value, numbers.Integral if kind is int else numbers.Real)
        if isinstance(value, bool) or not (right_kind and low <= value <= high):
            what = "a whole number" if kind is int else "a number"
            raise InputError(f"{flag} takes {what} from {low:,} to {high:,}; not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    method: str = _option("pls", METHODS)
    seed: int = _option(1, (int, 0, 2**32 - 1))
    # Preprocessing
    region: str | None = None
    grid: str | Sequence[float] | None = None
    savgol: str | Sequence[int] | None = None
    gap: str | Sequence[int] | None = None
    snv: bool = _option(False, bool)
    msc: bool = _option(False, bool)
    emsc: int | None = _option(None, (int, 0, _HIGHEST_EMSC_DEGREE))
    wavelet: str | Sequence[str | int] | None = None
    scale: bool = _option(False, bool)
    covariates: str | Sequence[str] | None = None
    log: bool = _option(False, bool, REGRESSIONS)
    # Edits of the training samples
    max_h: float | None = _option(None, (float, 1, 1000))
    mahalanobis: float | None = _option(None, (float, 1e-30, 0.2))
    trait_sd: float | None = _option(None, (float, 1, 100), REGRESSIONS)
    residual_sd: float | None = _option(None, (float, 1.5, 100), REGRESSIONS)
    residual_passes: int = _option(2, (int, 1, 20), REGRESSIONS)
    extremes: float | None = _option(None, (float, 0.02, 1), REGRESSIONS)
    # Selection of points
    select: str | None = _option(None, SELECTIONS)
    select_count: int | None = _option(None, (int, 1, 100_000))
    # Factors
    factors: int | None = _option(None, (int, 1, 1000), (*_WITH_FACTORS, *CLASSIFIERS))
    max_factors: int | None = _option(None, (int, 1, 1000), _WITH_FACTORS)
    factor_rule: str = _option(DEFAULT_FACTOR_RULE, FACTOR_RULES, FACTOR_METHODS)
    pc_scores: int | None = _option(None, (int, 1, 100), REGRESSIONS)
    # Samplers
    iterations: int = _option(2500, (int, 20, 10_000_000), BAYESIAN)
    burn_in: int | None = _option(None, (int, 0, 10_000_000), BAYESIAN)
    chains: int = _option(4, (int, 1, 64), BAYESIAN)
    # Local methods
    neighbours: int = _option(100, (int, 3, 100_000), ["local"])
    min_factors: int = _option(3, (int, 1, 1000), ["local"])
    modified: bool = _option(False, bool, ["local"])
    penalty: str = _option("mbic", ("sic", "mbic"), ["local-changepoint"])
    raw_distances: bool = _option(False, bool, ["local-changepoint"])
    # Classifiers
    two_step: str | None = field(default=None, metadata={"methods": CLASSIFIERS})
    augment: int = _option(0, (int, 0, 100), CLASSIFIERS)
    polynomials: int = _option(17_000, (int, 1, 200_000), ["polynomial-lda"])
    best_features: int = _option(7_000, (int, 1, 200_000), ["polynomial-lda"])

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.default is not MISSING and value is option.default:
                continue
            if "allowed" in option.metadata:
                check_option(option.name, value, option.metadata["allowed"])
            if not self.takes(self.method, option.name) and value != option.default:
                flag, methods = option.name.replace("_", "-"), ", ".join(option.metadata["methods"])
                raise InputError(f"--{flag} is for {methods}; not {self.method}. Leave it out.")
        for clash, remedy in (
            (self.savgol and self.gap, "Give --savgol or --gap, not both."),
            (
                self.snv + self.msc + (self.emsc is not None) > 1,
                "Give one of --snv, --msc and --emsc.",
            ),
            (
                self.select_count and self.select != "fisher",
                "--select-count needs --select fisher.",
            ),
            (
                self.iterations - self.dropped_draws < 10,
                "--iterations must exceed --burn-in by 10.",
            ),
            (
                self.method == "local"
                and not self.factors
                and self.min_factors > self.most_factors,
                "--min-factors (default 3) must not exceed --max-factors.",
            ),
            (
                self.method == "local" and self.most_factors >= self.neighbours,
                "--neighbours must exceed --factors, or --max-factors (default 20).",
            ),
        ):
            if clash:
                raise InputError(remedy)

    @classmethod
    def takes(cls, method: str, name: str) -> bool:
        return method in cls.__dataclass_fields__[name].metadata.get("methods", METHODS)

    @property
    def factor_limit(self) -> int | None:
        """Of the search for a count; None where the errors decide how far it goes."""
        return self.max_factors or (PCR_LIMIT if self.method == "pcr" else None)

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
        values = {o.name: v for o in fields(self) if (v := getattr(self, o.name)) != o.default}
        return {
            name: ",".join(listed(v)) if isinstance(v, list | tuple) else np.array(v).item()
            for name, v in values.items()
        }

    def preprocessing(self, axis: Axis) -> Preprocessing:
        points = axis.points if self.grid is None else _grid(self.grid)
        kept = region_mask(self.region or default_region(axis), points)
        degree = 0 if self.msc else self.emsc
        if degree is not None and degree > kept.sum() - 3:
            raise InputError("--emsc and --msc need 3 more points than their degree.")
        along: SavitzkyGolay | GapDerivative | None = None
        if self.savgol:
            along = SavitzkyGolay(
                *_three(self.savgol, "--savgol", "WINDOW,DEGREE,DERIVATIVE, as in 9,2,1")
            )
        elif self.gap:
            along = GapDerivative(*_three(self.gap, "--gap", "GAP,SEGMENT,DERIVATIVE, as in 5,1,1"))
        wavelet = None
        if self.wavelet:
            name, *sizes = listed(self.wavelet, split=True)
            levels = _three([0, *sizes, *[4, 1][len(sizes) :]], "--wavelet", "NAME,LEVELS,DROPPED")
            wavelet = Wavelet(name.lower(), *levels[1:])
        return Preprocessing(
            points[kept], stretches(points, kept), along, bool(self.snv), degree, wavelet
        )


def _three(value: object, flag: str, form: str) -> list[int]:
    parts = listed(value, split=True)
    if len(parts) != 3 or not all(map(str.isdecimal, parts)):
        raise InputError(f"{flag} takes whole numbers: {form}.")
    return [int(part) for part in parts]


def _grid(value: object) -> np.ndarray:
    try:
        start, stop, step = map(float, listed(value, split=True))
        count = int((stop - start) / step + 1e-9) + 1
    except (ValueError, ZeroDivisionError, OverflowError):
        count = 0
    if not 3 <= count <= 20_000 or step < 0:
        raise InputError("--grid takes START,STOP,STEP for 3 to 20,000 points, as in 950,3000,4.")
    return start + step * np.arange(count)
