import numpy as np
import pandas as pd

import mixspec


def test_a_seed_fixes_the_study():
    one, again, other = (mixspec.simulate(60, seed=seed) for seed in (4, 4, 5))
    for name in one.tables:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(again, name))
    assert not one.records.equals(other.records)
    assert one.spectra.shape == (len(one.records), 1061)
    assert mixspec.pedigree(one.pedigree).problems.empty


def test_a_fit_recovers_the_true_variances_and_its_reliabilities_hold():
    study = mixspec.simulate(6000, reference_samples=10**6)
    model = "bhb ~ C(parity) + legendre(dim, 3) + animal(cow) + pe(cow) + (1 | herd:date)"
    fit = mixspec.fit(study.records.merge(study.reference), study.pedigree, model=model)
    components = fit.components.set_index("term")
    errors = (components["estimate"] - pd.Series(study.info["true_variances"])) / components["se"]
    assert errors.abs().max() < 3
    true = study.true_bv.set_index("id")["bhb"][fit.ebv["id"].astype(int)].to_numpy()
    assert (
        abs(np.corrcoef(true, fit.ebv["ebv"])[0, 1] - np.sqrt(fit.ebv["reliability"].mean())) < 0.06
    )
