"""Savitzky-Golay filters and extended multiplicative signal correction."""

from dataclasses import dataclass

import numpy as np

from mixspec.errors import InputError


@dataclass(frozen=True)
class SavitzkyGolay:
    """Derivatives are per point. The ends of a stretch take the polynomial of its last window."""

    window: int
    degree: int
    derivative: int

    def __post_init__(self) -> None:
        if self.window % 2 == 0 or not 0 <= self.derivative <= self.degree < self.window:
            raise InputError(
                "--savgol takes WINDOW,DEGREE,DERIVATIVE with an odd window and "
                "derivative ≤ degree < window, as in 9,2,1."
            )

    def apply(self, spectra: np.ndarray, stretches: np.ndarray) -> np.ndarray:
        from scipy.signal import savgol_filter

        if (shortest := np.diff(stretches).min()) < self.window:
            raise InputError(
                f"An unbroken stretch of the region has {shortest} point(s), fewer than the window "
                f"of {self.window}. Shorten the window, or change --region."
            )
        parts = np.split(spectra, stretches[1:-1], axis=1)
        return np.hstack(
            [savgol_filter(p, self.window, self.degree, self.derivative) for p in parts]
        )


def emsc(spectra: np.ndarray, reference: np.ndarray, points: np.ndarray, degree: int) -> np.ndarray:
    """Fit x = m·reference + a polynomial along the axis, and return (x - polynomial) / m."""
    position = 2 * (points - points[0]) / (points[-1] - points[0]) - 1
    baseline = np.polynomial.legendre.legvander(position, degree)
    fitted = spectra @ np.linalg.pinv(np.column_stack([reference, baseline])).T
    multiplier = np.where(fitted[:, :1] == 0, np.nan, fitted[:, :1])
    return np.asarray((spectra - fitted[:, 1:] @ baseline.T) / multiplier)
