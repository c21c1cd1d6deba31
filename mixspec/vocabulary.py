"""The words that options take. The command line needs them before any library is loaded."""

from collections.abc import Mapping

FACTOR_METHODS = ("pls", "mpls", "pcr")
BAYESIAN = ("bayes-rr", "bayes-a", "bayes-b")
LOCAL = ("local", "local-changepoint")
REGRESSIONS = (*FACTOR_METHODS, *BAYESIAN, *LOCAL)
CLASSIFIERS = (
    "lda", "ridge", "pls-da", "lasso", "elastic-net", "svm", "random-forest", "mlp",
    "polynomial-lda",
)  # fmt: skip
METHODS = (*REGRESSIONS, *CLASSIFIERS)
DEFAULT_FACTOR_RULE = "paired-se"
FACTOR_RULES = (DEFAULT_FACTOR_RULE, "first-minimum", "minimum", "one-se")
SELECTIONS = ("filter", "rfe-vip", "rfe-coefficient", "fisher", "genetic")
SCHEMES = ("kfold", "stratified", "loo", "repeated", "date")
FINGERPRINT_COLUMN = "calibration_fingerprint"


def listed(value: object, split: bool = False) -> list[str]:
    """One or many values as strings; with `split`, commas separate values too."""
    if isinstance(value, Mapping):
        value = [f"{name}={item}" for name, item in value.items()]
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [
        part.strip() for item in items for part in (str(item).split(",") if split else [str(item)])
    ]
