"""The reduced equations and what is built on them, against dense formulas."""

import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mixspec
from mixspec.covariances.additive import Additive
from mixspec.covariances.lineage import fold
from mixspec.inference.mixed_model import FitOptions, read_model
from mixspec.reml.engines.anchored.difference import loglik_gain
from mixspec.reml.engines.anchored.probes import quadratics, solve_probes
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.parameters import symmetric_basis
from mixspec.reml.reduced.quantities import Quantity, SolvedQuantities
from mixspec.reml.reduced.solver import Solver
from mixspec.reml.repeated import FactorPredictor
from tests.dense import pedigree_table, random_covariance, random_herd, random_parents, tabular_a
from tests.dense_models import FEATURES, Dense

MODELS = [[], ["maternal", "gaps"], ["curve", "classes", "weights"], FEATURES]


def design_and_roots(features, seed=0):
    case = Dense(1, features, animals=60, records=150)
    options = FitOptions(**case.options)
    pedigree = case.inputs["pedigree"]
    design = read_model(options.reader(), case.records, pedigree, case.model, options).model.design
    rng = np.random.default_rng(seed)
    matrices = [random_covariance(rng, len(term.effects)) for term in design.components]
    return design, [np.linalg.cholesky(matrix) for matrix in matrices]


@given(seed=st.integers(0, 2**32 - 1), recorded=st.integers(1, 30), staying=st.floats(0, 0.3))
def test_a_folded_pedigree_keeps_the_relationships_of_its_members(seed, recorded, staying):
    rng = np.random.default_rng(seed)
    parents = random_parents(rng, 30)
    members = rng.permutation(30)[:recorded]
    folding = fold(Additive.from_parents(parents), members, rng.random(30) < staying)
    k = np.eye(len(folding.lineage.variance))
    folding.lineage.multiply(k)
    stays = folding.level_of >= 0
    a = tabular_a(parents)
    assert_allclose(k, a[np.ix_(stays, stays)], atol=1e-12)
    inherited = folding.member_parents @ k @ folding.member_parents.T
    among_members = inherited + np.diag(folding.member_variance)
    assert_allclose(among_members, a[np.ix_(members, members)], atol=1e-12)


@pytest.mark.parametrize("features", MODELS)
@pytest.mark.parametrize("count", [1, 5])
def test_errors_of_linear_functions_equal_those_from_the_factor(features, count):
    design, roots = design_and_roots(features)
    rng = np.random.default_rng(1)
    levels = design.genetic.relationship.size
    quantities = [
        Quantity(
            levels=slice(None),
            weights=rng.normal(size=levels),
            loading=rng.normal(size=len(roots[0])),
            fixed=rng.normal(size=design.kept.shape),
        )
        for _ in range(count)
    ]
    exact = FactorPredictor(design, roots, "numba").error_variances(0, quantities)
    solved = SolvedQuantities(Solver.of(design, roots), 0, quantities, 1e-5)
    assert_allclose(solved.variances, exact, rtol=1e-4)
    by_covariances = [
        quantity.weights @ with_term @ quantity.loading + np.vdot(quantity.fixed, with_fixed)
        for quantity, (with_term, with_fixed) in zip(quantities, solved.covariances(), strict=True)
    ]
    assert_allclose(by_covariances, exact, rtol=1e-4)


@pytest.mark.parametrize("features", MODELS)
def test_probes_estimate_the_exact_traces(features):
    design, roots = design_and_roots(features)
    engine = ExactEngine(design, "numba")
    engine.likelihood(roots)
    directions = [symmetric_basis(len(root)) for root in roots]
    pairs = zip(directions, engine.traces(), strict=True)
    exact = np.concatenate([np.tensordot(along, trace) for along, trace in pairs])
    solver = Solver.of(design, roots)
    blocks = [solve_probes(solver, [block], 1e-4).py for block in range(100)]
    samples = np.vstack([quadratics(solver.reduced, py, directions) for py in blocks])
    errors = samples.std(axis=0) / np.sqrt(len(samples))
    assert (np.abs(samples.mean(axis=0) - exact) < 4 * errors).all()


@pytest.mark.parametrize("features", MODELS)
def test_the_gain_between_two_sets_of_matrices_is_within_its_error(features, monkeypatch):
    monkeypatch.setattr("mixspec.reml.engines.anchored.difference._CHEAP", 0)
    design, later = design_and_roots(features)
    earlier = design_and_roots(features, seed=1)[1]
    earlier[0] *= 1e-9
    engine = ExactEngine(design, "numba")
    exact = engine.likelihood(later) - engine.likelihood(earlier)
    matrices = ([root @ root.T for root in roots] for roots in (earlier, later))
    gain, error = loglik_gain(design, *matrices, seed=1)
    assert abs(gain - exact) < 4 * error
    assert error < 0.03 * (30 + abs(exact))


@functools.cache
def single_records():
    """Most recorded animals are parents, so that nothing private hides a small residual."""
    rng = np.random.default_rng(0)
    parents = random_parents(rng, 500)
    values = np.linalg.cholesky(tabular_a(parents)) @ rng.normal(size=500)
    herd = rng.integers(40, size=500)
    y = values + rng.normal(size=40)[herd]
    records = pd.DataFrame({"cow": np.arange(1, 501), "herd": herd, "y": y})
    return {
        "records": records,
        "pedigree": pedigree_table(parents),
        "model": "y ~ C(herd) + animal(cow)",
    }


@pytest.mark.parametrize("residual", [1e-2, 1e-4, 1e-6, 0])
def test_a_heritability_near_one_does_not_stop_the_iteration_early(residual):
    rows = [("animal", "y", "y", 1), ("residual", "y", "y", residual)]
    components = pd.DataFrame(rows, columns=["term", "trait1", "trait2", "estimate"])
    exact, iterated = (
        mixspec.blup(**single_records(), components=components, engine=engine)
        for engine in ("exact", "cg")
    )
    assert_allclose(iterated.ebv["ebv"], exact.ebv["ebv"], atol=1e-4 * exact.ebv["ebv"].std())
    assert_allclose(iterated.fixed["se"], exact.fixed["se"], rtol=0.01)


def test_reml_changes_its_precision_on_the_way_to_a_residual_of_zero(monkeypatch):
    monkeypatch.setattr("mixspec.reml.engines.anchored.estimation._MOST_FEW", 2)
    monkeypatch.setattr("mixspec.reml.engines.anchored.estimation._CHEAP_MANY", 0)
    exact, fit = (mixspec.fit(**single_records(), engine=name) for name in ("exact", "anchored"))
    errors = fit.components["estimate"] - exact.components["estimate"]
    assert errors.abs().max() < 0.2 * exact.components["se"].max()


@pytest.mark.parametrize("residual", [1e-3, 1e-5, 0])
def test_ebvs_keep_their_digits_where_the_residual_matrix_is_nearly_singular(residual):
    herd = random_herd(2, 2, animals=200, records=150)
    records = herd.records.drop_duplicates("cow")
    components = herd.components([*herd.truth[:3], np.ones((2, 2)) + residual * np.eye(2)])
    exact, iterated = (
        mixspec.blup(records, herd.pedigree, model=herd.model, components=components, engine=engine)
        for engine in ("exact", "cg")
    )
    assert_allclose(iterated.ebv["ebv"], exact.ebv["ebv"], atol=1e-4 * exact.ebv["ebv"].std())
