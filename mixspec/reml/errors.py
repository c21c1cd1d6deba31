"""Failures that another choice of options may cure. The caller adds that remedy to the message."""

from mixspec.errors import InputError, TooLargeError


class UnsupportedModelError(InputError):
    """The engine that was asked for cannot take this model."""


class ExactTooLargeError(TooLargeError):
    """The exact engine was asked for, and its factor would not fit in memory."""


class EstimationFailedError(InputError):
    """An approximate engine broke down during REML. Its checkpoint leads to the same place."""


class BlupFailedError(InputError):
    """Conjugate gradients did not converge."""


class HeldElementsError(InputError):
    """No positive definite matrix has the elements that are held."""
