"""Fitted models as plain arrays, so that saving and applying them needs no other library."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

_BLOCK = 1 << 21  # intermediate values held at a time


class Model(Protocol):
    def predict(self, x: np.ndarray) -> np.ndarray:
        """Samples × outputs."""


def _blocks(x: np.ndarray, width: int) -> list[np.ndarray]:
    size = max(1, _BLOCK // max(1, width))
    return np.split(x, range(size, len(x), size))


@dataclass(frozen=True, eq=False)
class Linear:
    weights: np.ndarray
    intercept: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(x @ self.weights + self.intercept)


@dataclass(frozen=True, eq=False)
class Standardised:
    mean: np.ndarray
    spread: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray((x - self.mean) / self.spread)


@dataclass(frozen=True, eq=False)
class Rectifier:
    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0)


@dataclass(frozen=True, eq=False)
class Softmax:
    sharpness: float = 1.0

    def predict(self, x: np.ndarray) -> np.ndarray:
        odds = np.exp(self.sharpness * (x - x.max(axis=1, keepdims=True)))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class RadialKernel:
    centres: np.ndarray
    gamma: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        lengths = (x**2).sum(axis=1)[:, None] + (self.centres**2).sum(axis=1)
        return np.asarray(np.exp(self.gamma * (2 * x @ self.centres.T - lengths)))


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Feature f is Σ_t sign[f, t] Π_k x[columns[f, t, k]], where column -1 holds 1."""

    columns: np.ndarray
    signs: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        values = np.vstack([x.T, np.ones(len(x))])
        features = np.zeros((len(self.signs), len(x)))
        for signs, factors in zip(self.signs.T, self.columns.transpose(1, 2, 0), strict=True):
            present = np.flatnonzero(signs)
            term = signs[present, None] * values[factors[0, present]]
            for factor in factors[1:]:
                term *= values[factor[present]]
            features[present] += term
        return features.T


@dataclass(frozen=True, eq=False)
class Forest:
    """All trees' nodes in one list. A leaf is its own child."""

    roots: np.ndarray
    depth: int
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # nodes × 2
    shares: np.ndarray  # nodes × classes

    def predict(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32)  # The trees were grown in single precision.
        probabilities = []
        for block in _blocks(x, len(self.roots)):
            nodes = np.tile(self.roots, (len(block), 1))
            for _ in range(self.depth):
                values = np.take_along_axis(block, self.feature[nodes], 1)
                goes_right = values > self.threshold[nodes]
                nodes = self.children[nodes, goes_right.astype(int)]
            probabilities.append(self.shares[nodes].mean(axis=1))
        return np.concatenate(probabilities)


@dataclass(frozen=True, eq=False)
class Chained:
    steps: tuple[Model, ...]

    def predict(self, x: np.ndarray) -> np.ndarray:
        outputs = []
        for block in _blocks(x, 4096):
            for step in self.steps:
                block = step.predict(block)
            outputs.append(block)
        return np.concatenate(outputs)


@dataclass(frozen=True, eq=False)
class TwoStep:
    """One class against the rest, and then the rest among themselves."""

    apart: int
    first: Model
    second: Model

    def predict(self, x: np.ndarray) -> np.ndarray:
        p_rest, p_apart = self.first.predict(x).T
        p_others = p_rest[:, None] * self.second.predict(x)
        return np.insert(p_others, self.apart, p_apart, axis=1)
