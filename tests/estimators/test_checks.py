import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import mixspec
from mixspec import estimators as e
from mixspec.vocabulary import CLASSIFIERS, SELECTIONS
from tests.spectra_data import POINTS, SPECTRAL, samples

SHORT_CHAIN = {"iterations": 60, "chains": 1}
ESTIMATORS = [
    e.SavitzkyGolay(),
    e.GapDerivative(),
    e.SNV(),
    e.MSC(),
    e.EMSC(),
    e.WaveletFeatures(),
    e.Interpolation(),
    e.PiecewiseStandardisation(),
    e.SpectralOutliers(),
    e.PLS(),
    e.ModifiedPLS(),
    e.PCR(),
    e.LocalPLS(),
    e.LocalChangepointPLS(),
    e.BayesRR(**SHORT_CHAIN),
    e.BayesA(**SHORT_CHAIN),
    e.BayesB(**SHORT_CHAIN),
    *(e.PointSelector(name) for name in SELECTIONS),
    *(e.SpectralClassifier(name) for name in CLASSIFIERS if name != "polynomial-lda"),
    e.SpectralClassifier("polynomial-lda", polynomials=20, best_features=10),
    e.RandomPolynomialFeatures(20),
    e.EditedRegressor(max_h=5, trait_sd=4),
]


@pytest.mark.filterwarnings("ignore:Without transfer samples")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learn_checks(estimator, monkeypatch):
    monkeypatch.setattr("mixspec.calibration.methods.classifiers.families._TREES", 20)
    check_estimator(estimator, on_skip=None)


def test_a_pipeline_equals_the_command_and_can_be_tuned():
    train = samples(seed=0)
    new = samples(seed=1)
    pipeline = make_pipeline(e.GapDerivative(3), e.EMSC(1, POINTS), e.WaveletFeatures(), e.PLS(3))
    predicted = pipeline.fit(train[SPECTRAL], train["fat"]).predict(new[SPECTRAL])
    calibration = mixspec.calibrate(
        train, trait="fat", gap="3,1,1", emsc=1, wavelet="db4", factors=3
    )
    assert_allclose(predicted, mixspec.predict(new, calibration).table["fat_predicted"], atol=1e-10)
    search = GridSearchCV(
        make_pipeline(e.PointSelector("filter"), e.PLS()),
        {"pls__factors": [1, 4]},
        cv=GroupKFold(4),
    )
    search.fit(train[SPECTRAL], train["fat"], groups=train["lot"])
    assert search.best_params_ == {"pls__factors": 4}
    assert np.isfinite(search.best_score_)
