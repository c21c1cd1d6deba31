"""Transformers of spectra: filters, scatter corrections, and moves to another axis."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array

from mixspec.calibration.instruments.transfer import fit_transfer, transfer_matrix
from mixspec.errors import InputError
from mixspec.estimators.base import Estimator
from mixspec.spectra import filters
from mixspec.spectra.axis import stretches
from mixspec.spectra.interpolation import interpolation


class _AxisTransformer(TransformerMixin, Estimator):
    """A transformer that knows the spectral axis. Subclasses give `_apply`, and maybe `_learn`."""

    points: ArrayLike | None = None

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the axis against samples × points, and learn whatever the step needs."""
        spectra = self._training_spectra(X)
        if self.points is None:
            points = np.arange(spectra.shape[1], dtype=float)
        else:
            points = np.array(self.points, float)
        if points.shape != spectra.shape[1:] or (np.diff(points) <= 0).any():
            raise InputError("`points` needs one value for each column, in ascending order.")
        self.points_ = points
        self.stretches_ = stretches(points, np.ones(len(points), bool))
        self._learn(spectra)
        self._n_features_out = self._apply(spectra[:1]).shape[1]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Apply the step to each row of X."""
        return self._apply(self._new_spectra(X))

    def _learn(self, spectra: np.ndarray) -> None:
        """Most steps learn nothing."""

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _filter_stretches(self, along: filters.Filter, spectra: np.ndarray) -> np.ndarray:
        """A stretch shorter than the window is continued by reflection."""
        filtered = []
        for stretch in np.split(spectra, self.stretches_[1:-1], axis=1):
            width = stretch.shape[1]
            margin = max(0, along.shortest - width + 1) // 2
            padded = np.pad(stretch, ((0, 0), (margin, margin)), "reflect", reflect_type="odd")
            filtered.append(along.on_stretch(padded)[:, margin : margin + width])
        return np.hstack(filtered)


class SavitzkyGolay(OneToOneFeatureMixin, _AxisTransformer):
    """Smooth or differentiate spectra, by a polynomial fitted in a moving window.

    Parameters
    ----------
    window : int, default=9
        The odd number of points in the window.
    degree : int, default=2
        The degree of the polynomial, which is less than `window`.
    derivative : int, default=0
        The order of the derivative, per point. 0 only smooths.
    points : array-like of shape (n_points,) or None, default=None
        The axis, in ascending order. Give it if it has gaps: each unbroken stretch is then
        treated alone. None takes the points to be evenly spaced.

    Examples
    --------
    >>> from mixspec.estimators import SavitzkyGolay
    >>> SavitzkyGolay(window=3, degree=2, derivative=1).fit_transform([[1, 4, 9, 16, 25]])
    array([[ 2.,  4.,  6.,  8., 10.]])
    """

    def __init__(
        self, window: int = 9, degree: int = 2, derivative: int = 0, points: ArrayLike | None = None
    ) -> None:
        self.window = window
        self.degree = degree
        self.derivative = derivative
        self.points = points

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        along = filters.SavitzkyGolay(self.window, self.degree, self.derivative)
        return self._filter_stretches(along, spectra)


class GapDerivative(OneToOneFeatureMixin, _AxisTransformer):
    """The difference, per point, between the means of two segments with a gap between them.

    The ends of the spectrum repeat the nearest value.

    Parameters
    ----------
    gap : int, default=5
        The odd number of points between the segments.
    segment : int, default=1
        The odd number of points in each segment.
    derivative : int, default=1
        How many times the difference is taken.
    points : array-like of shape (n_points,) or None, default=None
        The axis, in ascending order. Give it if it has gaps: each unbroken stretch is then
        treated alone. None takes the points to be evenly spaced.

    Examples
    --------
    >>> from mixspec.estimators import GapDerivative
    >>> GapDerivative(gap=1).fit_transform([[1, 4, 9, 16, 25]])
    array([[4., 4., 6., 8., 8.]])
    """

    def __init__(
        self, gap: int = 5, segment: int = 1, derivative: int = 1, points: ArrayLike | None = None
    ) -> None:
        self.gap = gap
        self.segment = segment
        self.derivative = derivative
        self.points = points

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        along = filters.GapDerivative(self.gap, self.segment, self.derivative)
        return self._filter_stretches(along, spectra)


class SNV(OneToOneFeatureMixin, _AxisTransformer):
    """Standard normal variate: give each spectrum a mean of 0 and a standard deviation of 1.

    A flat spectrum becomes zeros. There are no parameters.

    Examples
    --------
    >>> from mixspec.estimators import SNV
    >>> SNV().fit_transform([[1, 2, 3], [10, 30, 50]])
    array([[-1.,  0.,  1.],
           [-1.,  0.,  1.]])
    """

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        return np.nan_to_num(filters.snv(spectra))


class MSC(OneToOneFeatureMixin, _AxisTransformer):
    """Multiplicative scatter correction: remove each spectrum's offset and gain.

    Both are taken against the mean training spectrum. There are no parameters.

    Attributes
    ----------
    reference_ : ndarray of shape (n_points,)
        The mean training spectrum.

    Examples
    --------
    >>> from mixspec.estimators import MSC
    >>> MSC().fit([[1, 4, 2]]).transform([[12, 18, 14]])
    array([[1., 4., 2.]])
    """

    degree = 0

    def _learn(self, spectra: np.ndarray) -> None:
        self.reference_ = spectra.mean(axis=0)

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        return np.nan_to_num(filters.emsc(spectra, self.reference_, self.points_, self.degree))


class EMSC(MSC):
    """Extended multiplicative signal correction: remove a gain and a polynomial baseline.

    Parameters
    ----------
    degree : int, default=2
        The degree of the baseline. 0 gives `MSC`.
    points : array-like of shape (n_points,) or None, default=None
        The axis that the baseline runs along, in ascending order. None takes the points to be
        evenly spaced.

    Attributes
    ----------
    reference_ : ndarray of shape (n_points,)
        The mean training spectrum.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import EMSC
    >>> spectrum = np.array([[1, 4, 2, 3]])
    >>> EMSC(degree=1).fit(spectrum).transform(2 * spectrum + np.arange(4))
    array([[1., 4., 2., 3.]])
    """

    def __init__(self, degree: int = 2, points: ArrayLike | None = None) -> None:
        self.degree = degree
        self.points = points


class WaveletFeatures(ClassNamePrefixFeaturesOutMixin, _AxisTransformer):
    """The coefficients of a discrete wavelet transform, coarsest first.

    Parameters
    ----------
    wavelet : str, default="db4"
        A discrete wavelet of PyWavelets, such as "haar", "db4", "sym8" or "coif2".
    levels : int, default=4
        The number of levels, from 1 to 12.
    dropped : int, default=1
        How many of the finest levels to leave out. Each halves the number of columns.
    points : array-like of shape (n_points,) or None, default=None
        The axis, in ascending order. Give it if it has gaps: each unbroken stretch is then
        treated alone. None takes the points to be evenly spaced.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import WaveletFeatures
    >>> WaveletFeatures(dropped=2).fit_transform(np.ones((5, 64))).shape
    (5, 16)
    """

    def __init__(
        self,
        wavelet: str = "db4",
        levels: int = 4,
        dropped: int = 1,
        points: ArrayLike | None = None,
    ) -> None:
        self.wavelet = wavelet
        self.levels = levels
        self.dropped = dropped
        self.points = points

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        wavelet = filters.Wavelet(self.wavelet, self.levels, self.dropped)
        return wavelet.apply(spectra, self.stretches_)


class Interpolation(ClassNamePrefixFeaturesOutMixin, _AxisTransformer):
    """Move spectra from one axis to another.

    Parameters
    ----------
    points : array-like of shape (n_points,) or None, default=None
        The axis of X, in ascending order. None takes the column numbers, from 0.
    grid : array-like or None, default=None
        The new axis. None keeps the old one.

    Examples
    --------
    >>> from mixspec.estimators import Interpolation
    >>> step = Interpolation(points=[1000, 1004, 1008, 1012], grid=[1002, 1006])
    >>> step.fit_transform([[1, 2, 3, 4]])
    array([[1.5, 2.5]])
    """

    def __init__(self, points: ArrayLike | None = None, grid: ArrayLike | None = None) -> None:
        self.points = points
        self.grid = grid

    def _learn(self, spectra: np.ndarray) -> None:
        grid = self.points_ if self.grid is None else np.asarray(self.grid, float)
        self.matrix_ = interpolation(self.points_, grid, "X")

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        return np.asarray(spectra @ self.matrix_.T)


class PiecewiseStandardisation(OneToOneFeatureMixin, _AxisTransformer):
    """Piecewise direct standardisation: make one instrument's spectra look like a master's.

    Each of the master's points is regressed, by PLS, on a window of this instrument's points.

    Parameters
    ----------
    own : array-like of shape (n_transfer_samples, n_points) or None, default=None
        The transfer samples as this instrument measured them. Without these and `master`,
        spectra are left as they are, with a warning.
    master : array-like of shape (n_transfer_samples, n_points) or None, default=None
        The same samples, in the same order, as the master measured them.
    window : int, default=5
        How many points on either side the window takes in.
    factors : int, default=2
        The number of PLS factors in each regression.
    points : array-like of shape (n_points,) or None, default=None
        The axis, in ascending order. Give it if it has gaps: each unbroken stretch is then
        treated alone. None takes the points to be evenly spaced.

    Examples
    --------
    >>> import numpy as np
    >>> from mixspec.estimators import PiecewiseStandardisation
    >>> master = np.random.default_rng(0).normal(size=(20, 10))
    >>> drifted = 1.1 * master + 0.2
    >>> step = PiecewiseStandardisation(drifted, master, window=1, factors=3)
    >>> np.allclose(step.fit_transform(drifted), master)
    True
    """

    def __init__(
        self,
        own: ArrayLike | None = None,
        master: ArrayLike | None = None,
        window: int = 5,
        factors: int = 2,
        points: ArrayLike | None = None,
    ) -> None:
        self.own = own
        self.master = master
        self.window = window
        self.factors = factors
        self.points = points

    def _learn(self, spectra: np.ndarray) -> None:
        columns = spectra.shape[1]
        if self.own is None and self.master is None:
            warnings.warn("Without transfer samples, spectra are left as they are.", stacklevel=3)
            bands = np.ones((columns, 1))
            self.offsets_ = np.zeros(columns)
        else:
            on_instrument = check_array(self.own, dtype=np.float64)
            on_master = check_array(self.master, dtype=np.float64)
            if on_instrument.shape != on_master.shape or on_master.shape[1] != columns:
                raise InputError("`own` and `master` need the same samples, and the columns of X.")
            bands, self.offsets_ = fit_transfer(
                on_instrument, on_master, self.stretches_, self.window, self.factors
            )
        self.matrix_ = transfer_matrix(bands, self.stretches_)

    def _apply(self, spectra: np.ndarray) -> np.ndarray:
        return np.asarray(spectra @ self.matrix_.T + self.offsets_)
