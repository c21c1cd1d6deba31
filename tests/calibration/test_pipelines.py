"""Whole pipelines through `calibrate`, `predict` and `compare`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import confusion_matrix, log_loss

import mixspec
from mixspec import InputError
from mixspec import estimators as e
from mixspec.vocabulary import CLASSIFIERS, SELECTIONS
from tests.spectra_data import POINTS, SPECTRAL, samples

SHORT = {"iterations": 200}
REGRESSIONS = [
    {"method": "mpls", "gap": "3,1,1", "snv": True},
    {"method": "pcr", "factor_rule": "minimum", "scale": True},
    {"wavelet": "haar,2", "msc": True, "covariates": "dim,C(lot)"},
    {"max_h": 2.5, "mahalanobis": 0.01, "trait_sd": 2.5, "residual_sd": 2},
    {"extremes": 0.5, "log": True},
    {"grid": "1010,1150,5", "scheme": "loo"},
    {"method": "bayes-rr", "scheme": "loo", "iterations": 50},
    {"method": "bayes-a", "pc_scores": 4, **SHORT},
    {"method": "bayes-b", "select": "fisher", "select_count": 30, **SHORT},
    {"method": "local", "neighbours": 40, "max_factors": 6, "covariates": "dim", "scale": True},
    {"method": "local-changepoint", "max_factors": 6, "scheme": "repeated", "repeats": 4},
    *({"select": name, "folds": 4, "factor_rule": "minimum"} for name in SELECTIONS),
]
CLASSIFICATIONS = [
    *({"method": name} for name in CLASSIFIERS[:-1]),
    {"method": "polynomial-lda", "polynomials": 200, "best_features": 12},
    {"method": "lda", "factors": 5, "two_step": "grass", "augment": 2},
    {"method": "pls-da", "select": "genetic"},
    {"method": "lda", "select": "filter", "scheme": "stratified"},
]


def cows(seed=0, count=120):
    table = samples(seed, count)
    diet = pd.cut(table["fat"], [-9, 2.8, 3.2, 9], labels=["clover", "grass", "mixed"]).astype(str)
    return table.assign(dim=np.random.default_rng(seed).integers(5, 305, count), diet=diet)


def saved_and_predicted(options, trait, folder):
    calibration = mixspec.calibrate(cows(), trait=trait, test=cows(1), out=folder, **options)
    new = cows(1)
    new.loc[3, SPECTRAL] = np.nan
    table = mixspec.predict(new, calibration).table
    pd.testing.assert_frame_equal(mixspec.predict(new, folder).table, table, check_exact=True)
    assert repr(mixspec.Calibration.load(folder)) == repr(calibration)
    assert table[f"{trait}_predicted"].isna().tolist() == [k == 3 for k in range(len(new))]
    return calibration, table.drop(3)


@pytest.mark.parametrize("options", REGRESSIONS, ids=str)
def test_a_regression_learns_a_trait_and_reloads(options, tmp_path):
    calibration, table = saved_and_predicted(options, "fat", tmp_path)
    assert calibration.validated_r2 > 0.5
    # `predict` folds the steps into one product; training applies them one by one.
    own = mixspec.predict(cows(), calibration).table.drop(calibration.left_out["line"] - 1)
    rmse = np.sqrt(np.mean((own["fat_predicted"] - own["fat"]) ** 2))
    assert_allclose(rmse, calibration.validation["rmse"][0], rtol=1e-8)
    assert ("score1" in table) == bool(calibration.factors) and table["outlier"].mean() < 0.2


@pytest.mark.parametrize("options", REGRESSIONS, ids=str)
def test_noise_is_not_predicted(options):
    rng = np.random.default_rng(5)
    table = pd.DataFrame(rng.normal(size=(150, 200)), columns=np.arange(1000, 1200))
    table = table.assign(fat=rng.normal(10, 1, 150), dim=rng.random(150), lot=np.arange(150) % 8)
    row = mixspec.calibrate(table, trait="fat", **options).validation.iloc[-1]
    assert row["r2"] < 0.04 and row["r2_explained"] < 0.02


@pytest.mark.parametrize("options", CLASSIFICATIONS, ids=str)
def test_a_classifier_learns_reloads_and_reports(options, tmp_path):
    calibration, _ = saved_and_predicted(options | {"folds": 2}, "diet", tmp_path)
    table = mixspec.predict(cows(1), calibration).table
    row = calibration.validation.iloc[-1]
    assert row["accuracy"] == (table["diet"] == table["diet_predicted"]).mean() > 0.6
    if options["method"] != "random-forest":  # whose zeros each library floors in its own way
        assert_allclose(row["log_loss"], log_loss(table["diet"], table.filter(like="probability")))
    counts = calibration.confusion.query("set == 'test'")["samples"]
    assert (
        counts.tolist() == confusion_matrix(table["diet"], table["diet_predicted"]).ravel().tolist()
    )


def test_random_classes_are_not_predicted_and_a_rare_one_does_no_harm():
    table = cows(count=200).assign(diet=np.random.default_rng(0).choice(["a", "b"], 200))
    table.loc[0, "diet"] = "rare"
    for options in (
        {"method": "ridge", "select": "fisher", "augment": 3},
        {"method": "pls-da", "two_step": "a"},
    ):
        assert mixspec.calibrate(table, trait="diet", **options).validation["accuracy"][1] < 0.6


@pytest.mark.parametrize("spelling", ["Grass", "grass.", "ｇrass"])
def test_a_slip_in_a_class_name_makes_no_new_class(spelling):
    table = cows()
    table.loc[0, "diet"] = spelling
    with pytest.raises(InputError, match="Spell them alike"):
        mixspec.calibrate(table, trait="diet", method="lda")


def test_edits_list_their_reasons_and_validation_scores_every_sample():
    table = cows()
    table.loc[4, SPECTRAL] += np.exp(-(((POINTS - 1100) / 8) ** 2))
    table.loc[[7, 9, 11], "fat"] = [9, table["fat"][9] + 0.8, np.nan]
    table.loc[12, "dim"] = np.nan
    calibration = mixspec.calibrate(
        table, trait="fat", max_h=5, trait_sd=4, residual_sd=4, covariates="dim"
    )
    reasons = calibration.left_out.set_index("line")["reason"].str.split(":").str[0].to_dict()
    assert reasons == {
        5: "spectral outlier",
        8: "trait outlier",
        10: "residual outlier in pass 1",
        12: "no fat",
        13: "no dim",
    }
    assert calibration.validation["samples"].tolist() == [115, 118]
    extreme = mixspec.calibrate(cows(), trait="fat", extremes=0.2)
    assert sorted(cows()["fat"].rank().drop(extreme.left_out["line"] - 1)) == [
        *range(1, 13),
        *range(109, 121),
    ]


def test_covariates_help_in_any_unit_and_from_any_file():
    table = cows().assign(id=range(120)).eval("fat = fat + dim / 100 + (lot == 2)")
    records = table[["id", "dim", "lot"]][::-1]
    spectra = table.drop(columns=["dim", "lot"])
    options = {"trait": "fat", "covariates": ["dim", "C(lot)"], "factors": 8}
    calibration = mixspec.calibrate(spectra, records=records, **options)
    assert (
        calibration.validated_r2 > 0.95 > 0.3 > mixspec.calibrate(table, trait="fat").validated_r2
    )
    expected = mixspec.predict(spectra, calibration, records=records).table["fat_predicted"]
    other = table.eval("dim = 1e6 * dim")
    assert_allclose(
        mixspec.predict(other, mixspec.calibrate(other, **options)).table["fat_predicted"], expected
    )
    columns = np.hstack([table[[*SPECTRAL, "dim"]], np.eye(8)[table["lot"]]])
    assert_allclose(
        columns @ calibration.coefficients["coefficient"] + calibration.info["intercept"], expected
    )
    with pytest.raises(InputError, match="row 1: '9' in column 'lot' is a level that"):
        mixspec.predict(table.assign(lot=9), calibration)


def test_a_logarithm_is_named_and_several_traits_share_scores():
    table = cows().assign(protein=lambda t: np.exp(t["fat"] + t["1092"]))
    calibration = mixspec.calibrate(table, trait="fat,protein", log=True, factors=4)
    found = mixspec.predict(table, calibration).table
    expected = (
        e.PLS(4).fit(table[SPECTRAL], np.log(table[["fat", "protein"]])).predict(table[SPECTRAL])
    )
    assert_allclose(found[["log_fat_predicted", "log_protein_predicted"]], expected)
    assert_allclose(found[["fat_predicted", "protein_predicted"]], np.exp(expected))
    pls = calibration.for_trait("protein").pls
    assert_allclose(pls.y_mean + found.filter(like="score") @ pls.y_loadings, expected[:, 1])
    assert calibration.validation["trait"][:4].tolist() == [
        "fat",
        "protein",
        "log_fat",
        "log_protein",
    ]


def test_schemes():
    table = cows().assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) // 10, "D")
    )
    x = table[SPECTRAL].to_numpy()
    y = table["fat"].to_numpy()

    def held_out(**options):
        if options["scheme"] == "loo":
            options["group"] = "none"
        return mixspec.calibrate(table, trait="fat", factors=3, **options).predictions

    expected = [
        e.PLS(3).fit(np.delete(x, k, 0), np.delete(y, k)).predict(x[[k]])[0] for k in range(120)
    ]
    assert_allclose(held_out(scheme="loo")["predicted"], expected)
    expected = [e.PLS(3).fit(x[:k], y[:k]).predict(x[k : k + 20]) for k in (60, 80, 100)]
    assert_allclose(
        held_out(scheme="date", date="day", folds=3)["predicted"], np.concatenate(expected)
    )
    repeated = held_out(scheme="repeated", group="lot", repeats=5)
    assert (
        repeated.groupby([repeated["fold"], (repeated["line"] - 1) % 8]).size().tolist()
        == [15] * 10
    )
    folds = mixspec.calibrate(
        table, trait="diet", method="lda", factors=3, scheme="stratified", group="none"
    ).predictions
    assert np.ptp(pd.crosstab(folds["fold"], folds["observed"]).to_numpy(), axis=0).max() <= 2

    one_by_one = mixspec.calibrate(table, trait="fat", factors=3, scheme="loo", group="none")
    row = one_by_one.validation.iloc[-1]
    predicted = held_out(scheme="loo")["predicted"]
    assert_allclose(row[["slope", "intercept"]].astype(float), np.polyfit(predicted, y, 1))
    assert_allclose(row["rpd"], y.std(ddof=1) / np.sqrt(np.mean((predicted - y) ** 2)))


def test_compare_uses_the_splits_of_calibrate(tmp_path):
    methods = ["pcr factors=1", "pls savgol=5,2,0 log", "bayes-rr region=1020-1140"]
    found = mixspec.compare(
        cows(), trait="fat", method=methods, group="lot", max_factors=8, out=tmp_path
    )
    alone = mixspec.calibrate(
        cows(), trait="fat", group="lot", max_factors=8, savgol="5,2,0", log=True
    )
    assert_allclose(found.summary["rmse"][1], alone.validation["rmse"][2])
    assert found.summary["wins"].sum() == 8
    pair = found.pairs.iloc[0]
    errors = found.splits.pivot(index="split", columns="method", values="rmse")
    assert (
        pair["second_wins"]
        == (errors[methods[1]] < errors[methods[0]]).sum()
        == 8 - pair["first_wins"]
    )
    assert pair["p"] < pair["p_holm"] < 0.01
    assert repr(mixspec.Comparison.load(tmp_path)) == repr(found)
    assert set(found.edge_errors.query("place == 'edge'")["samples"]) == {12}


def test_plots_are_replaced_with_their_calibration(tmp_path):
    table = cows().rename(columns={"fat": "$fat_^$"})
    calibration = mixspec.calibrate(table, trait="$fat_^$", plots=True, out=tmp_path)
    assert {p.stem for p in tmp_path.glob("plots/*.png")} == {
        "spectra",
        "factors",
        "predicted",
        "coefficients",
    }
    assert_allclose(
        mixspec.figures(tmp_path)["coefficients"].axes[1].lines[0].get_ydata(),
        calibration.coefficients["vip"],
    )
    mixspec.calibrate(table, trait="diet", method="lda", factors=3, plots=True, out=tmp_path)
    assert {p.stem for p in tmp_path.glob("plots/*.png")} == {"spectra", "confusion"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bayes-b", "factors": 3}, "`factors` is for pls"),
        ({"method": "lda"}, "needs 2 to 50 classes"),
        ({"method": "mpls", "trait": "fat,dim"}, "Only pls and pcr"),
        ({"trait": "lot", "log": True}, "row 1.*has no logarithm"),
        ({"covariates": "FAT"}, "is the trait"),
        ({"snv": True, "msc": True}, "Give one of"),
        ({"scheme": "date"}, "needs `date`"),
        ({"repeats": 5}, 'needs scheme="repeated"'),
        ({"folds": 1}, "must be 2 or more"),
        ({"wavelet": "mexh"}, "discrete wavelet"),
        ({"grid": "900,1100,4"}, "cannot be interpolated"),
        ({"extremes": 20}, "from 0.02 to 1"),
        ({"trait": "diet", "method": "lda", "two_step": "hay"}, "'clover'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        mixspec.calibrate(cows(), **{"trait": "fat"} | options)


@pytest.mark.parametrize("variant", ["pls factors=0", "pls factors=2.5", "pls max_h=nan", "plss"])
def test_a_compared_method_has_its_own_options_checked(variant):
    with pytest.raises(InputError, match=r"takes .*; not "):
        mixspec.compare(cows(), trait="fat", method=["pcr", variant])
