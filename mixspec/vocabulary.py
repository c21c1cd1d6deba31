"""The words that options take. The command line needs them before any library is loaded."""

from collections.abc import Mapping
from typing import Literal, get_args

FactorMethodName = Literal["pls", "mpls", "pcr"]
BayesianName = Literal["bayes-rr", "bayes-a", "bayes-b"]
LocalName = Literal["local", "local-changepoint"]
ClassifierName = Literal[
    "lda", "ridge", "pls-da", "lasso", "elastic-net", "svm", "random-forest", "mlp",
    "polynomial-lda",
]  # fmt: skip
MethodName = Literal[FactorMethodName, BayesianName, LocalName, ClassifierName]
FactorRuleName = Literal["paired-se", "first-minimum", "minimum", "one-se"]
SelectionName = Literal["filter", "rfe-vip", "rfe-coefficient", "fisher", "genetic"]
SchemeName = Literal["kfold", "stratified", "loo", "repeated", "date"]

FACTOR_METHODS: tuple[str, ...] = get_args(FactorMethodName)
BAYESIAN: tuple[str, ...] = get_args(BayesianName)
LOCAL: tuple[str, ...] = get_args(LocalName)
REGRESSIONS = (*FACTOR_METHODS, *BAYESIAN, *LOCAL)
CLASSIFIERS: tuple[str, ...] = get_args(ClassifierName)
METHODS: tuple[str, ...] = get_args(MethodName)
DEFAULT_FACTOR_RULE = "paired-se"
FACTOR_RULES: tuple[str, ...] = get_args(FactorRuleName)
SELECTIONS: tuple[str, ...] = get_args(SelectionName)
SCHEMES: tuple[str, ...] = get_args(SchemeName)
FINGERPRINT_COLUMN = "calibration_fingerprint"


def listed(value: object, split: bool = False) -> list[str]:
    """One or many values as strings; with `split`, commas separate values too."""
    if value is None:
        return []
    if isinstance(value, Mapping):
        texts = [f"{name}={item}" for name, item in value.items()]
    elif isinstance(value, list | tuple):
        texts = [str(item) for item in value]
    else:
        texts = [str(value)]
    if split and texts:
        texts = ",".join(texts).split(",")
    return [text.strip() for text in texts]
