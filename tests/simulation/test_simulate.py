import numpy as np
import pandas as pd

import mixspec


def test_a_seed_fixes_the_study():
    study = mixspec.simulate(60, seed=4)
    same_seed = mixspec.simulate(60, seed=4)
    other_seed = mixspec.simulate(60, seed=5)
    for name in study.tables:
        pd.testing.assert_frame_equal(getattr(study, name), getattr(same_seed, name))
    assert not study.records.equals(other_seed.records)
    assert study.spectra.shape == (len(study.records), 1061)
    assert mixspec.pedigree(study.pedigree).problems.empty


def test_a_fit_recovers_the_true_variances_and_its_reliabilities_hold():
    study = mixspec.simulate(6000, reference_samples=10**6)
    model = "bhb ~ C(parity) + legendre(dim, 3) + animal(cow) + pe(cow) + (1 | herd:date)"
    fit = mixspec.fit(study.records.merge(study.reference), study.pedigree, model=model)
    components = fit.components.set_index("term")
    errors = (components["estimate"] - pd.Series(study.info["true_variances"])) / components["se"]
    assert (errors.abs() < 3).all()
    true_values = study.true_bv.set_index("id")["bhb"][fit.ebv["id"].astype(int)].to_numpy()
    accuracy = np.corrcoef(true_values, fit.ebv["ebv"])[0, 1]
    assert abs(accuracy - np.sqrt(fit.ebv["reliability"].mean())) < 0.06
