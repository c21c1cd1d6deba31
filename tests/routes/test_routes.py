import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from mixspec.inference.mixed_model import FitOptions, read_model
from mixspec.inference.solver import Settings, blup
from tests.dense import matrices_of, random_covariance, random_herd

MODEL = "~ C(parity) + dim + animal(cow) + pe(cow) + (1 | herd:date)"


@pytest.fixture(scope="module")
def study():
    return mixspec.simulate(400, reference_samples=400)


def calibrate(study, factors):
    return mixspec.calibrate(
        study.spectra, trait="bhb", reference=study.reference[:200], factors=factors
    )


def evaluate(study, calibration, model=MODEL, **options):
    files = {"records": study.records, "reference": study.reference, "on": "sample"} | options
    return mixspec.evaluate(study.spectra, calibration, study.pedigree, model=model, **files)


@pytest.fixture(scope="module")
def calibration(study):
    return calibrate(study, 3)


@pytest.fixture(scope="module")
def evaluation(study, calibration):
    return evaluate(study, calibration, true_bv=study.true_bv)


def statistic(evaluation, route, name):
    return evaluation.comparison.set_index(["route", "statistic"]).loc[(route, name), "estimate"]


def test_with_one_factor_all_routes_agree(study):
    routes = evaluate(study, calibrate(study, 1)).routes
    for table, columns in {
        "components": ["estimate", "se"],
        "ebv": ["ebv", "pev", "reliability"],
        "fixed": ["estimate", "se"],
        "fitted": ["fitted"],
    }.items():
        for other in "dp", "ip-dp-components":
            assert_allclose(
                getattr(routes[other], table)[columns],
                getattr(routes["ip"], table)[columns],
                atol=1e-8,
            )


def test_dp_converts_the_scores_through_the_loadings(evaluation, calibration):
    dp = evaluation.routes["dp"]
    q = calibration.pls.y_loadings
    assert dp.traits == ["bhb_predicted"] and dp.scores.traits == ["score1", "score2", "score3"]
    assert_allclose(dp.components["estimate"], [q @ m @ q for m in matrices_of(dp.scores).values()])
    assert_allclose(dp.ebv["ebv"], dp.scores.ebv["ebv"].to_numpy().reshape(-1, 3) @ q, atol=1e-14)
    assert_allclose(dp.ebv["pev"], dp.scores.pev_blocks @ q @ q)
    weights = (np.outer(q, q) * (2 - np.eye(3)))[np.triu_indices(3)]
    assert_allclose(
        dp.components["se"][0] ** 2, weights @ dp.scores.sampling_covariance[:6, :6] @ weights
    )
    assert (dp.ebv["pev"] <= evaluation.routes["ip-dp-components"].ebv["pev"] * (1 + 1e-9)).all()


def test_ip_is_a_fit_of_the_prediction(study, evaluation, calibration):
    predicted = mixspec.predict(study.spectra, calibration, records=study.records).table
    fit = mixspec.fit(predicted, study.pedigree, model=f"bhb_predicted {MODEL}")
    assert_allclose(fit.ebv["ebv"], evaluation.routes["ip"].ebv["ebv"], atol=1e-12)

    other = mixspec.predict(study.spectra, calibrate(study, 4), records=study.records).table
    with pytest.raises(InputError, match="belongs to the calibration"):
        mixspec.blup(
            other,
            study.pedigree,
            model=f"score1 + score2 {MODEL}",
            components=evaluation.routes["dp"].scores,
        )


def blup_estimates(herd, records, traits, matrices):
    settings = FitOptions()
    formula = " + ".join(traits) + " ~" + herd.model.split("~")[1]
    model = read_model(settings.reader(), records, herd.pedigree, formula, settings).model
    return blup(model, matrices, Settings())


def test_dp_ignores_the_basis_of_the_scores_and_equals_ip_for_proportional_matrices():
    herd = random_herd(1, 3)
    rng = np.random.default_rng(0)
    q = rng.normal(size=3)
    basis = rng.normal(size=(3, 3))
    y = herd.records[herd.traits].to_numpy()
    dp = blup_estimates(herd, herd.records, herd.traits, herd.truth).combined("t", q, 2.0)
    turned = herd.records.assign(**dict(zip(herd.traits, basis @ y.T, strict=True)))
    matrices = [basis @ m @ basis.T for m in herd.truth]
    pairs = [
        (
            dp,
            blup_estimates(herd, turned, herd.traits, matrices).combined(
                "t", np.linalg.solve(basis.T, q), 2.0
            ),
        )
    ]

    shape = random_covariance(rng, 3)
    matrices = [share * shape for share in (0.2, 0.1, 0.3, 0.4)]
    ip = blup_estimates(
        herd, herd.records.assign(t=y @ q + 2), ["t"], [np.array([[q @ m @ q]]) for m in matrices]
    )
    pairs.append(
        (ip, blup_estimates(herd, herd.records, herd.traits, matrices).combined("t", q, 2.0))
    )
    for one, other in pairs:
        assert_allclose(one.effects["animal"], other.effects["animal"], atol=1e-9)
        assert_allclose(one.pev["animal"], other.pev["animal"], atol=1e-9)
        assert_allclose(one.fixed, other.fixed, atol=1e-8)


def test_comparison_statistics(study, evaluation):
    dp, ip = (evaluation.routes[route].ebv.set_index("id") for route in ("dp", "ip"))
    true = study.true_bv.set_index("id")["bhb"]
    top = [set(ebv["ebv"].nlargest(100).index) for ebv in (dp, ip)]
    fitted = evaluation.routes["ip"].fitted.set_index("line")
    unseen = study.reference[200:].set_index("sample")["bhb"]
    expected = {
        ("dp", "mean_reliability"): dp["reliability"].mean(),
        ("dp", "rank_correlation_with_ip"): dp["ebv"].corr(ip["ebv"], method="spearman"),
        ("ip", "top_overlap_with_dp"): len(top[0] & top[1]) / 100,
        ("ip", "accuracy"): ip["ebv"].corr(true),
        ("ip", "r2_reference"): fitted["fitted"].corr(unseen) ** 2,
        ("pls", "r2_reference"): fitted["observed"].corr(unseen) ** 2,
    }
    for key, value in expected.items():
        assert_allclose(statistic(evaluation, *key), value)
    assert "as predicted from spectra, not as measured" in repr(evaluation)


def test_the_monthly_run(study, calibration, evaluation, tmp_path):
    evaluation.save(tmp_path / "first")
    assert repr(mixspec.Evaluation.load(tmp_path / "first")) == repr(evaluation)
    same = evaluate(study, calibration, components=tmp_path / "first")
    assert same.status == "given" and same.changes["change"].abs().max() < 1e-9

    fewer = evaluate(
        study,
        calibration,
        components=tmp_path / "first",
        route="dp",
        keep="date < 2024-11-20",
        out=tmp_path / "second",
    )
    assert (
        list(fewer.routes) == ["dp"]
        and 0.5 < statistic(fewer, "dp", "rank_correlation_with_earlier") < 1
    )
    for options, message in [
        ({"components": tmp_path / "second"}, "no ip route"),
        ({"components": tmp_path / "first", "out": tmp_path / "first"}, "holds the earlier run"),
        ({"components": evaluation, "model": "~ animal(cow)"}, "'pe'.* is not a term of the model"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(study, calibration, **options)
    with pytest.raises(InputError, match="belongs to the calibration"):
        evaluate(study, calibrate(study, 4), components=evaluation)


def test_a_validation_set_gets_blup_with_the_main_components(study, calibration, evaluation):
    held_out = study.spectra[study.spectra["sample"].isin(study.reference["sample"][200:])]
    model = "~ animal(cow) + pe(cow) + (1 | herd:date)"
    validated = evaluate(
        study, calibration, components=evaluation, validation=held_out, validation_model=model
    )
    table = mixspec.predict(
        held_out, calibration, records=study.records, reference=study.reference
    ).table
    blup = mixspec.blup(
        table, study.pedigree, model=f"bhb_predicted {model}", components=evaluation.routes["ip"]
    )
    correlation = np.corrcoef(blup.fitted["fitted"], table["bhb"])[0, 1]
    assert_allclose(statistic(validated, "ip", "r2_reference"), correlation**2)
    with pytest.raises(InputError, match="the calibration was trained on this sample"):
        evaluate(study, calibration, validation=study.spectra)


def test_the_model_of_belay_with_unmatched_rows(study, calibration):
    model = (
        "~ C(parity) + cut(count(herd), [20, 50]):cut(dim, [5, 15, 25, 35, 45, 55, 65]) + "
        "month(date)"
        " + animal(cow) + pe(cow) + (1 | herd:date)"
    )
    records = study.records[3:].assign(dim=lambda r: r["dim"].mask(r["sample"] % 50 == 0, 70))
    found = evaluate(
        study,
        calibration,
        model,
        records=records,
        keep="5 <= dim <= 65",
        min_records={"herd:date": 2},
        route="ip",
    )
    kept = records.query("dim <= 65").groupby(["herd", "date"]).filter(lambda day: len(day) >= 2)
    fit = found.routes["ip"]
    assert fit.fitted["line"].tolist() == kept["sample"].tolist()
    assert fit.info["counts"]["records_removed"]["no matching record"] == 3
    size = pd.cut(kept.groupby("herd")["dim"].transform("size"), [0, 20, 50, 999], right=False)
    cells = kept.groupby([size, np.minimum((kept["dim"] - 5) // 10, 5)]).ngroups
    assert list(fit.info["fixed_terms"].values())[-1] == f"{cells} levels"
    assert found.unmatched["key"].tolist() == ["1", "2", "3"]


def other_calibration(study, **options):
    files = {"reference": study.reference[:200], "records": study.records, "on": "sample"}
    return mixspec.calibrate(
        study.spectra, group="none", folds=3, region="tedde", **files, **{"trait": "bhb"} | options
    )


@pytest.mark.parametrize(
    "options", [{"method": "bayes-rr"}, {"method": "local", "factors": 4, "neighbours": 30}]
)
def test_a_method_without_scores_runs_ip_and_says_why(study, options):
    calibration = other_calibration(study, **options)
    found = evaluate(study, calibration)
    assert list(found.routes) == ["ip"] and "has no factor scores" in repr(found)
    records = mixspec.predict(study.spectra, calibration, records=study.records).table
    expected = mixspec.fit(records, study.pedigree, model=f"bhb_predicted {MODEL}")
    assert_allclose(found.routes["ip"].ebv["ebv"], expected.ebv["ebv"], atol=1e-9)
    with pytest.raises(InputError, match=r"pc.scores"):
        evaluate(study, calibration, route="dp")


def test_principal_components_serve_dp_and_report_their_share(study):
    calibration = other_calibration(study, method="bayes-rr", pc_scores=2)
    table = mixspec.predict(study.spectra, calibration).table
    kept = (
        np.corrcoef(
            table[["score1", "score2"]] @ calibration.pls.y_loadings, table["bhb_predicted"]
        )[0, 1]
        ** 2
    )
    assert_allclose(statistic(evaluate(study, calibration), "dp", "share_of_prediction"), kept)
    pcr = evaluate(study, other_calibration(study, method="pcr", factors=1))
    assert_allclose(pcr.routes["dp"].ebv["ebv"], pcr.routes["ip"].ebv["ebv"], atol=1e-7)


def test_results_name_their_scale_and_report_drift(study):
    calibration = other_calibration(study, trait="dim,milk", log=True, covariates="fat", factors=1)
    with pytest.raises(InputError, match="Choose one with `trait`"):
        evaluate(study, calibration)
    found = evaluate(study, calibration, trait="milk", instrument="parity")
    assert found.routes["dp"].traits == ["log_milk_predicted"]
    assert all(
        "logarithm of milk" in text and "include fat" in text
        for text in (repr(found), repr(found.routes["ip"]))
    )
    assert_allclose(found.routes["dp"].ebv["ebv"], found.routes["ip"].ebv["ebv"], atol=1e-7)
    assert found.drift["samples"].sum() == len(study.spectra) and found.drift["month"].nunique() > 3


@pytest.mark.parametrize(
    "random",
    ["animal(cow) + maternal(dam) + pe(cow)", "animal(cow, legendre(dim, 1, 5, 65)) + pe(cow)"],
)
def test_general_models_convert_from_scores_and_serve_a_monthly_run(study, random):
    options = {
        "model": f"~ dim + {random}",
        "residual_classes": "cut(dim, [5, 30, 65])",
        "groups": "year",
        "group_years": 5000,  # so few records can estimate only one group a sex
    }
    single = evaluate(study, calibrate(study, 1), **options)
    assert_allclose(single.routes["dp"].ebv["ebv"], single.routes["ip"].ebv["ebv"], atol=1e-6)
    calibration = calibrate(study, 2)
    found = evaluate(study, calibration, **options, true_bv=study.true_bv)
    q = calibration.pls.y_loadings
    dp = found.routes["dp"]
    assert_allclose(dp.ebv["ebv"], dp.scores.ebv["ebv"].to_numpy().reshape(-1, 2) @ q, atol=1e-10)
    assert "accuracy" in repr(found)
    monthly = evaluate(study, calibration, **options, components=found)
    assert monthly.changes["change"].abs().max() < 1e-6
