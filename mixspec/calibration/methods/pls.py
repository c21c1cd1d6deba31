"""Regressions on factor scores: PLS, modified PLS and principal components."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixspec.calibration.methods.extraction import centred, extract, held_out_paths
from mixspec.spectra.components import Space, principal_components, spreads


@dataclass(frozen=True, eq=False)
class Pls:
    """Scores are T = (X - x̄) W (P'W)⁻¹, so that the prediction is ȳ + Tq."""

    x_mean: np.ndarray
    rotation: np.ndarray  # W (P'W)⁻¹, points × factors, for unscaled columns
    x_loadings: np.ndarray  # P, likewise
    score_variance: np.ndarray
    y_mean: Any  # by trait; a number after `for_trait`
    y_loadings: np.ndarray  # q, factors × traits; a vector after `for_trait`
    vip: np.ndarray | None = None

    @property
    def space(self) -> Space:
        return Space(self.x_mean, self.rotation, self.score_variance)

    def for_trait(self, trait: int) -> Pls:
        return replace(self, y_mean=float(self.y_mean[trait]), y_loadings=self.y_loadings[:, trait])

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.space.scores(x)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.y_mean + self.scores(x) @ self.y_loadings)

    def path(self, x: np.ndarray, factors: int) -> np.ndarray:
        """Samples × factors × traits: with the first 1, 2, ... factors, or all that there are."""
        by_factor = np.zeros((len(x), factors, len(self.y_mean)))
        by_factor[:, : len(self.y_loadings)] = self.scores(x)[..., None] * self.y_loadings
        return np.asarray(self.y_mean + np.cumsum(by_factor, axis=1))


@dataclass(frozen=True)
class FactorMethod:
    """`y` is samples × traits. With `equal_traits`, their units do not decide PLS's factors."""

    name: str = "pls"  # or mpls, or pcr
    scale: bool = False
    equal_traits: bool = True

    def _units(self, y: np.ndarray) -> np.ndarray:
        return spreads(y) if self.equal_traits and y.shape[1] > 1 else np.ones(y.shape[1])

    def fit(self, x: np.ndarray, y: np.ndarray, factors: int) -> Pls:
        """With fewer factors, if the data hold no more."""
        centred_x = centred(x)
        vip = None
        if self.name == "pcr":
            rotation = principal_components(x, factors, self.scale).rotation
            scores = centred_x @ rotation
        else:
            all_rows = np.ones((1, len(x)), bool)
            extraction = extract(
                centred_x,
                y / self._units(y),
                all_rows,
                factors,
                scale=self.scale,
                modified=self.name == "mpls",
                directions=True,
            )
            exists = extraction.squares[0] > 0
            rotation = extraction.rotation[0, exists].T
            scores = extraction.scores[0, exists].T
            vip = extraction.vip()[0]
        squares = (scores**2).sum(axis=0)
        return Pls(
            x_mean=x.mean(axis=0),
            rotation=rotation,
            x_loadings=centred_x.T @ scores / squares,
            score_variance=squares / max(1, len(x) - 1),
            y_mean=y.mean(axis=0),
            y_loadings=(centred(y).T @ scores / squares).T,
            vip=vip,
        )

    def held_out(
        self, x: np.ndarray, y: np.ndarray, training: np.ndarray, factors: int
    ) -> list[np.ndarray]:
        """For each row of the mask `training`, the other samples × factor counts × traits."""
        if self.name == "pcr" or (self.equal_traits and y.shape[1] > 1):
            return [
                self.fit(x[rows], y[rows], factors).path(x[~rows], factors) for rows in training
            ]
        modified = self.name == "mpls"
        return held_out_paths(x, y, training, factors, scale=self.scale, modified=modified)
