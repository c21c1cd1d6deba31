"""Symmetric matrices as lists of labelled elements, and back."""

import itertools
from collections.abc import Hashable, Iterable, Sequence

import numpy as np


class ConflictingElement(ValueError):
    """An element was listed twice, with different values."""

    def __init__(self, position: int) -> None:
        super().__init__("an element of a matrix has two values")
        self.position = position  # of the second, in the list


def to_matrix[Label: Hashable](
    labels: Sequence[Label], elements: Iterable[tuple[Label, Label, float]]
) -> np.ndarray:
    """The symmetric matrix whose rows have these labels, with NaN where no element is listed."""
    place = {label: k for k, label in enumerate(labels)}
    matrix = np.full((len(labels), len(labels)), np.nan)
    for position, (row, column, value) in enumerate(elements):
        i = place[row]
        j = place[column]
        if not np.isnan(matrix[i, j]) and matrix[i, j] != value:
            raise ConflictingElement(position)
        matrix[i, j] = value
        matrix[j, i] = value
    return matrix


def to_elements[Label: Hashable](
    labels: Sequence[Label], matrix: np.ndarray
) -> list[tuple[Label, Label, float]]:
    """The upper triangle, row by row, without the elements that are NaN."""
    return [
        (labels[i], labels[j], float(matrix[i, j]))
        for i, j in itertools.combinations_with_replacement(range(len(labels)), 2)
        if not np.isnan(matrix[i, j])
    ]


def first_gap[Label: Hashable](
    labels: Sequence[Label], matrix: np.ndarray
) -> tuple[Label, Label] | None:
    """The row and column of the first element that is NaN."""
    gaps = np.argwhere(np.isnan(matrix))
    if not len(gaps):
        return None
    i, j = gaps[0]
    return labels[i], labels[j]
