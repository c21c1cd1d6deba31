"""Transformers. Give `points`, the axis, if it has gaps: each stretch is then filtered alone."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array

from mixspec.calibration.instruments.transfer import fit_transfer, transfer_matrix
from mixspec.errors import InputError
from mixspec.estimators.base import Estimator
from mixspec.spectra import filters
from mixspec.spectra.axis import stretches
from mixspec.spectra.interpolation import interpolation


class _OnAxis(TransformerMixin, Estimator):
    points: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        x = self._spectra(X, fitting=True)
        points = (
            np.arange(x.shape[1], dtype=float)
            if self.points is None
            else np.array(self.points, float)
        )
        if points.shape != x.shape[1:] or (np.diff(points) <= 0).any():
            raise InputError("`points` needs one value for each column, in ascending order.")
        self.points_, self.stretches_ = points, stretches(points, np.ones(len(points), bool))
        self._learn(x)
        self._n_features_out = self._apply(x[:1]).shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self._apply(self._spectra(X))

    def _learn(self, x: np.ndarray) -> None:
        """Most steps learn nothing."""

    def _apply(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _filter(self, along: filters.Filter, x: np.ndarray) -> np.ndarray:
        """A stretch shorter than the window is continued by reflection."""
        parts = []
        for part in np.split(x, self.stretches_[1:-1], axis=1):
            width = part.shape[1]
            more = max(0, along.shortest - width + 1) // 2
            padded = np.pad(part, ((0, 0), (more, more)), "reflect", reflect_type="odd")
            parts.append(along.on_stretch(padded)[:, more : more + width])
        return np.hstack(parts)


class SavitzkyGolay(OneToOneFeatureMixin, _OnAxis):
    def __init__(
        self, window: int = 9, degree: int = 2, derivative: int = 0, points: Any = None
    ) -> None:
        self.window, self.degree, self.derivative, self.points = window, degree, derivative, points

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return self._filter(filters.SavitzkyGolay(self.window, self.degree, self.derivative), x)


class GapDerivative(OneToOneFeatureMixin, _OnAxis):
    def __init__(
        self, gap: int = 5, segment: int = 1, derivative: int = 1, points: Any = None
    ) -> None:
        self.gap, self.segment, self.derivative, self.points = gap, segment, derivative, points

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return self._filter(filters.GapDerivative(self.gap, self.segment, self.derivative), x)


class SNV(OneToOneFeatureMixin, _OnAxis):
    """Standard normal variate. A flat spectrum becomes zeros."""

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return np.nan_to_num(filters.snv(x))


class MSC(OneToOneFeatureMixin, _OnAxis):
    """Multiplicative scatter correction to the mean training spectrum."""

    degree = 0

    def _learn(self, x: np.ndarray) -> None:
        self.reference_ = x.mean(axis=0)

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return np.nan_to_num(filters.emsc(x, self.reference_, self.points_, self.degree))


class EMSC(MSC):
    def __init__(self, degree: int = 2, points: Any = None) -> None:
        self.degree, self.points = degree, points


class WaveletFeatures(ClassNamePrefixFeaturesOutMixin, _OnAxis):
    def __init__(
        self, wavelet: str = "db4", levels: int = 4, dropped: int = 1, points: Any = None
    ) -> None:
        self.wavelet, self.levels, self.dropped, self.points = wavelet, levels, dropped, points

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return filters.Wavelet(self.wavelet, self.levels, self.dropped).apply(x, self.stretches_)


class Interpolation(ClassNamePrefixFeaturesOutMixin, _OnAxis):
    """From `points`, by default the column numbers, to `grid`."""

    def __init__(self, points: Any = None, grid: Any = None) -> None:
        self.points, self.grid = points, grid

    def _learn(self, x: np.ndarray) -> None:
        grid = self.points_ if self.grid is None else np.asarray(self.grid, float)
        self.matrix_ = interpolation(self.points_, grid, "X")

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(x @ self.matrix_.T)


class PiecewiseStandardisation(OneToOneFeatureMixin, _OnAxis):
    """`own` and `master` hold the same transfer samples, as the two instruments measured them."""

    def __init__(
        self,
        own: Any = None,
        master: Any = None,
        window: int = 5,
        factors: int = 2,
        points: Any = None,
    ) -> None:
        self.own, self.master, self.points = own, master, points
        self.window, self.factors = window, factors

    def _learn(self, x: np.ndarray) -> None:
        if self.own is None and self.master is None:
            warnings.warn("Without transfer samples, spectra are left as they are.", stacklevel=3)
            bands, self.offsets_ = np.ones((x.shape[1], 1)), np.zeros(x.shape[1])
        else:
            own, master = (check_array(v, dtype=np.float64) for v in (self.own, self.master))
            if own.shape != master.shape or own.shape[1] != x.shape[1]:
                raise InputError("`own` and `master` need the same samples, and the columns of X.")
            bands, self.offsets_ = fit_transfer(
                own, master, self.stretches_, self.window, self.factors
            )
        self.matrix_ = transfer_matrix(bands, self.stretches_)

    def _apply(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(x @ self.matrix_.T + self.offsets_)
