"""From milk infrared spectra and a pedigree to heritabilities and breeding values."""

import importlib
from typing import TYPE_CHECKING, Any

from mixspec.errors import InputError, TooLargeError
from mixspec.version import __version__

if TYPE_CHECKING:
    from mixspec.api.calibrating import calibrate
    from mixspec.api.comparing import compare
    from mixspec.api.demonstration import demo
    from mixspec.api.evaluating import evaluate
    from mixspec.api.genetics import blup, fit
    from mixspec.api.likelihoods import lrt
    from mixspec.api.pedigrees import CheckedPedigree, pedigree
    from mixspec.api.pooling import pool
    from mixspec.api.predicting import Prediction, predict
    from mixspec.api.publishing import publish
    from mixspec.api.running import run
    from mixspec.api.scanning import scan
    from mixspec.api.simulating import simulate
    from mixspec.api.standardising import standardise
    from mixspec.api.studying import study
    from mixspec.api.validating import validate
    from mixspec.calibration.calibration import Calibration
    from mixspec.calibration.comparison import Comparison
    from mixspec.calibration.standardisation import Standardisation
    from mixspec.evaluation.comparison import Evaluation
    from mixspec.evaluation.fit import Fit
    from mixspec.evaluation.forward import Validation
    from mixspec.evaluation.likelihood import LikelihoodRatio
    from mixspec.evaluation.pooling import Pooled
    from mixspec.evaluation.publication import Publication
    from mixspec.evaluation.spectrum import Scan
    from mixspec.evaluation.study import Study
    from mixspec.report.calibration import figures
    from mixspec.report.sections import Report
    from mixspec.simulation.milk import Simulation

# Numerical libraries load only when one of these is first used.
_HOMES = {
    "Calibration": "calibration.calibration",
    "CheckedPedigree": "api.pedigrees",
    "Comparison": "calibration.comparison",
    "Evaluation": "evaluation.comparison",
    "Fit": "evaluation.fit",
    "LikelihoodRatio": "evaluation.likelihood",
    "Pooled": "evaluation.pooling",
    "Prediction": "api.predicting",
    "Publication": "evaluation.publication",
    "Report": "report.sections",
    "Scan": "evaluation.spectrum",
    "Simulation": "simulation.milk",
    "Standardisation": "calibration.standardisation",
    "Study": "evaluation.study",
    "Validation": "evaluation.forward",
    "blup": "api.genetics",
    "calibrate": "api.calibrating",
    "compare": "api.comparing",
    "demo": "api.demonstration",
    "evaluate": "api.evaluating",
    "figures": "report.calibration",
    "fit": "api.genetics",
    "lrt": "api.likelihoods",
    "pedigree": "api.pedigrees",
    "pool": "api.pooling",
    "predict": "api.predicting",
    "publish": "api.publishing",
    "run": "api.running",
    "scan": "api.scanning",
    "simulate": "api.simulating",
    "standardise": "api.standardising",
    "study": "api.studying",
    "validate": "api.validating",
}

__all__ = [
    "Calibration", "CheckedPedigree", "Comparison", "Evaluation", "Fit", "InputError",
    "LikelihoodRatio", "Pooled", "Prediction", "Publication", "Report", "Scan", "Simulation",
    "Standardisation", "Study", "TooLargeError", "Validation", "__version__", "blup", "calibrate",
    "compare", "demo", "evaluate", "figures", "fit", "lrt", "pedigree", "pool", "predict",
    "publish", "run", "scan", "simulate", "standardise", "study", "validate",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mixspec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mixspec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
