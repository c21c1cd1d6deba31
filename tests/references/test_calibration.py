"""Agreement with resemble, changepoint, BGLR, MASS, pls and chemotools on real spectra."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import mixspec
from mixspec import estimators as e
from mixspec.calibration.methods.changepoint import changepoints
from tests.references.strict import assert_agrees, read_reference

TRAITS = ["pH", "Fat_content", "RCT", "kappa_casein"]


class Arrays(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray


class DataSet:
    """A folder of real spectra, with the results of other programs on them."""

    def __init__(self, folder):
        self.folder = folder
        self.table = pd.read_csv(folder / "spectra.csv.gz")
        self.reference = read_reference(folder)
        self.spectral = list(self.table.filter(regex=r"^X?\d+$"))

    def csv(self, name):
        return pd.read_csv(self.folder / f"{name}.csv")

    def train_and_test(self, trait, split="random"):
        """As for the peers, these hold only the samples in which the trait was measured."""
        is_measured = self.table[trait].notna()
        sets = self.csv("split")[f"{split}_set"]
        return [self.table[is_measured & (sets == name)] for name in ("train", "test")]

    def arrays(self, trait, split="random"):
        train, test = self.train_and_test(trait, split)
        return Arrays(
            x=train[self.spectral].to_numpy(),
            y=train[trait].to_numpy(),
            test_x=test[self.spectral].to_numpy(),
            test_y=test[trait].to_numpy(),
        )


def root_mean_square(values, axis=None):
    return np.sqrt(np.mean(values**2, axis=axis))


@pytest.fixture(scope="module")
def ireland(shared):
    return DataSet(shared / "data/milk_ireland")


@pytest.mark.parametrize("trait", TRAITS)
def test_modified_pls_and_vip(ireland, trait):
    for split in "random", "date":
        x, y, test_x, test_y = ireland.arrays(trait, split)
        by_factors = e.ModifiedPLS(16).fit(x, y).model_.path(test_x, 16)[..., 0]
        errors = root_mean_square(by_factors - test_y[:, None], axis=0)
        expected = ireland.reference["modified_pls"][split][trait]["test_rmse"]
        assert_agrees(errors, expected, rtol=1e-8)
    x, y, _, _ = ireland.arrays(trait)
    for scaling in "centred", "autoscaled":
        pls = e.PLS(10, scale=scaling == "autoscaled").fit(x, y)
        expected = ireland.csv("pls_10_factors_coef_vip")[f"{trait}_{scaling}_vip"]
        assert_agrees(pls.vip_, expected, atol=1e-8)


def test_leave_one_out(ireland):
    calibration = mixspec.calibrate(
        ireland.table, trait="pH", scheme="loo", group="none", factor_rule="minimum", max_factors=20
    )
    expected = ireland.reference["pls"]["leave_one_out_all_rows"]["pH"]
    assert_agrees(calibration.factor_errors["rmse"], expected["cv_rmsep"], rtol=1e-8)
    assert calibration.factors == expected["factors_at_cv_minimum"]


@pytest.mark.parametrize("count", [25, 50, 100])
def test_local(ireland, count):
    x, y, test_x, _ = ireland.arrays("pH")
    settings = {
        "pls5": {"factors": 5},
        "pls10": {"factors": 10},
        "wapls3to15": {"max_factors": 15},
        "wampls3to15": {"max_factors": 15, "modified": True},
    }
    for name, options in settings.items():
        predicted = e.LocalPLS(count, **options).fit(x, y).predict(test_x)
        expected = ireland.csv("local_pH_test_predictions")[f"n{count}_{name}"]
        assert_agrees(predicted, expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("penalty", ["SIC", "MBIC"])
def test_changepoints_and_local_changepoint(ireland, penalty):
    squared_distances = ireland.csv("changepoint_squared_distances")
    assert len(squared_distances.columns) == 6
    for row, distances in squared_distances.items():
        for form, power in ("squared", 1), ("square_root", 0.5):
            expected = ireland.reference["changepoint"][row][form][penalty]
            assert changepoints(distances.to_numpy() ** power, penalty.lower()) == expected

    x, y, test_x, _ = ireland.arrays("pH")
    model = e.LocalChangepointPLS(penalty.lower()).fit(x, y)
    expected = ireland.csv("local_changepoint_pH_test_predictions")
    assert_agrees(model.predict(test_x), expected[f"{penalty}_prediction"], atol=1e-9, rtol=0)
    counts = expected[[f"{penalty}_neighbours", f"{penalty}_factors"]]
    assert_agrees(model.neighbourhoods(test_x), counts)


@pytest.mark.parametrize(
    ("name", "sampler"), [("BRR", e.BayesRR), ("BayesA", e.BayesA), ("BayesB", e.BayesB)]
)
def test_predictions_lie_as_near_to_bglr_as_its_seeds_do_to_each_other(ireland, name, sampler):
    x, y, test_x, _ = ireland.arrays("pH")
    columns = [f"{name}_seed{seed}" for seed in (1, 2, 3)]
    by_seed = ireland.csv("bglr_pH_test_predictions")[columns].to_numpy().T
    assert by_seed.shape == (3, len(test_x))
    assert np.isfinite(by_seed).all()
    apart = max(root_mean_square(a - b) for a, b in itertools.combinations(by_seed, 2))
    predicted = sampler().fit(x, y).predict(test_x)
    assert root_mean_square(predicted - by_seed.mean(axis=0)) < apart


def test_bayes_rr_equals_its_posterior_by_quadrature(ireland):
    """The integral is over the ratio of the effects' variance to the residual one."""
    x, y, test_x, _ = ireland.arrays("pH")
    z = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    test_z = (test_x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    priors = ireland.reference["bglr"]["random"]["pH"]["BRR"]
    centred = y - y.mean()
    log_densities = []
    predictions = []
    for ratio in np.geomspace(0.02, 20, 40):
        v = np.eye(len(y)) + ratio * z @ z.T
        solved = np.linalg.solve(v, centred)
        squares = centred @ solved + priors["residual_S0"] + priors["effect_S0"] / ratio
        deviance = np.linalg.slogdet(v)[1] + 5 * np.log(ratio) + (len(y) + 9) * np.log(squares)
        log_densities.append(-deviance / 2)
        predictions.append(y.mean() + ratio * test_z @ (z.T @ solved))
    weights = np.exp(log_densities - np.max(log_densities))
    expected = np.average(predictions, axis=0, weights=weights)
    assert_agrees(e.BayesRR().fit(x, y).predict(test_x), expected, atol=3e-4, rtol=0)


@pytest.mark.parametrize(
    ("trait", "classes"), [("Breed", ["Hol Fri", "JE"]), ("Milking_Time", [1, 2])]
)
def test_lda(ireland, trait, classes):
    columns = [trait, *ireland.spectral[::10]]
    for split in "date", "random":
        train, test = ireland.train_and_test(trait, split)
        train = train.loc[train[trait].isin(classes), columns]
        test = test.loc[test[trait].isin(classes), columns]
        calibration = mixspec.calibrate(train, trait=trait, method="lda", test=test, folds=2)
        expected = ireland.reference["lda"][split][trait]
        accuracies = calibration.validation["accuracy"][[0, 2]]
        assert_agrees(accuracies, [expected["train_accuracy"], expected["test_accuracy"]])

    # The peer's probabilities are for the random split, which came last.
    probabilities = mixspec.predict(test, calibration).table.filter(like="probability")
    assert_agrees(probabilities, ireland.csv(f"lda_{trait}_test_posteriors").iloc[:, 2:], atol=1e-8)


def test_four_classes_of_forage(shared):
    forages = DataSet(shared / "data/forages_nir")
    train = forages.table.query("set == 'train'")
    test = forages.table.query("set == 'test'")

    def fitted(method, factors):
        classifier = e.SpectralClassifier(method, factors=factors)
        return classifier.fit(train[forages.spectral], train["class"])

    def accuracy(method, factors):
        return fitted(method, factors).score(test[forages.spectral], test["class"])

    by_lda = {f"k{factors}": accuracy("lda", factors) for factors in (5, 10, 20, 40)}
    assert by_lda == forages.reference["lda_on_principal_components_test_accuracy"]
    expected = forages.csv("lda_20_components_test_posteriors").iloc[:, 2:]
    assert_agrees(fitted("lda", 20).predict_proba(test[forages.spectral]), expected, atol=1e-7)
    by_pls_da = [accuracy("pls-da", factors) for factors in range(1, 21)]
    assert by_pls_da == forages.reference["plsda_test_accuracy_by_factors"]


@pytest.mark.parametrize("trait", ["moisture", "oil", "protein", "starch"])
def test_transfer_between_instruments(shared, trait):
    corn = DataSet(shared / "data/corn_nir")
    table = corn.table.copy().eval("fold = (sample - 1) % 5")
    train = table.query("instrument == 1 and set == 'cal'")
    calibration = mixspec.calibrate(train, trait=trait, factors=8, max_factors=12, group="fold")
    expected_errors = corn.reference["pls"][trait]["cv_rmsep"]
    assert_agrees(calibration.factor_errors["rmse"], expected_errors, rtol=1e-7)

    transfer = table.query("set == 'trans'")
    pds = mixspec.standardise(transfer, instrument="instrument", master=1, sample="sample")
    test = table.query("set == 'test'")
    for suffix, standardisation in ("raw", None), ("pds", pds):
        rows = mixspec.predict(test, calibration, standardisation=standardisation).table
        predicted = rows.pivot(index="sample", columns="instrument", values=f"{trait}_predicted")
        columns = [f"{trait}_1", f"{trait}_2_{suffix}", f"{trait}_3_{suffix}"]
        assert_agrees(predicted, corn.csv("test_predictions")[columns], atol=1e-7, rtol=0)
