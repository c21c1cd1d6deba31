"""The standard errors of `validate`, against the dense covariance of the revised EBVs."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import mixspec
from tests.dense import Gls
from tests.dense_models import Dense, polynomials


def ebv_weights(case, rows):
    """Effects × animals × observations: the EBVs from these observations, as weights on all."""
    parts = [(z[rows], g) for z, g in case.parts(case.truth)]
    x = case.whole_x()[rows]
    gls = Gls(np.zeros(rows.sum()), x, parts[:3], sum(z @ g @ z.T for z, g in parts[3:]))
    z, g = parts[0]
    v = sum(z @ g @ z.T for z, g in parts)
    groups = scipy.linalg.block_diag(*[case.q] * len(case.truth[0]))
    fixed = gls.fixed_covariance @ np.linalg.solve(v, x).T
    weights = np.zeros((len(g), len(rows)))
    weights[:, rows] = g @ z.T @ gls.p + groups @ fixed[len(fixed) - groups.shape[1] :]
    return weights.reshape(len(case.truth[0]), len(case.a), -1)


@pytest.mark.parametrize("engine", ["exact", "cg"])
@pytest.mark.parametrize("features", [["gaps", "weights", "groups"], ["curve", "classes"]])
def test_errors_are_those_of_the_model(features, engine):
    case = Dense(4, features, animals=60, records=160)
    found = mixspec.validate(
        **case.inputs, components=case.components(case.truth), from_="cow=42", engine=engine
    ).lr
    cows = case.records["cow"].to_numpy() - 1
    earlier = np.tile(cows < 41, (2, 1))[case.seen]
    focal = np.unique(cows[cows >= 41])
    base = np.unique(cows[cows < 41])
    summed = polynomials(np.arange(5, 306)).sum(axis=0) if "curve" in features else [1]
    loadings = np.kron(summed, np.eye(2))
    both = [ebv_weights(case, rows) for rows in (earlier, np.ones_like(earlier))]
    v = sum(z @ g @ z.T for z, g in case.parts(case.truth))
    y = case.records[case.traits].to_numpy().T[case.seen]
    draws = np.linalg.cholesky(v) @ np.random.default_rng(0).normal(size=(len(v), 500))
    for trait, row in found.iterrows():
        weights = [np.tensordot(loadings[trait], each, 1) for each in both]
        before, after = (each[focal] - each[base].mean(axis=0) for each in weights)
        revision = (after - before) @ v @ (after - before).T
        centred = before @ y - (before @ y).mean()
        slope_error = np.sqrt(centred @ revision @ centred) / (centred @ centred)
        assert_allclose(row["bias_se"], np.sqrt(revision.mean()), rtol=1e-3)
        assert_allclose(row["dispersion_se"], slope_error, rtol=1e-3)
        assert_allclose(row["bias_high"] - row["bias"], 1.96 * row["bias_se"], rtol=1e-3)
        if "groups" not in features:
            ratios = [np.corrcoef(before @ draw, after @ draw)[0, 1] for draw in draws.T]
            assert_allclose(row["accuracy_ratio_se"], np.std(ratios), rtol=0.25)
