"""The part of each PEV block that comes from not knowing the effects that animals share.

PEV = var(u | shared effects) + var(E[u | shared effects]). The pedigree approximation is good for
the first part, but underrates the second where relatives share their groups. Of the second, what
is due to the traits' means is solved for, and the rest is sampled.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mixspec.linalg.stacks import add_outer_products
from mixspec.linalg.threads import in_parallel
from mixspec.reml.iterative.equations import AbsorbedEquations
from mixspec.reml.iterative.records import own_terms
from mixspec.reml.iterative.reliability import approximate_pev

_SMOOTH, _ROUGH = 2e-3, 3e-2  # relative residuals, where slow directions matter and where not
_SAMPLED_EQUATIONS, _FEWEST_PROBES, _MOST_PROBES = 1e8, 4, 256
_NOISE = 0.015  # root mean square, in reliability, at which the sampling stops
_BATCH = 2  # probes solved at once; their sum is taken in order, so that a seed fixes it


class SharedUncertainty:
    def __init__(self, equations: AbsorbedEquations, roots: list[np.ndarray], genetic: int) -> None:
        self._equations, self._roots, self._genetic = equations, roots, genetic
        design, noise = equations.design, equations.fixed.noise
        self._own = own_terms(design)
        self._scale = np.tensordot(noise.counts, noise.precisions, 1).diagonal() ** -0.5
        self._shape = design.terms[genetic].relationship.size, design.traits, design.traits

    def pev(self, seed: int) -> np.ndarray:
        """The approximation, moved towards the sampled blocks as far as their noise allows."""
        design, matrices = self._equations.design, [root @ root.T for root in self._roots]
        terms = tuple(design.terms[k] for k in self._own)
        alone = replace(design, x=design.x[:, :0], terms=terms, tested=design.tested[:0])
        kept = [*self._own, -1]
        loadings, whitening = self._through_mean()
        variances = np.maximum(np.diag(matrices[self._genetic]), np.finfo(np.float32).tiny)
        shift = self._sampler(
            AbsorbedEquations(alone, [self._roots[k] for k in kept]), loadings, whitening, seed
        )
        most = np.clip(
            _SAMPLED_EQUATIONS / self._equations.zeros().size, _FEWEST_PROBES, _MOST_PROBES
        )
        sampled, probes, noise = np.zeros(self._shape, np.float32), 0, np.inf
        while probes < _FEWEST_PROBES or (noise > _NOISE**2 and probes < most):
            for moved in in_parallel(shift, range(probes, probes + _BATCH)):
                add_outer_products(moved, 1.0, sampled)
            probes += _BATCH
            noise = (
                2 / (probes + 2) * np.mean((sampled.diagonal(0, 1, 2) / variances / probes) ** 2)
            )
        del shift, moved
        sampled /= probes
        sampled += approximate_pev(alone, [matrices[k] for k in kept])
        pev = approximate_pev(design, matrices)
        sampled -= pev
        spread = np.mean((sampled.diagonal(0, 1, 2) / variances) ** 2)
        sampled *= 1 - noise / spread if spread > noise else 0
        pev += sampled
        for trait in range(design.traits):
            add_outer_products(loadings[trait], 1.0, pev)
        return pev

    def _mean_of(self, values: np.ndarray) -> np.ndarray:
        """m = 1'R⁻¹Xb for each trait, scaled, where Xb is the fit to these values."""
        fixed = self._equations.fixed
        return np.asarray(
            fixed.noise.solve(values - fixed.residuals(values)).sum(axis=0) * self._scale
        )

    def _through_mean(self) -> tuple[np.ndarray, np.ndarray]:
        """-cov(u, m) W as means × animals × traits, and W, with WW' = var(m)⁻¹.

        This part grows with the average relationship, and so matters in closed populations.
        """
        equations, genetic = self._equations, self._genetic
        covariances = np.empty((self._shape[1], *self._shape[:2]), np.float32)

        def variances(trait: int) -> np.ndarray:
            ones = np.zeros_like(equations.design.y)
            ones[:, trait] = self._scale[trait]
            ones -= equations.fixed.residuals(ones)  # no change if the model has a constant
            right = equations.on_levels(equations.fixed.noise.solve(ones), equations.zeros())
            v = equations.solve(right, _SMOOTH)[0]
            covariances[trait] = equations.split(v)[genetic] @ equations.roots[genetic].T
            return self._mean_of(ones + equations.on_records(v))

        variance = np.array(in_parallel(variances, range(len(covariances))))
        values, vectors = np.linalg.eigh((variance + variance.T) / 2)
        whitening = vectors / np.sqrt(np.maximum(values, 1e-12))
        return np.tensordot(whitening.T.astype(np.float32), covariances, 1), whitening

    def _sampler(
        self, alone: AbsorbedEquations, loadings: np.ndarray, whitening: np.ndarray, seed: int
    ) -> Callable[[int], np.ndarray]:
        equations, genetic = self._equations, self._own.index(self._genetic)

        def shift(probe: int) -> np.ndarray:
            """How far one draw of the shared effects' errors moves the EBVs, given the means."""
            errors, residuals = equations.simulate(
                np.random.default_rng([seed, probe]), _SMOOTH / 2
            )[::2]
            missed = equations.on_records(errors) + residuals
            for k in self._own:
                equations.split(errors)[k][:] = 0
            shared = equations.on_records(errors) + equations.fixed.residuals(missed) - missed
            del errors
            moved = alone.solve(
                alone.on_levels(alone.fixed.noise.solve(shared), alone.zeros()), _ROUGH
            )[0]
            through_mean = np.tensordot(
                (self._mean_of(missed) @ whitening).astype(np.float32), loadings, 1
            )
            return np.asarray(
                alone.split(moved)[genetic] @ alone.roots[genetic].T + through_mean, np.float32
            )

        return shift
