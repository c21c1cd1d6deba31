"""The engine on general designs: several incidences a term, weights, residual classes and gaps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from mixspec.covariances.additive import Additive
from mixspec.covariances.independent import Independent
from mixspec.model.design import Effect, Term, make_design, plain_term
from mixspec.model.fixed import incidence
from mixspec.model.moments import moments
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.parameters import symmetric_basis
from tests.dense import Gls, random_covariance, random_parents, tabular_a


class General:
    def __init__(self, seed, traits, animals=25, records=60):
        rng = np.random.default_rng(seed)
        parents = random_parents(rng, animals)
        animal, dam = rng.integers(animals, size=(2, records))
        slots = (
            incidence(animal, animals),
            incidence(dam, animals),
            incidence(animal, animals, rng.normal(size=records)),
        )
        effects = (*(Effect(t, 0) for t in range(traits)), Effect(0, 1), Effect(traits - 1, 2))
        terms = (
            Term(Additive.from_parents(parents), slots, effects),
            plain_term(Independent(6), incidence(rng.integers(6, size=records), 6), traits),
        )
        self.k = [tabular_a(parents), np.eye(6)]
        self.x = np.column_stack(
            [np.ones(records), np.arange(records) < 5, rng.normal(size=records)]
        )
        self.y = rng.normal(size=(records, traits))
        self.y[:, 1:][rng.random((records, traits - 1)) < 0.3] = np.nan
        self.y[:5, 1:] = np.nan  # so only the first trait has the second fixed column
        classes = np.arange(records) % 2
        weight = rng.uniform(0.5, 2, records)
        slopes = np.array([False, False, True])
        self.design, self.offset = make_design(
            self.y, csr_array(self.x), slopes, terms, classes, weight
        )
        self.matrices = [random_covariance(rng, len(c.effects)) for c in self.design.components]

    def parts(self, matrices):
        """Z and var(u) of each component; vectors run over records or levels, then effects."""
        seen = ~np.isnan(self.y).ravel()
        kernels = [*self.k, *[np.eye(len(self.y))] * 2]
        for term, k, g in zip(self.design.components, kernels, matrices, strict=True):
            pairs = zip(term.incidences, term.loadings(self.design.traits), strict=True)
            yield sum(np.kron(z.toarray(), s) for z, s in pairs)[seen], np.kron(k, g)

    def gls(self, matrices):
        seen = ~np.isnan(self.y).ravel()
        parts = list(self.parts(matrices))
        x = np.kron(self.x, np.eye(self.design.traits))[seen]
        residual = sum(z @ g @ z.T for z, g in parts[2:])
        return Gls(self.y.ravel()[seen], x[:, x.any(axis=0)], parts[:2], residual)

    def dense_derivatives(self, matrices):
        gls = self.gls(matrices)
        slopes = []
        for k, matrix in enumerate(matrices):
            for direction in symmetric_basis(len(matrix)):
                z, g = list(self.parts([*matrices[:k], direction, *matrices[k + 1 :]]))[k]
                slopes.append(z @ g @ z.T)
        py = gls.p @ gls.y
        working = np.column_stack([slope @ py for slope in slopes])
        traces = [np.vdot(gls.p, slope) for slope in slopes]
        return (py @ working - traces) / 2, working.T @ gls.p @ working / 2


def directions(matrices):
    return [symmetric_basis(len(matrix)) for matrix in matrices]


def check_derivatives(engine, case, matrices):
    score, information = engine.derivatives(directions(matrices))
    dense_score, dense_information = case.dense_derivatives(matrices)
    assert_allclose(score, dense_score, rtol=1e-7, atol=1e-8)
    assert_allclose(information, dense_information, rtol=1e-7, atol=1e-8)


@given(seed=st.integers(0, 10**6), traits=st.integers(1, 3))
def test_likelihood_derivatives_and_blup_match_dense_formulas(seed, traits):
    case = General(seed, traits)
    engine = ExactEngine(case.design, "numba")
    gls = case.gls(case.matrices)
    roots = [np.linalg.cholesky(matrix) for matrix in case.matrices]
    assert_allclose(engine.likelihood(roots), gls.loglik, rtol=1e-10)
    check_derivatives(engine, case, case.matrices)
    solution = engine.solution(roots, np.zeros(3))
    assert_allclose((solution.fixed + case.offset)[case.design.kept], gls.fixed, atol=1e-9)
    for k, blocks in enumerate(solution.pev):
        assert_allclose(solution.effects[k].ravel(), gls.effects(k), atol=1e-9)
        assert_allclose(
            block_diag(*blocks), gls.pev(k) * block_diag(*np.ones_like(blocks)), atol=1e-9
        )


def test_score_is_the_finite_difference_of_the_likelihood(backend):
    case = General(1, 2)
    engine = ExactEngine(case.design, backend)

    def loglik(k, change):
        matrices = list(case.matrices)
        matrices[k] = matrices[k] + change
        return engine.likelihood([np.linalg.cholesky(matrix) for matrix in matrices])

    along = directions(case.matrices)
    differences = [
        (loglik(k, 1e-5 * d) - loglik(k, -1e-5 * d)) / 2e-5 for k in range(4) for d in along[k]
    ]
    loglik(0, 0.0)
    assert_allclose(engine.derivatives(along)[0], differences, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("length", [1e-4, 1e-12])
def test_derivatives_keep_their_digits_at_a_singular_matrix(length):
    case = General(2, 2)
    roots = [np.linalg.cholesky(m) for m in case.matrices]
    roots[0] = roots[0] * [1, length, 1, length]
    roots[1] = roots[1] * length
    engine = ExactEngine(case.design, "numba")
    singular = [root @ root.T for root in roots]
    assert_allclose(engine.likelihood(roots), case.gls(singular).loglik, rtol=1e-10)
    check_derivatives(engine, case, singular)


def test_a_general_design_is_found_estimable():
    result = moments(General(3, 2).design)
    assert result.confounded == result.uninformed == []
