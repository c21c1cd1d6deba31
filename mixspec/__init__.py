"""From milk infrared spectra and a pedigree to heritabilities and breeding values."""

import importlib
from typing import TYPE_CHECKING, Any

from mixspec.errors import InputError, TooLargeError
from mixspec.version import __version__

if TYPE_CHECKING:
    from mixspec.api.blup import blup
    from mixspec.api.calibrate import calibrate
    from mixspec.api.compare import compare
    from mixspec.api.demo import demo
    from mixspec.api.evaluate import evaluate
    from mixspec.api.figures import figures
    from mixspec.api.fit import fit
    from mixspec.api.genotypes import genotypes
    from mixspec.api.lrt import lrt
    from mixspec.api.pedigree import pedigree
    from mixspec.api.pool import pool
    from mixspec.api.predict import predict
    from mixspec.api.publish import publish
    from mixspec.api.run import run
    from mixspec.api.scan import scan
    from mixspec.api.simulate import simulate
    from mixspec.api.standardise import standardise
    from mixspec.api.study import study
    from mixspec.api.validate import validate
    from mixspec.breeding.publication import Publication
    from mixspec.breeding.validation import Validation
    from mixspec.calibration.calibration import Calibration
    from mixspec.calibration.instruments.standardisation import Standardisation
    from mixspec.calibration.predict import Prediction
    from mixspec.calibration.validation.comparison import Comparison
    from mixspec.genomics.checked import CheckedGenotypes
    from mixspec.inference.components.pooled import Pooled
    from mixspec.inference.fit import Fit
    from mixspec.inference.hypotheses.likelihood import LikelihoodRatio
    from mixspec.pedigrees.checked import CheckedPedigree
    from mixspec.report.sections import Report
    from mixspec.routes.comparison import Evaluation
    from mixspec.routes.heritability_spectrum import Scan
    from mixspec.simulation.milk import Simulation
    from mixspec.simulation.study_result import Study

# Numerical libraries load only when one of these is first used.
_HOMES = {
    "Calibration": "calibration.calibration",
    "CheckedGenotypes": "genomics.checked",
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
    "demo": "api.demo",
    "evaluate": "api.evaluate",
    "figures": "api.figures",
    "fit": "api.fit",
    "genotypes": "api.genotypes",
    "lrt": "api.lrt",
    "pedigree": "api.pedigree",
    "pool": "api.pool",
    "predict": "api.predict",
    "publish": "api.publish",
    "run": "api.run",
    "scan": "api.scan",
    "simulate": "api.simulate",
    "standardise": "api.standardise",
    "study": "api.study",
    "validate": "api.validate",
}

__all__ = [
    "Calibration", "CheckedGenotypes", "CheckedPedigree", "Comparison", "Evaluation", "Fit",
    "InputError", "LikelihoodRatio", "Pooled", "Prediction", "Publication", "Report", "Scan",
    "Simulation", "Standardisation", "Study", "TooLargeError", "Validation", "__version__", "blup",
    "calibrate", "compare", "demo", "evaluate", "figures", "fit", "genotypes", "lrt", "pedigree",
    "pool", "predict", "publish", "run", "scan", "simulate", "standardise", "study", "validate",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mixspec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mixspec.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
