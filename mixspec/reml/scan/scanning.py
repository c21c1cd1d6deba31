"""REML of every column of a matrix: start from moments, group, converge, and check."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.model.design import Design
from mixspec.model.moments import moments
from mixspec.model.structure import Structure
from mixspec.reml.engines.anchored.anchor import Anchor
from mixspec.reml.engines.anchored.system import System, Systems
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.sampling import ZERO_SHARE
from mixspec.reml.scan.columns import SETTLED, Linearised, converge
from mixspec.reml.scan.determinant import Determinant
from mixspec.reml.solve import Settings, estimate
from mixspec.runtime.cluster import on_cluster, spread
from mixspec.runtime.lanes import LANES

log = logging.getLogger(__name__)

_PROBES, _PASSES = 16, 5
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
        self._design, self._y, self._backend = design.pruned().single_trait(), y, backend
        self._units = np.ones(y.shape[1])
        self._single = ExactEngine(self._design, backend)

    def _residuals(self, columns: np.ndarray) -> np.ndarray:
        return _standardised(self._design, self._y[:, columns], self._units[columns])

    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rough variances of the columns, once scaled; rough covariances of those; the shifts."""
        design, fit = self._design, self._design.least_squares[0]
        probes = fit.residuals(np.random.default_rng(0).normal(size=(len(design.y), _PROBES)))
        images = np.array(
            [fit.residuals(term.kernel_times(probes)).ravel() for term in design.components]
        )
        gram, quadratics = images @ images.T / _PROBES, []
        for columns in _blocks(np.arange(self._y.shape[1])):
            residuals, scale = self._residuals(columns), np.abs(self._y[:, columns]).max(axis=0)
            units = np.sqrt((residuals**2).mean(axis=0))
            self._units[columns] = units = np.where(units > 1e-13 * scale, units, np.nan)
            residuals = np.nan_to_num(residuals / units)
            quadratics.append(
                [
                    (residuals * term.kernel_times(residuals)).sum(axis=0)
                    for term in design.components
                ]
            )
        variances = np.linalg.solve(gram, np.hstack(quadratics)).T.clip(0)
        variances[:, -1] = variances[:, -1].clip(0.05)
        # L bends where γ times one of the larger eigenvalues of its kernel nears 1.
        return variances, 2 * np.linalg.inv(gram), gram[-1, :-1] / np.diag(gram)[:-1] / 5

    def run(self) -> Scanned:
        variances, rough, shifts = self._moments()
        determinant, (count, size) = Determinant(self._design, shifts), variances.shape
        known = Linearised(
            variances.copy(), np.zeros((count, size)), np.tile(np.eye(size), (count, 1, 1))
        )
        shared = np.flatnonzero(~np.isnan(self._units))
        pending, exact = shared, np.zeros(count, bool)
        if len(shared):
            determinant.refine(
                self._single,
                variances[shared],
                rough * variances[shared, -1, None, None] ** 2 / 100,
            )
        for _ in range(_PASSES):
            if not len(pending):
                break
            self._converge(determinant, pending, variances, known)
            usable = np.isfinite(known.information).all(axis=(1, 2)) & (
                known.information.diagonal(0, 1, 2) > 0
            ).all(axis=1)
            exact[shared] = ~usable[shared] | (known.variances[shared, -1] < _LEAST_RESIDUAL)
            if not len(shared := shared[~exact[shared]]):
                break
            own = Linearised(
                known.variances[shared], known.quadratics[shared], known.information[shared]
            )
            exact[shared] = determinant.refine(
                self._single,
                own.optimum(determinant, own.variances)[0],
                np.linalg.pinv(own.information),
            )
            variances[shared], distances = own.optimum(determinant, own.variances)
            pending, shared = shared[(distances > SETTLED) & ~exact[shared]], shared[~exact[shared]]
        exact[pending] = True
        covariances = np.array(
            [
                _covariance(*pair)
                for pair in zip(variances, np.nan_to_num(known.information), strict=True)
            ]
        )
        for column in np.flatnonzero(exact).tolist():
            variances[column], covariances[column] = self._fit_exactly(column)
        error = determinant.error if len(shared) else 0.0
        squares = self._units[:, None] ** 2
        return Scanned(
            variances * squares,
            covariances * squares[..., None] ** 2,
            exact,
            len(determinant.anchors),
            error,
        )

    def _converge(
        self, determinant: Determinant, columns: np.ndarray, start: np.ndarray, known: Linearised
    ) -> None:
        size, groups = _ON_A_WORKER if on_cluster() else len(columns), []
        for centre, members in _neighbourhoods(determinant.places(start[columns])):
            groups += [
                (centre, part)
                for part in np.split(columns[members], range(size, len(members), size))
            ]
        # Locally the columns stay where they are, and the one analysis serves all groups.
        jobs = (
            _Group(
                centre,
                start[own],
                self._units[own],
                *((self._y[:, own], np.arange(len(own))) if on_cluster() else (self._y, own)),
            )
            for centre, own in groups
        )
        engine = self._backend if on_cluster() else self._single
        done = 0
        for (_, own), found in zip(
            groups, spread(_converge_group, (self._design, determinant, engine), jobs), strict=True
        ):
            known.variances[own], known.quadratics[own], known.information[own] = found
            log.info("  %d of %d points", done := done + len(own), len(columns))

    def _fit_exactly(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        design = replace(self._design, y=self._residuals(np.array([column])))
        centre = np.zeros(design.x.shape[1])
        outcome = estimate(
            design, moments(design), Structure(), centre, Settings("exact", self._backend)
        )
        errors = np.hstack([e[:, 0] for e in outcome.errors or ()])
        failed = np.nan if outcome.status == "not_converged" else 0.0
        return np.ravel(outcome.matrices) + failed, errors.T @ errors


@dataclass(frozen=True, eq=False)
class _Group:
    """Columns that one factor serves."""

    centre: np.ndarray
    start: np.ndarray
    units: np.ndarray
    y: np.ndarray
    columns: np.ndarray  # of y


def _standardised(design: Design, y: np.ndarray, units: np.ndarray) -> np.ndarray:
    fit = design.least_squares[0]
    return np.asarray(fit.residuals(fit.residuals(y.astype(float))) / units)


def _converge_group(
    shared: tuple[Design, Determinant, ExactEngine | Backend], group: _Group
) -> list[np.ndarray]:
    """The fields of a `Linearised`, with NaN information where the iteration failed."""
    design, determinant, engine = shared

    def job(system: System, block: np.ndarray) -> tuple[np.ndarray, ...]:
        y, start = (
            _standardised(design, group.y[:, group.columns[block]], group.units[block]),
            group.start[block],
        )
        try:
            found = converge(system, determinant, y, start)
        except np.linalg.LinAlgError:
            return start, start, np.full((*start.shape, start.shape[1]), np.nan)
        return found.variances, found.quadratics, found.information

    variances = np.append(np.maximum(np.exp(group.centre) - determinant.shifts, 0), 1)
    single = engine if isinstance(engine, ExactEngine) else ExactEngine(design, engine)
    systems = Systems(design, Anchor(single, variances.reshape(-1, 1, 1)))
    parts = systems.map(job, _blocks(np.arange(len(group.columns))))
    return [np.concatenate(field) for field in zip(*parts, strict=True)]


def _blocks(columns: np.ndarray) -> list[np.ndarray]:
    return np.split(columns, range(LANES, len(columns), LANES))


def _neighbourhoods(places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Centres and their members, the most crowded first. Spare lanes take the next nearest."""
    left = np.arange(len(places))
    while len(left):
        candidates = places[left[:: -(-len(left) // 200)]]
        distances = np.abs(candidates[:, None] - places[left]).max(axis=2)
        own = distances[(distances < _RADIUS).sum(axis=1).argmax()]
        order = np.argsort(own, kind="stable")
        taken = -(-(own < _RADIUS).sum() // LANES) * LANES
        yield np.median(places[left[order[:taken]]], axis=0), left[order[:taken]]
        left = left[order[taken:]]


def _covariance(variances: np.ndarray, information: np.ndarray) -> np.ndarray:
    """A variance of zero is held there."""
    free = np.ix_(*[variances >= ZERO_SHARE * variances.sum()] * 2)
    covariance = np.zeros_like(information)
    covariance[free] = np.linalg.pinv(information[free])
    return covariance
