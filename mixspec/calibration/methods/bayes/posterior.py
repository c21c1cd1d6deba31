"""Running the chains of a Bayesian regression, and summing them up."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.calibration.methods.bayes.diagnostics import effective_size, r_hat
from mixspec.calibration.methods.bayes.problem import (
    DEVIANCE,
    INCLUSION,
    RESIDUAL,
    SCALE,
    WATCHED,
    Sampler,
)
from mixspec.calibration.methods.extraction import centred
from mixspec.calibration.methods.models import Linear
from mixspec.errors import InputError
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import serial_blas
from mixspec.runtime.tracked_jobs import tracked_in_parallel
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
        if self.method == "bayes-b":
            places["inclusion"] = INCLUSION
        for place in range(WATCHED, self.traces.shape[2]):
            places[f"prediction_{place - WATCHED + 1}"] = place
        return {name: self.traces[..., place] for name, place in places.items()}


def diagnose(posterior: Posterior) -> pd.DataFrame:
    """A row for each traced quantity that varies, with its R-hat and effective sample size."""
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
    needed = 40.0 * x.shape[1] ** 2 + 100.0 * iterations * chains
    require_memory(needed, method, "Use a narrower region, or fewer iterations.")
    mean = x.mean(axis=0)
    spread = spreads(x)
    standard_x = centred(x) / spread
    centred_y = y - y.mean()
    if not (standard_x.any() and np.ptp(y)):
        raise InputError(f"{method} needs spectra and a trait that vary in each training set.")
    if watched is None:
        watched = standard_x[:: math.ceil(len(x) / _WATCHED_SAMPLES)]
    else:
        watched = (watched - mean) / spread

    sampler = _sampler(method, standard_x, centred_y, watched)
    generators = np.random.default_rng(seed).spawn(chains)
    with serial_blas():
        runs = tracked_in_parallel(
            lambda rng: sampler(rng, burn_in, iterations - burn_in), generators, "Chains"
        )

    traces = np.array([chain.trace for chain in runs])
    traces[..., WATCHED:] += y.mean()
    effects = np.mean([chain.effects for chain in runs], axis=0)
    weights = (effects / spread)[:, None]
    variance = traces[..., RESIDUAL].mean()
    squares = ((centred_y - standard_x @ effects) ** 2).sum()
    return Posterior(
        method=method,
        model=Linear(weights, y.mean() - mean @ weights),
        inclusion=np.mean([chain.inclusion for chain in runs], axis=0),
        traces=traces,
        deviance_at_mean=float(len(y) * np.log(2 * np.pi * variance) + squares / variance),
    )


def _sampler(method: str, x: np.ndarray, y: np.ndarray, watched: np.ndarray) -> Sampler:
    from mixspec.calibration.methods.bayes.mixture import mixture_sampler  # These load numba.
    from mixspec.calibration.methods.bayes.ridge import ridge_sampler

    if method == "bayes-rr":
        return ridge_sampler(x, y, watched)
    return mixture_sampler(x, y, watched, selects=method == "bayes-b")
