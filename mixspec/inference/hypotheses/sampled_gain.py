"""The gain in log-likelihood between nested fits, where the anchored engine made the larger."""

from typing import Any, NamedTuple

import numpy as np

from mixspec.errors import InputError
from mixspec.inference.hypotheses.likelihood import Signature
from mixspec.model.design import Design
from mixspec.model.variables import legendre
from mixspec.naming import option
from mixspec.runtime.threads import serial_blas

_DISAGREEING = 6  # standard errors between the gain and the difference of the fits' own values


class Gain(NamedTuple):
    value: float
    error: float = 0.0  # standard error


@serial_blas()
def sampled_gain(smaller: dict[str, Any], larger: dict[str, Any], design: Design) -> Gain:
    """For the documents of two fits, and the design of the larger."""
    from mixspec.reml.engines.anchored.difference import loglik_gain

    matrices = larger["signature"]["matrices"]
    earlier = [_embedded(smaller["signature"], matrix) for matrix in matrices]
    later = [np.array(matrix["values"]) for matrix in matrices]
    try:
        between = Gain(*loglik_gain(design, earlier, later, seed=1))
    except np.linalg.LinAlgError as failure:
        raise InputError(f"{failure} Fit both models with {option('engine', 'exact')}.") from None
    _require_agreement(between, smaller, larger)
    of_larger = _shortfall(larger)
    of_smaller = _shortfall(smaller)
    error = np.linalg.norm([between.error, of_larger.error, of_smaller.error])
    return Gain(between.value + of_larger.value - of_smaller.value, float(error))


def _shortfall(fit: dict[str, Any]) -> Gain:
    """How far a fit is expected to lie below its maximum: ½ χ² times its Monte Carlo variance."""
    variance = fit.get("monte_carlo_error", 0.0) ** 2
    parameters = fit["free_parameters"]
    expected = fit["predicted_further_gain"] + parameters * variance / 2
    return Gain(expected, np.sqrt(2 * parameters) * variance / 2)


def _require_agreement(gain: Gain, smaller: dict[str, Any], larger: dict[str, Any]) -> None:
    errors = [gain.error, smaller.get("loglik_error", 0.0), larger["loglik_error"]]
    mismatch = abs(larger["loglik"] - smaller["loglik"] - gain.value)
    if mismatch > _DISAGREEING * np.linalg.norm(errors) + 1e-6 * abs(larger["loglik"]):
        raise InputError(
            "The smaller model, written in the terms of the larger, does not give its own "
            f"log-likelihood. Fit both with {option('engine', 'exact')}."
        )


def _embedded(smaller: Signature, matrix: dict[str, Any]) -> np.ndarray:
    """The value that one matrix of the larger model has under the smaller."""
    size = len(matrix["rows"])
    total = np.zeros((size, size))
    for part in smaller["matrices"]:
        if part["class"] in (None, matrix["class"]):
            effects = zip(part["sources"], part["polynomials"], strict=True)
            loadings = np.column_stack([_in_rows_of(matrix, *effect) for effect in effects])
            total += loadings @ np.array(part["values"]) @ loadings.T
    return total


def _in_rows_of(matrix: dict[str, Any], source: str, polynomial: list[float] | None) -> np.ndarray:
    """One effect as a sum of a matrix's. Regressions with other limits span the same curves."""
    loadings = np.zeros(len(matrix["rows"]))
    rows = [k for k, other in enumerate(matrix["sources"]) if other == source]
    if rows:
        polynomials = [matrix["polynomials"][k] for k in rows]
        _, low, high = polynomials[0] or (0, 0.0, 1.0)
        points = np.linspace(low, high, 2 * len(rows))
        curves = np.column_stack([_curve(other, points) for other in polynomials])
        loadings[rows] = np.linalg.lstsq(curves, _curve(polynomial, points))[0]
    return loadings


def _curve(polynomial: list[float] | None, points: np.ndarray) -> np.ndarray:
    if polynomial is None:
        return np.ones(len(points))
    degree, low, high = polynomial
    return legendre(points, int(degree), low, high)[:, -1]
