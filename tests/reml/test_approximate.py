"""The anchored and CG engines against the exact one, which the dense formulas vouch for."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec.io.store import checkpoint
from tests.dense import random_herd
from tests.dense_models import FEATURES, Dense

ESTIMATION = "mixspec.reml.engines.anchored.estimation"
METHODS = "mixspec.reml.engines.methods"
MODEL = "milk + fat + protein ~ C(parity) + dim + animal(cow) + pe(cow) + (1 | herd:date)"


@functools.cache
def case(name):
    study = mixspec.simulate(2500)
    rng = np.random.default_rng(0)
    records = study.records
    traits = ["milk", "fat", "protein"]
    y = (records[traits] / records[traits].std()).to_numpy(copy=True)
    if name in ("correlated", "gaps"):
        y = y @ (np.eye(3) + 1.5) * [1e-4, 1, 1e4]
    if name == "gaps":
        y[rng.random(y.shape) < 0.2] = np.nan
    if name == "rare":
        y[records["cow"] % 12 > 0, 2] = np.nan
    records[traits] = y
    model = MODEL.replace("(1 | herd:date)", "C(herd:date)") if name == "fixed groups" else MODEL
    data = {"records": records, "pedigree": study.pedigree, "model": model}
    if name in ("weights", "all three"):
        data |= {"records": records.assign(w=rng.uniform(0.5, 2, len(y))), "weights": "w"}
    if name in ("parent groups", "all three"):
        data |= {"groups": "year", "group_years": 4}
    if name in ("own fixed", "all three"):
        random = MODEL.partition("dim")[2]
        data["model"] = [
            f"milk + fat ~ C(parity) + dim {random}",
            f"protein ~ C(herd) + log(dim) {random}",
        ]
    return data, mixspec.fit(**data, engine="exact")


CASES = [
    "plain",
    "correlated",
    "gaps",
    "rare",
    "fixed groups",
    "weights",
    "parent groups",
    "own fixed",
    "all three",
]


@pytest.fixture(autouse=True)
def probes_and_regions_as_on_large_data(monkeypatch):
    monkeypatch.setattr(f"{ESTIMATION}._CHEAP_FEW", 0)
    monkeypatch.setattr(f"{ESTIMATION}._CHEAP_MANY", 0)
    monkeypatch.setattr("mixspec.reml.engines.anchored.likelihood._CHEAP", 0)
    monkeypatch.setattr("mixspec.reml.reliability.approximate._FEW_SHARED", 0)


def errors_in_se(fit, exact):
    return (fit.components["estimate"] - exact.components["estimate"]) / exact.components["se"]


def test_small_data_get_many_probes(monkeypatch):
    monkeypatch.undo()
    herd = random_herd(11, 2, animals=250, records=600)
    exact = mixspec.fit(herd.records, herd.pedigree, model=herd.model, engine="exact")
    fit = mixspec.fit(herd.records, herd.pedigree, model=herd.model, engine="anchored")
    assert fit.info["probes"] > 8000
    assert errors_in_se(fit, exact).abs().max() < 0.05


@pytest.mark.parametrize("name", CASES)
def test_anchored_reml_is_within_its_error_of_exact_reml(name):
    data, exact = case(name)
    assert check_anchored_reml(data, exact).status == exact.status


@pytest.mark.parametrize(
    ("features", "traits"),
    [
        (["maternal", "groups"], 1),
        (["curve", "classes"], 1),
        (["matrix", "weights"], 1),
        (["own terms", "gaps", "maternal"], 2),
        (FEATURES, 1),
    ],
)
def test_anchored_reml_takes_every_model(features, traits, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(f"{ESTIMATION}._MOST_FEW", 4)
    monkeypatch.setattr(f"{ESTIMATION}._MOST_MANY", 64)
    data = Dense(3, features, traits, animals=250, records=900).inputs
    check_anchored_reml(data, mixspec.fit(**data, engine="exact"))


def test_lactations_that_are_never_on_one_record():
    data, _ = case("plain")
    records = data["records"]
    lactation = np.random.default_rng(0).integers(3, size=len(records))
    traits = {f"milk{k}": records["milk"].where(lactation == k) for k in range(3)}
    model = "milk0 + milk1 + milk2 ~ C(herd) + dim + animal(cow)"
    data = data | {"records": records.assign(**traits), "model": model}
    check_anchored_reml(data, mixspec.fit(**data, engine="exact"))


@pytest.mark.parametrize("structure", ["animal=rank1", "pe=diagonal"])
def test_anchored_reml_keeps_to_a_structure(structure, monkeypatch):
    monkeypatch.undo()
    data = case("plain")[0] | {"structure": structure}
    fit, exact = (mixspec.fit(**data, engine=engine) for engine in ("anchored", "exact"))
    assert fit.info["ranks"] == exact.info["ranks"]
    assert np.sqrt((errors_in_se(fit, exact) ** 2).mean()) < 0.1


def test_a_costly_exact_fit_starts_from_the_probes_and_ends_at_the_same_maximum(monkeypatch):
    data, exact = case("plain")
    monkeypatch.setattr(f"{METHODS}.exact._WORTH_A_GUIDE", 0)
    monkeypatch.setattr(f"{METHODS}.exact._GUIDE_A_VALUE", 0)
    guided = mixspec.fit(**data, engine="exact")
    assert guided.info["iterations"] < exact.info["iterations"]
    assert "monte_carlo_error" not in guided.info
    assert errors_in_se(guided, exact).abs().max() < 0.01


def check_anchored_reml(data, exact):
    fit = mixspec.fit(**data, engine="anchored")
    errors = errors_in_se(fit, exact)
    assert fit.info["engine"] == "anchored" and fit.status != "not_converged"
    assert fit.info["monte_carlo_error"] <= 0.07 and "Monte Carlo error" in repr(fit)
    assert np.sqrt((errors**2).mean()) < 0.1 and errors.abs().max() < 0.35
    assert_allclose(fit.components["se"], exact.components["se"], rtol=0.05)

    there = mixspec.blup(**data, components=fit, engine="exact")
    assert exact.loglik - there.loglik < 0.01 * len(fit.components)
    assert abs(fit.loglik - there.loglik) < 4 * fit.info["loglik_error"]
    assert_allclose(fit.fitted["fitted"], there.fitted["fitted"], rtol=1e-5)
    is_known = fit.fixed["se"].notna()
    assert is_known.any()
    assert_allclose(fit.fixed["se"][is_known], there.fixed["se"][is_known], rtol=0.005)
    assert_allclose(fit.wald["f"], there.wald["f"], rtol=0.02, atol=0.002)
    assert_allclose(fit.wald["den_df"], exact.wald["den_df"], rtol=0.1)
    return fit


def test_the_seed_fixes_the_fit_and_the_reported_error_is_the_spread_over_seeds():
    data, exact = case("plain")
    fits = [mixspec.fit(**data, engine="anchored", seed=seed) for seed in (1, 1, 2, 3, 4, 5, 6)]
    pd.testing.assert_frame_equal(fits[0].ebv, fits[1].ebv, check_exact=True)
    estimates = np.array([fit.components["estimate"] / exact.components["se"] for fit in fits[1:]])
    reported = np.mean([fit.info["monte_carlo_error"] for fit in fits])
    assert 0.6 < np.sqrt(estimates.var(axis=0, ddof=1).mean()) / reported < 1.4


def test_the_number_of_cores_changes_no_digit(monkeypatch):
    data, _ = case("gaps")
    fits = []
    for workers in 1, 5:
        monkeypatch.setattr("mixspec.runtime.threads.WORKERS", workers)
        fits.append(mixspec.fit(**data, engine="anchored"))
    for table in "components", "ebv", "fixed":
        pd.testing.assert_frame_equal(*(fit.stored(table) for fit in fits), check_exact=True)


def test_many_traits_get_labelled_upper_bounds_as_standard_errors(monkeypatch):
    monkeypatch.setattr(f"{ESTIMATION}._MOST_SOLVED_TRAITS", 2)
    data, exact = case("plain")
    fit = mixspec.fit(**data, engine="anchored")
    assert 0 <= fit.info["standard_errors_high_by"] < 0.05 and "upper bounds" in repr(fit)
    assert_allclose(fit.components["se"], exact.components["se"], rtol=0.05)


@pytest.mark.parametrize(
    ("name", "engine"), [*((name, "cg") for name in CASES), ("gaps", "anchored")]
)
def test_blup_converges_and_its_reliabilities_are_close(name, engine):
    data, exact = case(name)
    allowed = 0.01
    blup = mixspec.blup(**data, components=exact, engine=engine)
    spread = exact.ebv.groupby("trait")["ebv"].transform("std")
    assert ((blup.ebv["ebv"] - exact.ebv["ebv"]).abs() / spread).max() < 1e-4
    misses = (blup.ebv["reliability"] - exact.ebv["reliability"]).abs()
    assert misses.groupby(exact.ebv["trait"]).mean().max() < allowed
    assert blup.info["reliability_error"] < 0.05
    assert ("are approximate" in repr(blup)) == (blup.info["reliability_regions"] > 1)
    assert_allclose(
        blup.fixed["estimate"], exact.fixed["estimate"], rtol=1e-3, atol=1e-4 * spread.max()
    )

    # DP needs the off-diagonal PEVs too.
    q = np.array([1, -2, 1]) / spread.unique()
    prior = (exact.pev_blocks @ q @ q).max()
    assert np.abs((blup.pev_blocks - exact.pev_blocks) @ q @ q).mean() / prior < allowed


@pytest.mark.parametrize("engine", ["anchored", "cg"])
@pytest.mark.parametrize("right", ["age + (1 | herd)", "age"])
def test_models_with_no_genetic_term(engine, right):
    exact, blup = with_singular_matrices(right, engine)
    assert_allclose(blup.fitted["fitted"], exact.fitted["fitted"], atol=1e-4)
    assert blup.ebv.empty


@pytest.mark.parametrize("engine", ["anchored", "cg"])
@pytest.mark.parametrize("right", ["0 + animal(cow)", "animal(cow) + pe(cow)"])
def test_singular_matrices(engine, right):
    exact, blup = with_singular_matrices(right, engine)
    assert_allclose(blup.fitted["fitted"], exact.fitted["fitted"], atol=1e-4)
    assert exact.ebv["reliability"].max() > 0.3
    assert_allclose(blup.ebv["reliability"], exact.ebv["reliability"], atol=1e-6)


def with_singular_matrices(right, engine):
    herd = random_herd(1, 2, 0.2)
    components = herd.components([np.ones((2, 2)), np.zeros((2, 2)), *herd.truth[2:]])
    components = components[[term in right or term == "residual" for term in components["term"]]]
    data = herd.records, herd.pedigree if "animal" in right else None
    return [
        mixspec.blup(*data, model=f"y1 + y2 ~ {right}", components=components, engine=name)
        for name in ("exact", engine)
    ]


def test_auto_takes_the_exact_engine_while_it_is_quick_and_says_why(monkeypatch):
    data, exact = case("plain")
    assert "which is quick" in mixspec.fit(**data, max_iterations=1).info["engine_reason"]
    monkeypatch.setattr(f"{METHODS}.anchored.QUICK_REML", 1e6)
    info = mixspec.fit(**data).info
    assert info["engine"] == "anchored" and "too many" in info["engine_reason"]
    for quick, engine in (1e12, "exact"), (1e3, "cg"):
        monkeypatch.setattr(f"{METHODS}.cg.QUICK_BLUP", quick)
        assert mixspec.blup(**data, components=exact).info["engine"] == engine


@pytest.mark.parametrize("engine", ["auto", "exact", "anchored"])
def test_a_job_that_cannot_fit_is_refused_with_its_size(engine, monkeypatch):
    data, _ = case("plain")
    for module in "mixspec.runtime.memory", f"{METHODS}.exact":
        monkeypatch.setattr(f"{module}.free_bytes", lambda: 8e6)
    monkeypatch.setattr("mixspec.runtime.memory._SLIGHT", 0)
    with pytest.raises(mixspec.TooLargeError, match=r"needs about [\d.]+ GB") as refusal:
        mixspec.fit(**data, engine=engine, backend="numba")  # CHOLMOD's factor is refused sooner
    assert str(refusal.value).endswith('free. Use engine="auto".') == (engine == "exact")


@pytest.mark.parametrize(
    ("engine", "name", "saves"),
    [
        ("exact", "plain", 3),
        ("exact", "plain", 4),
        ("anchored", "plain", 5),
        ("anchored", "gaps", 14),
    ],
)
def test_a_killed_run_resumes_to_the_same_answer(
    engine, name, saves, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(f"{METHODS}.exact._COSTLY", 0)
    data, _ = case(name)
    save = checkpoint.save_arrays
    done = []
    whole = mixspec.fit(**data, engine=engine)

    def dying(path, arrays):
        done.append(path)
        if len(done) == saves:
            raise KeyboardInterrupt
        save(path, arrays)

    monkeypatch.setattr(checkpoint, "save_arrays", dying)
    with pytest.raises(KeyboardInterrupt):
        mixspec.fit(**data, engine=engine, out=tmp_path)
    with pytest.raises(mixspec.InputError, match="restart"):
        mixspec.fit(**data, engine=engine, out=tmp_path, keep="dim > 6")
    with caplog.at_level("INFO", "mixspec"):
        resumed = mixspec.fit(**data, engine=engine, out=tmp_path)
    assert "Resuming" in caplog.text and done[0] not in done[saves:]
    for table in "components", "ebv":
        pd.testing.assert_frame_equal(
            getattr(resumed, table), getattr(whole, table), check_exact=True
        )
    assert not (tmp_path / ".mixspec-checkpoint").exists()


@pytest.mark.parametrize("engine", ["anchored", "cg"])
def test_dp_on_an_approximate_engine_is_close_and_labelled(engine, monkeypatch):
    monkeypatch.setattr("mixspec.reml.reliability.approximate._REGION_EQUATIONS", 600)
    # So small a population would fail the check, and get exact reliabilities with no label.
    monkeypatch.setattr("mixspec.reml.reliability.approximate._ACCEPTED", 0.05)
    study = mixspec.simulate(1200)
    calibration = mixspec.calibrate(
        study.spectra, trait="bhb", reference=study.reference, factors=3
    )
    data = study.spectra, calibration, study.pedigree
    options = {"model": "~" + MODEL.split("~")[1], "records": study.records, "route": "dp"}
    exact = mixspec.evaluate(*data, **options)
    found = mixspec.evaluate(*data, **options, components=exact, engine=engine)
    assert found.changes["change"].abs().max() < 1e-4 * exact.routes["dp"].ebv["ebv"].std()
    assert (found.changes["reliability"] - found.changes["reliability_earlier"]).abs().mean() < 0.01
    assert "dp: PEVs and reliabilities are approximate" in repr(found)
