"""Filters along the axis, and corrections for scatter."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import legendre

from mixspec.errors import InputError
from mixspec.naming import option


class Filter(ABC):
    """A linear map, applied to each unbroken stretch by itself."""

    @property
    @abstractmethod
    def shortest(self) -> int:
        """The fewest points that a stretch needs."""

    @abstractmethod
    def on_stretch(self, spectra: np.ndarray) -> np.ndarray: ...

    def apply(self, spectra: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        """`stretches` holds the first column of each unbroken stretch, and then their end."""
        shortest = np.diff(stretches).min()
        if shortest < self.shortest:
            raise InputError(
                f"An unbroken stretch of the region has {shortest} point(s), fewer than the window "
                f"of {self.shortest}. Shorten the window, or change {option('region')}."
            )
        pieces = np.split(spectra, stretches[1:-1], axis=1)
        return np.hstack([self.on_stretch(piece) for piece in pieces])


@dataclass(frozen=True)
class SavitzkyGolay(Filter):
    """Derivatives are per point. The ends of a stretch take the polynomial of its last window."""

    window: int
    degree: int
    derivative: int

    def __post_init__(self) -> None:
        if self.window % 2 == 0 or not 0 <= self.derivative <= self.degree < self.window:
            raise InputError(
                f"{option('savgol')} takes WINDOW,DEGREE,DERIVATIVE with an odd window and "
                "derivative ≤ degree < window, as in 9,2,1."
            )

    @property
    def shortest(self) -> int:
        return self.window

    def on_stretch(self, spectra: np.ndarray) -> np.ndarray:
        """As SciPy's `savgol_filter`, whose import would be much of a prediction's time."""
        weights = self._weights()
        half = self.window // 2
        windows = sliding_window_view(spectra, self.window, axis=1)
        start = windows[:, 0] @ weights[:half].T
        middle = np.einsum("spw,w->sp", windows, weights[half])
        end = windows[:, -1] @ weights[half + 1 :].T
        return np.hstack([start, middle, end])

    def _weights(self) -> np.ndarray:
        """Row k gives the derivative at a window's point k of its least squares polynomial."""
        scale = max(1, self.window // 2)
        places = (np.arange(self.window) - self.window // 2) / scale
        coefficients = np.linalg.pinv(legendre.legvander(places, self.degree))
        derivative = legendre.legder(coefficients, self.derivative, 1 / scale)
        return np.asarray(legendre.legval(places, derivative).T)


@dataclass(frozen=True)
class GapDerivative(Filter):
    """The difference, per point, of the means of two segments with a gap between them, taken
    `derivative` times. The ends of a stretch repeat the nearest value."""

    gap: int
    segment: int
    derivative: int

    def __post_init__(self) -> None:
        are_odd = self.gap % 2 == 1 and self.segment % 2 == 1
        if not are_odd or min(self.gap, self.segment, self.derivative) < 1:
            raise InputError(
                f"{option('gap')} takes GAP,SEGMENT,DERIVATIVE with an odd gap and segment, "
                "as in 5,1,1."
            )

    @property
    def shortest(self) -> int:
        return self.segment + self.derivative * (self.gap + self.segment)

    def on_stretch(self, spectra: np.ndarray) -> np.ndarray:
        segments = np.lib.stride_tricks.sliding_window_view(spectra, self.segment, axis=1)
        values = segments.mean(axis=2)
        step = self.gap + self.segment
        for _ in range(self.derivative):
            values = (values[:, step:] - values[:, :-step]) / step
        margin = self.shortest // 2
        return np.pad(values, ((0, 0), (margin, margin)), "edge")


@dataclass(frozen=True)
class Wavelet(Filter):
    """The coefficients of a discrete wavelet transform, coarsest first, less the finest levels."""

    name: str
    levels: int
    dropped: int

    def __post_init__(self) -> None:
        import pywt

        if (
            self.name not in pywt.wavelist(kind="discrete")
            or not 0 <= self.dropped <= self.levels
            or not 1 <= self.levels <= 12
        ):
            raise InputError(
                f"{option('wavelet')} takes NAME[,LEVELS[,DROPPED]], as in db4,4,1: a discrete "
                "wavelet such as haar, db4, sym8 or coif2, 1 to 12 levels, and how many of the "
                "finest to drop."
            )

    @property
    def shortest(self) -> int:
        return 1

    def _bands(self, spectra: np.ndarray) -> list[np.ndarray]:
        import pywt

        details = []
        for _ in range(self.levels):
            spectra, detail = pywt.dwt(np.array(spectra), self.name, "periodization")
            details.append(detail)
        return [spectra, *reversed(details[self.dropped :])]

    def on_stretch(self, spectra: np.ndarray) -> np.ndarray:
        return np.hstack(self._bands(spectra))

    def places(self, points: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        """About where on the axis each coefficient lies."""
        places = []
        for run in np.split(points, stretches[1:-1]):
            for band in self._bands(run[None]):
                places.append(run[0] + np.ptp(run) * (np.arange(band.size) + 0.5) / band.size)
        return np.concatenate(places)


def emsc_parts(
    spectra: np.ndarray, reference: np.ndarray, points: np.ndarray, degree: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit x = m·reference + a polynomial along the axis, and return x - polynomial, and m."""
    position = 2 * (points - points[0]) / (np.ptp(points) or 1) - 1
    baseline = np.polynomial.legendre.legvander(position, degree)
    regressors = np.column_stack([reference, baseline])
    coefficients = spectra @ np.linalg.pinv(regressors).T
    polynomial = coefficients[:, 1:] @ baseline.T
    return spectra - polynomial, coefficients[:, :1]


def emsc(spectra: np.ndarray, reference: np.ndarray, points: np.ndarray, degree: int) -> np.ndarray:
    """Extended multiplicative signal correction; of degree 0, it is MSC."""
    return divided(*emsc_parts(spectra, reference, points, degree))


def snv_divisor(spectra: np.ndarray) -> np.ndarray:
    """Each spectrum's standard deviation. The shift makes that of a flat one exactly zero."""
    shifted = spectra - spectra[:, :1]
    ddof = min(1, spectra.shape[1] - 1)
    return np.asarray(shifted.std(axis=1, ddof=ddof, keepdims=True))


def snv(spectra: np.ndarray) -> np.ndarray:
    """Standard normal variate: each spectrum gets mean 0 and standard deviation 1."""
    return divided(spectra - spectra.mean(axis=1, keepdims=True), snv_divisor(spectra))


def divided(values: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    """A flat spectrum cannot be corrected, and becomes NaN."""
    return np.asarray(values / np.where(divisor == 0, np.nan, divisor))
