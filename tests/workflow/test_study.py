import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixspec
from mixspec.simulation.scenario import simulate_scenario

MODEL = "~ C(parity) + animal(cow) + pe(cow) + (1 | herd:date)"


def test_a_study_pairs_the_routes_and_gives_t_intervals(tmp_path):
    result = mixspec.study(
        r2=0.8,
        factors="1,2",
        scores="pca",
        difference=1,
        cows=300,
        reference_cows=0,
        replicates=3,
        out=tmp_path,
    )
    wide = result.replicates.pivot(
        index=["factors", "replicate"], columns="route", values="ebv_accuracy"
    )
    contrasts = result.contrasts.query("route == 'dp' and measure == 'ebv_accuracy'").set_index(
        "factors"
    )
    assert_allclose(contrasts.loc[1, "mean"], 0, atol=1e-6)
    interval = stats.ttest_rel(wide.loc[2, "dp"], wide.loc[2, "ip"]).confidence_interval()
    assert_allclose(contrasts.loc[2, ["low", "high"]].astype(float), interval)
    assert repr(mixspec.Study.load(tmp_path)) == repr(result)


def test_a_scenario_has_the_accuracy_asked_for():
    data = simulate_scenario(200, 0.6, 1, [1])
    assert abs(mixspec.calibrate(data.training, trait="trait", factors=8).validated_r2 - 0.6) < 0.08


def test_the_joint_route_is_a_plain_fit_of_unseen_first_samples():
    data = simulate_scenario(900, 0.7, 1, [2])
    samples = data.samples.assign(trait=np.where(data.samples.index < 900, data.phenotypes, np.nan))
    calibration = mixspec.calibrate(samples[:200], trait="trait", factors=1, group="none")
    result = mixspec.evaluate(
        samples, calibration, data.pedigree, model=MODEL, joint=True, true_bv=data.true_bv
    )
    joint = result.routes["joint"]
    rows = result.comparison.query("route == 'joint'").set_index("statistic")["estimate"]
    used = samples[200:900].drop_duplicates("cow")
    assert (joint.fitted.query("trait == 'trait'")["line"] - 1).tolist() == used.index.tolist()

    # Any feasible split of the two variances that only their sum decides gives the same maximum.
    table = mixspec.predict(samples, calibration).table.assign(trait=used["trait"])
    held = joint.components.query("term == 'pe' and trait1 == trait2 == 'trait'")
    plain = mixspec.fit(table, data.pedigree, model=f"trait + score1 {MODEL}", hold=held)
    assert_allclose(joint.loglik, plain.loglik, atol=1e-4)
    assert_allclose(joint.ebv["ebv"], plain.ebv["ebv"], atol=5e-3)
    genetic = plain.parameters.query("parameter == 'correlation' and term == 'animal'")[
        "estimate"
    ].item()
    assert_allclose(rows["genetic_correlation_with_prediction"], genetic, atol=5e-3)
    assert (
        joint.parameters.query("term in ['pe', 'residual'] and trait1 == 'trait'")["estimate"]
        .isna()
        .all()
    )
    sires = data.pedigree.set_index("id")["sire"]
    others = sires[np.setdiff1d(samples["cow"], used["cow"])]
    assert rows["reference_cows"] == len(used) and rows["accuracy_recorded"] > 0.3
    assert_allclose(
        rows["share_of_other_cows_by_these_sires"],
        others.isin(set(sires[used["cow"]]) - {0}).mean(),
    )
    with pytest.raises(mixspec.InputError, match="not trained on, and has 0"):
        mixspec.evaluate(samples[:200], calibration, data.pedigree, model=MODEL, joint=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"r2": "0.5,nan"}, "`r2` takes a number from 0.01 to 1"),
        ({"factors": "2.5"}, "`factors` takes a whole number from 1 to 8"),
        ({"scores": "pcr"}, "`scores` takes pls, pca or both"),
        ({"difference": []}, "needs at least one value"),
        ({"reference_cows": 50}, "takes 0, or a whole number from 100 to 1,500"),
    ],
)
def test_settings_out_of_range_are_refused(settings, message):
    with pytest.raises(mixspec.InputError, match=message):
        mixspec.study(**settings)
