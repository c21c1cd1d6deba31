"""The error of approximate reliabilities, measured by solving for a few exact ones."""

import numpy as np

from mixspec.model.design import Design


class ReliabilityCheck:
    """A random sample of pairs of an animal and an effect."""

    def __init__(self, design: Design, genetic: np.ndarray, count: int, seed: int) -> None:
        assert design.genetic_term is not None
        self._term, self._genetic = design.terms[design.genetic_term], genetic
        self.animals = np.random.default_rng(seed).integers(
            self._term.relationship.size, size=count
        )
        self.effects = np.arange(count) % len(genetic)
        self.prior = (
            self._term.relationship.diagonal[self.animals] * genetic.diagonal()[self.effects]
        )

    def covariances(self) -> np.ndarray:
        """For a plain design, records × traits × sample: f = cov(y, u), so that var(û) = f'Pf."""
        related = np.zeros((self._term.relationship.size, len(self.animals)))
        related[self.animals, np.arange(len(self.animals))] = 1
        self._term.relationship.multiply(related)
        return np.asarray(
            (self._term.incidences[0] @ related)[:, None, :] * self._genetic[:, self.effects]
        )

    def report(self, pev: np.ndarray, explained: np.ndarray) -> dict[str, float]:
        """From the approximate blocks of all animals, and the exact var(û) of the sample."""
        errors = (
            np.clip(pev[self.animals, self.effects, self.effects], 0, self.prior)
            + explained
            - self.prior
        )
        shares = np.divide(
            np.abs(errors), self.prior, out=np.zeros_like(errors), where=self.prior > 0
        )
        return {"reliability_error": float(shares.mean()), "reliabilities_checked": len(shares)}
