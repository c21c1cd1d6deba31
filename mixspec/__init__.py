"""From milk infrared spectra and a pedigree to heritabilities and breeding values."""

import importlib
from typing import TYPE_CHECKING, Any

from mixspec.errors import InputError, TooLargeError
from mixspec.version import __version__

if TYPE_CHECKING:
    from mixspec.breeding.publication import Publication
    from mixspec.breeding.publish import publish
    from mixspec.breeding.validate import validate
    from mixspec.breeding.validation import Validation
    from mixspec.calibration.calibrate import calibrate
    from mixspec.calibration.calibration import Calibration
    from mixspec.calibration.compare import compare
    from mixspec.calibration.instruments.ring_tests import standardise
    from mixspec.calibration.instruments.standardisation import Standardisation
    from mixspec.calibration.predict import Prediction, predict
    from mixspec.calibration.validation.comparison import Comparison
    from mixspec.inference.components.pool import pool
    from mixspec.inference.components.pooled import Pooled
    from mixspec.inference.fit import Fit
    from mixspec.inference.hypotheses.likelihood import LikelihoodRatio
    from mixspec.inference.hypotheses.lrt import lrt
    from mixspec.inference.mixed_model import blup, fit
    from mixspec.pedigrees.checked import CheckedPedigree, pedigree
    from mixspec.plots.calibration import figures
    from mixspec.report.sections import Report
    from mixspec.routes.comparison import Evaluation
    from mixspec.routes.evaluate import evaluate
    from mixspec.routes.heritability_spectrum import Scan
    from mixspec.routes.scan import scan
    from mixspec.simulation.milk import Simulation
    from mixspec.simulation.simulate import simulate
    from mixspec.simulation.study_result import Study
    from mixspec.workflow.demo import demo
    from mixspec.workflow.replicates import study
    from mixspec.workflow.steps import run

# Numerical libraries load only when one of these is first used.
_HOMES = {
    "Calibration": "calibration.calibration",
    "CheckedPedigree": "pedigrees.checked",
    "Comparison": "calibration.validation.comparison",
    "Evaluation": "routes.comparison",
    "Fit": "inference.fit",
    "LikelihoodRatio": "inference.hypotheses.likelihood",
    "Pooled": "inference.components.pooled",
    "Prediction": "calibration.predict",
    "Publication": "breeding.publication",
    "Report": "report.sections",
    "Scan": "routes.heritability_spectrum",
    "Simulation": "simulation.milk",
    "Standardisation": "calibration.instruments.standardisation",
    "Study": "simulation.study_result",
    "Validation": "breeding.validation",
    "blup": "api.blup",
    "calibrate": "api.calibrate",
    "compare": "api.compare",
    "demo": "workflow.demo",
    "evaluate": "api.evaluate",
    "figures": "plots.calibration",
    "fit": "api.fit",
    "lrt": "inference.hypotheses.lrt",
    "pedigree": "api.pedigree",
    "pool": "api.pool",
    "predict": "api.predict",
    "publish": "api.publish",
    "run": "workflow.steps",
    "scan": "api.scan",
    "simulate": "simulation.simulate",
    "standardise": "api.standardise",
    "study": "workflow.replicates",
    "validate": "api.validate",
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
