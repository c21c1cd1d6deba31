"""Given variance components, from a table like components.csv."""

import logging

import numpy as np
import pyarrow as pa

from mixspec.calibration.calibration import FINGERPRINT_COLUMN
from mixspec.errors import InputError, examples
from mixspec.io.numbers import numbers
from mixspec.io.table import Table

log = logging.getLogger(__name__)

_ROUNDING = 1e-4  # how negative an eigenvalue of a correlation matrix may be from printed digits


def _key(name: str | None) -> str:
    return "".join((name or "").split()).casefold()


def fingerprint_of(table: Table) -> str | None:
    """The calibration that a table's scores or components belong to, if it says."""
    if FINGERPRINT_COLUMN not in table:
        return None
    found = table[FINGERPRINT_COLUMN].text().drop_null().unique().to_pylist()
    if len(found) > 1:
        raise InputError(
            f"{table.positions.name} mixes the calibrations {examples(found)}, whose scores "
            "cannot be compared. Predict all samples with one."
        )
    return found[0] if found else None


def check_same_calibration(components: Table, fingerprint: str | None) -> None:
    earlier = fingerprint_of(components)
    if earlier and fingerprint and earlier != fingerprint:
        raise InputError(
            f"{components.positions.name} belongs to the calibration {earlier}, not {fingerprint}. "
            "Use that calibration, or estimate the components again."
        )


def given_matrices(table: Table, terms: list[str], traits: tuple[str, ...]) -> list[np.ndarray]:
    """One matrix for each term. Rows of other traits are passed over; other terms are an error."""
    source = table.positions.name
    for name in ("effect1", "effect2", "class"):
        if name in table and (text := table[name].text()).null_count < len(text):
            row = int(np.argmax(text.is_valid().to_numpy(zero_copy_only=False)))
            raise table[name].error(row, "has no meaning in this model. Leave the column empty.")
    term_number, trait_number = (
        {_key(n): k for k, n in enumerate(names)} for names in (terms, traits)
    )
    trait_number |= {name: k for k, name in enumerate(traits)}
    labels = [_unguarded(table[name].text()) for name in ("term", "trait1", "trait2")]
    matrices = np.full((len(terms), len(traits), len(traits)), np.nan)
    for row, (value, term, one, other) in enumerate(
        zip(numbers(table["estimate"]), *labels, strict=True)
    ):
        i, j = (trait_number.get(n, trait_number.get(_key(n), -1)) for n in (one, other or one))
        if min(i, j) < 0:
            continue
        if _key(term) not in term_number:
            raise table["term"].error(
                row,
                f"is not a term of the model, which has {examples(terms, 10)}. Use the model that "
                "these components belong to.",
            )
        matrix = matrices[term_number[_key(term)]]
        if not np.isnan(matrix[i, j]) and matrix[i, j] != value:
            raise table["estimate"].error(
                row, "differs from an earlier row for that element. Keep one."
            )
        matrix[i, j] = matrix[j, i] = value

    for k, i, j in np.argwhere(np.isnan(matrices))[:1]:
        raise InputError(
            f"{source} has no estimate for term {terms[k]!r}, trait1 {traits[i]!r} and trait2 "
            f"{traits[j]!r}. Give every variance and covariance, with 0 where there is none."
        )
    for term, matrix in zip(terms, matrices, strict=True):
        _check_semidefinite(matrix, f"{source}: the {term} matrix")
    if not matrices.sum(axis=0).diagonal().all():
        raise InputError(
            f"{source} gives a trait no variance at all. Correct it, or remove the trait."
        )
    return list(matrices)


def _unguarded(text: pa.Array) -> list[str]:
    return [(name or "").removeprefix("'") for name in text.to_pylist()]


def _check_semidefinite(matrix: np.ndarray, name: str) -> None:
    scale = np.sqrt(np.abs(np.diag(matrix)))
    no_variance = scale == 0
    scale[no_variance] = 1
    least = np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0]
    if least < -_ROUNDING or matrix[no_variance].any():
        raise InputError(
            f"{name} has a negative variance or impossible correlations (an eigenvalue of "
            f"{least:.3g} as a correlation matrix). Correct it, or give it with more digits."
        )
    if least < -1e-10:
        log.warning("%s has an eigenvalue of %.1g, which is taken as a rounded zero.", name, least)
