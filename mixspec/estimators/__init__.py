"""The calibration methods as scikit-learn estimators, on arrays of samples × points."""

from mixspec.estimators.classification import RandomPolynomialFeatures, SpectralClassifier
from mixspec.estimators.editing import EditedRegressor, PointSelector, SpectralOutliers
from mixspec.estimators.local import LocalChangepointPLS, LocalPLS
from mixspec.estimators.preprocessing import (
    EMSC,
    MSC,
    SNV,
    GapDerivative,
    Interpolation,
    PiecewiseStandardisation,
    SavitzkyGolay,
    WaveletFeatures,
)
from mixspec.estimators.regression import PCR, PLS, BayesA, BayesB, BayesRR, ModifiedPLS

__all__ = [
    "EMSC", "MSC", "PCR", "PLS", "SNV", "BayesA", "BayesB", "BayesRR", "EditedRegressor",
    "GapDerivative", "Interpolation", "LocalChangepointPLS", "LocalPLS", "ModifiedPLS",
    "PiecewiseStandardisation", "PointSelector", "RandomPolynomialFeatures", "SavitzkyGolay",
    "SpectralClassifier", "SpectralOutliers", "WaveletFeatures",
]  # fmt: skip
