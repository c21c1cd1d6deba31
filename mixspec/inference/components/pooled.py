"""Whole covariance matrices from analyses of some traits each."""

from collections.abc import Sequence

import numpy as np

from mixspec.io.store.result import Result, show

_LEAST = 1e-6  # eigenvalue of a part, as a correlation matrix
_TOLERANCE, _MOST_ROUNDS = 1e-8, 200_000


class Pooled(Result):
    """Tables: components, with the number of parts behind each element and their range."""

    kind = "pool"
    usual_files = ("components.csv",)

    @property
    def status(self) -> str:
        return str(self._document["status"])

    def __repr__(self) -> str:
        notes = (f"Note: {note}" for note in self._document["notes"])
        head = (
            f"Pooled from {self._document['parts']} part analyses ({self.status.replace('_', ' ')})"
        )
        return "\n".join([head, *notes, "", show(self.components.dropna(axis=1, how="all"))])


def sum_expanded_parts(
    parts: Sequence[tuple[np.ndarray, np.ndarray]], weights: np.ndarray, size: int
) -> tuple[np.ndarray, bool]:
    """From each part's rows and matrix (Mäntysaari 1999). Also returns whether it converged.

    A part C is expanded to all traits by their regression B on its own under the present whole V,
    to V + B (C - V_part) B'. The weighted mean of these is the next V, and is positive definite.
    """
    variances, shares = np.zeros((2, size))
    for (rows, matrix), weight in zip(parts, weights, strict=True):
        variances[rows] += weight * np.diag(matrix)
        shares[rows] += weight
    spread = np.sqrt(variances / shares)
    unit = np.where(spread > 0, spread, 1)
    stacks = []  # parts of one size are handled together
    for count in {len(rows) for rows, _ in parts}:
        chosen = [k for k, (rows, _) in enumerate(parts) if len(rows) == count]
        rows, matrices = (np.array([parts[k][side] for k in chosen]) for side in (0, 1))
        places = rows[:, :, None] * size + rows[:, None]
        values, vectors = np.linalg.eigh(matrices / np.outer(unit, unit).take(places))
        scaled = vectors * np.maximum(values, _LEAST)[:, None] @ vectors.mT
        stacks.append((places, scaled, weights[chosen, None, None] / weights.sum()))
    whole, converged = np.eye(size), False
    for _ in range(_MOST_ROUNDS):
        inner = np.zeros(whole.size)
        for places, scaled, share in stacks:
            inverse = np.linalg.inv(own := whole.take(places))
            np.add.at(inner, places, share * inverse @ (scaled - own) @ inverse)
        change = whole @ inner.reshape(size, size) @ whole
        whole += (change + change.T) / 2
        if converged := bool(np.abs(change).max() < _TOLERANCE):
            break
    return whole * np.outer(spread, spread), converged
