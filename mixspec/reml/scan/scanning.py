"""REML of every column of a matrix: start from moments, group, converge, and check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.model.design import Design
from mixspec.model.moments import Kernel, KernelTraces, moments
from mixspec.model.structure import Structure
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.engines.methods.protocol import Controls
from mixspec.reml.sampling import ZERO_SHARE
from mixspec.reml.scan.anchor import Anchor
from mixspec.reml.scan.columns import SETTLED, Linearised, converge
from mixspec.reml.scan.determinant import Determinant
from mixspec.reml.scan.system import System, on_systems
from mixspec.reml.solve import estimate
from mixspec.runtime.cluster import on_cluster, spread
from mixspec.runtime.lanes import LANES
from mixspec.runtime.progress import report_progress

_PROBES = 16
_PASSES = 5
_CANDIDATES = 200  # points that are tried as the centre of a neighbourhood
_ON_A_WORKER = 8 * LANES  # columns
_RADIUS = 0.9  # in the logarithm of the ratios, within which one factor serves
_LEAST_RESIDUAL = 1e-3  # share under which float32 fails, and the trait is fitted exactly


@dataclass(frozen=True, eq=False)
class Scanned:
    variances: np.ndarray  # columns × components; NaN for a column with no variance or no maximum
    covariances: np.ndarray  # of their sampling errors
    exact: np.ndarray  # the columns that were fitted one by one
    anchors: int
    error: float  # in standard errors


class Scanner:
    def __init__(self, design: Design, y: np.ndarray, backend: Backend) -> None:
        """`design` is plain, with one trait on all records; `y` is records × columns."""
        self._design = design.pruned().single_trait()
        self._y = y
        self._backend = backend
        self._units = np.ones(y.shape[1])  # each column's spread; NaN if it has none
        self._single = ExactEngine(self._design, backend)

    def run(self) -> Scanned:
        gram = self._moment_gram()
        variances = np.linalg.solve(gram, self._scaled_quadratics()).T.clip(0)
        variances[:, -1] = variances[:, -1].clip(0.05)
        # L bends where γ times one of the larger eigenvalues of its kernel nears 1.
        shifts = gram[-1, :-1] / np.diag(gram)[:-1] / 5
        determinant = Determinant(self._design, shifts)
        varying = np.flatnonzero(~np.isnan(self._units))
        if len(varying):
            moment_covariances = 2 * np.linalg.inv(gram) * variances[varying, -1, None, None] ** 2
            determinant.refine(self._single, variances[varying], moment_covariances / 100)

        information, exact, error = self._fit_together(determinant, varying, variances)
        by_column = zip(variances, np.nan_to_num(information), strict=True)
        covariances = np.array([_covariance(*column) for column in by_column])
        for column in np.flatnonzero(exact).tolist():
            variances[column], covariances[column] = self._fit_exactly(column)
        squares = self._units[:, None] ** 2
        return Scanned(
            variances=variances * squares,
            covariances=covariances * squares[..., None] ** 2,
            exact=exact,
            anchors=len(determinant.anchors),
            error=error,
        )

    def _residuals(self, columns: np.ndarray) -> np.ndarray:
        return _standardised(self._design, self._y[:, columns], self._units[columns])

    def _moment_gram(self) -> np.ndarray:
        """The left side of the moment equations, which all columns share."""
        design = self._design
        fit = design.least_squares[0]
        kernels = tuple(Kernel(k) for k in range(len(design.components)))
        gram, _ = KernelTraces(design, _PROBES).gram(kernels, fit, fit)
        return gram

    def _scaled_quadratics(self) -> np.ndarray:
        """Their right sides r'K_k r, as components × columns. It also sets the columns' units."""
        components = self._design.components
        quadratics = np.empty((len(components), self._y.shape[1]))
        for columns in _split(np.arange(self._y.shape[1]), LANES):
            residuals = self._residuals(columns)
            spread_left = np.sqrt((residuals**2).mean(axis=0))
            largest = np.abs(self._y[:, columns]).max(axis=0)
            self._units[columns] = np.where(spread_left > 1e-13 * largest, spread_left, np.nan)
            residuals = np.nan_to_num(residuals / self._units[columns])
            for k, term in enumerate(components):
                quadratics[k, columns] = (residuals * term.kernel_times(residuals)).sum(axis=0)
        return quadratics

    def _fit_together(
        self, determinant: Determinant, columns: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Move the variances of these columns to their optima.

        Returns the information, which columns need an exact fit, and the interpolation's error.
        """
        count, components = variances.shape
        identities = np.tile(np.eye(components), (count, 1, 1))
        known = Linearised(variances.copy(), np.zeros((count, components)), identities)
        exact = np.zeros(count, bool)
        pending = columns
        for _ in range(_PASSES):
            if not len(pending):
                break
            self._converge(determinant, pending, variances, known)
            exact[columns] = _needs_exact_fit(known.take(columns))
            columns = columns[~exact[columns]]
            if not len(columns):
                break

            # Make the determinant accurate at the optima, and then find them again.
            linearised = known.take(columns)
            optima, _ = linearised.optimum(determinant, linearised.variances)
            covariances = np.linalg.pinv(linearised.information)
            exact[columns] = determinant.refine(self._single, optima, covariances)
            variances[columns], distances = linearised.optimum(determinant, linearised.variances)
            pending = columns[(distances > SETTLED) & ~exact[columns]]
            columns = columns[~exact[columns]]
        exact[pending] = True
        error = determinant.error if len(columns) else 0.0
        return known.information, exact, error

    def _converge(
        self, determinant: Determinant, columns: np.ndarray, start: np.ndarray, known: Linearised
    ) -> None:
        """Bring `known` up to date for these columns, a neighbourhood at a time."""
        most = _ON_A_WORKER if on_cluster() else len(columns)
        groups = []
        for centre, members in _neighbourhoods(determinant.places(start[columns])):
            groups += [(centre, share) for share in _split(columns[members], most)]
        jobs = (self._group(centre, members, start) for centre, members in groups)
        # Locally the one analysis serves all groups.
        engine = self._backend if on_cluster() else self._single
        results = spread(_converge_group, (self._design, determinant, engine), jobs)
        done = 0
        for (_, members), linearised in zip(groups, results, strict=True):
            known.put(members, linearised)
            done += len(members)
            report_progress("Points", done, len(columns), f"{done} of {len(columns)} points")

    def _group(self, centre: np.ndarray, members: np.ndarray, start: np.ndarray) -> _Group:
        """A worker is sent its columns alone. Locally they stay where they are."""
        group = _Group(centre, start[members], self._units[members], self._y, members)
        if on_cluster():
            return replace(group, y=self._y[:, members], columns=np.arange(len(members)))
        return group

    def _fit_exactly(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Its variances, which are NaN if REML does not converge, and their covariance."""
        design = replace(self._design, y=self._residuals(np.array([column])))
        no_contrast = np.zeros(design.x.shape[1])
        controls = Controls("exact", self._backend)
        outcome = estimate(design, moments(design), Structure(), no_contrast, controls)
        assert outcome.errors is not None
        errors = np.hstack([of_matrix[:, 0] for of_matrix in outcome.errors])
        variances = np.ravel(outcome.matrices)
        if outcome.status == "not_converged":
            variances = np.full_like(variances, np.nan)
        return variances, errors.T @ errors


@dataclass(frozen=True, eq=False)
class _Group:
    """Columns that one factor serves."""

    centre: np.ndarray
    start: np.ndarray
    units: np.ndarray
    y: np.ndarray
    columns: np.ndarray  # of y


def _needs_exact_fit(linearised: Linearised) -> np.ndarray:
    is_finite = np.isfinite(linearised.information).all(axis=(1, 2))
    is_positive = (linearised.information.diagonal(0, 1, 2) > 0).all(axis=1)
    has_no_residual = linearised.variances[:, -1] < _LEAST_RESIDUAL
    return np.asarray(~(is_finite & is_positive) | has_no_residual)


def _standardised(design: Design, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    fit = design.least_squares[0]
    return np.asarray(fit.residuals(fit.residuals(y.astype(float))) / units)


def _converge_group(
    shared: tuple[Design, Determinant, ExactEngine | Backend], group: _Group
) -> Linearised:
    """The information is NaN where the iteration failed."""
    design, determinant, engine = shared

    def job(system: System, block: np.ndarray) -> Linearised:
        y = _standardised(design, group.y[:, group.columns[block]], group.units[block])
        start = group.start[block]
        try:
            return converge(system, determinant, y, start)
        except np.linalg.LinAlgError:
            return Linearised(start, start, np.full((*start.shape, start.shape[1]), np.nan))

    variances = np.append(np.maximum(np.exp(group.centre) - determinant.shifts, 0), 1)
    single = engine if isinstance(engine, ExactEngine) else ExactEngine(design, engine)
    lanes = _split(np.arange(len(group.columns)), LANES)
    blocks = on_systems(design, Anchor(single, variances), job, lanes)
    return Linearised(
        variances=np.concatenate([block.variances for block in blocks]),
        quadratics=np.concatenate([block.quadratics for block in blocks]),
        information=np.concatenate([block.information for block in blocks]),
    )


def _split(columns: np.ndarray, most: int) -> list[np.ndarray]:
    return np.split(columns, range(most, len(columns), most))


def _neighbourhoods(places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Centres and their members, the most crowded first. Spare lanes take the next nearest."""
    remaining = np.arange(len(places))
    while len(remaining):
        stride = math.ceil(len(remaining) / _CANDIDATES)
        candidates = places[remaining[::stride]]
        distances = np.abs(candidates[:, None] - places[remaining]).max(axis=2)
        neighbours = (distances < _RADIUS).sum(axis=1)
        nearest_first = remaining[np.argsort(distances[neighbours.argmax()], kind="stable")]
        taken = math.ceil(neighbours.max() / LANES) * LANES
        members = nearest_first[:taken]
        yield np.median(places[members], axis=0), members
        remaining = nearest_first[taken:]


def _covariance(variances: np.ndarray, information: np.ndarray) -> np.ndarray:
    """A variance of zero is held there."""
    is_free = variances >= ZERO_SHARE * variances.sum()
    free = np.ix_(is_free, is_free)
    covariance = np.zeros_like(information)
    covariance[free] = np.linalg.pinv(information[free])
    return covariance
