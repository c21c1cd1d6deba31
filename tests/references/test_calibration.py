"""Agreement with resemble, changepoint, BGLR, MASS, pls and chemotools on real spectra."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import estimators as e
from mixspec.calibration.methods.changepoint import changepoints

TRAITS = ["pH", "Fat_content", "RCT", "kappa_casein"]


class Source:
    def __init__(self, folder):
        self.folder, self.table = folder, pd.read_csv(folder / "spectra.csv.gz")
        self.reference = json.loads((folder / "reference.json").read_text())
        self.spectral = list(self.table.filter(regex=r"^X?\d+$"))

    def csv(self, name):
        return pd.read_csv(self.folder / f"{name}.csv")

    def sets(self, trait, split="random"):
        table, sets = self.table.dropna(subset=trait), self.csv("split")[f"{split}_set"]
        return [table[sets[table.index] == name] for name in ("train", "test")]

    def arrays(self, trait, split="random"):
        return [
            part[c].to_numpy() for part in self.sets(trait, split) for c in (self.spectral, trait)
        ]


@pytest.fixture(scope="module")
def ireland(shared):
    return Source(shared / "data/milk_ireland")


@pytest.mark.parametrize("trait", TRAITS)
def test_modified_pls_and_vip(ireland, trait):
    for split in "random", "date":
        x, y, new, observed = ireland.arrays(trait, split)
        path = e.ModifiedPLS(16).fit(x, y).model_.path(new, 16)[..., 0]
        errors = np.sqrt(np.mean((path - observed[:, None]) ** 2, axis=0))
        assert_allclose(
            errors, ireland.reference["modified_pls"][split][trait]["test_rmse"], rtol=1e-8
        )
    for scaling in "centred", "autoscaled":
        found = e.PLS(10, scale=scaling == "autoscaled").fit(*ireland.arrays(trait)[:2])
        assert_allclose(
            found.vip_, ireland.csv("pls_10_factors_coef_vip")[f"{trait}_{scaling}_vip"], atol=1e-8
        )


def test_leave_one_out(ireland):
    found = mixspec.calibrate(
        ireland.table, trait="pH", scheme="loo", group="none", factor_rule="minimum", max_factors=20
    )
    expected = ireland.reference["pls"]["leave_one_out_all_rows"]["pH"]
    assert_allclose(found.factor_errors["rmse"], expected["cv_rmsep"], rtol=1e-8)
    assert found.factors == expected["factors_at_cv_minimum"]


@pytest.mark.parametrize("count", [25, 50, 100])
def test_local(ireland, count):
    x, y, new, _ = ireland.arrays("pH")
    average = {"max_factors": 15}
    settings = {
        "pls5": {"factors": 5},
        "pls10": {"factors": 10},
        "wapls3to15": average,
        "wampls3to15": average | {"modified": True},
    }
    for name, options in settings.items():
        expected = ireland.csv("local_pH_test_predictions")[f"n{count}_{name}"]
        assert_allclose(
            e.LocalPLS(count, **options).fit(x, y).predict(new), expected, atol=1e-9, rtol=0
        )


@pytest.mark.parametrize("penalty", ["SIC", "MBIC"])
def test_changepoints_and_local_changepoint(ireland, penalty):
    for row, values in ireland.csv("changepoint_squared_distances").items():
        for form, power in ("squared", 1), ("square_root", 0.5):
            assert (
                changepoints(values.to_numpy() ** power, penalty.lower())
                == ireland.reference["changepoint"][row][form][penalty]
            )
    x, y, new, _ = ireland.arrays("pH")
    model, expected = (
        e.LocalChangepointPLS(penalty.lower()).fit(x, y),
        ireland.csv("local_changepoint_pH_test_predictions"),
    )
    assert_allclose(model.predict(new), expected[f"{penalty}_prediction"], atol=1e-9, rtol=0)
    assert_allclose(
        model.neighbourhoods(new), expected[[f"{penalty}_neighbours", f"{penalty}_factors"]]
    )


@pytest.mark.parametrize(
    ("name", "kind"), [("BRR", e.BayesRR), ("BayesA", e.BayesA), ("BayesB", e.BayesB)]
)
def test_predictions_lie_as_near_to_bglr_as_its_seeds_do_to_each_other(ireland, name, kind):
    x, y, new, _ = ireland.arrays("pH")
    theirs = ireland.csv("bglr_pH_test_predictions").filter(like=name).to_numpy()
    apart = np.sqrt(((theirs[:, :, None] - theirs[:, None]) ** 2).mean(axis=0)).max()
    assert np.sqrt(np.mean((kind().fit(x, y).predict(new) - theirs.mean(axis=1)) ** 2)) < apart


def test_bayes_rr_equals_its_posterior_by_quadrature(ireland):
    x, y, new, _ = ireland.arrays("pH")
    z, z_new = ((v - x.mean(axis=0)) / x.std(axis=0, ddof=1) for v in (x, new))
    priors, centred = ireland.reference["bglr"]["random"]["pH"]["BRR"], y - y.mean()
    logs, predictions = [], []
    for ratio in np.geomspace(0.02, 20, 40):
        v = np.eye(len(y)) + ratio * z @ z.T
        solved = np.linalg.solve(v, centred)
        squares = centred @ solved + priors["residual_S0"] + priors["effect_S0"] / ratio
        logs.append(
            -(np.linalg.slogdet(v)[1] + 5 * np.log(ratio) + (len(y) + 9) * np.log(squares)) / 2
        )
        predictions.append(y.mean() + ratio * z_new @ (z.T @ solved))
    expected = np.average(predictions, 0, np.exp(logs - np.max(logs)))
    assert_allclose(e.BayesRR().fit(x, y).predict(new), expected, atol=3e-4, rtol=0)


@pytest.mark.parametrize("trait", ["Breed", "Milking_Time"])
def test_lda(ireland, trait):
    for split in "date", "random":
        parts = (part[[trait, *ireland.spectral[::10]]] for part in ireland.sets(trait, split))
        train, test = (part[part[trait].isin(["Hol Fri", "JE", 1, 2])] for part in parts)
        calibration = mixspec.calibrate(train, trait=trait, method="lda", test=test, folds=2)
        expected = ireland.reference["lda"][split][trait]
        assert_allclose(
            calibration.validation["accuracy"][[0, 2]],
            [expected["train_accuracy"], expected["test_accuracy"]],
        )
    found = mixspec.predict(test, calibration).table.filter(like="probability")
    assert_allclose(found, ireland.csv(f"lda_{trait}_test_posteriors").iloc[:, 2:], atol=1e-8)


def test_four_classes_of_forage(shared):
    forages = Source(shared / "data/forages_nir")
    train, test = (forages.table[forages.table["set"] == name] for name in ("train", "test"))

    def fitted(method, factors):
        model = e.SpectralClassifier(method, factors=factors).fit(
            train[forages.spectral], train["class"]
        )
        return model, model.score(test[forages.spectral], test["class"])

    for name, accuracy in forages.reference["lda_on_principal_components_test_accuracy"].items():
        assert fitted("lda", int(name[1:]))[1] == accuracy
    expected = forages.csv("lda_20_components_test_posteriors").iloc[:, 2:]
    assert_allclose(fitted("lda", 20)[0].predict_proba(test[forages.spectral]), expected, atol=1e-7)
    assert [fitted("pls-da", k)[1] for k in range(1, 21)] == forages.reference[
        "plsda_test_accuracy_by_factors"
    ]


@pytest.mark.parametrize("trait", ["moisture", "oil", "protein", "starch"])
def test_transfer_between_instruments(shared, trait):
    corn = Source(shared / "data/corn_nir")
    table, expected = (
        corn.table.copy().eval("fold = (sample - 1) % 5"),
        corn.csv("test_predictions"),
    )
    train, test = table.query("instrument == 1 and set == 'cal'"), table.query("set == 'test'")
    calibration = mixspec.calibrate(train, trait=trait, factors=8, max_factors=12, group="fold")
    assert_allclose(
        calibration.factor_errors["rmse"], corn.reference["pls"][trait]["cv_rmsep"], rtol=1e-7
    )
    pds = mixspec.standardise(
        table.query("set == 'trans'"), instrument="instrument", master=1, sample="sample"
    )
    for suffix, standardisation in ("raw", None), ("pds", pds):
        found = mixspec.predict(test, calibration, standardisation=standardisation).table
        found = found.pivot(index="sample", columns="instrument", values=f"{trait}_predicted")
        assert_allclose(
            found,
            expected[[f"{trait}_1", f"{trait}_2_{suffix}", f"{trait}_3_{suffix}"]],
            atol=1e-7,
            rtol=0,
        )
