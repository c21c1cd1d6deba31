"""Whole covariance matrices from analyses of some traits each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixspec.io.store.display import Section, ShownTable, note_lines
from mixspec.io.store.result import Result, TableField
from mixspec.model.elements import to_matrix

_LEAST = 1e-6  # eigenvalue of a part, as a correlation matrix
_TOLERANCE = 1e-8
_MOST_ROUNDS = 200_000


class Pooled(Result):
    """Whole covariance matrices, pooled from analyses of some traits each.

    Attributes
    ----------
    components : pandas.DataFrame
        The pooled variances and covariances, in the form that `blup` takes. Each comes with the
        number of parts behind it, and their lowest and highest estimate.
    status : str
        "converged" or "not_converged".
    """

    kind = "pool"
    usual_files = ("components.csv",)

    components = TableField("The pooled elements, with the number and range of their parts.")

    @property
    def status(self) -> str:
        return str(self._document["status"])

    def _sections(self) -> Iterator[Section]:
        status = self.status.replace("_", " ")
        yield f"Pooled from {self._document['parts']} part analyses ({status})"
        yield from note_lines(self._document["notes"])
        components = self.components.fillna({"effect1": "", "effect2": "", "class": ""})
        for (term, residual_class), rows in components.groupby(["term", "class"], sort=False):
            name = f"{term} {residual_class}".strip()
            yield ShownTable(_as_matrix(rows), caption=f"Covariances of {name}:", row_labels=True)
        yield "The table of components also has each element's lowest and highest part estimate."


def _as_matrix(components: pd.DataFrame) -> pd.DataFrame:
    """The rows of one matrix, as text for display."""
    first = (components["trait1"] + " " + components["effect1"]).str.strip()
    second = (components["trait2"] + " " + components["effect2"]).str.strip()
    labels = list(first.unique())
    matrix = to_matrix(labels, zip(first, second, components["estimate"], strict=True))
    return pd.DataFrame(matrix, index=labels, columns=labels).map("{:.4g}".format)


class _Stack(NamedTuple):
    """Parts of one size, which are handled together. The first axis runs over them."""

    places: np.ndarray  # of their elements in the flattened whole
    matrices: np.ndarray  # standardised, and positive definite
    shares: np.ndarray  # of all parts' weight


def sum_expanded_parts(
    parts: Sequence[tuple[np.ndarray, np.ndarray]], weights: np.ndarray, size: int
) -> tuple[np.ndarray, bool]:
    """From each part's rows and matrix (Mäntysaari 1999). Also returns whether it converged.

    A part C is expanded to all traits by their regression B on its own under the present whole V,
    to V + B (C - V_part) B'. The weighted mean of these is the next V, and is positive definite.
    """
    weighted_variances = np.zeros(size)
    total_weights = np.zeros(size)
    for (rows, matrix), weight in zip(parts, weights, strict=True):
        weighted_variances[rows] += weight * np.diag(matrix)
        total_weights[rows] += weight
    spread = np.sqrt(weighted_variances / total_weights)
    stacks = _stacks(parts, weights, np.where(spread > 0, spread, 1))

    whole = np.eye(size)
    converged = False
    for _ in range(_MOST_ROUNDS):
        inner = np.zeros(whole.size)
        for places, matrices, shares in stacks:
            present = whole.take(places)
            inverse = np.linalg.inv(present)
            np.add.at(inner, places, shares * inverse @ (matrices - present) @ inverse)
        change = whole @ inner.reshape(size, size) @ whole
        whole += (change + change.T) / 2
        converged = bool(np.abs(change).max() < _TOLERANCE)
        if converged:
            break
    return whole * np.outer(spread, spread), converged


def _stacks(
    parts: Sequence[tuple[np.ndarray, np.ndarray]], weights: np.ndarray, units: np.ndarray
) -> list[_Stack]:
    stacks = []
    for count in {len(rows) for rows, _ in parts}:
        chosen = [k for k, (rows, _) in enumerate(parts) if len(rows) == count]
        rows = np.array([parts[k][0] for k in chosen])
        matrices = np.array([parts[k][1] for k in chosen])
        places = rows[:, :, None] * len(units) + rows[:, None]
        values, vectors = np.linalg.eigh(matrices / np.outer(units, units).take(places))
        definite = vectors * np.maximum(values, _LEAST)[:, None] @ vectors.mT
        stacks.append(_Stack(places, definite, weights[chosen, None, None] / weights.sum()))
    return stacks
