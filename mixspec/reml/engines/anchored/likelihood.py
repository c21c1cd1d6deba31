"""The log-likelihood: the preconditioner's exact determinant, and Lanczos quadrature from there.

log|V||X'V⁻¹X| = log|D| + log|K ⊗ I| + log|C|, and log|C| = log|M| + tr log(M⁻¹C).
"""

import numpy as np

from mixspec.reml.engines.anchored.probes import draw_probes, require_converged
from mixspec.reml.reduced.solver import Solver
from mixspec.runtime.lanes import LANES
from mixspec.runtime.threads import in_parallel

_TOLERANCE = 1e-3
_CHEAP, _MOST_BLOCKS = 500_000, 32  # values in all blocks of probes, and those blocks
_STREAM = 2  # of random numbers


def sampled_loglik(solver: Solver, squares: float, seed: int) -> tuple[float, float]:
    """The value and its standard error, given y'Py."""
    design = solver.design
    blocks = int(np.clip(_CHEAP // design.workload, 2, _MOST_BLOCKS))
    # The deflated directions are orthonormal under M, and their part of the determinant is exact.
    coarse = solver.deflation.coarse
    dimension = solver.reduced.size - int((~design.kept).sum()) - len(coarse)

    def sample(block: int) -> np.ndarray:
        right = draw_probes(solver.equations, [seed, _STREAM, block]).right
        _, progress = solver.solve(right, _TOLERANCE)
        require_converged(progress)
        return np.array([progress.log_quadrature(), progress.quadratic_forms()])

    logs, forms = np.hstack(in_parallel(sample, range(blocks)))
    # The forms have the mean `dimension`, so they take out the part of the noise that follows them.
    samples = logs - logs.sum() / max(forms.sum(), 1e-300) * (forms - dimension)
    exact = _known_logdet(solver) + np.linalg.slogdet(coarse)[1]
    error = samples.std(ddof=1) / np.sqrt(blocks * LANES)
    return -float(exact + samples.mean() + squares) / 2, float(error) / 2


def _known_logdet(solver: Solver) -> float:
    """log|D| + log|K ⊗ I| + log|M|."""
    equations = solver.equations
    of_records = equations.noise.logdet + equations.private.logdet()
    of_levels = sum(term.effects * term.covariance.logdet for term in solver.reduced.terms)
    of_factors = sum(factor.logdet for factor in equations.factors)
    return float(of_records + of_levels + of_factors + equations.fixed.logdet)
