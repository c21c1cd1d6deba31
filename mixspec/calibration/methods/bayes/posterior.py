"""Running the chains of a Bayesian regression, and summing them up."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.calibration.methods.bayes.diagnostics import effective_size, r_hat
from mixspec.calibration.methods.bayes.problem import DEVIANCE, INCLUSION, RESIDUAL, SCALE, WATCHED
from mixspec.calibration.methods.extraction import centred
from mixspec.calibration.methods.models import Linear
from mixspec.errors import InputError
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import in_parallel, serial_blas
from mixspec.spectra.components import spreads

_WATCHED_SAMPLES = 8


@dataclass(frozen=True, eq=False)
class Posterior:
    method: str
    model: Linear  # the posterior mean, for the columns as given
    inclusion: np.ndarray
    traces: np.ndarray  # chains × iterations × quantities
    deviance_at_mean: float

    @property
    def pd(self) -> float:
        """The effective number of parameters."""
        return float(self.traces[..., DEVIANCE].mean() - self.deviance_at_mean)

    @property
    def dic(self) -> float:
        return self.deviance_at_mean + 2 * self.pd

    def quantities(self) -> dict[str, np.ndarray]:
        """Draws by name, as chains × iterations. Effects are those of standardised columns."""
        scale = "effect_variance" if self.method == "bayes-rr" else "effect_scale"
        places = {"residual_variance": RESIDUAL, scale: SCALE, "deviance": DEVIANCE}
        places |= {"inclusion": INCLUSION} if self.method == "bayes-b" else {}
        places |= {f"prediction_{k - WATCHED + 1}": k for k in range(WATCHED, self.traces.shape[2])}
        return {name: self.traces[..., place] for name, place in places.items()}


def diagnose(posterior: Posterior) -> pd.DataFrame:
    rows = [
        (name, draws.mean(), draws.std(), r_hat(draws), effective_size(draws))
        for name, draws in posterior.quantities().items()
        if np.ptp(draws) > 0
    ]
    table = pd.DataFrame(rows, columns=["quantity", "mean", "sd", "r_hat", "ess"])
    return table.assign(monte_carlo_error=table["sd"] / np.sqrt(table["ess"]))


def sample_posterior(
    method: str,
    x: np.ndarray,
    y: np.ndarray,
    *,
    iterations: int,
    burn_in: int,
    chains: int,
    seed: int,
    watched: np.ndarray | None = None,
) -> Posterior:
    """The predictions of the `watched` rows, or of a few training ones, are traced."""
    from mixspec.calibration.methods.bayes.mixture import mixture_sampler  # these load numba
    from mixspec.calibration.methods.bayes.ridge import ridge_sampler

    needed = 40.0 * x.shape[1] ** 2 + 100.0 * iterations * chains
    require_memory(needed, method, "Use fewer points with --region, or fewer --iterations.")
    mean, spread = x.mean(axis=0), spreads(x)
    z, centred_y = centred(x) / spread, y - y.mean()
    if not (z.any() and np.ptp(y)):
        raise InputError(f"{method} needs spectra and a trait that vary in each training set.")
    seen = z[:: -(-len(z) // _WATCHED_SAMPLES)] if watched is None else (watched - mean) / spread
    if method == "bayes-rr":
        run = ridge_sampler(z, centred_y, seen)
    else:
        run = mixture_sampler(z, centred_y, seen, method == "bayes-b")
    with serial_blas():
        generators = np.random.default_rng(seed).spawn(chains)
        done = in_parallel(lambda rng: run(rng, burn_in, iterations - burn_in), generators)
    traces = np.array([chain.trace for chain in done])
    traces[..., WATCHED:] += y.mean()
    effects = np.mean([chain.effects for chain in done], axis=0)
    variance, squares = traces[..., RESIDUAL].mean(), ((centred_y - z @ effects) ** 2).sum()
    weights = (effects / spread)[:, None]
    return Posterior(
        method,
        Linear(weights, y.mean() - mean @ weights),
        np.mean([chain.inclusion for chain in done], axis=0),
        traces,
        float(len(y) * np.log(2 * np.pi * variance) + squares / variance),
    )
