"""The difference between the log-likelihoods at two sets of matrices, for one design.

Along the straight path between them, the log-determinant rises by ∫ tr(P ΔV) dt. A probe's error in
that is about the root of the likelihood-ratio statistic, however large the data. So the difference
is far more precise than either log-likelihood.
"""

import numpy as np

from mixspec.model.design import Design
from mixspec.reml.engines.anchored.probes import quadratics, require_converged, solve_probes
from mixspec.reml.parameters import Parameters
from mixspec.reml.reduced.design import ReducedDesign
from mixspec.reml.reduced.equations import ReducedEquations
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.progress import tracked
from mixspec.runtime.threads import in_parallel

_NODES = 6
_FEWEST_BLOCKS, _MOST_BLOCKS = 32, 256  # of probes, over all nodes
_CHEAP = 2_000_000  # values in all of them
_PRECISION = 0.02  # see AnchoredEngine.precision
_FOR_DATA = 1e-8  # relative residual
_STREAM = 3  # of random numbers


def loglik_gain(
    design: Design, earlier: list[np.ndarray], later: list[np.ndarray], seed: int
) -> tuple[float, float]:
    """The log-likelihood at the later matrices less that at the earlier, and its standard error."""
    path = _Path(design, earlier, later)
    blocks = np.clip(_CHEAP // design.workload, _FEWEST_BLOCKS, _MOST_BLOCKS)
    logdet_rise = 0.0
    variance = 0.0
    integrated_fall = 0.0
    for node, (place, weight) in enumerate(tracked(_rule(), "Likelihood ratio", _NODES)):
        solver = path.solver_at(place)
        seeds = [[seed, _STREAM, node, block] for block in range(int(np.ceil(weight * blocks)))]
        traces = path.traces(solver, seeds)
        logdet_rise += weight * traces.mean()
        variance += weight**2 * traces.var(ddof=1) / len(traces)
        integrated_fall += weight * path.data_sums(solver)[1]
    fall = path.data_sums(path.solver_at(0))[0] - path.data_sums(path.solver_at(1))[0]
    # The fall in y'Py is known exactly, and harder to integrate. So it shows the rule's own error.
    error = np.hypot(np.sqrt(variance), fall - integrated_fall)
    return float(fall - logdet_rise) / 2, float(error) / 2


def _rule() -> list[tuple[float, float]]:
    """Gauss's places and weights, drawn towards the ends, where a variance may be zero."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    s = (nodes + 1) / 2
    return list(zip(3 * s**2 - 2 * s**3, weights * 3 * s * (1 - s), strict=True))


class _Path:
    def __init__(self, design: Design, earlier: list[np.ndarray], later: list[np.ndarray]) -> None:
        self._reduced = ReducedDesign(design)
        self._y = self._reduced.sorted(design.y)[..., None]
        self._earlier = earlier
        self._changes = [(new - old)[None] for old, new in zip(earlier, later, strict=True)]
        self._parameters = Parameters(design, np.diag(design.y.var(axis=0)), floor=0.0)

    def solver_at(self, place: float) -> Solver:
        pairs = zip(self._earlier, self._changes, strict=True)
        matrices = [matrix + place * change[0] for matrix, change in pairs]
        return Solver(ReducedEquations(self._reduced, self._parameters.exact_roots(matrices)))

    def data_sums(self, solver: Solver) -> tuple[float, float]:
        """y'Py and y'P ΔV Py."""
        _, py, progress = solver.project(self._y, _FOR_DATA)
        require_converged(progress)
        along = quadratics(self._reduced, py, self._changes).sum()
        return float(np.vdot(py.on_records, self._y)), float(along)

    def traces(self, solver: Solver, seeds: list[list[int]]) -> np.ndarray:
        """Each probe's estimate of tr(P ΔV)."""
        tolerance = _PRECISION / np.sqrt(len(self._y))

        def sample(seed: list[int]) -> np.ndarray:
            _, py, progress = solve_probes(solver, seed, tolerance)
            require_converged(progress)
            return np.asarray(quadratics(self._reduced, py, self._changes).sum(axis=1))

        return np.concatenate(in_parallel(sample, seeds))
