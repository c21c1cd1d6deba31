"""From milk infrared spectra and a pedigree to heritabilities and breeding values."""

import importlib
from typing import TYPE_CHECKING, Any

from mixspec.errors import InputError, TooLargeError
from mixspec.version import __version__

if TYPE_CHECKING:
    from mixspec.api.calibrating import calibrate
    from mixspec.api.demonstration import demo
    from mixspec.api.evaluating import evaluate
    from mixspec.api.genetics import blup, fit
    from mixspec.api.pedigrees import CheckedPedigree, pedigree
    from mixspec.api.predicting import Prediction, predict
    from mixspec.api.simulating import simulate
    from mixspec.calibration.calibration import Calibration
    from mixspec.evaluation.comparison import Evaluation
    from mixspec.evaluation.fit import Fit
    from mixspec.simulation.milk import Simulation

# Numerical libraries load only when one of these is first used.
_HOMES = {
    "Calibration": "calibration.calibration",
    "CheckedPedigree": "api.pedigrees",
    "Evaluation": "evaluation.comparison",
    "Fit": "evaluation.fit",
    "Prediction": "api.predicting",
    "Simulation": "simulation.milk",
    "blup": "api.genetics",
    "calibrate": "api.calibrating",
    "demo": "api.demonstration",
    "evaluate": "api.evaluating",
    "fit": "api.genetics",
    "pedigree": "api.pedigrees",
    "predict": "api.predicting",
    "simulate": "api.simulating",
}

__all__ = [
    "Calibration", "CheckedPedigree", "Evaluation", "Fit", "InputError", "Prediction", "Simulation",
    "TooLargeError", "__version__", "blup", "calibrate", "demo", "evaluate", "fit", "pedigree",
    "predict", "simulate",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mixspec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mixspec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
