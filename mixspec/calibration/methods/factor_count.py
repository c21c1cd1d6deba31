"""Choosing the number of factors from cross-validated errors.

Errors are arrays of samples × factor counts, perhaps × traits on one scale.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

USUAL_LIMIT = 20
WIDE_LIMIT = 40
PCR_LIMIT = 80  # a minor component may matter after many that do not
_NEAR_LIMIT = 17  # a least error from this count on may well fall further beyond the usual limit


class Choice(NamedTuple):
    factors: int
    tried: int


def choose_factors(errors: np.ndarray, rule: str) -> int:
    """The count that one of `FACTOR_RULES` picks."""
    squares = _squares(errors)
    mean = squares.mean(axis=0)
    best = int(mean.argmin())
    if rule == "minimum":
        return best + 1
    if rule == "first-minimum":
        is_accepted = np.append(np.diff(mean) >= 0, True)
    elif rule == "one-se":
        is_accepted = mean <= mean[best] + _standard_error(squares[:, best])
    else:
        # All counts are scored on the same samples, so they are compared sample by sample. A gain
        # that most samples share then counts, however small; one that rests on a few does not.
        excess = squares - squares[:, [best]]
        is_accepted = excess.mean(axis=0) <= _standard_error(excess)
    return int(is_accepted.argmax()) + 1


def search_factors(
    errors_up_to: Callable[[int], np.ndarray], rule: str, limit: int | None
) -> Choice:
    """Choose among the counts up to `limit`.

    Without one, the usual limit is widened where the error still falls as it gets there.
    """
    errors = errors_up_to(limit or USUAL_LIMIT)
    best = _squares(errors).mean(axis=0).argmin() + 1
    if limit is None and best >= _NEAR_LIMIT:
        errors = errors_up_to(WIDE_LIMIT)
    return Choice(choose_factors(errors, rule), errors.shape[1])


def _squares(errors: np.ndarray) -> np.ndarray:
    return np.asarray((np.atleast_3d(errors) ** 2).mean(axis=2))


def _standard_error(values: np.ndarray) -> np.ndarray:
    return np.asarray(values.std(axis=0) / np.sqrt(len(values)))
